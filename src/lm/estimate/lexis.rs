//! The words of a model that is being made.

use indexmap::IndexSet;

use crate::lm::WordId;

pub(super) const UNKNOWN: WordId = 1;
pub(super) const START: WordId = 2;
pub(super) const END: WordId = 3;

/// Ids follow the order in which words first appear, after those above and `NO_WORD`.
pub(super) struct Lexis(IndexSet<Box<str>, foldhash::fast::RandomState>);

impl Lexis {
    pub(super) fn new() -> Self {
        Self(["", "<unk>", "<s>", "</s>"].into_iter().map(Box::from).collect())
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Readers of ARPA files take `<UNK>` for `<unk>`.
    pub(super) fn id(&self, word: &str) -> Option<WordId> {
        if word == "<UNK>" {
            Some(UNKNOWN)
        } else {
            self.0.get_index_of(word).map(|id| id as WordId)
        }
    }

    pub(super) fn add(&mut self, word: &str) -> WordId {
        self.id(word).unwrap_or_else(|| self.0.insert_full(word.into()).0 as WordId)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|word| &**word)
    }
}
