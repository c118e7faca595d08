//! The decoding graph.

use super::frames::apply_topology;
use super::options::HlgOptions;
use super::reduce::reduce;
use super::spell::{Spellings, spell};
use super::tags::Tags;
use crate::lm::ScoreSplit;
use crate::{Fsa, Grammar, Result, Silence, Vocabulary};

/// Builds the decoding graph HLG, a WFST that reads a class for each frame and writes the ids of
/// `vocabulary`'s words.
///
/// It is equivalent to the composition of the topology, the lexicon and the grammar in the tropical
/// semiring (best path scores), but not in the log semiring (sums over paths). Words are matched by
/// name, and those with no pronunciation are left out. A word's label is on the arc that starts its
/// last token.
///
/// ```
/// use ctcgraph::{Grammar, HlgOptions, Lexicon, SymbolTable, Vocabulary, hlg};
///
/// let tokens = SymbolTable::from_symbols(["<blk>", "n", "o"])?;
/// let lexicon = Lexicon::from_entries([("no", ["n", "o"], 1.0), ("on", ["o", "n"], 1.0)])?;
/// let vocabulary = Vocabulary::new(&lexicon, tokens, 0, None)?;
/// let grammar = Grammar::word_loop(vocabulary.words().clone())?; // or `Grammar::read_arpa`
/// let graph = hlg(&vocabulary, &grammar, &HlgOptions::default())?;
/// assert_eq!(graph.num_states(), 7);
/// # Ok::<(), ctcgraph::Error>(())
/// ```
///
/// # Errors
/// Fails if the LM scale is negative, if it or the word penalty is not finite, or if a score
/// overflows. Also fails if no sentence of the grammar has pronunciations for all of its words, or
/// if the graph is too large.
pub fn hlg(vocabulary: &Vocabulary, grammar: &Grammar, options: &HlgOptions) -> Result<Fsa> {
    Ok(hlg_with_progress(vocabulary, grammar.clone(), options, |_| ())?.0)
}

/// As [`hlg`], but calls `progress` with the fraction that is done, frees the grammar early, and
/// also gives what rescoring needs.
pub(crate) fn hlg_with_progress(
    vocabulary: &Vocabulary,
    grammar: Grammar,
    options: &HlgOptions,
    mut progress: impl FnMut(f64),
) -> Result<(Fsa, ScoreSplit)> {
    options.check()?;
    let mut tags = Tags::default();
    let spellings = Spellings::new(vocabulary, &grammar, &mut tags)?;
    let reduced = reduce(grammar.fsa(), &spellings, options)?;
    drop(grammar);
    let tokens = spell(reduced, &spellings, vocabulary.silence(), &mut tags, |fraction| {
        progress(0.2 + 0.5 * fraction);
    })?;
    let mut arrays = apply_topology(&tokens, options.topology, vocabulary.blank())?;
    let skip_score = vocabulary.silence().map_or(0.0, Silence::skip_score);
    let split = ScoreSplit {
        lm_scale: options.lm_scale,
        path_score: skip_score,
        word_score: skip_score - options.word_penalty,
        arc_scores: tags.resolve(&mut arrays.arcs),
    };
    Ok((Fsa::within(arrays.into(), 0), split))
}
