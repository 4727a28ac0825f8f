mod trampolines;

// Generating code makes many small strings, which mimalloc allocates faster than the system does.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    ptxshim::commands::main(trampolines::SLOTS)
}
