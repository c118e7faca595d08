//! N-grams in hash tables with linear probing, one for each order.
//!
//! The layout is that of KenLM's probing binaries, so the same code queries such a file in place
//! and the tables that an ARPA file is read into. A table holds 64-bit hashes and no words. With a
//! billion n-grams, one query in 10¹⁰ finds an n-gram that is not there.

use std::f32::consts::LN_10;

use byteorder::{ByteOrder, LittleEndian};
use bytes::Bytes;

use super::WordId;
use super::store::{Suffixes, Weights};
use crate::memory::{CACHE_LINE, prefetch, zeroed};

const KEY_BYTES: usize = 8;
const EMPTY_KEY: u64 = 0;
/// An entry of the highest order has a key and a probability.
pub(in crate::lm) const LAST_ENTRY_BYTES: usize = KEY_BYTES + 4;

pub(in crate::lm) struct Probing {
    /// For each word, its probability and its backoff weight.
    pub(in crate::lm) unigrams: Table<Bytes>,
    /// From bigrams up.
    pub(in crate::lm) tables: Vec<Table<Bytes>>,
    /// KenLM stores log10, and keeps a flag in the sign bit of a probability.
    pub(in crate::lm) is_from_kenlm: bool,
}

impl Suffixes for Probing {
    /// A pruned model may list a long suffix and not a shorter one, so every order is tried.
    #[inline]
    fn for_each_suffix(&self, ngram: &[WordId], mut visit: impl FnMut(usize, Weights)) {
        let Some((&word, history)) = ngram.split_first() else { return };
        visit(1, self.weights(self.unigrams.entry(word as usize)));
        let mut key = u64::from(word);
        for (length, (table, &older)) in (2..).zip(self.tables.iter().zip(history)) {
            key = extended_key(key, older);
            if let Some(values) = table.get(key) {
                visit(length, self.weights(values));
            }
        }
    }
}

impl Probing {
    #[inline]
    fn weights(&self, values: &[u8]) -> Weights {
        let score = LittleEndian::read_f32(values);
        let backoff = values.get(4..8).map_or(0.0, LittleEndian::read_f32);
        match self.is_from_kenlm {
            true => Weights { score: -score.abs() * LN_10, backoff: backoff * LN_10 },
            false => Weights { score, backoff },
        }
    }
}

/// The key of an n-gram, from that of its suffix and its first word. A word is its own key.
#[inline]
pub(super) fn extended_key(suffix: u64, word: WordId) -> u64 {
    suffix.wrapping_mul(8_978_948_897_894_561_157)
        ^ (u64::from(word) + 1).wrapping_mul(17_894_857_484_156_487_943)
}

/// An array of entries. In a hash table, each starts with its key.
pub(in crate::lm) struct Table<B> {
    bytes: B,
    entry_bytes: usize,
    len: usize,
}

impl<B: AsRef<[u8]>> Table<B> {
    /// `bytes` must hold at least one entry.
    pub(in crate::lm) fn new(bytes: B, entry_bytes: usize) -> Self {
        Self { len: bytes.as_ref().len() / entry_bytes, bytes, entry_bytes }
    }

    #[inline]
    fn entry(&self, position: usize) -> &[u8] {
        &self.bytes.as_ref()[position * self.entry_bytes..][..self.entry_bytes]
    }

    /// The position of the entry that has `key`, or else of the empty one where it would go. A
    /// damaged file may have neither.
    #[inline]
    fn probe(&self, key: u64) -> Option<(usize, bool)> {
        let mut position = (key % self.len as u64) as usize;
        for _ in 0..self.len {
            let found = LittleEndian::read_u64(&self.bytes.as_ref()[position * self.entry_bytes..]);
            if found == key || found == EMPTY_KEY {
                return Some((position, found != EMPTY_KEY));
            }
            position = if position + 1 < self.len { position + 1 } else { 0 };
        }
        None
    }

    #[inline]
    pub(in crate::lm) fn get(&self, key: u64) -> Option<&[u8]> {
        let (position, is_found) = self.probe(key)?;
        is_found.then(|| &self.entry(position)[KEY_BYTES..])
    }

    #[inline]
    pub(super) fn prefetch(&self, key: u64) {
        // A probe often runs into the next cache line.
        let entry = self.entry((key % self.len as u64) as usize).as_ptr();
        prefetch(entry);
        prefetch(entry.wrapping_add(CACHE_LINE));
    }
}

impl Table<Vec<u8>> {
    /// An empty hash table with room for `capacity` n-grams.
    pub(super) fn with_capacity(capacity: usize, has_backoffs: bool) -> Self {
        let entry_bytes = LAST_ENTRY_BYTES + if has_backoffs { 4 } else { 0 };
        Self::new(zeroed((capacity + capacity / 3 + 1) * entry_bytes), entry_bytes)
    }

    /// Returns whether `key` is new. Of a duplicate, the higher probability is kept.
    #[inline]
    pub(super) fn insert(&mut self, key: u64, weights: Weights) -> bool {
        let (position, is_found) = self.probe(key).expect("a quarter of the table is empty");
        let entry = &mut self.bytes[position * self.entry_bytes..][..self.entry_bytes];
        let (stored_key, values) = entry.split_at_mut(KEY_BYTES);
        if is_found {
            LittleEndian::write_f32(values, weights.score.max(LittleEndian::read_f32(values)));
            return false;
        }
        LittleEndian::write_u64(stored_key, key);
        LittleEndian::write_f32(values, weights.score);
        if let Some(backoff) = values.get_mut(4..8) {
            LittleEndian::write_f32(backoff, weights.backoff);
        }
        true
    }

    pub(super) fn grow(&mut self, capacity: usize) {
        let mut larger = Self::with_capacity(capacity, self.entry_bytes > LAST_ENTRY_BYTES);
        for entry in self.bytes.chunks_exact(self.entry_bytes) {
            if let Some((position, false)) = Some(LittleEndian::read_u64(entry))
                .filter(|&key| key != EMPTY_KEY)
                .and_then(|key| larger.probe(key))
            {
                larger.bytes[position * entry.len()..][..entry.len()].copy_from_slice(entry);
            }
        }
        *self = larger;
    }

    pub(super) fn freeze(self) -> Table<Bytes> {
        Table::new(self.bytes.into(), self.entry_bytes)
    }
}
