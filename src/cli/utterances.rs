//! The arguments that name a corpus.

use std::path::PathBuf;

use super::Console;
use crate::corpus::ReadOptions;
use crate::pipeline::{TargetBatch, Targets};
use crate::{GraphCompiler, Result};

/// The utterances to work on.
#[derive(clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Corpus")]
pub(super) struct Utterances {
    /// Kaldi `text` or an HTK MLF
    #[arg(help_heading = None)]
    transcripts: PathBuf,

    /// Take the utterances of this HTK script, in its order, if they have enough frames
    #[arg(long, value_name = "FILE")]
    scp: Option<PathBuf>,

    #[command(flatten)]
    options: ReadOptions,
}

impl Utterances {
    /// Hands each batch to `work`, and reports progress and all that is left out.
    pub(super) fn for_each_batch(
        &self,
        compiler: &GraphCompiler,
        console: &Console,
        printed: bool,
        mut work: impl FnMut(&TargetBatch) -> Result<()>,
    ) -> Result<()> {
        let mut targets =
            Targets::open(compiler, &self.transcripts, self.scp.as_deref(), &self.options)?;
        let mut done = 0;
        while let Some(batch) = targets.next_batch()? {
            batch.skipped.iter().for_each(|skipped| console.warn(skipped));
            work(&batch)?;
            done += batch.keys.len();
            console.progress(format_args!("{done} utterances"), targets.progress(), printed);
        }
        targets.finish()?.warnings().for_each(|warning| console.warn(warning));
        Ok(())
    }
}
