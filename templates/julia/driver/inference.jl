# Julia's own compiler, made to look methods up in an overlay table and to hand back unoptimised LLVM IR.

const CC = Core.Compiler
const HAS_CACHE_OWNER = VERSION >= v"1.12-"
const HAS_LINES = Base.JLOptions().debug_level > 0
const NO_DEBUG, LINE_TABLES_ONLY = Cint(0), Cint(2)

# Julia takes ten seconds to specialise its compiler for a new interpreter, and two with type inference off.
# A long run, which has `--compile=yes`, gains that back.
Base.JLOptions().compile_enabled == 1 || ccall(:jl_set_module_infer, Cvoid, (Any, Cint), CC, 0)

struct CodeCache
    instances::IdDict{Any,Any}
end

struct DeviceInterpreter <: CC.AbstractInterpreter
    world::UInt
    table::CC.OverlayMethodTable
    results::Vector{CC.InferenceResult}
    inference::CC.InferenceParams
    optimization::CC.OptimizationParams
end

const CACHE = CodeCache(IdDict{Any,Any}())

function DeviceInterpreter(table::Core.MethodTable, world::UInt)
    # Before 1.12 a block that throws is left uninferred, which would put dynamic calls on the device.
    inference = HAS_CACHE_OWNER ? CC.InferenceParams() : CC.InferenceParams(; unoptimize_throw_blocks = false)
    optimization =
        VERSION < v"1.8-" ? CC.OptimizationParams(; unoptimize_throw_blocks = false) : CC.OptimizationParams()
    DeviceInterpreter(world, CC.OverlayMethodTable(world, table), CC.InferenceResult[], inference, optimization)
end

CC.InferenceParams(interpreter::DeviceInterpreter) = interpreter.inference
CC.OptimizationParams(interpreter::DeviceInterpreter) = interpreter.optimization
CC.get_inference_cache(interpreter::DeviceInterpreter) = interpreter.results
CC.may_compress(::DeviceInterpreter) = false
CC.may_discard_trees(::DeviceInterpreter) = false

@static if VERSION < v"1.8-"
    CC.method_table(interpreter::DeviceInterpreter, ::CC.InferenceState) = interpreter.table
    CC.may_optimize(::DeviceInterpreter) = true
    CC.verbose_stmt_info(::DeviceInterpreter) = false
    CC.add_remark!(::DeviceInterpreter, ::CC.InferenceState, message) = nothing
else
    CC.method_table(interpreter::DeviceInterpreter) = interpreter.table
end

function codegen_params(; options...)::Base.CodegenParams
    no_runtime = VERSION < v"1.10-" ? (;) : (; safepoint_on_entry = false, gcstack_arg = false)
    Base.CodegenParams(; track_allocations = false, code_coverage = false, prefer_specsig = true,
                       gnu_pubnames = false, debug_info_kind = HAS_LINES ? LINE_TABLES_ONLY : NO_DEBUG,
                       no_runtime..., options...)
end

@static if HAS_CACHE_OWNER
    const PARAMS = codegen_params(; use_jlplt = false, force_emit_all = true)

    CC.get_inference_world(interpreter::DeviceInterpreter) = interpreter.world
    CC.cache_owner(::DeviceInterpreter) = :ptxshim

    function emit_native(interpreter::DeviceInterpreter, kernels::Vector{Any})::Tuple{Ptr{Cvoid},Vector{Any}}
        mode = CC.SOURCE_MODE_NOT_REQUIRED
        roots = Any[Base.invokelatest(CC.typeinf_ext, interpreter, kernel, mode) for kernel in kernels]
        reached, code = copy(roots), Any[]
        for instance in reached
            source = source_of(interpreter, instance)
            push!(code, instance, source)
            for statement in source.code
                Meta.isexpr(statement, :invoke) || continue
                callee = statement.args[1]
                callee isa Core.CodeInstance && !(callee in reached) && push!(reached, callee)
            end
        end
        native = ccall(:jl_emit_native, Ptr{Cvoid}, (Any, Ptr{Cvoid}, Ref{Base.CodegenParams}, Cint),
                       code, C_NULL, PARAMS, 0)
        return native, roots
    end

    function source_of(interpreter::DeviceInterpreter, instance::Core.CodeInstance)::Core.CodeInfo
        source = instance.inferred
        source isa Core.CodeInfo && return source
        return Base.invokelatest(CC.typeinf_code, interpreter, CC.get_ci_mi(instance), true)
    end
