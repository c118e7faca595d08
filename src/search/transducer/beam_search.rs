//! The beam search of one utterance. A hypothesis is a text at a frame, and sums its alignments.
//!
//! A *round* expands the hypotheses of the earliest frame. Those that take a token and no frame come
//! back for another round there.

use std::collections::BTreeMap;

use super::greedy_words::GreedyWords;
use super::network::Row;
use super::pool::{Path, Pool};
use super::predictions::Context;
use super::round::Round;
use crate::search::Hypothesis;
use crate::search::scanner::Ranked;
use crate::search::scorer::{Candidate, Contender, Pruner, Texts, WordScorer};

pub(super) struct BeamSearch {
    texts: Texts,
    /// Those of the round, or of the last one.
    active: Vec<Path>,
    frame: usize,
    /// The rounds that have been at that frame.
    rounds: usize,
    waiting: BTreeMap<usize, Pool>,
    greedy_words: GreedyWords,
    pruner: Pruner,
    tokens: Vec<Ranked>,
}

impl BeamSearch {
    pub(super) fn start(scorer: &WordScorer) -> Self {
        let ((texts, candidate), mut pool) = (Texts::start(scorer), Pool::default());
        let is_greedy = scorer.max_active() > 1 && scorer.options().beam_width().is_finite();
        pool.add(Path { candidate, context: Context::default(), is_greedy }, true);
        let (waiting, pruner) = ([(0, pool)].into(), Pruner::default());
        Self {
            texts,
            active: Vec::new(),
            frame: 0,
            rounds: 0,
            waiting,
            greedy_words: GreedyWords::default(),
            pruner,
            tokens: Vec::new(),
        }
    }

    /// Starts the next round, if that is before the frame `end`. Gives its frame and its hypotheses.
    pub(super) fn next_round(
        &mut self,
        scorer: &WordScorer,
        end: usize,
    ) -> Option<(usize, impl Iterator<Item = Context>)> {
        loop {
            let (frame, Pool { mut paths, .. }) =
                self.waiting.first_entry().filter(|it| *it.key() < end)?.remove_entry();
            let rounds = if frame == self.frame { self.rounds } else { 0 };
            let cutoff = self.cutoff_from_ahead(scorer, (rounds > 0).then_some(frame + 1));
            let greedy = paths.iter().find(|path| path.is_greedy).copied();
            paths.retain(|path| {
                path.candidate.total() > cutoff && !self.greedy_words.are_skipped_by(path)
            });
            let survivors = self.pruner.select(&mut paths, scorer, true);
            if !survivors.is_empty() || greedy.is_some() {
                (self.frame, self.rounds) = (frame, rounds + 1);
                self.active.clear();
                self.active.extend(survivors.iter().map(|&(_, position)| paths[position as usize]));
                if let Some(mut greedy) = greedy {
                    greedy.candidate.needs_hotword = false;
                    match self.active.iter_mut().find(|path| path.is_greedy) {
                        Some(survivor) => *survivor = greedy,
                        None => self.active.push(greedy),
                    }
                }
                return Some((frame, self.active.iter().map(|path| path.context)));
            }
        }
    }

    /// Hypotheses at later frames have paid for more of the audio, so those that trail them by the beam
    /// can go. So can those that would find no place at the frame `next`.
    fn cutoff_from_ahead(&mut self, scorer: &WordScorer, next: Option<usize>) -> f64 {
        let ahead = self.waiting.values().flat_map(|pool| &pool.paths);
        let best =
            ahead.map(|path| path.candidate.assured_total()).fold(f64::NEG_INFINITY, f64::max);
        let mut cutoff = best - f64::from(scorer.options().beam_width());
        if let Some(Pool { paths, .. }) = next.and_then(|next| self.waiting.get_mut(&next)) {
            let last_place =
                self.pruner.select(paths, scorer, true).get(scorer.max_active() - 1).copied();
            cutoff = last_place
                .map_or(cutoff, |(_, at)| cutoff.max(paths[at as usize].candidate.assured_total()));
        }
        cutoff
    }

    /// Ends the round, and takes a row for each of its hypotheses from `rows`.
    pub(super) fn expand(
        &mut self,
        scorer: &WordScorer,
        max_symbols: usize,
        rows: &mut &[Row<'_>],
    ) {
        let rows = rows.split_off(..self.active.len()).unwrap_or_default();
        let mut round = Round {
            scorer,
            texts: &mut self.texts,
            waiting: &mut self.waiting,
            greedy_words: &mut self.greedy_words,
            tokens: &mut self.tokens,
            frame: self.frame,
            must_advance: self.rounds >= max_symbols,
            cutoff: f64::NEG_INFINITY,
        };
        round.expand(&self.active, rows);
        let waiting = self.waiting.values_mut().flat_map(|pool| &mut pool.paths);
        self.texts.collect_garbage(waiting.chain(&mut self.active).map(Path::candidate));
    }

    /// Those of the hypotheses that wait.
    pub(super) fn contexts(&self) -> impl Iterator<Item = Context> {
        self.waiting.values().flat_map(|pool| &pool.paths).map(|path| path.context)
    }

    pub(super) fn partial(&self, scorer: &WordScorer, frames: usize) -> Hypothesis {
        self.texts.partial(scorer, &self.candidates(), frames)
    }

    /// A duration may reach past the last of the `frames`.
    pub(super) fn finish(self, scorer: &WordScorer, frames: usize) -> Hypothesis {
        let candidates = self.candidates();
        self.texts.finish(scorer, &candidates, frames, self.waiting.is_empty())
    }

    fn candidates(&self) -> Vec<Candidate> {
        let last_round = self.active.iter().filter(|_| self.waiting.is_empty());
        self.waiting
            .values()
            .flat_map(|pool| &pool.paths)
            .filter(|path| !self.greedy_words.are_skipped_by(path))
            .chain(last_round)
            .map(|path| path.candidate)
            .collect()
    }
}
