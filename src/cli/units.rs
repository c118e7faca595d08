//! The arguments that select the modelling units.

use super::{CliWarning, Console};
use crate::formats::Symbols;
pub(super) use crate::pipeline::Units;
use crate::{GraphCompiler, Result, Vocabulary};

/// Reads the files of `units`, and warns of the entries of a lexicon that were left out.
pub(super) fn compiler(units: &Units, console: &Console) -> Result<GraphCompiler> {
    let compiler = units.compiler()?;
    if units.misses_delimiter() {
        console.warn(CliWarning::UnusedDelimiterAt);
    }
    let problems = compiler.vocabulary().map(Vocabulary::problems);
    problems.iter().filter(|problems| !problems.is_empty()).for_each(|p| console.warn(p));
    Ok(compiler)
}

/// The names of the input labels of the compiler's graphs, and of the output labels if they are
/// words.
pub(super) fn symbols(compiler: &GraphCompiler) -> (Symbols, Option<Symbols>) {
    let words = compiler.vocabulary().map(|vocabulary| Symbols::of_words(vocabulary.words()));
    (Symbols::of_tokens(compiler.tokens()), words)
}