else
    CC.get_world_counter(interpreter::DeviceInterpreter) = interpreter.world
    CC.code_cache(interpreter::DeviceInterpreter) = CC.WorldView(CACHE, interpreter.world)
    CC.lock_mi_inference(::DeviceInterpreter, ::Core.MethodInstance) = nothing
    CC.unlock_mi_inference(::DeviceInterpreter, ::Core.MethodInstance) = nothing

    # Everything is compiled in one world, so the cache needs neither ranges nor invalidation.
    const CacheView = CC.WorldView{CodeCache}
    CC.get(::CacheView, method::Core.MethodInstance, default) = get(CACHE.instances, method, default)
    CC.haskey(::CacheView, method::Core.MethodInstance) = haskey(CACHE.instances, method)
    CC.getindex(::CacheView, method::Core.MethodInstance) = CACHE.instances[method]
    CC.setindex!(::CacheView, code::Core.CodeInstance, method::Core.MethodInstance) = CACHE.instances[method] = code

    lookup(method::Any, ::UInt, ::UInt)::Any = get(CACHE.instances, method, nothing)
    const PARAMS = codegen_params(; lookup = @eval @cfunction(lookup, Any, (Any, UInt, UInt)))

    function infer(interpreter::DeviceInterpreter, kernel::Core.MethodInstance)::Core.CodeInstance
        source = Base.invokelatest(CC.typeinf_ext_toplevel, interpreter, kernel)
        root = CACHE.instances[kernel]
        # A function with a constant result is cached without its code.
        if root.inferred === nothing
            @static VERSION < v"1.9-" ? (root.inferred = source) : (@atomic root.inferred = source)
        end
        return root
    end

    function emit_native(interpreter::DeviceInterpreter, kernels::Vector{Any})::Tuple{Ptr{Cvoid},Vector{Any}}
        roots = Any[infer(interpreter, kernel) for kernel in kernels]
        native = @static if VERSION < v"1.8-"
            ccall(:jl_create_native, Ptr{Cvoid}, (Any, Base.CodegenParams, Cint), kernels, PARAMS, 1)
        else
            ccall(:jl_create_native, Ptr{Cvoid}, (Any, Ptr{Cvoid}, Ref{Base.CodegenParams}, Cint, Cint, Cint, Csize_t),
                  kernels, C_NULL, PARAMS, 1, 0, 0, interpreter.world)
        end
        return native, roots
    end
end

"Compiles the kernels into one LLVM module, and returns the function of each."
function compile(interpreter::DeviceInterpreter, kernels::Vector{Method})::Vector{Ptr{Cvoid}}
    empty!(interpreter.results)
    instances = Any[CC.specialize_method(kernel, kernel.sig, Core.svec()) for kernel in kernels]
    native, roots = emit_native(interpreter, instances)
    functions = Ptr{Cvoid}[]
    for (kernel, root) in zip(kernels, roots)
        root.rettype <: Nothing ||
            error("the kernel `$(kernel.name)` returns $(root.rettype): end it with `return nothing`")
        boxed, specialized = Ref{Int32}(0), Ref{Int32}(0)
        ccall(:jl_get_function_id, Cvoid, (Ptr{Cvoid}, Any, Ref{Int32}, Ref{Int32}), native, root, boxed, specialized)
        push!(functions, ccall(:jl_get_llvm_function, Ptr{Cvoid}, (Ptr{Cvoid}, UInt32), native, specialized[] - 1))
    end
    return functions
end
