//! The n-grams of a file, on their way to G or to hash tables.

use super::fields::fields;
use crate::{Place, Result};

/// Takes the n-grams of a model, with the shorter ones first.
pub(in crate::lm) trait NgramSink {
    fn push(&mut self, ngram: &Ngram<'_>, place: impl Fn() -> Place) -> Result<()>;

    /// It is called after the n-grams of each order.
    fn end_section(&mut self) -> Result<()>;
}

/// One line, with its scores as natural logs.
pub(in crate::lm) struct Ngram<'a> {
    pub(in crate::lm) order: usize,
    pub(in crate::lm) score: f32,
    /// All words but the last, as the line has them.
    pub(in crate::lm) history: &'a str,
    pub(in crate::lm) word: &'a str,
    pub(in crate::lm) backoff: f32,
}

impl<'a> Ngram<'a> {
    pub(in crate::lm) fn words(&self) -> impl Iterator<Item = &'a str> {
        fields(self.history).chain([self.word])
    }

    /// The words, joined by spaces.
    pub(in crate::lm) fn text(&self) -> String {
        self.words().collect::<Vec<_>>().join(" ")
    }
}
