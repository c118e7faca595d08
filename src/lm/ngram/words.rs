//! The vocabulary of an n-gram model.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::WordId;
use crate::{Ragged, Result};

/// Words in one allocation, since a model may have millions.
#[derive(Default)]
pub(in crate::lm) struct Words {
    /// UTF-8.
    spellings: Ragged<u8>,
    ids: HashTable<WordId>,
    hasher: RandomState,
}

impl Words {
    /// Gives `word` the next id. If it is there already, [`id`](Self::id) keeps finding the first.
    pub(in crate::lm) fn push(&mut self, word: &str) -> Result<WordId> {
        let Self { spellings, ids, hasher } = self;
        let (id, word) = (spellings.len() as WordId, word.as_bytes());
        spellings.push(word.iter().copied())?;
        let hash = |&id: &WordId| hasher.hash_one(spellings.row(id));
        ids.entry(hash(&id), |&other| spellings.row(other) == word, hash).or_insert(id);
        Ok(id)
    }

    #[inline]
    pub(in crate::lm) fn id(&self, word: &str) -> Option<WordId> {
        self.ids.find(self.hasher.hash_one(word.as_bytes()), |&id| self.is(id, word)).copied()
    }

    #[inline]
    pub(super) fn is(&self, id: WordId, word: &str) -> bool {
        self.spellings.row(id) == word.as_bytes()
    }

    pub(in crate::lm) fn len(&self) -> usize {
        self.spellings.len()
    }

    pub(in crate::lm) fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len() as WordId)
            .map(|id| str::from_utf8(self.spellings.row(id)).unwrap_or_default())
    }
}
