//! Pairing graphs with utterances.

use rayon::prelude::*;

use super::emissions::Shape;
use crate::algo::epsilon_order;
use crate::score::error::ScoreError;
use crate::simd::vector::padded;
use crate::threads::in_order;
use crate::{EPSILON, Fsa, FsaVec, Label, Result, TokenIds, Topology, WILDCARD};

/// The distinct labels that a graph reads, in order, so that the wildcard comes last. Scores and
/// posteriors are kept for these alone.
#[derive(Clone)]
pub(in crate::score) struct Columns(Vec<Label>);

impl Columns {
    pub(in crate::score) fn new(labels: impl IntoIterator<Item = Label>) -> Self {
        let mut labels: Vec<Label> = labels.into_iter().filter(|&label| label != EPSILON).collect();
        labels.sort_unstable();
        labels.dedup();
        labels.shrink_to_fit();
        Self(labels)
    }

    #[inline]
    pub(in crate::score) fn len(&self) -> usize {
        self.0.len()
    }

    /// The length of a row that is whole vectors, and at least one.
    #[inline]
    pub(in crate::score) fn padded_len(&self) -> usize {
        padded(self.len().max(1))
    }

    pub(in crate::score) fn labels(&self) -> &[Label] {
        &self.0
    }

    /// The labels other than the wildcard.
    #[inline]
    pub(in crate::score) fn classes(&self) -> &[Label] {
        self.0.strip_suffix(&[WILDCARD]).unwrap_or(&self.0)
    }

    #[inline]
    pub(in crate::score) fn has_wildcard(&self) -> bool {
        self.0.last() == Some(&WILDCARD)
    }

    /// The column of a label. ε gets the one after the last.
    pub(in crate::score) fn of(&self, label: Label) -> u32 {
        self.0.partition_point(|&other| other < label) as u32
    }
}

/// A graph, in the form that picks its kernel.
pub(in crate::score) enum Graph<'a> {
    Chain { target: &'a [Label], blank: Label, topology: Topology },
    General(Fsa),
}

/// A token chain as the kernels see it: slot `j` has the blank before token `j`, and that token.
///
/// A slot's blank is entered from itself or from the previous token. Its token is entered from its
/// blank, from itself if the chain `loops`, and from the previous token if the slot `skips`. The
/// compact topology has the same paths as the modified one.
pub(in crate::score) struct Chain {
    pub(in crate::score) blank_column: u32,
    pub(in crate::score) token_columns: Vec<u32>,
    /// For each slot, of which there is one more than there are tokens.
    pub(in crate::score) skips: Vec<bool>,
    pub(in crate::score) loops: bool,
}

impl Chain {
    pub(in crate::score) fn new(
        target: &[Label],
        blank: Label,
        topology: Topology,
        columns: &Columns,
    ) -> Self {
        let rule = topology.rule();
        let skips = |slot: usize| match (slot.checked_sub(1), target.get(slot)) {
            (Some(before), Some(&token)) => rule.may_skip_blank(target[before], token),
            _ => true,
        };
        Self {
            blank_column: columns.of(blank),
            token_columns: target.iter().map(|&token| columns.of(token)).collect(),
            skips: (0..=target.len()).map(skips).collect(),
            loops: rule.tokens_loop,
        }
    }
}

/// A graph's columns, and the form of it that a kernel runs on.
pub(in crate::score) struct Plan<G> {
    pub(in crate::score) columns: Columns,
    pub(in crate::score) kind: Kind<G>,
}

pub(in crate::score) enum Kind<G> {
    Chain(Chain),
    General(G),
}

/// The graphs of a batch, checked to be either one for each utterance or one for all.
pub(in crate::score) struct Batch<'a> {
    graphs: Vec<Graph<'a>>,
    shape: &'a Shape,
}

impl<'a> Batch<'a> {
    pub(in crate::score) fn new(graphs: &'a FsaVec, shape: &'a Shape) -> Result<Self> {
        shape.check_graphs(graphs.len())?;
        Ok(match graphs.token_chains() {
            Some((topology, targets)) => Self::of_chains(targets, topology, shape),
            None => {
                Self { graphs: graphs.to_fsas()?.into_iter().map(Graph::General).collect(), shape }
            }
        })
    }

