//! Frame-synchronous Viterbi beam search by token passing, with beam and histogram pruning.
//!
//! A frame takes several short passes: select the tokens to expand, score their arcs, and recombine
//! the paths that pass the cutoff. Apart, the loops overlap their cache misses and need
//! few branches.

use std::collections::VecDeque;
use std::ops::Range;

use super::DecodeOptions;
use super::tokens::{Extension, Token, Tokens};
use crate::algo::{ArcId, NO_ARC};
use crate::memory::prefetch;
use crate::search::decoder::{Decoder, Path};
use crate::search::error::DecodeError;
use crate::search::lattice::{End, Lattice, Link, Recorder, worse_by};
use crate::search::traceback::{Backpointer, Traceback};
use crate::{Float, NOT_FINAL, Result};

/// When `min_active` or `max_active` sets the beam, the next frame's adaptive beam is this much
/// wider, like Kaldi's `beam_delta`.
const BEAM_SLACK: f64 = 0.5;
/// The arcs of a token are prefetched this many tokens ahead.
const PREFETCH_DISTANCE: usize = 12;

/// A token that is expanded.
#[derive(Clone, Default)]
struct Source {
    score: f64,
    /// Among the active tokens.
    position: u32,
    arcs: Range<ArcId>,
}

pub(super) struct Search {
    pub(super) decoder: Decoder,
    pub(super) options: DecodeOptions,
    /// Never empty.
    active: Tokens,
    traceback: Traceback<ArcId>,
    recorder: Option<Recorder>,
    /// Whether the search reached a frame that no active token could consume.
    pub(super) has_no_path: bool,
    /// The scores of the frame, and then -∞ for the arcs that read ε.
    emissions: Vec<f64>,
    sources: Vec<Source>,
    extensions: Vec<Extension>,
    queue: VecDeque<(u32, f64)>,
    scores: Vec<f64>,
}

impl Search {
    pub(super) fn start(decoder: Decoder, options: DecodeOptions) -> Result<Self, DecodeError> {
        let mut search = Self {
            decoder,
            recorder: options.recorder(),
            options,
            active: Tokens::default(),
            traceback: Traceback::new(),
            has_no_path: false,
            emissions: Vec::new(),
            sources: Vec::new(),
            extensions: Vec::new(),
            queue: VecDeque::new(),
            scores: Vec::new(),
        };
        let backpointer = Backpointer::start(NO_ARC);
        search.active.relax(Token { score: 0.0, backpointer, state: 0, epsilon_depth: 0 });
        search.end_frame(f64::NEG_INFINITY, 0.0)?;
        Ok(search)
    }

    /// A lattice's acoustic scores are `scores` less `log_normalizer`.
    pub(super) fn advance<F: Float>(
        &mut self,
        scores: &[F],
        log_normalizer: f64,
        is_last: bool,
    ) -> Result<(), DecodeError> {
        if self.has_no_path {
            return Ok(());
        }
        self.emissions.clear();
        self.emissions.extend(scores.iter().map(|score| score.wide()).chain([f64::NEG_INFINITY]));
        let best = self.best_score();
        let (worst_kept, beam) = self.prune(best);
        self.select_sources(best, worst_kept);
        let is_unpruned = is_last && self.options.prefer_complete;
        let cutoff = self.extend(if is_unpruned { f64::INFINITY } else { beam });
        self.has_no_path = self.extensions.is_empty();
        if self.has_no_path {
            return Ok(());
        }
        self.recombine();
        self.end_frame(cutoff, log_normalizer)
    }

    fn best_score(&self) -> f64 {
        let scores = self.active.as_slice().iter().map(|token| token.score);
        scores.fold(f64::NEG_INFINITY, |best, score| if score > best { score } else { best })
    }

    /// The position of the first of the best tokens.
    fn best(&self) -> usize {
        let best = self.best_score();
        self.active.as_slice().iter().position(|token| token.score == best).unwrap_or(0)
    }

    /// Beam and histogram pruning. Returns the lowest score that stays active, and the adaptive
    /// beam for the next frame.
    fn prune(&mut self, best: f64) -> (f64, f64) {
        let (active, beam) = (self.active.as_slice(), f64::from(self.options.beam_width()));
        let within = active.iter().filter(|token| token.score >= best - beam).count();
        let wanted = self.options.clamp_active(within);
        if wanted == within {
            return (best - beam, beam);
        }
        if wanted > active.len() {
            return (f64::NEG_INFINITY, f64::INFINITY);
        }
        self.scores.clear();
        self.scores.extend(active.iter().map(|token| token.score));
        let (_, &mut worst, _) =
            self.scores.select_nth_unstable_by(wanted - 1, |a, b| b.total_cmp(a));
        (worst, best - worst + BEAM_SLACK)
    }

