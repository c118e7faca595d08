//! The decoding graph.

use super::frames::apply_topology;
use super::reduce::reduce;
use super::spell::{Spellings, spell};
use super::tags::Tags;
use crate::lm::ScoreSplit;
use crate::{Fsa, Grammar, GrammarError, Result, Silence, Topology, Vocabulary};

/// The options of [`hlg`], named as on the command line.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(about = None, long_about = None))]
#[must_use]
pub struct HlgOptions {
    /// The CTC topology
    #[cfg_attr(feature = "cli", arg(long, value_enum, default_value_t))]
    pub(crate) topology: Topology,

    /// The factor on the language model's scores
    #[cfg_attr(feature = "cli", arg(long, value_name = "SCALE", default_value_t = 1.0))]
    #[cfg_attr(feature = "cli", arg(allow_negative_numbers = true, value_parser = parse(Self::lm_scale)))]
    pub(super) lm_scale: f32,

    /// The word insertion penalty; a negative one favours more words
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "COST", default_value_t, allow_negative_numbers = true)
    )]
    #[cfg_attr(feature = "cli", arg(value_parser = parse(Self::word_penalty)))]
    pub(super) word_penalty: f32,
}

impl Default for HlgOptions {
    fn default() -> Self {
        Self { topology: Topology::default(), lm_scale: 1.0, word_penalty: 0.0 }
    }
}

impl HlgOptions {
    /// Sets the topology.
    pub fn topology(self, topology: Topology) -> Self {
        Self { topology, ..self }
    }

    /// Multiplies the grammar's scores. Those of pronunciations and silence stay as they are.
    pub fn lm_scale(self, lm_scale: f32) -> Self {
        Self { lm_scale, ..self }
    }

    /// Subtracts this from a path's score for each word.
    pub fn word_penalty(self, word_penalty: f32) -> Self {
        Self { word_penalty, ..self }
    }

    pub(crate) fn check(&self) -> Result<(), GrammarError> {
        if !(0.0..f32::INFINITY).contains(&self.lm_scale) {
            return Err(GrammarError::BadScale(self.lm_scale));
        }
        if !self.word_penalty.is_finite() {
            return Err(GrammarError::BadPenalty(self.word_penalty));
        }
        Ok(())
    }
}

/// Reads the value of the option that `set` sets, so that a bad one is a usage error.
#[cfg(feature = "cli")]
fn parse(set: fn(HlgOptions, f32) -> HlgOptions) -> impl clap::builder::TypedValueParser {
    use clap::builder::TypedValueParser;
    str::parse::<f32>
        .try_map(move |value| set(HlgOptions::default(), value).check().map(|()| value))
}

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