    /// The number of targets must have been checked.
    pub(in crate::score) fn of_chains(
        targets: &'a TokenIds,
        topology: Topology,
        shape: &'a Shape,
    ) -> Self {
        let chain = |target| Graph::Chain { target, blank: targets.blank(), topology };
        Self { graphs: targets.iter().map(chain).collect(), shape }
    }

    /// Replaces each graph that has an out-of-range label or an ε cycle with an empty one, and
    /// marks its utterances as invalid.
    pub(in crate::score) fn mask_invalid_graphs(&mut self, invalid: &mut [bool]) {
        let classes = self.shape.classes;
        let is_beyond = |&label: &Label| label as usize >= classes && label < WILDCARD;
        let is_faulty = |graph: &Graph<'_>| match graph {
            Graph::Chain { target, blank, .. } => target.iter().chain([blank]).any(is_beyond),
            Graph::General(fsa) => {
                fsa.arcs().iter().any(|arc| is_beyond(&arc.input)) || epsilon_order(fsa).is_err()
            }
        };
        let faulty: Vec<bool> = self.graphs.iter().map(is_faulty).collect();
        for (utterance, invalid) in invalid.iter_mut().enumerate() {
            *invalid |= faulty[self.graph_of(utterance)];
        }
        for (graph, _) in self.graphs.iter_mut().zip(faulty).filter(|&(_, faulty)| faulty) {
            *graph = Graph::General(Fsa::default());
        }
    }

    /// The index of the graph of `utterance`.
    pub(in crate::score) fn graph_of(&self, utterance: usize) -> usize {
        utterance.min(self.graphs.len() - 1)
    }

    pub(in crate::score) fn graph(&self, index: usize) -> &Graph<'a> {
        &self.graphs[index]
    }

    /// Plans a graph, with columns for the `extra` labels too. `general` fails with a state that
    /// lies on a cycle of ε.
    fn plan<G>(&self, index: usize, extra: &[Label], general: &impl Planner<G>) -> Result<Plan<G>> {
        let extra = extra.iter().copied();
        let columns = match &self.graphs[index] {
            Graph::Chain { target, blank, .. } => {
                Columns::new(target.iter().copied().chain([*blank]).chain(extra))
            }
            Graph::General(fsa) => {
                Columns::new(fsa.arcs().iter().map(|arc| arc.input).chain(extra))
            }
        };
        self.shape.check_class(index, columns.classes().last().copied().unwrap_or(0))?;
        let kind = match &self.graphs[index] {
            &Graph::Chain { target, blank, topology } => {
                // Each token needs a frame. One token too many already rules out every path, so the
                // rest are cut to save memory.
                let target = &target[..target.len().min(self.shape.frames + 1)];
                Kind::Chain(Chain::new(target, blank, topology, &columns))
            }
            Graph::General(fsa) => Kind::General(
                general(fsa, &columns)
                    .map_err(|state| ScoreError::EpsilonCycle { utterance: index, state })?,
            ),
        };
        Ok(Plan { columns, kind })
    }

    /// Plans every graph.
    pub(in crate::score) fn plans<G: Send>(
        &self,
        extra: &[Label],
        general: impl Planner<G>,
    ) -> Result<Vec<Plan<G>>> {
        let plan = |index| self.plan(index, extra, &general);
        match self.graphs.first() {
            Some(Graph::General(_)) => in_order((0..self.graphs.len()).into_par_iter().map(plan)),
            _ => (0..self.graphs.len()).map(plan).collect(),
        }
    }

    /// Runs `work` on each utterance and its graph's plan, on the CPU's threads.
    pub(in crate::score) fn map<G: Sync, T: Send>(
        &self,
        extra: &[Label],
        general: impl Planner<G>,
        work: impl Fn(usize, &Plan<G>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let shared = (self.graphs.len() == 1).then(|| self.plan(0, extra, &general)).transpose()?;
        let run = |utterance| match &shared {
            Some(plan) => Ok(work(utterance, plan)),
            None => Ok(work(utterance, &self.plan(utterance, extra, &general)?)),
        };
        in_order((0..self.shape.lengths.len()).into_par_iter().with_max_len(1).map(run))
    }
}

pub(in crate::score) trait Planner<G>:
    Fn(&Fsa, &Columns) -> Result<G, u32> + Sync
{
}

impl<G, P: Fn(&Fsa, &Columns) -> Result<G, u32> + Sync> Planner<G> for P {}
