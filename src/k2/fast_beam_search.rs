//! Beam search over a graph with a stateless transducer: k2's `RnntDecodingStream`, which icefall calls
//! fast beam search.
//!
//! A hypothesis is a state of the graph with a *context*, which is the last few tokens. Each frame, the
//! caller runs the joiner on every context, and a hypothesis takes a blank or one arc. Graphs and
//! lattices are in k2's form: the last state is final, and the arcs into it take a frame.

use indexmap::IndexMap;

use super::arcs::{Ends, Table};
use crate::algo::{self, ArcId, NO_ARC};
use crate::{Arc, DecodeError, Fsa, Label, NOT_FINAL, Ragged, Result, StateId};

const BLANK: Label = 0;

/// The size of the model, and the limits on each frame.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub classes: usize,
    pub context_len: u32,
    pub beam: f64,
    pub max_states: usize,
    pub max_contexts: usize,
}

impl Config {
    /// # Errors
    /// Fails if a limit leaves nothing, or the contexts cannot be numbered in 64 bits.
    pub fn check(&self) -> Result<(), DecodeError> {
        match *self {
            Self { beam, .. } if beam.is_nan() || beam <= 0.0 => {
                Err(DecodeError::BadBeam(beam as f32))
            }
            Self { max_states: 0, .. } | Self { max_contexts: 0, .. } => {
                Err(DecodeError::NoActiveStates)
            }
            Self { classes, context_len, .. } => match (classes as u64).checked_pow(context_len) {
                Some(1..) if context_len > 0 => Ok(()),
                _ => Err(DecodeError::BadContext { classes, context_len }),
            },
        }
    }

    fn num_contexts(&self) -> u64 {
        (self.classes as u64).pow(self.context_len)
    }
}

/// A context, as digits to the base of the classes, and a state of the graph.
type Key = (u64, StateId);
/// The score of the best path to a key.
type Hypothesis = (Key, f64);

/// An arc of the lattice. `from` and `to` are positions among the hypotheses of their frames.
#[derive(Clone, Copy, Debug)]
struct Link {
    from: u32,
    to: u32,
    score: f32,
    origin: Origin,
}

/// Where an arc of a lattice came from.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    /// [`NO_ARC`] for a blank, and for the arcs that end the lattice.
    pub graph_arc: ArcId,
    pub frame: u32,
    /// The score that it read: the position of its context in that frame, and its class.
    pub context: u32,
    pub class: Label,
}

/// One utterance. It may be searched with other streams in each chunk.
#[derive(Clone, Debug)]
pub struct TransducerStream {
    graph: Fsa,
    /// Sorted by key.
    active: Vec<Hypothesis>,
    /// For each frame, its links and the number of hypotheses that they leave.
    links: Ragged<Link>,
    sources: Vec<u32>,
}

impl TransducerStream {
    /// An input label of `graph` is a class. Those of the arcs into its last state are ignored.
    pub fn new(graph: Fsa) -> Self {
        let active = Vec::from_iter((graph.num_states() > 0).then_some(((0, 0), 0.0)));
        Self { graph, active, links: Ragged::default(), sources: Vec::new() }
    }

    fn by_context(&self) -> impl Iterator<Item = &[Hypothesis]> {
        self.active.chunk_by(|((a, _), _), ((b, _), _)| a == b)
    }

    pub fn num_contexts(&self) -> usize {
        self.by_context().count()
    }

    /// The tokens of each context, oldest first. Blanks stand for those before the first.
    pub fn contexts(&self, config: &Config) -> impl Iterator<Item = Label> {
        let (classes, len) = (config.classes as u64, config.context_len);
        self.by_context().flat_map(move |group| {
            let ((context, _), _) = group[0];
            (0..len).rev().map(move |place| (context / classes.pow(place) % classes) as Label)
        })
    }

    /// Takes a frame in each stream. `log_probs` has the classes of each context of each.
    ///
    /// # Errors
    /// Fails if a score is NaN or +∞, which leaves the streams in step, or if an arc reads a class
    /// that the model lacks.
    ///
    /// # Panics
    /// If there are too few scores.
    pub fn advance_all(
        streams: Vec<&mut Self>,
        config: &Config,
        mut log_probs: &[f32],
    ) -> Result<()> {
        let usable = |row: &[f32]| row.iter().fold(true, |all, &it| all & (it < f32::INFINITY));
        if let Some(row) = log_probs.chunks(config.classes).position(|row| !usable(row)) {
            return Err(DecodeError::BadContextScore { row }.into());
        }
        streams.into_iter().try_for_each(|stream| {
            let own = log_probs.split_off(..stream.num_contexts() * config.classes);
            stream.advance(config, own.unwrap_or_default())
        })
    }

    /// The lattices of so many `frames` of each stream, and where each row came from.
    pub fn lattices(
        streams: &[&Self],
        frames: &[usize],
        allow_partial: bool,
    ) -> Result<(Table, Vec<Origin>)> {
        let each =
            streams.iter().zip(frames).map(|(it, &frames)| it.lattice(frames, allow_partial));
        let (fsas, origins): (Vec<_>, Vec<_>) = each.collect::<Result<_>>()?;
        Ok((Table::of_classes(&fsas, Ends::Arcs)?, origins.concat()))
    }

    fn advance(&mut self, config: &Config, log_probs: &[f32]) -> Result<()> {
        let (links, reached) = self.expand(config, log_probs)?;
        let mut kept: Vec<u32> = (0..reached.len() as u32).collect();
        prune(&mut kept, &reached, config);
        let mut positions = vec![None; reached.len()];
        (0..).zip(&kept).for_each(|(position, &at)| positions[at as usize] = Some(position));
        let survivors = links
            .iter()
            .filter_map(|link| Some(Link { to: positions[link.to as usize]?, ..*link }));
        self.links.push(survivors)?;
        self.sources.push(self.active.len() as u32);
        self.active = kept.iter().map(|&at| reached[at as usize]).collect();
        Ok(())
    }

