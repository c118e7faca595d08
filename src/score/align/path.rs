//! The Viterbi path: as the kernels write it, and as it is converted to compute spans.

use super::WILDCARD_PENALTY;
use super::incoming::Incoming;
use crate::score::trellis::batch::{Graph, Kind, Plan};
use crate::{EPSILON, Label, WILDCARD};

/// The position of the path at one frame. It mirrors `Visit` of align.cu.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Visit {
    /// The emission score that the search used, with any wildcard penalty.
    pub(super) score: f64,
    pub(super) column: u32,
    /// In a chain, twice the slot, plus 1 for its token. Otherwise a position in [`Incoming::arcs`].
    pub(super) place: u32,
}

/// What a path does at one frame.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) label: Label,
    /// The log-probability of the label.
    pub(super) score: f64,
    /// Whether this continues the token of the previous frame.
    pub(super) continues: bool,
    /// Whether this lies before or after the transcript, on an open end.
    pub(super) outside: bool,
    /// Unless the graph is a token chain or this is outside, the index of the arc in [`Fsa::arcs`].
    ///
    /// [`Fsa::arcs`]: crate::Fsa::arcs
    pub(super) arc: Option<u32>,
}

pub(super) struct BestPath {
    /// Minus infinity if there is no path, and NaN if a score was invalid.
    pub(super) score: f64,
    pub(super) steps: Vec<Step>,
}

impl BestPath {
    pub(super) fn new(
        graph: &Graph<'_>,
        plan: &Plan<Incoming>,
        score: f64,
        visits: &[Visit],
    ) -> Self {
        let mut path = Self { score, steps: Vec::new() };
        if !score.is_finite() {
            return path;
        }
        path.steps.reserve(visits.len());
        let mut before: Option<&Visit> = None;
        for visit in visits {
            let label = plan.columns.labels()[visit.column as usize];
            let penalty = if label == WILDCARD { WILDCARD_PENALTY } else { 0.0 };
            let (arc, stays, outside) = match (&plan.kind, graph) {
                (Kind::General(incoming), Graph::General(fsa)) => {
                    let arc = incoming.origin(visit.place);
                    let is_loop = |arc: u32| {
                        fsa.arcs()[arc as usize].output == EPSILON && incoming.is_loop(visit.place)
                    };
                    (arc, arc.is_none_or(is_loop), arc.is_none())
                }
                _ => {
                    let stays = before.is_some_and(|before| before.place == visit.place);
                    (None, stays, visit.place % 2 == 0 && label == WILDCARD)
                }
            };
            let same = |step: &Step| step.label == label && step.outside == outside;
            let continues = stays && path.steps.last().is_some_and(same);
            path.steps.push(Step { label, score: visit.score + penalty, continues, outside, arc });
            path.score += penalty;
            before = Some(visit);
        }
        path
    }
}
