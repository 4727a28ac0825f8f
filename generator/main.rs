fn main() -> std::process::ExitCode {
    ptxshim::cli::main()
}
