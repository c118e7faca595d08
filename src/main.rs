//! The `ctcgraph` command.

#[global_allocator]
static ALLOCATOR: ctcgraph::memory::HugePages = ctcgraph::memory::HugePages;

fn main() -> std::process::ExitCode {
    ctcgraph::cli::run(std::env::args_os()).into()
}
