//! The arguments that name a corpus.

use std::path::PathBuf;

use foldhash::HashSet;

use super::Console;
use crate::corpus::{Matrices, ReadOptions};
use crate::pipeline::{TargetBatch, Targets};
use crate::text::Reader;
use crate::{GraphCompiler, Result};

/// The utterances to work on.
#[derive(clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Corpus")]
pub(super) struct Utterances {
    /// Kaldi `text`, an HTK MLF, a JSON manifest, or a folder of .lab files
    #[arg(help_heading = None)]
    transcripts: PathBuf,

    /// Use the utterances of this HTK or Kaldi script, in its order, skipping any with too few
    /// frames
    #[arg(long, value_name = "FILE")]
    scp: Option<PathBuf>,

    #[command(flatten)]
    options: ReadOptions,
}

impl Utterances {
    pub(super) fn options(&self) -> &ReadOptions {
        &self.options
    }

    /// Passes each batch to `work`, and reports progress and all that is left out.
    pub(super) fn for_each_batch(
        &self,
        compiler: &GraphCompiler,
        console: &Console,
        printed: bool,
        work: impl FnMut(&TargetBatch) -> Result<()>,
    ) -> Result<()> {
        self.for_each_batch_with(compiler, None, None, console, printed, work)
    }

    /// The keys of those `matrices` that have a transcript, once all are known to be sound. It is `None`
    /// for a stream, which can be read only once.
    pub(super) fn keys_among(
        &self,
        compiler: &GraphCompiler,
        matrices: &Matrices,
        reader: Option<&Reader<'_>>,
    ) -> Result<Option<HashSet<String>>> {
        let is_stream =
            |path: &PathBuf| path == "-" || path.exists() && !path.is_file() && !path.is_dir();
        if self.scp.iter().chain([&self.transcripts]).any(is_stream) {
            return Ok(None);
        }
        let mut targets = Targets::with_matrices(
            compiler,
            &self.transcripts,
            self.scp.as_deref(),
            matrices,
            &self.options,
        )?;
        targets.reader = reader;
        let mut keys = HashSet::default();
        while let Some(batch) = targets.next_batch()? {
            keys.extend(batch.positions.iter().map(|&at| matrices.entries()[at].key().into()));
        }
        Ok(Some(keys))
    }

    /// As `for_each_batch`, for the utterances that have one of `matrices`.
    pub(super) fn for_each_batch_with(
        &self,
        compiler: &GraphCompiler,
        matrices: Option<&Matrices>,
        reader: Option<&Reader<'_>>,
        console: &Console,
        printed: bool,
        mut work: impl FnMut(&TargetBatch) -> Result<()>,
    ) -> Result<()> {
        let Self { transcripts, scp, options } = self;
        let loading = |fraction| console.progress("reading transcripts", fraction, false);
        let mut targets = Targets::with_progress(
            compiler,
            transcripts,
            scp.as_deref(),
            matrices,
            options,
            loading,
        )?;
        targets.reader = reader;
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
