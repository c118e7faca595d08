//! Frame-synchronous Viterbi beam search by token passing, with beam and histogram pruning.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::traceback::{Backpointer, Traceback};
use super::{DecodeError, DecodeOptions, Decoder};
use crate::{Float, NOT_FINAL, StateId};

/// A path must be better by this much to replace another, so that rounding errors cannot keep a
/// token circling an ε cycle.
const TOLERANCE: f64 = 1e-9;
/// When `min_active` or `max_active` sets the beam, the next frame's adaptive beam is this much
/// wider, like Kaldi's `beam_delta`.
const BEAM_SLACK: f64 = 0.5;

/// The best path so far to one state.
#[derive(Clone, Copy)]
struct Token {
    score: f64,
    /// Its steps are positions among the graph's arcs.
    backpointer: Backpointer<u32>,
    state: StateId,
    /// The number of ε arcs since the last frame. If it reaches the number of tokens, the path has
    /// a cycle.
    epsilon_depth: u32,
}

/// The result of a search.
pub(super) struct Path {
    pub(super) arcs: Vec<u32>,
    pub(super) score: f64,
    pub(super) final_score: Option<f32>,
}

/// The tokens of one frame, in the order in which they were made.
#[derive(Default)]
struct Tokens {
    list: Vec<Token>,
    positions: HashMap<StateId, u32>,
}

impl Tokens {
    /// Viterbi recombination: keeps `token` if it is the best for its state, and then returns its
    /// position.
    #[inline]
    fn relax(&mut self, token: Token) -> Option<u32> {
        match self.positions.entry(token.state) {
            Entry::Vacant(slot) => {
                self.list.push(token);
                Some(*slot.insert(self.list.len() as u32 - 1))
            }
            Entry::Occupied(slot) => {
                let existing = &mut self.list[*slot.get() as usize];
                (token.score > existing.score + TOLERANCE).then(|| {
                    *existing = token;
                    *slot.get()
                })
            }
        }
    }
}

pub(super) struct Search {
    pub(super) decoder: Decoder,
    pub(super) options: DecodeOptions,
    /// Never empty.
    active: Vec<Token>,
    next: Tokens,
    traceback: Traceback<u32>,
    /// Whether the search reached a frame that no active token could consume.
    pub(super) has_no_path: bool,
    queue: VecDeque<(u32, f64)>,
    scores: Vec<f64>,
}

impl Search {
    pub(super) fn start(decoder: Decoder, options: DecodeOptions) -> Result<Self, DecodeError> {
        let mut search = Self {
            decoder,
            options,
            active: Vec::new(),
            next: Tokens::default(),
            traceback: Traceback::new(),
            has_no_path: false,
            queue: VecDeque::new(),
            scores: Vec::new(),
        };
        search.next.relax(Token {
            score: 0.0,
            backpointer: Backpointer::start(0),
            state: 0,
            epsilon_depth: 0,
        });
        search.process_nonemitting(f64::NEG_INFINITY)?;
        Ok(search)
    }

    pub(super) fn advance<F: Float>(
        &mut self,
        scores: &[F],
        is_last: bool,
    ) -> Result<(), DecodeError> {
        if self.has_no_path {
            return Ok(());
        }
        // The best token goes first, as it most likely sets a tight cutoff for the others.
        let best = self.best();
        self.active.swap(0, best);
        let (worst_kept, mut beam) = self.prune();
        if is_last && self.options.prefer_complete {
            beam = f64::INFINITY;
        }
        let graph = self.decoder.graph();
        let mut cutoff = f64::NEG_INFINITY;
        let kept = self.active.iter().filter(|token| token.score >= worst_kept);
        for token in kept {
            let before = self.traceback.push(token.backpointer);
            let arcs = (graph.arc_index(token.state)..).zip(graph.arcs_from(token.state));
            for (position, arc) in arcs {
                // The ε label is out of range, so this skips non-emitting arcs.
                let Some(&emission) = scores.get(arc.input as usize) else { continue };
                let score = token.score + f64::from(arc.score) + emission.wide();
                if score > cutoff {
                    cutoff = cutoff.max(score - beam);
                    let backpointer = Backpointer { step: position, before };
                    self.next.relax(Token {
                        score,
                        backpointer,
                        state: arc.next,
                        epsilon_depth: 0,
                    });
                }
            }
        }
        self.has_no_path = self.next.list.is_empty();
        if self.has_no_path { Ok(()) } else { self.process_nonemitting(cutoff) }
    }

