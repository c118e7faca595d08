//! Divides the terms of a large graph among warps, as shared_graph.cu reads them.

use std::cmp::Reverse;
use std::ops::Range;

use crate::Ragged;
use crate::cuda::{Buffer, CudaError, Gpu};
use crate::fsa::gpu_plans::{FourTerms, SharedGraphPlan, Task};
use crate::score::ctc::transitions::{Term, TransitionMatrix};

/// With fewer, a block for each utterance does a level in about the time that a launch takes.
const MIN_TERMS_PER_LEVEL: usize = 8192;
/// A vertex with more is split over several warps.
const TERMS_PER_WARP: usize = 32;
/// The bounds of shared_graph.cu hold up to this many terms of a vertex, and this growth in a frame.
const MAX_GROWTH: usize = 1 << 24;

#[derive(Default)]
struct Arrays {
    tasks: Vec<Task>,
    terms: Vec<FourTerms>,
}

/// Queues the upload, unless those kernels do not suit the graph.
pub(super) fn upload(
    gpu: &Gpu,
    matrix: &TransitionMatrix,
) -> Result<Option<SharedGraphPlan>, CudaError> {
    let levels: Vec<_> = matrix.level_starts.windows(2).map(|ends| ends[0]..ends[1]).collect();
    if matrix.forward.values().len() < MIN_TERMS_PER_LEVEL * levels.len().max(1) {
        return Ok(None);
    }
    let vertices = 0..matrix.forward.len();
    let (forward, backward) =
        (growth(&matrix.forward, vertices.clone()), growth(&matrix.backward, vertices.rev()));
    let most_terms = matrix.forward.iter().chain(matrix.backward.iter()).map(<[Term]>::len).max();
    if forward.max(backward) > MAX_GROWTH as f64 || most_terms > Some(MAX_GROWTH) {
        return Ok(None);
    }
    let mut arrays = Arrays::default();
    let push_both = |(ahead, behind): (&Range<u32>, &Range<u32>)| {
        [(&matrix.forward, ahead), (&matrix.backward, behind)]
            .map(|(terms, level)| arrays.push_level(terms, level.clone(), &matrix.node_columns))
    };
    Ok(Some(SharedGraphPlan {
        levels: levels.iter().zip(levels.iter().rev()).map(push_both).collect(),
        // The floors of the row before the first frame lie a frame further from the betas.
        floor_weight: forward + backward * backward,
        tasks: Buffer::upload(gpu, &arrays.tasks)?,
        terms: Buffer::upload(gpu, &arrays.terms)?,
    }))
}

/// The largest value that a frame gives if no value before it exceeds 1, or 1 if that is more.
fn growth(terms: &Ragged<Term>, in_order: impl Iterator<Item = usize>) -> f64 {
    let mut row = vec![0.0; terms.len()];
    for vertex in in_order {
        let value = |term: &Term| row.get(term.source as usize).unwrap_or(&1.0) * weight(term);
        row[vertex] = terms[vertex].iter().map(value).sum();
    }
    // An infinite weight times a zero is NaN.
    row.into_iter()
        .fold(1.0, |most, value| if value.is_nan() { f64::INFINITY } else { most.max(value) })
}

fn weight(term: &Term) -> f64 {
    f64::from(term.score).exp()
}

impl Arrays {
    /// Returns the start and the end of the level's tasks, which fill whole blocks.
    fn push_level(
        &mut self,
        terms: &Ragged<Term>,
        level: Range<u32>,
        node_columns: &[u32],
    ) -> [u32; 2] {
        let (start, vertices) = (self.tasks.len(), terms.len() as u32);
        let warps = |&vertex: &u32| {
            terms[vertex as usize].len().div_ceil(TERMS_PER_WARP).next_power_of_two().min(WARPS)
        };
        // Powers of two in falling order never straddle a block.
        let mut level: Vec<u32> = level.collect();
        level.sort_by_key(|vertex| Reverse(warps(vertex)));
        for vertex in level {
            let (all, warps) = (&terms[vertex as usize], warps(&vertex));
            // A source is in the frame's own row, in the previous one, or else the initial 1.
            let of_kind = |kind: u32| all.iter().filter(move |term| term.source / vertices == kind);
            let [first, split] = [1, 0].map(|kind| self.push_terms(of_kind(kind), kind * vertices));
            let len = self.terms.len() as u32 - first;
            let cut = |warp: usize| first + (len as usize * warp / warps) as u32;
            self.tasks.extend((0..warps).map(|warp| Task {
                first: cut(warp),
                split: split.clamp(cut(warp), cut(warp + 1)),
                end: cut(warp + 1),
                warps: if warp == 0 { warps as u32 } else { 0 },
                vertex,
                column: node_columns.get(vertex as usize).copied().unwrap_or(0),
                entry: if warp == 0 { of_kind(2).map(weight).sum::<f64>() as f32 } else { 0.0 },
                unused: 0,
            }));
        }
        self.tasks.resize(self.tasks.len().next_multiple_of(WARPS), Task::default());
        [start as u32, self.tasks.len() as u32]
    }

    /// Returns the position of the first. Sources count from `origin`.
    fn push_terms<'a>(&mut self, terms: impl Iterator<Item = &'a Term>, origin: u32) -> u32 {
        let start = self.terms.len();
        for (at, term) in terms.enumerate() {
            let source = term.source - origin;
            if at % 4 == 0 {
                // A spare term repeats a source, since another may not have been computed yet.
                self.terms.push(FourTerms { sources: [source; 4], weights: [0.0; 4] });
            }
            let four = &mut self.terms[start + at / 4];
            (four.sources[at % 4], four.weights[at % 4]) = (source, weight(term) as f32);
        }
        start as u32
    }
}

/// The warps of a block.
pub(super) const WARPS: usize = 16;
