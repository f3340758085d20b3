//! The `foreman` binary. All of it is in the library, so that tests and benchmarks can use its
//! parts.

fn main() -> std::process::ExitCode {
    foreman::cli::main()
}
