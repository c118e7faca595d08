//! The command line. It uses only the public API, except to quote keys and to clean up on a signal.

mod align;
mod compile;
mod completions;
mod console;
mod corpus;
mod decoding;
mod devices;
mod draw;
mod ids;
#[cfg(test)]
mod interface;
mod lang;
mod loss;
mod scores;
mod segment;
mod units;
mod utterances;
mod warning;

use std::ffi::OsString;
use std::io;

use clap::Parser;

use crate::pipeline::OutputDir;
use crate::{ErrorKind, Result, threads};
use console::Console;
use warning::CliWarning;

/// The conventional exit status after Ctrl-C.
const INTERRUPTED: i32 = 130;

/// Batched CTC graphs for speech recognition, on CPU and CUDA
///
/// A file named `-` is standard input or output, and one that ends in .gz is compressed with gzip.
/// The exit status is 0 for success, 1 for bad data, or 2 for bad usage.
#[derive(Parser)]
#[command(
    name = "ctcgraph",
    version,
    max_term_width = 100,
    after_help = "Example:\n  ctcgraph compile --tokens tokens.txt words.mlf --scp train.scp"
)]
enum Command {
    Ids(ids::Args),
    Compile(compile::Args),
    Draw(draw::Args),
    Loss(loss::Args),
    Align(align::Args),
    Segment(segment::Args),
    #[command(flatten)]
    Corpus(corpus::Command),
    #[command(flatten)]
    Lang(lang::Command),
    #[command(flatten)]
    Decoding(decoding::Command),
    Devices(devices::Args),
    Completions(completions::Args),
}

impl Command {
    fn run(self, console: &Console) -> Result<()> {
        match self {
            Self::Ids(args) => args.run(console),
            Self::Compile(args) => args.run(console),
            Self::Draw(args) => args.run(console),
            Self::Loss(args) => args.run(console),
            Self::Align(args) => args.run(console),
            Self::Segment(args) => args.run(console),
            Self::Corpus(command) => command.run(console),
            Self::Lang(command) => command.run(console),
            Self::Decoding(command) => command.run(console),
            Self::Devices(args) => args.run(),
            Self::Completions(args) => args.run(),
        }
    }
}

/// Runs the `ctcgraph` command and gives its exit status. The first argument is the program's name.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let command = match Command::try_parse_from(args) {
        Ok(command) => command,
        Err(usage) => {
            // If printing fails, the exit status still reports the error.
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    // If the calling program already has a handler, it stays in charge of interrupts.
    let _ = ctrlc::set_handler(|| OutputDir::exit_discarding_all(INTERRUPTED));
    let console = Console::new();
    threads::start_global_pool();
    match command.run(&console) {
        Ok(()) => 0,
        Err(error) => match error.kind() {
            // The reader closed the pipe, as `head` does, which is not a failure.
            ErrorKind::Io(cause) if cause.kind() == io::ErrorKind::BrokenPipe => 0,
            _ => {
                console.error(error);
                1
            }
        },
    }
}
