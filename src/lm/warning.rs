//! Problems with a model that do not stop it from being used.

use super::Dropped;
use crate::{Place, WordSample};

/// A warning about an n-gram model. It displays as one line.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum LmWarning {
    #[error("{0}")]
    Dropped(Dropped),
    #[error(
        "{first}: the log-probability is above 0, which is invalid; it is used unchanged (such \
         lines: {count})"
    )]
    PositiveLogProbability { first: Place, count: u64 },
    #[error(
        "words left out of the model, with their n-grams, since the units cannot spell them: {0}"
    )]
    Unspelled(WordSample),
    #[error(
        "the text is too small or too regular to estimate Kneser-Ney discounts for the orders \
         {orders:?}, so those are fixed at 0.5, 1 and 1.5"
    )]
    FixedDiscounts { orders: Vec<usize> },
    #[error(
        "the models share only {shared} of the smaller one's {words} words; check that they have the \
         same letter case and punctuation"
    )]
    FewSharedWords { shared: usize, words: usize },
}

impl LmWarning {
    pub(super) fn of_unspelled<'a>(words: impl Iterator<Item = &'a String>) -> Option<Self> {
        WordSample::of(words.map(String::as_str)).map(Self::Unspelled)
    }
}
