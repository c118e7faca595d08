//! The arguments that several commands share.

use std::path::PathBuf;

use super::Console;
use crate::corpus::ReadOptions;
use crate::pipeline::{TargetBatch, Targets};
use crate::{GraphCompiler, Result, SymbolTable, Tokenizer, TokenizerOptions};

/// How text is spelled in the model's classes.
#[derive(clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Units")]
pub(super) struct Units {
    /// The model's classes: lines of `symbol id`, or a Hugging Face vocab.json
    #[arg(long, value_name = "FILE")]
    tokens: PathBuf,

    #[command(flatten)]
    options: TokenizerOptions,
}

impl Units {
    pub(super) fn compiler(&self) -> Result<GraphCompiler> {
        let table = SymbolTable::read(&self.tokens)?;
        let tokenizer = Tokenizer::new(table, &self.options)
            .map_err(|error| error.into_parts().1.at(crate::Place::file(&self.tokens)))?;
        Ok(GraphCompiler::new(tokenizer))
    }
}

/// The utterances to work on.
#[derive(clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Corpus")]
pub(super) struct Corpus {
    /// Kaldi `text` or an HTK MLF
    #[arg(help_heading = None)]
    transcripts: PathBuf,

    /// Take the utterances of this HTK script, in its order, if they have enough frames
    #[arg(long, value_name = "FILE")]
    scp: Option<PathBuf>,

    #[command(flatten)]
    options: ReadOptions,
}

impl Corpus {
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
