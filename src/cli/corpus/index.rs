use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use super::Console;
use crate::Result;
use crate::cli::{CliWarning, NO_SCRIPT, refused};
use crate::corpus::{IndexOptions, MlfIndex, ReadOptions};
use crate::pipeline::{Job, PipelineError};

/// Index an MLF: the key, frames, byte offset, bytes and chunk of each utterance
///
/// A malformed utterance is skipped with a warning. An entry without times has `-` for its frames.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  ctcgraph index states.mlf --json",
    mut_arg("level", |arg| refused(arg, "the index is the same for every level")),
    mut_arg("scp_dialect", |arg| refused(arg, NO_SCRIPT))
)]
pub(in crate::cli) struct Args {
    /// An HTK or CNTK master label file
    mlf: PathBuf,

    /// Where to write
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    /// Print a JSON object for each utterance: key, frames, offset, bytes, chunk
    #[arg(long)]
    json: bool,

    /// The length of a frame, in units of 100 ns
    #[arg(long, value_name = "N", default_value = "100000")]
    period: NonZeroU32,

    /// The maximum size of a chunk of several utterances
    #[arg(long, value_name = "N", default_value_t = 64 << 20)]
    chunk_bytes: u64,

    /// The size of the read buffer; the result does not depend on it
    #[arg(long, value_name = "N", default_value = "131072")]
    buffer_bytes: NonZeroUsize,

    #[command(flatten)]
    options: ReadOptions,
}

impl Args {
    pub(super) fn run(self, job: &Job, console: &Console) -> Result<()> {
        let options = IndexOptions::new(&self.options)
            .period(self.period.get())
            .chunk_bytes(self.chunk_bytes)
            .buffer_bytes(self.buffer_bytes.get());
        let mut output = job.file(&self.output)?;
        let index = MlfIndex::build(&self.mlf, &options)?;
        index.skipped().iter().for_each(|skipped| console.warn(skipped));
        match (index.entries().len(), index.skipped().len()) {
            (_, 0) => {}
            (0, skipped) => return Err(PipelineError::NothingRemains(skipped).into()),
            (kept, skipped) => {
                console.warn(CliWarning::SkippedUtterances { skipped, total: kept + skipped })
            }
        }
        output.write_with(|out| {
            index.entries().iter().try_for_each(|entry| entry.write(self.json, &mut *out))
        })?;
        output.close()
    }
}