    /// The position of the first of the best tokens.
    fn best(&self) -> usize {
        let better = |best: usize, (position, token): (usize, &Token)| {
            if token.score > self.active[best].score { position } else { best }
        };
        self.active.iter().enumerate().fold(0, better)
    }

    /// Beam and histogram pruning. Returns the lowest score that stays active, and the adaptive
    /// beam for the next frame. The best token must be first.
    fn prune(&mut self) -> (f64, f64) {
        let (best, beam) = (self.active[0].score, f64::from(self.options.beam_width()));
        let within = self.active.iter().filter(|token| token.score >= best - beam).count();
        let wanted = self.options.clamp_active(within);
        if wanted == within {
            return (best - beam, beam);
        }
        if wanted > self.active.len() {
            return (f64::NEG_INFINITY, f64::INFINITY);
        }
        self.scores.clear();
        self.scores.extend(self.active.iter().map(|token| token.score));
        let (_, &mut worst, _) =
            self.scores.select_nth_unstable_by(wanted - 1, |a, b| b.total_cmp(a));
        (worst, best - worst + BEAM_SLACK)
    }

    /// Follows ε arcs from the new tokens while they stay above `cutoff`, and makes them active.
    fn process_nonemitting(&mut self, cutoff: f64) -> Result<(), DecodeError> {
        let decoder = &self.decoder;
        let has_epsilon = |token: &Token| !decoder.epsilon_arcs(token.state).is_empty();
        let sources =
            (0..).zip(&self.next.list).filter(|(_, t)| t.score > cutoff && has_epsilon(t));
        self.queue.extend(sources.map(|(position, token)| (position, token.score)));
        while let Some((position, queued_score)) = self.queue.pop_front() {
            let token = self.next.list[position as usize];
            if token.score != queued_score {
                continue;
            }
            if token.epsilon_depth as usize >= self.next.list.len() {
                return Err(DecodeError::GainingCycle);
            }
            let before = self.traceback.push(token.backpointer);
            for &position in decoder.epsilon_arcs(token.state) {
                let arc = decoder.graph().arcs()[position as usize];
                let score = token.score + f64::from(arc.score);
                let backpointer = Backpointer { step: position, before };
                let next = Token {
                    score,
                    backpointer,
                    state: arc.next,
                    epsilon_depth: token.epsilon_depth + 1,
                };
                if score > cutoff
                    && let Some(position) = self.next.relax(next)
                    && has_epsilon(&next)
                {
                    self.queue.push_back((position, score));
                }
            }
        }
        std::mem::swap(&mut self.active, &mut self.next.list);
        self.next.list.clear();
        self.next.positions.clear();
        self.traceback.collect_garbage(self.active.iter_mut().map(|token| &mut token.backpointer));
        Ok(())
    }

    /// The best path so far, whether or not it is in a final state.
    pub(super) fn best_path(&self) -> Path {
        let best = self.active[self.best()];
        Path { arcs: self.traceback.path(best.backpointer), score: best.score, final_score: None }
    }

    pub(super) fn finish(&self) -> Path {
        let best = self.active[self.best()];
        let cutoff = match (self.has_no_path, self.options.prefer_complete) {
            (true, _) => f64::INFINITY,
            (_, true) => f64::NEG_INFINITY,
            _ => best.score - f64::from(self.options.beam_width()),
        };
        let final_score = |token: &Token| self.decoder.graph().final_score(token.state);
        let total = |token: &Token| token.score + f64::from(final_score(token));
        let complete =
            self.active.iter().filter(|t| t.score >= cutoff && final_score(t) != NOT_FINAL);
        match complete.max_by(|a, b| total(a).total_cmp(&total(b))) {
            Some(token) => Path {
                arcs: self.traceback.path(token.backpointer),
                score: total(token),
                final_score: Some(final_score(token)),
            },
            None => self.best_path(),
        }
    }
}
