//! Viterbi beam search, one frame at a time.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::trace::{Step, Trace};
use super::{DecodeError, DecodeOptions, Decoder};
use crate::{Float, NOT_FINAL, StateId};

/// A path must gain this much to replace another, so that rounding cannot go round a cycle.
const TOLERANCE: f64 = 1e-9;
/// Where the limits on active states set the beam, the next frame's may be this much wider.
const BEAM_SLACK: f64 = 0.5;

/// The best path so far to one state.
#[derive(Clone, Copy)]
struct Token {
    score: f64,
    step: Step,
    state: StateId,
    /// The ε arcs since the last frame. More of them than there are tokens make a cycle.
    hops: u32,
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
    /// Keeps `token` if it is the best for its state, and then gives its position.
    #[inline]
    fn offer(&mut self, token: Token) -> Option<u32> {
        match self.positions.entry(token.state) {
            Entry::Vacant(slot) => {
                self.list.push(token);
                Some(*slot.insert(self.list.len() as u32 - 1))
            }
            Entry::Occupied(slot) => {
                let held = &mut self.list[*slot.get() as usize];
                (token.score > held.score + TOLERANCE).then(|| {
                    *held = token;
                    *slot.get()
                })
            }
        }
    }
}

pub(super) struct Search<'a> {
    decoder: &'a Decoder,
    options: &'a DecodeOptions,
    /// Never empty.
    active: Vec<Token>,
    next: Tokens,
    trace: Trace,
    /// Whether some frame could be read by no path.
    stuck: bool,
    queue: VecDeque<(u32, f64)>,
    scores: Vec<f64>,
}

impl<'a> Search<'a> {
    pub(super) fn start(
        decoder: &'a Decoder,
        options: &'a DecodeOptions,
    ) -> Result<Self, DecodeError> {
        let mut search = Self {
            decoder,
            options,
            active: Vec::new(),
            next: Tokens::default(),
            trace: Trace::new(),
            stuck: false,
            queue: VecDeque::new(),
            scores: Vec::new(),
        };
        search.next.offer(Token { score: 0.0, step: Step::START, state: 0, hops: 0 });
        search.close_frame(f64::NEG_INFINITY)?;
        Ok(search)
    }

    pub(super) fn advance<F: Float>(
        &mut self,
        scores: &[F],
        is_last: bool,
    ) -> Result<(), DecodeError> {
        if self.stuck {
            return Ok(());
        }
        // The best token goes first, as it most likely sets a tight floor for the others.
        let best = self.best();
        self.active.swap(0, best);
        let (worst_kept, mut beam) = self.prune();
        if is_last && self.options.prefer_complete {
            beam = f64::INFINITY;
        }
        let graph = self.decoder.graph();
        let mut floor = f64::NEG_INFINITY;
        let kept = self.active.iter().filter(|token| token.score >= worst_kept);
        for token in kept {
            let before = self.trace.push(token.step);
            let arcs = (graph.arc_index(token.state)..).zip(graph.arcs_from(token.state));
            for (position, arc) in arcs {
                // ε is no class.
                let Some(&emission) = scores.get(arc.input as usize) else { continue };
                let score = token.score + f64::from(arc.score) + emission.wide();
                if score > floor {
                    floor = floor.max(score - beam);
                    let step = Step { arc: position, before };
                    self.next.offer(Token { score, step, state: arc.next, hops: 0 });
                }
            }
        }
        self.stuck = self.next.list.is_empty();
        if self.stuck { Ok(()) } else { self.close_frame(floor) }
    }

    /// The position of the first of the best tokens.
    fn best(&self) -> usize {
        let better = |best: usize, (position, token): (usize, &Token)| {
            if token.score > self.active[best].score { position } else { best }
        };
        self.active.iter().enumerate().fold(0, better)
    }

    /// The worst score that stays active, and the beam for the next frame. The best token is first.
    fn prune(&mut self) -> (f64, f64) {
        let (best, beam) = (self.active[0].score, f64::from(self.options.beam));
        let within = self.active.iter().filter(|token| token.score >= best - beam).count();
        let wanted = within.max(self.options.min_active).min(self.options.max_active);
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

    /// Follows ε arcs from the new tokens while they stay above `floor`, and makes them active.
    fn close_frame(&mut self, floor: f64) -> Result<(), DecodeError> {
        let decoder = self.decoder;
        let has_epsilon = |token: &Token| !decoder.epsilon_arcs(token.state).is_empty();
        let sources = (0..).zip(&self.next.list).filter(|(_, t)| t.score > floor && has_epsilon(t));
        self.queue.extend(sources.map(|(position, token)| (position, token.score)));
        while let Some((position, queued_score)) = self.queue.pop_front() {
            let token = self.next.list[position as usize];
            if token.score != queued_score {
                continue;
            }
            if token.hops as usize >= self.next.list.len() {
                return Err(DecodeError::GainingCycle);
            }
            let before = self.trace.push(token.step);
            for &position in decoder.epsilon_arcs(token.state) {
                let arc = decoder.graph().arcs()[position as usize];
                let score = token.score + f64::from(arc.score);
                let step = Step { arc: position, before };
                let next = Token { score, step, state: arc.next, hops: token.hops + 1 };
                if score > floor
                    && let Some(position) = self.next.offer(next)
                    && has_epsilon(&next)
                {
                    self.queue.push_back((position, score));
                }
            }
        }
        std::mem::swap(&mut self.active, &mut self.next.list);
        self.next.list.clear();
        self.next.positions.clear();
        self.trace.collect(self.active.iter_mut().map(|token| &mut token.step));
        Ok(())
    }

    pub(super) fn finish(self) -> Path {
        let best = self.active[self.best()];
        let floor = match (self.stuck, self.options.prefer_complete) {
            (true, _) => f64::INFINITY,
            (_, true) => f64::NEG_INFINITY,
            _ => best.score - f64::from(self.options.beam),
        };
        let final_score = |token: &Token| self.decoder.graph().final_score(token.state);
        let total = |token: &Token| token.score + f64::from(final_score(token));
        let complete =
            self.active.iter().filter(|t| t.score >= floor && final_score(t) != NOT_FINAL);
        match complete.max_by(|a, b| total(a).total_cmp(&total(b))) {
            Some(token) => Path {
                arcs: self.trace.path(token.step),
                score: total(token),
                final_score: Some(final_score(token)),
            },
            None => Path { arcs: self.trace.path(best.step), score: best.score, final_score: None },
        }
    }
}