    fn select_sources(&mut self, best: f64, worst_kept: f64) {
        let (graph, active) = (self.decoder.graph(), self.active.as_slice());
        self.sources.resize(active.len(), Source::default());
        let mut count = 0;
        for (position, token) in (0..).zip(active) {
            let arcs = graph.arc_index(token.state)..graph.arc_index(token.state + 1);
            self.sources[count] = Source { score: token.score, position, arcs };
            count += usize::from(token.score >= worst_kept);
        }
        self.sources.truncate(count);
        // The best token goes first, as it most likely sets a tight cutoff for the others.
        if let Some(best) = self.sources.iter().position(|source| source.score == best) {
            self.sources.swap(0, best);
        }
    }

    /// Scores the arcs that leave the sources, and keeps the extensions that pass the cutoff, which
    /// rises as it goes. Returns that.
    fn extend(&mut self, beam: f64) -> f64 {
        let (all_arcs, emissions) = (self.decoder.graph().arcs(), &self.emissions[..]);
        let (mut count, mut cutoff) = (0, f64::NEG_INFINITY);
        for (source, &Source { score: before, ref arcs, .. }) in (0..).zip(&self.sources) {
            if let Some(later) = self.sources.get(source as usize + PREFETCH_DISTANCE) {
                prefetch(all_arcs.as_ptr().wrapping_add(later.arcs.start as usize));
                prefetch(all_arcs.as_ptr().wrapping_add(later.arcs.end as usize).wrapping_sub(1));
            }
            if self.extensions.len() < count + arcs.len() {
                self.extensions
                    .resize(count + arcs.len() + self.sources.len(), Extension::default());
            }
            let extensions = &mut self.extensions[..];
            for (position, arc) in
                (arcs.start..).zip(&all_arcs[arcs.start as usize..arcs.end as usize])
            {
                let emission = emissions[(arc.input as usize).min(emissions.len() - 1)];
                let score = before + f64::from(arc.score) + emission;
                // One that misses the cutoff is overwritten by the next.
                extensions[count] =
                    Extension { score, arc: position, source, target: arc.next, class: arc.input };
                count += usize::from(score > cutoff);
                cutoff = if score - beam > cutoff { score - beam } else { cutoff };
            }
        }
        self.extensions.truncate(count);
        cutoff
    }

    /// Replaces the active tokens with the best extension into each state.
    fn recombine(&mut self) {
        let active = self.active.as_slice();
        let backpointers = self.sources.iter().map(|it| active[it.position as usize].backpointer);
        let first_source = self.traceback.extend(backpointers);
        self.active.recombine(&mut self.extensions, first_source, self.decoder.graph().arcs());
    }

    fn end_frame(&mut self, cutoff: f64, log_normalizer: f64) -> Result<(), DecodeError> {
        if !self.decoder.epsilon_arcs().is_empty() {
            self.follow_epsilon_arcs(cutoff)?;
        }
        self.record_layer(cutoff, log_normalizer);
        let ends = self.active.as_mut_slice().iter_mut().map(|token| &mut token.backpointer);
        self.traceback.collect_garbage(ends);
        Ok(())
    }

    /// Passes the new tokens along ε arcs, while they stay above `cutoff`.
    fn follow_epsilon_arcs(&mut self, cutoff: f64) -> Result<(), DecodeError> {
        let (arcs, epsilon_arcs) = (self.decoder.graph().arcs(), self.decoder.epsilon_arcs());
        let tokens = self.active.as_slice();
        for (first, tokens) in (0..).step_by(64).zip(tokens.chunks(64)) {
            // A mask, since a branch for each token would often be mispredicted.
            let is_source =
                |token: &Token| (token.score > cutoff) & epsilon_arcs.leave(token.state);
            let mut sources =
                tokens.iter().rev().fold(0, |bits, it| bits << 1 | u64::from(is_source(it)));
            while sources != 0 {
                let at = sources.trailing_zeros();
                self.queue.push_back((first + at, tokens[at as usize].score));
                sources &= sources - 1;
            }
        }
        while let Some((position, queued_score)) = self.queue.pop_front() {
            let token = self.active.as_slice()[position as usize];
            if token.score != queued_score {
                continue;
            }
            if token.epsilon_depth as usize >= self.active.as_slice().len() {
                return Err(DecodeError::GainingCycle);
            }
            let before = self.traceback.push(token.backpointer);
            for &position in epsilon_arcs.of(token.state) {
                let arc = arcs[position as usize];
                let score = token.score + f64::from(arc.score);
                let backpointer = Backpointer { step: position, before };
                let epsilon_depth = token.epsilon_depth + 1;
                let next = Token { score, backpointer, state: arc.next, epsilon_depth };
                if score > cutoff
                    && let Some(position) = self.active.relax(next)
                    && epsilon_arcs.leave(next.state)
                {
                    self.queue.push_back((position, score));
                }
            }
        }
        Ok(())
    }

