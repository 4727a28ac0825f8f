const libnvptx = ARGS[1]
const libllvm = String(Base.libllvm_path())

struct CompileOptions
    cpu::Cstring
    ptx_major::Cuint
    ptx_minor::Cuint
    is_64_bit::Cint
    level::Cint
    contraction::Cint
    verbose::Cint
end

function collect_diagnostic(severity::Cint, message::Cstring, list::Ptr{Cvoid})
    push!(unsafe_pointer_to_objref(list), severity => unsafe_string(message))
    return
end

"Returns whether it worked, the PTX or the message, and the diagnostics."
function compile(bitcode::Vector{UInt8}, cpu = "sm_80")
    ptx, message, diagnostics = Ref{Ptr{Cvoid}}(), Ref{Cstring}(), Pair{Cint,String}[]
    handler = @cfunction(collect_diagnostic, Cvoid, (Cint, Cstring, Ptr{Cvoid}))
    status = GC.@preserve cpu @ccall libnvptx.NVPTXCompile(
        bitcode::Ptr{UInt8}, length(bitcode)::Csize_t, CompileOptions(pointer(cpu), 8, 5, 1, 2, 1, 1)::Ref{CompileOptions},
        handler::Ptr{Cvoid}, diagnostics::Any, ptx::Ref{Ptr{Cvoid}}, message::Ref{Cstring})::Cint
    text = status != 0 ? unsafe_string(message[]) : unsafe_string(
        @ccall(libnvptx.NVPTXGetBufferStart(ptx[]::Ptr{Cvoid})::Ptr{UInt8}),
        @ccall(libnvptx.NVPTXGetBufferSize(ptx[]::Ptr{Cvoid})::Csize_t))
    @ccall libnvptx.NVPTXDisposeMemoryBuffer(ptx[]::Ptr{Cvoid})::Cvoid
    @ccall libnvptx.NVPTXDisposeMessage(message[]::Cstring)::Cvoid
    return status == 0, text, diagnostics
end

"Writes a module as bitcode with Julia's own LLVM, which has typed pointers."
function bitcode(ir::String)
    context, parsed = @ccall(libllvm.LLVMContextCreate()::Ptr{Cvoid}), Ref{Ptr{Cvoid}}()
    text = @ccall libllvm.LLVMCreateMemoryBufferWithMemoryRangeCopy(ir::Cstring, sizeof(ir)::Csize_t, "ir"::Cstring)::Ptr{Cvoid}
    failed = @ccall libllvm.LLVMParseIRInContext(context::Ptr{Cvoid}, text::Ptr{Cvoid}, parsed::Ref{Ptr{Cvoid}}, C_NULL::Ptr{Cvoid})::Cint
    @assert failed == 0
    buffer = @ccall libllvm.LLVMWriteBitcodeToMemoryBuffer(parsed[]::Ptr{Cvoid})::Ptr{Cvoid}
    start = @ccall libllvm.LLVMGetBufferStart(buffer::Ptr{Cvoid})::Ptr{UInt8}
    return unsafe_wrap(Array, start, @ccall libllvm.LLVMGetBufferSize(buffer::Ptr{Cvoid})::Csize_t)
end

# Plain LLVM 22 drops this update's ordering.
counter(name) = bitcode("""
    target triple = "nvptx64-nvidia-cuda"
    define ptx_kernel void @$name(i32 addrspace(1)* %count, i32 addrspace(1)* %out) {
      %old = atomicrmw add i32 addrspace(1)* %count, i32 1 acq_rel
      store i32 %old, i32 addrspace(1)* %out
      ret void
    }""")

const aborts = bitcode("""
    declare void @llvm.x86.sse2.pause()
    define void @f() {
      call void @llvm.x86.sse2.pause()
      ret void
    }""")

major = Ref{Cuint}()
@ccall libnvptx.NVPTXGetLLVMVersion(major::Ref{Cuint}, C_NULL::Ptr{Cuint}, C_NULL::Ptr{Cuint})::Cvoid
@assert major[] == 22 && Base.libllvm_version.major == 15

worked, message, diagnostics = compile(aborts)
@assert !worked && occursin("[compiler-failure]", message) && diagnostics == [0 => message] message

# The collector stops the other threads through SIGSEGV.
modules = [counter("count_$number") for number in 1:8]
Threads.@threads for number in 1:8
    local worked, ptx = compile(modules[number])
    @assert worked && occursin(".entry count_$number(", ptx) && occursin(r"\.acq_rel|fence\.", ptx) ptx
    GC.gc(false)
end

# Julia also finds a stack overflow through SIGSEGV.
deeper(depth) = deeper(depth + 1) + 1
@assert try deeper(0) catch error error end isa StackOverflowError

llvms = Set(basename(split(line)[end]) for line in eachline("/proc/self/maps") if occursin("libLLVM", line))
@assert llvms == Set([basename(realpath(libllvm))]) llvms
println("done")
