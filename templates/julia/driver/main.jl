# Compiles the exported functions of Julia scripts as kernels.
#
#     julia main.jl SECONDS NAME...
#
# This folder holds PTXShims.jl, and the Nth script as N.jl. It gets N.ll, or N.error with the reason why not.
# Julia ends if it takes longer than SECONDS to load or to compile one of them. With `-g1`, the IR has line tables.

include("inference.jl")
include("device.jl")
include("lines.jl")

const FOLDER = @__DIR__
const SECONDS = parse(Cuint, popfirst!(ARGS))
pushfirst!(LOAD_PATH, FOLDER)
import PTXShims

"The one method of an exported function, if it can be a kernel."
function kernel_method(script::Module, name::Symbol)::Method
    candidates = methods(getfield(script, name)).ms
    if length(candidates) != 1 || !Base.isdispatchtuple(candidates[1].sig)
        error("the kernel `$name` must have one method, with a concrete type for every argument")
    end
    for T in candidates[1].sig.parameters[2:end]
        isprimitivetype(T) || Base.issingletontype(T) ||
            error("the kernel `$name` takes a $T: pass numbers and pointers")
        PTXShims.check_layout(T)
    end
    return candidates[1]
end

function load(index::Int, name::String)::Module
    script = Core.eval(Main, :(module $(gensym(:Script)) end))
    task_local_storage(:SOURCE_PATH, abspath(name)) do
        include_string(script, read(joinpath(FOLDER, "$index.jl"), String), abspath(name))
    end
    return script
end

function device_ir(script::Module, world::UInt)::String
    exported = filter(name -> name !== nameof(script) && getfield(script, name) isa Function, names(script))
    isempty(exported) && error("the script has no kernel: `export` the functions to compile")
    # A script may include a copy of its own, to configure it.
    shims = isdefined(script, :PTXShims) ? script.PTXShims : PTXShims
    kernels = Method[kernel_method(script, name) for name in exported]
    return device_module(compile(DeviceInterpreter(shims.method_table, world), kernels), String.(exported))
end

function attempt(action::Function, index::Int)::Any
    ccall(:alarm, Cuint, (Cuint,), SECONDS)
    try
        return action()
    catch exception
        write(joinpath(FOLDER, "$index.error"), Base.invokelatest(sprint, showerror, exception))
        return nothing
    end
end

const SCRIPTS = Any[attempt(() -> load(index, name), index) for (index, name) in enumerate(ARGS)]

for (index, script) in enumerate(SCRIPTS)
    script === nothing && continue
    attempt(() -> write(joinpath(FOLDER, "$index.ll"), device_ir(script, Base.get_world_counter())), index)
end