    /// The links that pass k2's first pruning, and the hypotheses that they reach.
    fn expand(&self, config: &Config, log_probs: &[f32]) -> Result<(Vec<Link>, Vec<Hypothesis>)> {
        let best = self.active.iter().map(|&(_, score)| score).fold(f64::NEG_INFINITY, f64::max);
        let (end, frame) = (self.graph.states().end.saturating_sub(1), self.sources.len() as u32);
        let (mut links, mut reached) =
            (Vec::new(), IndexMap::with_hasher(foldhash::fast::RandomState::default()));
        let older = config.num_contexts() / config.classes as u64;
        let hypotheses = (0..)
            .zip(self.by_context())
            .flat_map(|(row, group)| group.iter().map(move |it| (row, it)));
        for (from, (row, &((context, state), before))) in
            (0..).zip(hypotheses).filter(|(_, (_, it))| it.0.1 != end)
        {
            let log_probs = &log_probs[row as usize * config.classes..][..config.classes];
            let stay = Arc::new(BLANK, BLANK, state);
            for (graph_arc, arc) in
                [(NO_ARC, &stay)].into_iter().chain(self.graph.numbered_arcs_from(state))
            {
                let class = if arc.next == end { BLANK } else { arc.input };
                let Some(&log_prob) = log_probs.get(class as usize) else {
                    return Err(DecodeError::TooFewClasses {
                        found: config.classes,
                        largest: class,
                    }
                    .into());
                };
                // k2 judges an arc that ends the graph before it adds the blank's score.
                let judged = before
                    + f64::from(arc.score)
                    + if arc.next == end { 0.0 } else { log_prob.into() };
                let score = before + f64::from(arc.score) + f64::from(log_prob);
                if (judged >= best - config.beam || arc.input == BLANK) && score > f64::NEG_INFINITY
                {
                    let next = if class == BLANK {
                        context
                    } else {
                        context % older * config.classes as u64 + u64::from(class)
                    };
                    let entry = reached.entry((next, arc.next));
                    let origin = Origin { graph_arc, frame, context: row, class };
                    links.push(Link {
                        from,
                        to: entry.index() as u32,
                        score: arc.score + log_prob,
                        origin,
                    });
                    entry.and_modify(|old: &mut f64| *old = old.max(score)).or_insert(score);
                }
            }
        }
        Ok((links, reached.into_iter().collect()))
    }

    /// The trimmed lattice of the first `frames` frames, whose input labels are classes.
    ///
    /// As in k2, the last frame only tells which paths may end: each arc that ends the graph there, or
    /// with `allow_partial` and none such, every arc, becomes one into the last state with the score 0.
    ///
    /// # Errors
    /// Fails if fewer frames have been decoded.
    fn lattice(&self, frames: usize, allow_partial: bool) -> Result<(Fsa, Vec<Origin>)> {
        let decoded = self.sources.len();
        let sources = self
            .sources
            .get(..frames)
            .ok_or(DecodeError::TooFewFrames { asked: frames, decoded })?;
        let ends_graph = |link: &Link| {
            let arc = self.graph.arcs().get(link.origin.graph_arc as usize);
            arc.is_some_and(|arc| arc.next + 1 == self.graph.states().end)
        };
        let (mut arcs, mut origins, mut first) = (Vec::new(), Vec::new(), 0);
        for (frame, (links, &count)) in (1..).zip(self.links.iter().zip(sources)) {
            let is_partial = frame == frames && allow_partial && !links.iter().any(ends_graph);
            for link in links.iter().filter(|link| frame < frames || is_partial || ends_graph(link))
            {
                let Link { from, mut to, mut score, mut origin } = *link;
                if frame == frames {
                    (to, score, origin.graph_arc) = (0, 0.0, NO_ARC);
                }
                arcs.push((
                    first + from,
                    Arc::new(origin.class, origin.class, first + count + to).with_score(score),
                ));
                origins.push(origin);
            }
            first += count;
        }
        let final_scores =
            (0..first).map(|_| NOT_FINAL).chain((first > 0).then_some(0.0)).collect();
        let trimmed = algo::connect(&Fsa::new(final_scores, arcs)?)?;
        Ok((trimmed.fsa, trimmed.arc_map.iter().map(|&arc| origins[arc as usize]).collect()))
    }
}

/// Keeps the best of `reached` within the beam, and then those with the best contexts, sorted by key.
fn prune(kept: &mut Vec<u32>, reached: &[Hypothesis], config: &Config) {
    let (key, score) = (|at: u32| reached[at as usize].0, |at: u32| reached[at as usize].1);
    let best_first = |&a: &u32, &b: &u32| score(b).total_cmp(&score(a)).then(key(a).cmp(&key(b)));
    if kept.len() > config.max_states {
        kept.select_nth_unstable_by(config.max_states, best_first);
        kept.truncate(config.max_states);
    }
    kept.sort_unstable_by(best_first);
    let (cutoff, mut contexts) =
        (kept.first().map_or(0.0, |&best| score(best) - config.beam), foldhash::HashSet::default());
    kept.retain(|&at| {
        let (context, _) = key(at);
        score(at) >= cutoff
            && (contexts.contains(&context)
                || contexts.len() < config.max_contexts && contexts.insert(context))
    });
    kept.sort_unstable_by_key(|&at| key(at));
}
