use std::path::PathBuf;

use super::Console;
use crate::Result;
use crate::cli::units::{self, Units};
use crate::cli::{NO_SCRIPT, refused};
use crate::corpus::ReadOptions;
use crate::pipeline::{Job, oov};

/// List the out-of-vocabulary (OOV) units or, with a lexicon, the OOV words
///
/// Each line has the unit, its count and the key of its first occurrence, most frequent first.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ctcgraph oov --tokens tokens.txt --lexicon lexicon.txt text")]
#[command(mut_arg("scp_dialect", |arg| refused(arg, NO_SCRIPT)))]
pub(in crate::cli) struct Args {
    /// Kaldi `text`, an HTK MLF, a JSON manifest, or a folder of .lab files
    transcripts: PathBuf,

    /// Where to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    /// Print a JSON object for each: unit, count, key
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    options: ReadOptions,

    #[command(flatten)]
    units: Units,
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console) -> Result<()> {
        let compiler = units::compiler(&self.units, console)?;
        let mut output = job.file(&self.output)?;
        let (found, warnings) = oov(&compiler, &self.transcripts, &self.options)?;
        warnings.iter().for_each(|warning| console.warn(warning));
        output
            .write_with(|out| found.iter().try_for_each(|oov| oov.write(self.json, &mut *out)))?;
        output.close()
    }
}
