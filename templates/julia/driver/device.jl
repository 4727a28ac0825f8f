# Turns a module that Julia emitted for its own runtime into one for the device, through LLVM's C API.

const LIBLLVM = String(Base.libllvm_path())
const Handle = Ptr{Cvoid}
const PTX_KERNEL, INTERNAL_LINKAGE, FUNCTION_INDEX = 71, 8, typemax(Cuint)
const POINTER_KIND, BOXED_SPACE = 12, 10

"Calls `LLVM<name>`, in the syntax of `@ccall`."
macro llvm(call::Expr)
    name = Symbol(:LLVM, call.args[1].args[1])
    return esc(:(@ccall LIBLLVM.$name($(call.args[1].args[2:end]...))::$(call.args[2])))
end

function chain(first::Handle, next::Function)::Vector{Handle}
    handles = Handle[]
    while first != C_NULL
        push!(handles, first)
        first = next(first)
    end
    return handles
end

functions(mod::Handle) =
    chain(@llvm(GetFirstFunction(mod::Handle)::Handle), f -> @llvm GetNextFunction(f::Handle)::Handle)
blocks(f::Handle) = chain(@llvm(GetFirstBasicBlock(f::Handle)::Handle), b -> @llvm GetNextBasicBlock(b::Handle)::Handle)
parameters(f::Handle) = chain(@llvm(GetFirstParam(f::Handle)::Handle), p -> @llvm GetNextParam(p::Handle)::Handle)
uses(value::Handle) = chain(@llvm(GetFirstUse(value::Handle)::Handle), use -> @llvm GetNextUse(use::Handle)::Handle)
users(value::Handle) = Handle[@llvm GetUser(use::Handle)::Handle for use in uses(value)]
instructions(block::Handle) =
    chain(@llvm(GetFirstInstruction(block::Handle)::Handle), i -> @llvm GetNextInstruction(i::Handle)::Handle)
name_of(value::Handle)::String = unsafe_string(@llvm GetValueName(value::Handle)::Cstring)
text_of(value::Handle)::String = unsafe_string(@llvm PrintValueToString(value::Handle)::Cstring)
context_of(value::Handle)::Handle = @llvm GetTypeContext(@llvm(TypeOf(value::Handle)::Handle)::Handle)::Handle
is_call(value::Handle)::Bool = @llvm(IsACallInst(value::Handle)::Handle) != C_NULL
is_defined(f::Handle)::Bool = @llvm(IsDeclaration(f::Handle)::Cint) == 0
attribute_kind(name::String)::Cuint = @llvm GetEnumAttributeKindForName(name::Cstring, sizeof(name)::Csize_t)::Cuint

has_attribute(f::Handle, name::String)::Bool =
    @llvm(GetEnumAttributeAtIndex(f::Handle, FUNCTION_INDEX::Cuint, attribute_kind(name)::Cuint)::Handle) != C_NULL
remove_attribute!(f::Handle, name::String)::Nothing =
    @llvm RemoveEnumAttributeAtIndex(f::Handle, FUNCTION_INDEX::Cuint, attribute_kind(name)::Cuint)::Cvoid

function add_attribute!(f::Handle, name::String)::Nothing
    attribute = @llvm CreateEnumAttribute(context_of(f)::Handle, attribute_kind(name)::Cuint, 0::UInt64)::Handle
    @llvm AddAttributeAtIndex(f::Handle, FUNCTION_INDEX::Cuint, attribute::Handle)::Cvoid
end

"PTX has no `!`, and no letter outside ASCII."
ptx_name(name::String)::String = replace(name, r"[^A-Za-z0-9_]" => "_")

function address_space(value::Handle)::Int
    type = @llvm TypeOf(value::Handle)::Handle
    is_pointer = @llvm(GetTypeKind(type::Handle)::Cint) == POINTER_KIND
    return is_pointer ? @llvm(GetPointerAddressSpace(type::Handle)::Cuint) : 0
end

"Erases an instruction, and all that use it."
function erase!(instruction::Handle)::Nothing
    while !isempty(uses(instruction))
        erase!(first(users(instruction)))
    end
    @llvm InstructionEraseFromParent(instruction::Handle)::Cvoid
end

function call!(builder::Handle, f::Handle, arguments::Vector{Handle})::Handle
    type = @llvm GlobalGetValueType(f::Handle)::Handle
    return @llvm BuildCall2(builder::Handle, type::Handle, f::Handle, arguments::Ptr{Handle},
                            length(arguments)::Cuint, ""::Cstring)::Handle
end

"Whether a call throws, or makes an exception. A Julia function that never returns may do more, so it stays."
function is_part_of_throw(call::Handle)::Bool
    callee = @llvm GetCalledValue(call::Handle)::Handle
    occursin(r"^i?jl_(throw|bounds_error\w*)$", name_of(callee)) && return true
    may_do_more = startswith(name_of(callee), "julia_") && has_attribute(callee, "noreturn")
    return address_space(call) == BOXED_SPACE && !may_do_more
