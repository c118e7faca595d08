//! A letter n-gram model of the vocabulary, which says how plausible an unknown word is.

use foldhash::HashMap;

use super::alphabet::{BOUNDARY, Letter};

/// A trigram model.
const HISTORY_LETTERS: usize = 2;
const LETTER_BITS: usize = 21;
/// More words than this improve the estimates too little to be worth the time.
const MAX_WORDS: usize = 50_000;
/// The lowest score of a letter. Without it, a vocabulary that has no punctuation, say, would
/// overrule an acoustic model that is sure of a comma.
const FLOOR: f32 = -9.0;

/// The last letters of a word, with the newest in the low bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct RecentLetters(pub(super) u64);

impl RecentLetters {
    pub(super) const WORD_START: Self = Self(BOUNDARY as u64 + 1);

    /// Those at the end of `prefix`, which starts a word.
    pub(super) fn of(prefix: &[Letter]) -> Self {
        let last = &prefix[prefix.len().saturating_sub(HISTORY_LETTERS)..];
        last.iter().fold(Self::WORD_START, |recent, &letter| recent.then(letter))
    }

    #[inline]
    pub(super) fn then(self, letter: Letter) -> Self {
        Self(self.0 << LETTER_BITS | (u64::from(letter) + 1)).last(HISTORY_LETTERS)
    }

    #[inline]
    fn last(self, letters: usize) -> Self {
        Self(self.0 & ((1 << (letters * LETTER_BITS)) - 1))
    }

    /// From the longest history to the empty one.
    #[inline]
    fn suffixes(self) -> impl DoubleEndedIterator<Item = Self> {
        let len = ((u64::BITS - self.0.leading_zeros()) as usize).div_ceil(LETTER_BITS);
        (0..=len).rev().map(move |letters| self.last(letters))
    }
}

/// It has interpolated Witten-Bell smoothing, in backoff form. [`BOUNDARY`] ends a word.
pub(super) struct SpellingModel {
    scores: HashMap<(RecentLetters, Letter), f32>,
    backoffs: HashMap<RecentLetters, f32>,
    uniform: f32,
}

impl SpellingModel {
    /// Each word counts once, however common it is, since unknown words resemble the rare ones.
    pub(super) fn new(words: &[&[Letter]], num_letters: usize) -> Self {
        let mut counts: HashMap<_, f32> = HashMap::default();
        for word in words.iter().step_by(words.len() / MAX_WORDS + 1) {
            let mut recent = RecentLetters::WORD_START;
            for &letter in word.iter().chain(&[BOUNDARY]) {
                recent
                    .suffixes()
                    .for_each(|history| *counts.entry((history, letter)).or_default() += 1.0);
                recent = recent.then(letter);
            }
        }
        // For each history: how often it occurs, and how many different letters follow it.
        let mut totals: HashMap<_, (f32, f32)> = HashMap::default();
        for (&(history, _), count) in &counts {
            let (occurrences, followers) = totals.entry(history).or_default();
            (*occurrences, *followers) = (*occurrences + count, *followers + 1.0);
        }
        let uniform = 1.0 / (num_letters + 1) as f32;
        let probability = |(recent, letter): (RecentLetters, Letter)| {
            recent.suffixes().rev().fold(uniform, |shorter, history| {
                let (occurrences, followers) = totals[&history];
                (counts[&(history, letter)] + followers * shorter) / (occurrences + followers)
            })
        };
        let backoff = |(occurrences, followers): (f32, f32)| followers / (occurrences + followers);
        Self {
            scores: counts.keys().map(|&ngram| (ngram, probability(ngram).ln())).collect(),
            backoffs: totals
                .iter()
                .map(|(&history, &total)| (history, backoff(total).ln()))
                .collect(),
            uniform: uniform.ln(),
        }
    }

    /// The log-probability of `letter` after `recent`.
    #[inline]
    pub(super) fn score(&self, recent: RecentLetters, letter: Letter) -> f32 {
        let mut backoff = 0.0;
        for history in recent.suffixes() {
            if let Some(score) = self.scores.get(&(history, letter)) {
                return FLOOR.max(backoff + score);
            }
            backoff += self.backoffs.get(&history).unwrap_or(&0.0);
        }
        FLOOR.max(backoff + self.uniform)
    }
}
