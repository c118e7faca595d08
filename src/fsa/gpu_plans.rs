//! General graphs as the loss kernels read them. A batch keeps these for each GPU, so that a graph
//! that is used at every training step, such as an LF-MMI denominator, is arranged and uploaded
//! once.
//!
//! `score` computes them, and its graph.cuh and shared_graph.cu explain the structs.

use super::StateId;
use crate::Label;
use crate::cuda::{Buffer, DeviceRepr, Event};

/// The plans of a batch on one GPU. They depend on nothing but the graphs, so any scores on any
/// stream may use them.
pub(crate) struct GpuPlans {
    pub(crate) ordinal: usize,
    pub(crate) summaries: Vec<GraphSummary>,
    pub(crate) shared: Option<SharedGraphPlan>,
    pub(crate) plans: Buffer<GraphPlan>,
    pub(crate) words: Buffer<u32>,
    pub(crate) terms: Buffer<GpuTerm>,
    pub(crate) double_weights: Buffer<DoubleWeight>,
    pub(crate) uploaded: Event,
}

/// What the host keeps of a graph, to size the workspace and to validate the scores.
pub(crate) struct GraphSummary {
    pub(crate) vertices: usize,
    pub(crate) nodes: usize,
    pub(crate) columns: usize,
    pub(crate) highest_class: Label,
    /// A state on a cycle of ε arcs. The plan is then that of an empty graph.
    pub(crate) cycle: Option<StateId>,
}

#[repr(C)]
pub(crate) struct GraphPlan {
    pub(crate) columns: u32,
    pub(crate) column_labels: u32,
    pub(crate) column_starts: u32,
    pub(crate) column_nodes: u32,
    pub(crate) nodes: u32,
    pub(crate) node_columns: u32,
    pub(crate) vertices: u32,
    pub(crate) levels: u32,
    pub(crate) level_starts: u32,
    pub(crate) forward_starts: u32,
    pub(crate) backward_starts: u32,
    pub(crate) first_final: u32,
    pub(crate) end_of_finals: u32,
    pub(crate) max_log_growth: f32,
}

/// `Term` of graph.cuh.
#[repr(C)]
pub(crate) struct GpuTerm {
    pub(crate) mantissa: f32,
    pub(crate) exponent: i32,
    pub(crate) source: u32,
    pub(crate) unused: u32,
}

/// `Scaled<double>` of scaled.cuh.
#[repr(C)]
pub(crate) struct DoubleWeight(pub(crate) f64, pub(crate) f64);

/// A batch of one large graph, as shared_graph.cu reads it.
pub(crate) struct SharedGraphPlan {
    /// For each launch of a frame, the start and the end of its tasks in each direction.
    pub(crate) levels: Vec<[[u32; 2]; 2]>,
    /// A bound on the paths that a vertex's floors join, relative to the peaks of their rows.
    pub(crate) floor_weight: f64,
    pub(crate) tasks: Buffer<Task>,
    pub(crate) terms: Buffer<FourTerms>,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Task {
    pub(crate) first: u32,
    pub(crate) split: u32,
    pub(crate) end: u32,
    pub(crate) warps: u32,
    pub(crate) vertex: u32,
    pub(crate) column: u32,
    pub(crate) entry: f32,
    pub(crate) unused: u32,
}

#[repr(C)]
pub(crate) struct FourTerms {
    pub(crate) sources: [u32; 4],
    pub(crate) weights: [f32; 4],
}

// SAFETY: this and the next four are `repr(C)` plain data.
unsafe impl DeviceRepr for GraphPlan {}
// SAFETY: as above.
unsafe impl DeviceRepr for GpuTerm {}
// SAFETY: as above.
unsafe impl DeviceRepr for DoubleWeight {}
// SAFETY: as above.
unsafe impl DeviceRepr for Task {}
// SAFETY: as above.
unsafe impl DeviceRepr for FourTerms {}
