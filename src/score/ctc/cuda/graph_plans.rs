//! Arranges general graphs in the form that the kernels read. graph.cuh explains the structs.

use rayon::prelude::*;

use super::shared_graph_plan;
use crate::cuda::{Buffer, Gpu};
use crate::fsa::gpu_plans::{DoubleWeight, GpuPlans, GpuTerm, GraphPlan, GraphSummary};
use crate::score::ScoreError;
use crate::score::ctc::transitions::{Term, TransitionMatrix};
use crate::score::trellis::batch::Columns;
use crate::simd::scaled::split_log;
use crate::{Fsa, FsaVec, Ragged, Result};

#[derive(Default)]
struct Arrays {
    words: Vec<u32>,
    terms: Vec<GpuTerm>,
    double_weights: Vec<DoubleWeight>,
}

/// Queues the upload on our own stream of that GPU.
pub(super) fn upload(graphs: &FsaVec, ordinal: usize) -> Result<GpuPlans> {
    let order = |fsa: &Fsa| {
        let columns = Columns::new(fsa.arcs().iter().map(|arc| arc.input));
        (TransitionMatrix::new(fsa, &columns), columns, fsa.num_arcs())
    };
    let matrices: Vec<_> = graphs.to_fsas()?.par_iter().map(order).collect();
    let gpu = Gpu::get(ordinal)?;
    let shared = match &matrices[..] {
        [(Ok(matrix), ..)] => shared_graph_plan::upload(gpu, matrix)?,
        _ => None,
    };
    let (mut arrays, mut plans, mut summaries) = (Arrays::default(), Vec::new(), Vec::new());
    for (matrix, columns, arcs) in matrices {
        let cycle = matrix.as_ref().err().copied();
        let matrix = matrix.or_else(|_| TransitionMatrix::new(&Fsa::default(), &columns));
        let plan = arrays.push(&matrix.expect("an empty graph has no cycle"), &columns, arcs);
        summaries.push(GraphSummary {
            vertices: plan.vertices as usize,
            nodes: plan.nodes as usize,
            columns: columns.len(),
            highest_class: columns.classes().last().copied().unwrap_or(0),
            cycle,
        });
        plans.push(plan);
    }
    if u32::try_from(arrays.words.len().max(arrays.terms.len())).is_err() {
        return Err(ScoreError::TooManyArcsForGpu.into());
    }
    Ok(GpuPlans {
        ordinal,
        summaries,
        shared,
        plans: Buffer::upload(gpu, &plans)?,
        words: Buffer::upload(gpu, &arrays.words)?,
        terms: Buffer::upload(gpu, &arrays.terms)?,
        double_weights: Buffer::upload(gpu, &arrays.double_weights)?,
        uploaded: gpu.record()?,
    })
}

impl Arrays {
    fn push(&mut self, matrix: &TransitionMatrix, columns: &Columns, arcs: usize) -> GraphPlan {
        let (starts, nodes) =
            Ragged::grouped(columns.len(), matrix.node_columns.iter().copied().zip(0..))
                .into_parts();
        GraphPlan {
            columns: columns.len() as u32,
            column_labels: self.push_words(columns.labels().iter().copied()),
            column_starts: self.push_words(starts),
            column_nodes: self.push_words(nodes),
            nodes: matrix.node_columns.len() as u32,
            node_columns: self.push_words(matrix.node_columns.iter().copied()),
            vertices: matrix.forward.len() as u32,
            levels: matrix.level_starts.len() as u32 - 1,
            level_starts: self.push_words(matrix.level_starts.iter().copied()),
            forward_starts: self.push_rows(&matrix.forward),
            backward_starts: self.push_rows(&matrix.backward),
            first_final: self.push_terms(&matrix.finals),
            end_of_finals: self.terms.len() as u32,
            max_log_growth: matrix.max_log_growth(arcs) as f32,
        }
    }

    /// Returns the offset of the pushed data, as `push_rows` and `push_terms` do.
    fn push_words(&mut self, words: impl IntoIterator<Item = u32>) -> u32 {
        let start = self.words.len();
        self.words.extend(words);
        start as u32
    }

    fn push_rows(&mut self, terms: &Ragged<Term>) -> u32 {
        let first = self.push_terms(terms.values());
        self.push_words(terms.starts().iter().map(|start| first.wrapping_add(*start)))
    }

    fn push_terms(&mut self, terms: &[Term]) -> u32 {
        /// `Scaled<float>::ZERO_EXPONENT`.
        const ZERO_EXPONENT: f64 = -((1 << 29) as f64);
        let start = self.terms.len();
        for &Term { source, score } in terms {
            let (mantissa, exponent) =
                if score == 0.0 { (1.0, 0.0) } else { split_log(score.into()) };
            self.double_weights.push(DoubleWeight(mantissa, exponent));
            let (mantissa, exponent) = (mantissa as f32, exponent.max(ZERO_EXPONENT) as i32);
            self.terms.push(GpuTerm { mantissa, exponent, source, unused: 0 });
        }
        start as u32
    }
}
