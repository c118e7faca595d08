//! Statistics of out-of-vocabulary (OOV) units.

use std::cmp::Reverse;
use std::fmt;

use super::oov_counts::{OovCounts, Unknown};
use super::remedy::Adviser;
use crate::error::advice_on_marks;
use crate::{Excerpt, Place};

/// The out-of-vocabulary (OOV) units found in some texts. It displays as a one-line summary.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unknowns {
    units: OovCounts,
    /// The number of in-vocabulary occurrences.
    pub(super) known: u64,
    /// Whether the units are whole words, and the table a lexicon.
    of_words: bool,
    adviser: Adviser,
}

impl Unknowns {
    pub(super) fn new(of_words: bool, adviser: Adviser) -> Self {
        Self { of_words, adviser, ..Self::default() }
    }

    /// Whether every unit was known.
    pub fn is_empty(&self) -> bool {
        self.iter().len() == 0
    }

    /// The total number of OOV occurrences.
    pub fn count(&self) -> u64 {
        self.iter().map(|(_, unknown)| unknown.count).sum()
    }

    /// The OOV units, in the order in which they first appeared.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Unknown)> {
        self.units.iter()
    }

    /// Adds the counts from later texts. `locate` maps their locations, for instance to lines of a
    /// file.
    #[doc(hidden)]
    pub fn merge(&mut self, later: Self, locate: impl Fn(Place) -> Place) {
        self.known += later.known;
        self.of_words |= later.of_words;
        for ((unit, Unknown { count, first }), context) in later.iter().zip(later.units.contexts())
        {
            self.units.add(unit, *count, || (locate(first.clone()), context));
        }
        self.adviser = std::mem::take(&mut self.adviser).or(later.adviser);
    }

    /// A sentence that suggests a flag, if one would resolve most of the OOV occurrences.
    #[doc(hidden)]
    pub fn advice(&self) -> Option<String> {
        let samples = self.iter().zip(self.units.contexts());
        let mut samples: Vec<_> =
            samples.map(|((unit, u), around)| (unit, around, u.count)).collect();
        samples.sort_by_key(|&(_, _, count)| Reverse(count));
        Some(format!(
            "{} would fix most unknown {}",
            self.adviser.remedy(&samples)?.flag,
            if self.of_words { "words" } else { "units" }
        ))
    }

    pub(super) fn record(&mut self, unit: &str, word: &str, place: &Place) {
        self.units.add(unit, 1, || (place.clone(), context(unit, word)));
    }
}

/// `word`, or a part of it around `unit`, since text without spaces is one long word.
fn context<'a>(unit: &'a str, word: &'a str) -> &'a str {
    const MARGIN: usize = 16;
    if word.len() <= unit.len() + 2 * MARGIN {
        return word;
    }
    word.find(unit).map_or(unit, |at| {
        let (start, end) = (at.saturating_sub(MARGIN), at + unit.len() + MARGIN);
        &word[word.floor_char_boundary(start)..word.floor_char_boundary(end)]
    })
}

impl fmt::Display for Unknowns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 5;
        let count = self.count();
        let (table, units, flags) = match self.of_words {
            true => ("lexicon", "words", "--case and --punctuation"),
            false => ("table", "units", "--case, --punctuation and --unit"),
        };
        write!(f, "the {table} lacks {count} of {} {units}", count + self.known)?;
        let mut by_count: Vec<_> = self.iter().collect();
        by_count.sort_by_key(|(_, unknown)| Reverse(unknown.count));
        let mut separator = ":";
        for (unit, Unknown { count, first }) in by_count.iter().take(SHOWN) {
            write!(f, "{separator} {} ×{count} (first at {first})", Excerpt(unit))?;
            separator = ",";
        }
        if by_count.len() > SHOWN {
            write!(f, ", and {} more", by_count.len() - SHOWN)?;
        }
        f.write_str(advice_on_marks(self.iter().map(|(unit, _)| unit)))?;
        match self.advice() {
            Some(advice) => write!(f, "; {advice}"),
            None if count > self.known => write!(f, "; that is most of the text, so check {flags}"),
            None => Ok(()),
        }
    }
}
