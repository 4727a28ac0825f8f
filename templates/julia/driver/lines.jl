# Reduces Julia's debug information to the lines of the user's files, since most back ends do not record in the PTX
# where code was inlined.

"Whether a scope is in the script or in a file that it includes. Base's files have relative paths."
function is_users(scope::Handle)::Bool
    file, size = @llvm(DIScopeGetFile(scope::Handle)::Handle), Ref{Cuint}(0)
    file == C_NULL && return false
    start = @llvm DIFileGetFilename(file::Handle, size::Ref{Cuint})::Ptr{UInt8}
    path = size[] == 0 ? "" : unsafe_string(start, size[])
    return isabspath(path) && basename(path) != "PTXShims.jl"
end

"The innermost frame of a location that is in the user's code, or null."
function users_frame(location::Handle)::Handle
    while location != C_NULL && !is_users(@llvm DILocationGetScope(location::Handle)::Handle)
        location = @llvm DILocationGetInlinedAt(location::Handle)::Handle
    end
    return location
end

subprogram_of(f::Handle)::Handle = @llvm GetSubprogram(f::Handle)::Handle
set_subprogram!(f::Handle, subprogram::Handle)::Nothing = @llvm SetSubprogram(f::Handle, subprogram::Handle)::Cvoid

"A library's function loses its lines, so it gets those of its call when it is inlined."
function keep_users_lines!(f::Handle)::Nothing
    is_own = subprogram_of(f) != C_NULL && is_users(subprogram_of(f))
    is_own || set_subprogram!(f, C_NULL)
    for block in blocks(f), instruction in instructions(block)
        location = is_own ? users_frame(@llvm InstructionGetDebugLoc(instruction::Handle)::Handle) : C_NULL
        @llvm InstructionSetDebugLoc(instruction::Handle, location::Handle)::Cvoid
    end
end
