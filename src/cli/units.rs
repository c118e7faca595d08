//! The arguments that select the modelling units.

use super::Console;
use crate::formats::Symbols;
pub(super) use crate::pipeline::Units;
use crate::{GraphCompiler, Result, Vocabulary};

/// Reads the files of `units`, to encode text. It warns of the entries of a lexicon that were left
/// out, and of pieces that have to be guessed.
pub(super) fn compiler(units: &Units, console: &Console) -> Result<GraphCompiler> {
    let compiler = units.compiler()?;
    compiler.tokenizer().warning().into_iter().for_each(|warning| console.warn(warning));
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
