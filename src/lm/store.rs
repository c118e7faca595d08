//! What every store of n-grams has.

/// A word's position in the model's vocabulary.
pub(crate) type WordId = u32;

/// The id of `<unk>`.
pub(crate) const UNKNOWN_WORD: WordId = 0;

/// The log10 probability of `<unk>` in a model that does not list it. It is KenLM's.
pub(super) const MISSING_UNKNOWN_LOG10: f32 = -100.0;

/// An n-gram's log-probability and backoff weight, as natural logs.
#[derive(Clone, Copy)]
pub(super) struct Weights {
    pub(super) score: f32,
    pub(super) backoff: f32,
}

/// A store of n-grams.
pub(super) trait Suffixes {
    /// Visits the n-grams that are suffixes of `ngram`, shortest first. It goes from the newest word to
    /// the oldest.
    fn for_each_suffix(&self, ngram: &[WordId], visit: impl FnMut(usize, Weights));
}
