//! The arguments that say how text is spelled.

use std::path::PathBuf;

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
