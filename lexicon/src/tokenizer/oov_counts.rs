//! A map from OOV units to their counts, with no allocation per unit.

use std::fmt;
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use indexmap::map::raw_entry_v1::{RawEntryApiV1, RawEntryMut};

use crate::Place;

/// Enough for a training batch, so that the map seldom grows.
const FIRST_CAPACITY: usize = 128;

#[derive(Clone, Default)]
pub(super) struct OovCounts {
    /// The units, each followed by its context.
    text: String,
    /// A key is a span of `text`, and is hashed and compared as the unit that lies there.
    entries: IndexMap<Range<usize>, Unknown, RandomState>,
    /// For each entry, the span of `text` that holds the context of its first occurrence.
    contexts: Vec<Range<usize>>,
}

impl OovCounts {
    /// In the order in which the units were first added.
    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Unknown)> {
        self.entries.iter().map(|(span, unknown)| (&self.text[span.clone()], unknown))
    }

    /// In the same order as `iter`.
    pub(super) fn contexts(&self) -> impl Iterator<Item = &str> {
        self.contexts.iter().map(|span| &self.text[span.clone()])
    }

    /// Adds `count` occurrences of `unit`. `first` is called only for a new unit, to get its
    /// location and context.
    pub(super) fn add<'a>(
        &mut self,
        unit: &str,
        count: u64,
        first: impl FnOnce() -> (Place, &'a str),
    ) {
        let Self { text, entries, contexts } = self;
        if entries.is_empty() {
            entries.reserve(FIRST_CAPACITY);
            contexts.reserve(FIRST_CAPACITY);
            text.reserve(FIRST_CAPACITY * 16);
        }
        let hash = entries.hasher().hash_one(unit);
        match entries.raw_entry_mut_v1().from_hash(hash, |span| text[span.clone()] == *unit) {
            RawEntryMut::Occupied(entry) => entry.into_mut().count += count,
            RawEntryMut::Vacant(entry) => {
                let span = text.len()..text.len() + unit.len();
                let (first, context) = first();
                text.extend([unit, context]);
                contexts.push(span.end..text.len());
                entry.insert_hashed_nocheck(hash, span, Unknown { count, first });
            }
        }
    }

    fn get(&self, unit: &str) -> Option<&Unknown> {
        let hash = self.entries.hasher().hash_one(unit);
        let is_unit = |span: &Range<usize>| self.text[span.clone()] == *unit;
        self.entries.raw_entry_v1().from_hash(hash, is_unit).map(|(_, unknown)| unknown)
    }
}

/// Order is ignored, as for any map.
impl PartialEq for OovCounts {
    fn eq(&self, other: &Self) -> bool {
        self.entries.len() == other.entries.len()
            && self.iter().all(|(unit, unknown)| other.get(unit) == Some(unknown))
    }
}

impl Eq for OovCounts {}

impl fmt::Debug for OovCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// The count and the first occurrence of an OOV unit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unknown {
    /// The number of occurrences.
    pub count: u64,
    /// The word that contains the first occurrence.
    pub first: Place,
}
