//! The arguments that say how text is spelled.

use crate::GraphCompiler;
use crate::formats::Symbols;
pub(super) use crate::pipeline::Units;

/// The names of the input labels of the compiler's graphs, and of the output labels if they are
/// words.
pub(super) fn symbols(compiler: &GraphCompiler) -> (Symbols, Option<Symbols>) {
    let words = compiler.vocabulary().map(|vocabulary| Symbols::of_words(vocabulary.words()));
    (Symbols::of_tokens(compiler.tokens()), words)
}
