//! The command line. It converts arguments and calls the library.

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
mod lm;
mod loss;
mod model;
mod model_scores;
mod ngram_file;
mod scores;
mod segment;
mod units;
mod utterances;
mod warning;

use std::ffi::OsString;
use std::io;

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser};

use crate::pipeline::{Job, OutputDir, PipelineError};
use crate::{ErrorKind, Result, threads};
use console::Console;
pub use model::ModelHub;
use warning::CliWarning;

/// The conventional exit status after Ctrl-C.
const INTERRUPTED: i32 = 130;
const NO_SCRIPT: &str = "this command reads no script";

/// Batched CTC graphs for speech recognition, on CPU and CUDA
///
/// A file named `-` is standard input or output, and one that ends in .gz is compressed with gzip.
/// The exit status is 0 for success, 1 for bad data, or 2 for bad usage.
#[derive(Parser)]
#[command(
    name = "ctcgraph",
    version,
    max_term_width = 100,
    after_help = "Example:\n  ctcgraph decode --model facebook/wav2vec2-base-960h --audio talk.mp3"
)]
enum Command {
    Ids(ids::Args),
    Compile(compile::Args),
    Draw(draw::Args),
    Scores(model_scores::Args),
    Loss(loss::Args),
    Align(align::Args),
    Segment(segment::Args),
    #[command(flatten)]
    Corpus(corpus::Command),
    #[command(flatten)]
    Lang(lang::Command),
    #[command(flatten)]
    Lm(lm::Command),
    #[command(flatten)]
    Decoding(decoding::Command),
    Devices(devices::Args),
    Completions(completions::Args),
}

impl Command {
    fn run(self, job: &Job, console: &Console, hub: &dyn ModelHub) -> Result<()> {
        match self {
            Self::Ids(args) => args.run(job, console),
            Self::Compile(args) => args.run(job, console),
            Self::Draw(args) => args.run(job, console),
            Self::Scores(args) => args.run(job, console, hub),
            Self::Loss(args) => args.run(job, console, hub),
            Self::Align(args) => args.run(job, console, hub),
            Self::Segment(args) => args.run(job, console, hub),
            Self::Corpus(command) => command.run(job, console),
            Self::Lang(command) => command.run(job, console),
            Self::Lm(command) => command.run(job, console, hub),
            Self::Decoding(command) => command.run(job, console, hub),
            Self::Devices(args) => args.run(job),
            Self::Completions(args) => args.run(job),
        }
    }
}

/// The flag of the commands that can write a directory.
#[derive(clap::Args)]
#[group(skip)]
struct Overwrite {
    /// Also replace the files of an output directory that this command did not write; never an input
    #[arg(long)]
    overwrite: bool,
}

/// A shared flag that this command has no use for. These are the only hidden flags.
fn refused(arg: clap::Arg, reason: &'static str) -> clap::Arg {
    arg.hide(true).help(reason)
}

fn check_refused(
    command: &mut clap::Command,
    matches: &clap::ArgMatches,
) -> Result<(), clap::Error> {
    let is_given = |arg: &&clap::Arg| {
        arg.is_hide_set()
            && matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    let given = command.get_arguments().find(is_given);
    if let Some(arg) = given {
        let (flag, reason) =
            (arg.get_long().unwrap_or_default(), arg.get_help().cloned().unwrap_or_default());
        let message = format!("--{flag} does not apply here: {reason}");
        return Err(command.error(clap::error::ErrorKind::UnknownArgument, message));
    }
    let inner = matches
        .subcommand()
        .and_then(|(name, matches)| Some((command.find_subcommand_mut(name)?, matches)));
    inner.map_or(Ok(()), |(command, matches)| check_refused(command, matches))
}

/// All that a command writes lands together, once it has succeeded.
fn job_of(matches: &clap::ArgMatches) -> Job {
    let mut levels = std::iter::successors(Some(matches), |outer| Some(outer.subcommand()?.1));
    let overwrites = levels.any(|level| matches!(level.try_get_one("overwrite"), Ok(Some(true))));
    Job::new(matches.subcommand_name().unwrap_or_default()).overwrite(overwrites).sparing_inputs()
}

/// Runs the `ctcgraph` command and gives its exit status. The first argument is the program's name.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    exit_on_signals();
    run_with(args, &model::NoHub)
}

/// From now on, SIGINT, SIGTERM and SIGHUP discard the unfinished outputs and end the process, though
/// `nohup` is respected. It is only for a process that is the command: a child that is forked later
/// cannot be ended by those signals.
pub fn exit_on_signals() {
    // SAFETY: only SIG_IGN is ever set here, which runs no code.
    #[cfg(unix)]
    let ignore_hangups = || unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    #[cfg(unix)]
    let is_under_nohup = ignore_hangups() == libc::SIG_IGN;
    // It fails if it has been called before.
    let _ = ctrlc::set_handler(|| OutputDir::exit_discarding_all(INTERRUPTED));
    #[cfg(unix)]
    if is_under_nohup {
        ignore_hangups();
    }
}

/// As [`run`], where `hub` supplies the networks of `--model`. It leaves the signals alone.
pub fn run_with(
    args: impl IntoIterator<Item = impl Into<OsString> + Clone>,
    hub: &dyn ModelHub,
) -> u8 {
    let mut syntax = Command::command();
    let parsed = syntax.try_get_matches_from_mut(args).and_then(|matches| {
        check_refused(&mut syntax, &matches)?;
        let command = Command::from_arg_matches(&matches).map_err(|it| it.format(&mut syntax))?;
        Ok((command, job_of(&matches)))
    });
    let (command, job) = match parsed {
        Ok(parsed) => parsed,
        Err(usage) => {
            // If printing fails, the exit status still reports the error.
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    let console = Console::new();
    threads::start_global_pool();
    let result = command.run(&job, &console, hub).and_then(|()| job.commit());
    ctcgraph_lexicon::opened::stop_noting();
    match result {
        Ok(()) if console.skipped() > 0 => {
            console.error(format_args!(
                "{} of the audio files could not be read; the rest are done",
                console.skipped()
            ));
            1
        }
        Ok(()) => 0,
        Err(error) => match error.kind() {
            // The reader closed the pipe, as `head` does, which is not a failure.
            ErrorKind::Io(cause) if cause.kind() == io::ErrorKind::BrokenPipe => 0,
            _ => {
                console.error(&error);
                let is_misuse = matches!(
                    error.kind(),
                    ErrorKind::Pipeline(
                        PipelineError::NeedlessFlag { .. } | PipelineError::LimitsWithoutCues
                    )
                );
                1 + u8::from(is_misuse)
            }
        },
    }
}
