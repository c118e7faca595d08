use std::path::PathBuf;

use clap::builder::ArgPredicate;
use clap::{ArgMatches, Command};

use super::units::{self, Units, symbols};
use super::utterances::Utterances;
use super::{CliWarning, Console, Overwrite};
use crate::formats::{Format, GraphFormat, Numbering};
use crate::pipeline::{GraphWriter, Job};
use crate::{Device, Result, Topology};

/// Compile the CTC training graph of each transcript
///
/// Each graph is printed as its key on a line, the graph, and an empty line.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ctcgraph compile --tokens tokens.txt words.mlf --scp train.scp
  ctcgraph compile --tokens tokens.txt text --format fst -o graphs")]
#[command(mut_arg("scp_dialect", |arg| arg.requires("scp")))]
pub(super) struct Args {
    /// Write a file for each utterance into this directory
    #[arg(short, long, value_name = "DIR", required_if_eq("format", "fst"))]
    output: Option<PathBuf>,

    /// The output format
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    labelling: CheckedLabelling,

    /// The CTC topology
    #[arg(long, value_enum, default_value_t)]
    topology: Topology,

    /// Where graphs are built: cpu, cuda or cuda:N
    #[arg(long, default_value_t)]
    device: Device,

    /// Print a JSON object for each utterance: key, states, arcs, and graph or file
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    _overwrite: Overwrite,

    #[command(flatten)]
    units: Units,

    #[command(flatten)]
    utterances: Utterances,
}

#[derive(clap::Args)]
struct Labelling {
    /// How labels are written [default: shifted, or ids for k2 without --write-symbols]
    #[arg(long, value_enum, default_value_if("write_symbols", ArgPredicate::IsPresent, "shifted"))]
    labels: Option<Labels>,

    /// Also write the symbol table that OpenFst needs for shifted labels and symbols
    #[arg(long, value_name = "FILE")]
    write_symbols: Option<PathBuf>,

    /// Also write the symbol table of the words, which word graphs have on their output side
    #[arg(long, value_name = "FILE", requires = "vocabulary")]
    write_words: Option<PathBuf>,
}

/// A [`Labelling`] whose flags are compatible. clap cannot declare a conflict with a single value.
struct CheckedLabelling(Labelling);

impl clap::FromArgMatches for CheckedLabelling {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        match Labelling::from_arg_matches(matches)? {
            Labelling { labels: Some(Labels::Ids), write_symbols: Some(_), .. } => {
                let why = "--write-symbols numbers tokens from 1, so it excludes --labels ids";
                Err(clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, why))
            }
            labelling => Ok(Self(labelling)),
        }
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.update_from_arg_matches(matches)
    }
}

impl clap::Args for CheckedLabelling {
    fn augment_args(command: Command) -> Command {
        Labelling::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Labelling::augment_args_for_update(command)
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Labels {
    /// The ids unchanged, as k2 prints them; epsilon is also 0
    Ids,
    /// Each token's id plus one, so that 0 means only epsilon
    Shifted,
    /// The names of the tokens and words
    Symbols,
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console) -> Result<()> {
        let compiler =
            units::compiler(&self.units, console)?.topology(self.topology).device(self.device);
        let CheckedLabelling(Labelling { labels, write_symbols, write_words }) = self.labelling;
        let (tokens, words) = symbols(&compiler);
        let format = GraphFormat::new(self.format);
        let format = match labels {
            None if self.format == Format::K2 => format,
            Some(Labels::Ids) => format.labels(Numbering::Ids),
            None | Some(Labels::Shifted) => format.labels(Numbering::Shifted),
            Some(Labels::Symbols) => format.labels(Numbering::Symbols(&tokens)),
        };
        let format = match (&words, labels) {
            (None, _) => format,
            (Some(words), Some(Labels::Symbols)) => format.output_labels(Numbering::Symbols(words)),
            (Some(_), _) => format.output_labels(Numbering::EpsilonZero),
        };
        let directory = self.output.as_deref().filter(|path| path.as_os_str() != "-");
        let mut writer = GraphWriter::new(job, format, directory)?.json(self.json);
        let tables = [write_symbols.zip(Some(&tokens)), write_words.zip(words.as_ref())];
        for (path, symbols) in tables.into_iter().flatten() {
            job.write(path, |out| symbols.write(out))?;
        }
        self.utterances.for_each_batch(
            &compiler,
            console,
            directory.is_none() || self.json,
            |batch| writer.write(&batch.keys, &compiler.compile(&batch.ids)?),
        )?;
        if writer.was_ambiguous() {
            console.warn(CliWarning::AmbiguousZero);
        }
        writer.close()
    }
}
