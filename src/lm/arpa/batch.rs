//! The n-gram lines of an ARPA file, parsed a batch at a time.

use std::f64::consts::LN_10;

use ctcgraph_lexicon::Line;

use crate::lm::fields::fields;
use crate::lm::sink::Ngram;

/// A batch is worth waking a thread for, and two of them fit in the cache.
const MAX_LINES: u64 = 1 << 13;
const MAX_BYTES: usize = 1 << 20;

/// N-grams of one order.
pub(super) struct Batch {
    order: usize,
    /// Whether the lines are only counted.
    is_skipped: bool,
    pub(super) lines: u64,
    /// The words of each n-gram, as its line has them.
    text: String,
    entries: Vec<Entry>,
}

struct Entry {
    line: u64,
    /// Where its last word starts and ends in the text.
    word: (u32, u32),
    score: f32,
    backoff: f32,
}

impl Batch {
    pub(super) fn new(order: usize, is_skipped: bool) -> Self {
        Self { order, is_skipped, lines: 0, text: String::new(), entries: Vec::new() }
    }

    pub(super) fn order(&self) -> usize {
        self.order
    }

    pub(super) fn clear(&mut self) {
        self.lines = 0;
        self.text.clear();
        self.entries.clear();
    }

    pub(super) fn is_full(&self) -> bool {
        self.lines >= MAX_LINES || self.text.len() >= MAX_BYTES
    }

    /// `None` if the line is no n-gram of this order.
    #[inline]
    pub(super) fn push(&mut self, line: Line<'_>) -> Option<()> {
        self.lines += 1;
        if self.is_skipped {
            return Some(());
        }
        let mut fields = fields(line.text);
        let (score, word) = (fields.next()?, fields.nth(self.order - 1)?);
        let end_of = |field: &str| field.as_ptr().addr() + field.len() - line.text.as_ptr().addr();
        let words = &line.text[end_of(score)..end_of(word)];
        let (score, backoff) = (natural_log(score)?, fields.next().map_or(Some(0.0), natural_log)?);
        if fields.next().is_some() {
            return None;
        }
        self.text.push_str(words);
        let word = ((self.text.len() - word.len()) as u32, self.text.len() as u32);
        self.entries.push(Entry { line: line.number, word, score, backoff });
        Some(())
    }

    /// Each with the number of its line.
    pub(super) fn ngrams(&self) -> impl Iterator<Item = (u64, Ngram<'_>)> {
        let mut rest = 0;
        self.entries.iter().map(move |&Entry { line, word: (start, end), score, backoff }| {
            let (start, end) = (start as usize, end as usize);
            let (history, word) = (&self.text[rest..start], &self.text[start..end]);
            rest = end;
            (line, Ngram { order: self.order, score, history, word, backoff })
        })
    }
}

fn natural_log(log10: &str) -> Option<f32> {
    let score = (fast_float2::parse::<f64, _>(log10).ok()? * LN_10) as f32;
    (score < f32::INFINITY).then_some(score)
}
