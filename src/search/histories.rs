//! The n-gram histories of one search, and a cache of its queries.

use crate::NgramLm;
use crate::lm::WordId;

/// Stands for the log of a zero probability, which a weight of 0 would turn into NaN.
pub(super) const LOWEST_SCORE: f32 = -1e4;
const CACHE_BITS: u32 = 9;
/// A shorter list of words is not worth garbage-collecting.
const MIN_LEN_TO_COLLECT: usize = 1 << 18;

/// Extends a 64-bit hash. The search takes equal hashes for equal things.
#[inline]
pub(super) fn mix(hash: u64, value: impl Into<u64>) -> u64 {
    let product = u128::from(hash ^ value.into() ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// The words that can affect the score of the next: the LM state.
#[derive(Clone, Copy, Default)]
pub(super) struct History {
    pub(super) hash: u64,
    /// Where [`Histories`] has the words, newest first.
    start: u32,
    len: u32,
}

#[derive(Clone, Copy, Default)]
struct CachedQuery {
    key: u64,
    score: f32,
    next: History,
}

pub(super) struct Histories {
    words: Vec<WordId>,
    limit: usize,
    /// Direct-mapped. A word may end at several frames, and each asks the same question.
    cache: Vec<CachedQuery>,
}

impl Histories {
    pub(super) fn new() -> Self {
        let cache = vec![CachedQuery::default(); 1 << CACHE_BITS];
        Self { words: Vec::new(), limit: MIN_LEN_TO_COLLECT, cache }
    }

    /// The score of `word` after `history`, and the history after that.
    #[inline]
    pub(super) fn advance(
        &mut self,
        lm: &NgramLm,
        history: History,
        word: WordId,
    ) -> (f32, History) {
        let key = mix(history.hash, word);
        let slot = &mut self.cache[(key >> (u64::BITS - CACHE_BITS)) as usize];
        if slot.key != key {
            let start = self.words.len();
            self.words.push(word);
            self.words.extend_from_within(history.positions());
            let found = lm.query(&self.words[start..]);
            let len = found.history;
            self.words.truncate(start + len);
            let hash = self.words[start..].iter().fold(0, |hash, &word| mix(hash, word));
            let next = History { hash, start: start as u32, len: len as u32 };
            #[allow(clippy::manual_clamp, reason = "the NaN of a damaged file must not pass")]
            let score = found.score.max(LOWEST_SCORE).min(-LOWEST_SCORE);
            *slot = CachedQuery { key, score, next };
        }
        (slot.score, slot.next)
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.words.len() >= self.limit
    }

    /// Once the words have doubled in number, frees all but those of `live`.
    pub(super) fn collect_garbage<'a>(&mut self, live: impl Iterator<Item = &'a mut History>) {
        if !self.is_full() {
            return;
        }
        let mut kept = Vec::new();
        for history in live {
            let start = kept.len() as u32;
            kept.extend(&self.words[history.positions()]);
            history.start = start;
        }
        self.limit = MIN_LEN_TO_COLLECT.max(2 * kept.len());
        self.words = kept;
        self.cache.fill(CachedQuery::default());
    }
}

impl History {
    fn positions(self) -> std::ops::Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}
