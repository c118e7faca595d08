//! The vocabulary of an n-gram model.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use rayon::iter::Either;

use crate::lm::kenlm;
use crate::lm::store::WordId;
use crate::{Ragged, Result};

pub(in crate::lm) enum Vocabulary {
    Own(Words),
    Kenlm(kenlm::Vocabulary),
}

impl Vocabulary {
    #[inline]
    pub(in crate::lm) fn id(&self, word: &str) -> Option<WordId> {
        match self {
            Self::Own(words) => words.id(word),
            Self::Kenlm(words) => words.id(word),
        }
    }

    pub(in crate::lm) fn len(&self) -> usize {
        match self {
            Self::Own(words) => words.len(),
            Self::Kenlm(words) => words.len(),
        }
    }

    pub(in crate::lm) fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        match self {
            Self::Own(words) => Either::Left(words.iter()),
            Self::Kenlm(words) => Either::Right(words.words().iter().map(|word| &**word)),
        }
    }
}

/// Words in one allocation, since a model may have millions.
#[derive(Default)]
pub(in crate::lm) struct Words {
    /// UTF-8.
    spellings: Ragged<u8>,
    /// Like an n-gram, a word is found by its 64-bit hash alone, which saves two cache misses.
    ids: HashTable<(u64, WordId)>,
}

fn hash(word: &str) -> u64 {
    FixedState::default().hash_one(word.as_bytes())
}

impl Words {
    /// Gives `word` the next id. If it is there already, [`id`](Self::id) keeps finding the first.
    pub(in crate::lm) fn push(&mut self, word: &str) -> Result<WordId> {
        let (id, hash) = (self.len() as WordId, hash(word));
        self.spellings.push(word.bytes())?;
        self.ids.entry(hash, |other| other.0 == hash, |other| other.0).or_insert((hash, id));
        Ok(id)
    }

    #[inline]
    pub(in crate::lm) fn id(&self, word: &str) -> Option<WordId> {
        let hash = hash(word);
        self.ids.find(hash, |other| other.0 == hash).map(|&(_, id)| id)
    }

    pub(in crate::lm) fn len(&self) -> usize {
        self.spellings.len()
    }

    pub(in crate::lm) fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len() as WordId)
            .map(|id| str::from_utf8(self.spellings.row(id)).unwrap_or_default())
    }
}
