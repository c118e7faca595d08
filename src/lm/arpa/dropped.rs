//! The n-grams that have no place in G.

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
    /// The model lacks the n-gram of all its words but the last.
    NoHistory,
    /// It is listed again. The best of its probabilities counts.
    Repeated,
}

/// The n-grams that were dropped for one cause. It displays as a warning of one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dropped {
    /// Why.
    pub cause: DropCause,
    /// How many.
    pub count: u64,
    /// The words of the first, and its line. Repeats are found too late for that.
    pub first: Option<(String, Place)>,
}

impl fmt::Display for Dropped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.cause {
            DropCause::UnknownWord => "with a word that the lexicon or the word table lacks",
            DropCause::MisplacedMarker => "with <s> or </s> out of place",
            DropCause::NoHistory => "whose history the model lacks",
            DropCause::Repeated => "that the model has already",
        };
        write!(f, "dropped {} n-gram{} {why}", self.count, if self.count == 1 { "" } else { "s" })?;
        match &self.first {
            Some((words, place)) => write!(f, ", first {} at {place}", Excerpt(words)),
            None => Ok(()),
        }
    }
}
