//! Anchors: places where the greedy transcript matches the text.
//!
//! This is seed-and-chain, as in the alignment of genomes. A *seed* is an n-gram of tokens that both
//! have. The anchors are the chain of seeds, rising in both, that covers the most tokens with the fewest
//! jumps. Seeds need not be unique, so refrains and repeated passages find their own place.

use crate::Label;
use crate::threads::check_interrupt_at;

/// An n-gram is long enough to have this much information, judged by the text's unigram entropy.
const SEED_BITS: f64 = 32.0;
const MAX_ORDER: usize = 24;
/// A frequent n-gram gives only the seeds that are so near, in its occurrences, to either of two guesses
/// at the place in the text: the same share of its length as has been heard, and the leading chain's end.
const NEAREST: usize = 6;
/// To be judged the leader, a chain loses 1 for so many tokens of text that it has passed. Otherwise
/// one that leaps ahead to a later copy of the same words would lead.
const TOKENS_PER_POINT: i64 = 32;

/// The positions of an n-gram in the text and in the greedy transcript.
#[derive(Clone, Copy)]
pub(super) struct Anchor {
    pub(super) text: usize,
    pub(super) heard: usize,
}

/// The best chain that ends with a seed. Its score is the tokens covered, less the penalties.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Chain {
    score: i64,
    last_seed: Option<usize>,
}

pub(super) fn find(text: &[Label], heard: &[Label]) -> Vec<Anchor> {
    let order = ngram_order(text);
    let mut index: Vec<_> = text.windows(order).map(hash).zip(0..).collect();
    index.sort_unstable();
    let mut chains = Chains::new(order, text.len(), heard.len());
    for (position, ngram) in heard.windows(order).enumerate().step_by(order.div_ceil(2)) {
        check_interrupt_at(position);
        let hash = hash(ngram);
        let proportional = (position as u64 * text.len() as u64 / heard.len() as u64) as usize;
        let mut middles = [proportional, chains.likely_position]
            .map(|guess| index.partition_point(|&entry| entry < (hash, guess)));
        middles.sort_unstable();
        let [low, high] =
            middles.map(|it| it.saturating_sub(NEAREST)..index.len().min(it + NEAREST));
        let near = index[low.start..low.end.min(high.start)].iter().chain(&index[high]);
        // Backwards, so that the seeds of one n-gram cannot chain with each other.
        for &(_, text) in near.rev().filter(|entry| entry.0 == hash) {
            chains.add(Anchor { text, heard: position });
        }
    }
    chains.best()
}

fn ngram_order(text: &[Label]) -> usize {
    let mut sorted = text.to_vec();
    sorted.sort_unstable();
    let shares = sorted.chunk_by(|a, b| a == b).map(|run| run.len() as f64 / text.len() as f64);
    let entropy: f64 = shares.map(|share| -share * share.log2()).sum();
    ((SEED_BITS / entropy.abs()).ceil() as usize).min(MAX_ORDER)
}

/// A collision only adds a false seed.
fn hash(ngram: &[Label]) -> u64 {
    let mix = |hash: u64, &token| (hash ^ u64::from(token)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ngram.iter().fold(0, mix)
}

struct Chains {
    order: usize,
    heard_len: usize,
    /// Each seed, with the one before it in its best chain.
    seeds: Vec<(Anchor, Option<usize>)>,
    /// A Fenwick tree of the best chain that ends before each position of the text.
    best_before: Vec<Chain>,
    /// The latest chain in each band of diagonals, where a diagonal is `text - heard`.
    latest: Vec<Chain>,
    likely_position: usize,
    likely_score: i64,
}

impl Chains {
    fn new(order: usize, text_len: usize, heard_len: usize) -> Self {
        Self {
            order,
            heard_len,
            seeds: Vec::new(),
            best_before: vec![Chain::default(); text_len + 1],
            latest: vec![Chain::default(); (text_len + heard_len) / order + 3],
            likely_position: 0,
            likely_score: 0,
        }
    }

    fn add(&mut self, seed: Anchor) {
        let band = (seed.text + self.heard_len - seed.heard) / self.order + 1;
        // A jump costs more than a seed gains, so that chance matches are not worth one.
        let mut best = self.before(seed.text);
        best.score -= self.order as i64;
        for &chain in &self.latest[band - 1..=band + 1] {
            best = best.max(self.extended(chain, seed).unwrap_or(best));
        }
        let chain = Chain { score: best.score, last_seed: Some(self.seeds.len()) };
        self.seeds.push((seed, best.last_seed));
        self.latest[band] = chain;

        let mut node = seed.text + 1;
        while let Some(known) = self.best_before.get_mut(node).filter(|it| it.score < chain.score) {
            *known = chain;
            node += 1 << node.trailing_zeros();
        }
        let likely_score = chain.score - seed.text as i64 / TOKENS_PER_POINT;
        if likely_score > self.likely_score {
            (self.likely_score, self.likely_position) = (likely_score, seed.text);
        }
    }

    /// `chain` with the score that it has with `seed`, if only recognition errors lie between them.
    fn extended(&self, chain: Chain, seed: Anchor) -> Option<Chain> {
        let (last, _) = self.seeds[chain.last_seed?];
        let (text, heard) = (seed.text.checked_sub(last.text)?, seed.heard - last.heard);
        let (covered, drift) = (text.min(heard).min(self.order), text.abs_diff(heard));
        (covered > 0 && heard <= 16 * self.order)
            .then_some(Chain { score: chain.score + covered as i64 - drift as i64 / 2, ..chain })
    }

    fn before(&self, position: usize) -> Chain {
        let nodes = std::iter::successors(Some(position), |&at| Some(at & at.checked_sub(1)?));
        nodes.map(|node| self.best_before[node]).max().unwrap_or_default()
    }

    fn best(&self) -> Vec<Anchor> {
        let last = self.before(self.best_before.len() - 1).last_seed;
        let chain = std::iter::successors(last, |&seed| self.seeds[seed].1);
        let mut anchors: Vec<_> = chain.map(|seed| self.seeds[seed].0).collect();
        anchors.reverse();
        anchors
    }
}