end

"The device has no exceptions, so a block that throws one traps instead. A failed dispatch is left to be reported."
function trap_instead_of_throwing!(block::Handle, builder::Handle, mod::Handle)::Nothing
    last = @llvm GetLastInstruction(block::Handle)::Handle
    @llvm(IsAUnreachableInst(last::Handle)::Handle) == C_NULL && return nothing
    calls = filter(is_call, instructions(block))
    throwing = filter(is_part_of_throw, calls)
    isempty(throwing) && return nothing
    any(call -> occursin(r"jl_apply_generic|methoderror", text_of(call)), calls) && return nothing
    foreach(erase!, reverse(throwing))
    id = @llvm LookupIntrinsicID("llvm.trap"::Cstring, sizeof("llvm.trap")::Csize_t)::Cuint
    @llvm PositionBuilderBefore(builder::Handle, last::Handle)::Cvoid
    call!(builder, @llvm(GetIntrinsicDeclaration(mod::Handle, id::Cuint, C_NULL::Handle, 0::Csize_t)::Handle), Handle[])
    return nothing
end

"Adds a kernel that calls `f`. Julia 1.7 gives a function that never returns a result, which a kernel cannot have."
function add_kernel!(f::Handle, name::String, builder::Handle, mod::Handle)::Nothing
    types = Handle[@llvm TypeOf(parameter::Handle)::Handle for parameter in parameters(f)]
    void = @llvm VoidTypeInContext(context_of(f)::Handle)::Handle
    type = @llvm FunctionType(void::Handle, types::Ptr{Handle}, length(types)::Cuint, 0::Cint)::Handle
    kernel = @llvm AddFunction(mod::Handle, ptx_name(name)::Cstring, type::Handle)::Handle
    @llvm SetFunctionCallConv(kernel::Handle, PTX_KERNEL::Cuint)::Cvoid
    add_attribute!(kernel, "convergent")
    # `f` is always inlined, and its lines then belong to the kernel.
    set_subprogram!(kernel, subprogram_of(f))
    set_subprogram!(f, C_NULL)
    block = @llvm AppendBasicBlockInContext(context_of(f)::Handle, kernel::Handle, "entry"::Cstring)::Handle
    @llvm PositionBuilderAtEnd(builder::Handle, block::Handle)::Cvoid
    call!(builder, f, parameters(kernel))
    @llvm BuildRetVoid(builder::Handle)::Handle
    return nothing
end

"Up to 1.11, Julia casts an `llvmcall` whose IR has other types than the call states, and the result is undefined."
function check_not_cast(f::Handle)::Nothing
    for cast in users(f), call in (@llvm(IsAConstantExpr(cast::Handle)::Handle) == C_NULL ? Handle[] : users(cast))
        if is_call(call) && @llvm(GetCalledValue(call::Handle)::Handle) == cast
            error("a call goes through a function bitcast, so an `llvmcall` states other types than its IR has:\n",
                  text_of(call))
        end
    end
end

"Makes `kernels` the entry points of their module, and returns the module's text."
function device_module(kernels::Vector{Handle}, names::Vector{String})::String
    mod = @llvm GetGlobalParent(first(kernels)::Handle)::Handle
    HAS_LINES ? foreach(keep_users_lines!, functions(mod)) : @llvm(StripModuleDebugInfo(mod::Handle)::Cint)
    @llvm SetTarget(mod::Handle, "nvptx64-nvidia-cuda"::Cstring)::Cvoid
    @llvm SetDataLayout(mod::Handle, ""::Cstring)::Cvoid
    builder = @llvm CreateBuilderInContext(context_of(first(kernels))::Handle)::Handle
    for f in functions(mod)
        if startswith(name_of(f), "jfptr_")
            @llvm DeleteFunction(f::Handle)::Cvoid
        elseif name_of(f) == "julia.get_pgcstack"
            no_access = Base.libllvm_version < v"16" ? "readnone" : "memory"
            foreach(attribute -> add_attribute!(f, attribute), [no_access, "nounwind", "willreturn"])
        elseif is_defined(f)
            check_not_cast(f)
            @llvm SetValueName(f::Handle, ptx_name(name_of(f))::Cstring)::Cvoid
            @llvm SetLinkage(f::Handle, INTERNAL_LINKAGE::Cint)::Cvoid
            foreach(block -> trap_instead_of_throwing!(block, builder, mod), blocks(f))
            # What throws is now only a trap, and Julia's address spaces must not reach the back end.
            if f in kernels || has_attribute(f, "noreturn") || any(p -> address_space(p) >= BOXED_SPACE, parameters(f))
                remove_attribute!(f, "noinline")
                add_attribute!(f, "alwaysinline")
            end
        end
    end
    foreach((kernel, name) -> add_kernel!(kernel, name, builder, mod), kernels, names)
    return unsafe_string(@llvm PrintModuleToString(mod::Handle)::Cstring)
end
