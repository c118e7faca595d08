//! The `ctcgraph` command.

fn main() -> std::process::ExitCode {
    ctcgraph::cli::run(std::env::args_os()).into()
}