    fn record_layer(&mut self, cutoff: f64, log_normalizer: f64) {
        let Some(recorder) = &mut self.recorder else { return };
        let (tokens, sources, emissions) =
            (self.active.as_slice(), &self.sources[..], &self.emissions[..]);
        recorder.add_emitting(self.extensions.iter().map(
            |&Extension { score, arc, source, target, class }| {
                let acoustic_score = (emissions[class as usize] - log_normalizer) as f32;
                Link::new(
                    (sources[source as usize].position, target),
                    arc,
                    acoustic_score,
                    score,
                    tokens,
                )
            },
        ));
        // The ε arcs are walked once more, since relaxation may take one several times.
        let epsilon_arcs = self.decoder.epsilon_arcs();
        let is_not_start = |&to: &u32| tokens[to as usize].backpointer.step != NO_ARC;
        let all = (0..).zip(tokens).take_while(|_| !epsilon_arcs.is_empty());
        for (from, token) in all.filter(|(_, token)| epsilon_arcs.leave(token.state)) {
            for &position in epsilon_arcs.of(token.state) {
                let arc = self.decoder.graph().arcs()[position as usize];
                let score = token.score + f64::from(arc.score);
                if token.score.min(score) > cutoff
                    && let Some(to) = self.active.position(arc.next).filter(is_not_start)
                {
                    recorder.add_epsilon(Link::new((from, to), position, 0.0, score, tokens));
                }
            }
        }
        recorder.end_layer(tokens.len());
    }

    /// The best path so far, whether or not it is in a final state.
    pub(super) fn best_path(&self) -> Path {
        let best = self.active.as_slice()[self.best()];
        Path { arcs: self.traceback.path(best.backpointer), score: best.score, final_score: None }
    }

    /// The active tokens in final states that may end the utterance: their positions, final scores
    /// and total scores.
    fn complete(&self) -> impl Iterator<Item = (usize, f32, f64)> {
        let cutoff = match (self.has_no_path, self.options.prefer_complete) {
            (true, _) => f64::INFINITY,
            (_, true) => f64::NEG_INFINITY,
            _ => self.best_score() - f64::from(self.options.beam_width()),
        };
        self.active.as_slice().iter().enumerate().filter_map(move |(position, token)| {
            let final_score = self.decoder.graph().final_score(token.state);
            let total = token.score + f64::from(final_score);
            (token.score >= cutoff && final_score != NOT_FINAL).then_some((
                position,
                final_score,
                total,
            ))
        })
    }

    fn best_complete(&self) -> Option<(usize, f32, f64)> {
        self.complete().max_by(|a, b| a.2.total_cmp(&b.2))
    }

    pub(super) fn finish(&self) -> Path {
        let Some((position, final_score, score)) = self.best_complete() else {
            return self.best_path();
        };
        let arcs = self.traceback.path(self.active.as_slice()[position].backpointer);
        Path { arcs, score, final_score: Some(final_score) }
    }

    pub(super) fn makes_lattice(&self) -> bool {
        self.recorder.is_some()
    }

    /// Its best path is that of [`finish`](Self::finish).
    pub(super) fn into_lattice(mut self) -> Result<Lattice> {
        let (best_complete, active) = (self.best_complete(), self.active.as_slice());
        let partial = |position: usize| (position, 0.0, active[position].score);
        let ends: Vec<_> = match best_complete {
            Some(best) => [best].into_iter().chain(self.complete()).collect(),
            None => [self.best()].into_iter().chain(0..active.len()).map(partial).collect(),
        };
        let to_end = |&(token, final_score, total): &(usize, f32, f64)| End {
            token: token as u32,
            final_score,
            shortfall: ends[0].2 - total,
        };
        let ends: Vec<_> = ends.iter().map(to_end).collect();
        let recorder = self.recorder.take().expect("the options ask for a lattice");
        recorder.finish(self.decoder, &ends, best_complete.is_none())
    }
}

impl Link {
    /// `score` is that of the best path that ends with the link. `tokens` are those of its layer.
    #[inline]
    pub(in crate::search) fn new(
        (from, to): (u32, u32),
        arc: ArcId,
        acoustic_score: f32,
        score: f64,
        tokens: &[Token],
    ) -> Self {
        let best = &tokens[to as usize];
        let slack =
            worse_by(best.score - score).to_bits() * u32::from(arc != best.backpointer.step);
        Self { from, to, arc, acoustic_score, slack: f32::from_bits(slack) }
    }
}
