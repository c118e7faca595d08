//! The list of words that were dropped, or could not be spelled in full.

use std::fmt;

use crate::{Excerpt, Place};

/// Why a word was dropped or is incomplete.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub enum WordFault {
    /// The word is dropped: it has no units, or all of them were removed.
    NoUnits,
    /// The word is dropped: this unit is not in the token table.
    Unspellable(String),
    /// The word is kept, with the OOV token in place of this unit, which is not in the token table.
    UnknownUnit(String),
    /// The word is dropped: it is not in the word table.
    Unlisted,
    /// The word is dropped: it is `<eps>`, `<s>` or `</s>`, which MFA and HTK use for silence.
    Marker,
    /// The word is dropped: it contains a space, so it could never match a word of a transcript.
    HoldsSpace,
    /// The word is dropped: it contains the blank symbol.
    HoldsBlank,
}

/// A word and its problem. It displays as a warning.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct WordProblem {
    /// The word.
    pub word: String,
    /// The line that lists it, if one does.
    pub place: Option<Place>,
    /// The problem.
    pub fault: WordFault,
}

/// The words that were dropped or hold OOV units. It displays as a one-line summary.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[doc(hidden)]
pub struct WordProblems(Vec<WordProblem>);

impl WordProblems {
    /// Whether no word had a problem.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The problems, in the order of the words.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &WordProblem> {
        self.0.iter()
    }

    pub(crate) fn push(&mut self, word: &str, place: Option<Place>, fault: WordFault) {
        self.0.push(WordProblem { word: word.into(), place, fault });
    }

    pub(crate) fn sort_by_line(&mut self) {
        self.0.sort_by_key(|problem| match problem.place {
            Some(Place::Line(_, line)) => line,
            _ => 0,
        });
    }
}

impl fmt::Display for WordProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        write!(f, "{} ", Excerpt(&self.word))?;
        match &self.fault {
            WordFault::NoUnits => f.write_str("is dropped, as it has no units"),
            WordFault::Unspellable(unit) => {
                write!(f, "is dropped, as the token table lacks {}", Excerpt(unit))
            }
            WordFault::UnknownUnit(unit) => write!(f, "holds the unknown unit {}", Excerpt(unit)),
            WordFault::Unlisted => f.write_str("is dropped, as the word table lacks it"),
            WordFault::Marker => f.write_str(
                "is dropped, as it is a reserved symbol; optional silence is set by --silence",
            ),
            WordFault::HoldsSpace => f.write_str("is dropped, as a word cannot hold a space"),
            WordFault::HoldsBlank => f.write_str("is dropped, as it holds the blank's symbol"),
        }
    }
}

impl fmt::Display for WordProblems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 3;
        let shown: Vec<String> = self.iter().take(SHOWN).map(WordProblem::to_string).collect();
        f.write_str(&shown.join("; "))?;
        match self.0.len().saturating_sub(SHOWN) {
            0 => Ok(()),
            more => write!(f, "; and {more} more such words"),
        }
    }
}
