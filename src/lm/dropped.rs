//! The n-grams that are left out of a model.

use std::fmt;

use crate::{Excerpt, Place};

/// Why an n-gram was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DropCause {
    /// One of its words is not in the word table.
    UnknownWord,
    /// It has `<s>` after its start, or `</s>` before its end.
    MisplacedMarker,
    /// Its history, the n-gram of all its words but the last, is not in the model.
    NoHistory,
    /// It is a duplicate. The highest of its probabilities is used.
    Repeated,
    /// One of its words has no unigram.
    NoUnigram,
}

/// The n-grams that were dropped for one cause. It displays as a warning of one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dropped {
    /// The reason.
    pub cause: DropCause,
    /// The number of n-grams.
    pub count: u64,
    /// The words and the line of the first such n-gram. Duplicates have none, since they are found
    /// only after the whole file has been read.
    pub first: Option<(String, Place)>,
}

impl Dropped {
    /// Counts one more n-gram in `all`.
    pub(in crate::lm) fn count(
        all: &mut Vec<Self>,
        cause: DropCause,
        first: impl FnOnce() -> Option<(String, Place)>,
    ) {
        match all.iter_mut().find(|dropped| dropped.cause == cause) {
            Some(dropped) => dropped.count += 1,
            None => all.push(Self { cause, count: 1, first: first() }),
        }
    }
}

impl fmt::Display for Dropped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.cause {
            DropCause::UnknownWord => "with a word that the lexicon or the word table lacks",
            DropCause::MisplacedMarker => "with <s> or </s> out of place",
            DropCause::NoHistory => "whose history the model lacks",
            DropCause::Repeated => "that the model has already",
            DropCause::NoUnigram => "with a word that has no unigram",
        };
        write!(f, "dropped {} n-gram{} {why}", self.count, if self.count == 1 { "" } else { "s" })?;
        match &self.first {
            Some((words, place)) => write!(f, ", first {} at {place}", Excerpt(words)),
            None => Ok(()),
        }
    }
}
