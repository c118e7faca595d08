use std::path::PathBuf;

use super::Console;
use super::units::{Units, symbols};
use super::utterances::Utterances;
use crate::formats::{Format, GraphFormat, Numbering};
use crate::pipeline::{GraphWriter, OutputFile};
use crate::{Device, Result, Topology};

/// Compile the CTC training graph of each transcript
///
/// Each graph is printed as its key on a line, the graph, and an empty line.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ctcgraph compile --tokens tokens.txt words.mlf --scp train.scp
  ctcgraph compile --tokens tokens.txt text --format fst -o graphs")]
pub(super) struct Args {
    /// Write a file for each utterance into this directory
    #[arg(short, long, value_name = "DIR", required_if_eq("format", "fst"))]
    output: Option<PathBuf>,

    /// How graphs are stored
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[arg(long, value_enum, help = "How labels are written [default: ids, or shifted for fst]")]
    labels: Option<Labels>,

    /// Also write the symbol table that OpenFst needs for shifted labels and symbols
    #[arg(long, value_name = "FILE")]
    write_symbols: Option<PathBuf>,

    /// Also write the symbol table of the words, which word graphs have on their output side
    #[arg(long, value_name = "FILE", requires = "vocabulary")]
    write_words: Option<PathBuf>,

    /// How frames spell tokens
    #[arg(long, value_enum, default_value_t)]
    topology: Topology,

    /// Where graphs are built: cpu, cuda or cuda:N
    #[arg(long, default_value_t)]
    device: Device,

    /// Print a JSON object for each utterance: key, states, arcs, and graph or file
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    units: Units,

    #[command(flatten)]
    utterances: Utterances,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Labels {
    /// The ids, with 0 for epsilon too, as k2 prints them
    Ids,
    /// Each token's id plus one, with 0 for epsilon alone
    Shifted,
    /// The names of the tokens and words
    Symbols,
}

impl Args {
    pub(super) fn run(self, console: &Console) -> Result<()> {
        let compiler = self.units.compiler()?.topology(self.topology).device(self.device);
        let (tokens, words) = symbols(&compiler);
        let format = GraphFormat::new(self.format);
        let format = match self.labels {
            None => format,
            Some(Labels::Ids) => format.labels(Numbering::Ids),
            Some(Labels::Shifted) => format.labels(Numbering::Shifted),
            Some(Labels::Symbols) => format.labels(Numbering::Symbols(&tokens)),
        };
        let format = match (&words, self.labels) {
            (None, _) => format,
            (Some(words), Some(Labels::Symbols)) => format.output_labels(Numbering::Symbols(words)),
            (Some(_), _) => format.output_labels(Numbering::EpsilonZero),
        };
        let mut tables = Vec::new();
        let wanted = [self.write_symbols.zip(Some(&tokens)), self.write_words.zip(words.as_ref())];
        for (path, symbols) in wanted.into_iter().flatten() {
            tables.push((OutputFile::create(path)?, symbols));
        }
        let directory = self.output.as_deref().filter(|path| path.as_os_str() != "-");
        let mut writer = GraphWriter::new(format, directory)?.json(self.json);
        self.utterances.for_each_batch(
            &compiler,
            console,
            directory.is_none() || self.json,
            |batch| writer.write(&batch.keys, &compiler.compile(&batch.ids)?),
        )?;
        if writer.was_ambiguous() {
            console.warn(
                "token 0 and epsilon are both written as 0; --labels shifted tells them apart",
            );
        }
        for (mut table, symbols) in tables {
            table.write_with(|out| symbols.write(out))?;
            table.commit()?;
        }
        writer.commit()
    }
}
