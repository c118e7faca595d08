use std::path::PathBuf;

use super::Console;
use super::units::{self, Units};
use super::utterances::Utterances;
use crate::Result;
use crate::pipeline::Job;

/// Print the token ids of each transcript, as `key id id ...`
///
/// With --lang or --lexicon they are the ids of the words.
#[derive(clap::Args)]
#[command(mut_arg("scp_dialect", |arg| arg.requires("scp")))]
#[command(after_help = "Example:\n  ctcgraph ids --tokens vocab.json text")]
pub(super) struct Args {
    /// Where to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    /// Print a JSON object for each utterance: key, ids
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    units: Units,

    #[command(flatten)]
    utterances: Utterances,
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console) -> Result<()> {
        let compiler = units::compiler(&self.units, console)?;
        let mut output = job.file(&self.output)?;
        self.utterances.for_each_batch(
            &compiler,
            console,
            self.output.as_os_str() == "-",
            |batch| output.write_with(|out| batch.write_ids(self.json, out)),
        )?;
        output.close()
    }
}
