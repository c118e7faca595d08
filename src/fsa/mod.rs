//! Weighted finite-state transducers (WFSTs), batches of them, and the CTC topologies.

mod arrays;
mod batch;
mod builder;
mod device;
mod error;
mod expansion;
mod fill;
pub(crate) mod gpu_plans;
mod memory;
mod petgraph;
mod ragged;
mod rustfst;
mod single;
mod token_graph;
mod topology;
mod words;

pub(crate) use arrays::Arrays;
pub use batch::FsaVec;
pub(crate) use batch::{Chains, Storage};
pub use builder::FsaBuilder;
pub(crate) use device::{DeviceArrays, GraphAddresses};
pub use error::FsaError;
pub(crate) use expansion::Expansion;
pub(crate) use fill::{Size, Writer, build};
pub(crate) use gpu_plans::{DoubleWeight, GpuTerm, GraphPlan};
pub(crate) use memory::{reserve, zeros};
pub use ragged::Ragged;
pub use single::Fsa;
pub use token_graph::Part;
pub(crate) use token_graph::TokenGraph;
pub use topology::Topology;
pub(crate) use topology::TopologyRule;
pub(crate) use words::WordChains;

use crate::Label;

/// The number of a state within its graph. The start is 0.
pub type StateId = u32;

/// The ε label, which stands for no symbol. It differs from the blank, which is a token and
/// consumes a frame.
pub const EPSILON: Label = Label::MAX;

/// The final score of a state at which no path ends.
pub const NOT_FINAL: f32 = f32::NEG_INFINITY;

/// A transition from one state to another.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Arc {
    /// The label that is read.
    pub input: Label,
    /// The label that is written.
    pub output: Label,
    /// The destination state.
    pub next: StateId,
    /// The weight, as a natural log. Higher is better: it is minus OpenFst's cost.
    pub score: f32,
}

impl Arc {
    /// An arc with the score 0.
    pub const fn new(input: Label, output: Label, next: StateId) -> Self {
        Self { input, output, next, score: 0.0 }
    }

    /// This arc with another score.
    #[must_use]
    pub const fn with_score(self, score: f32) -> Self {
        Self { score, ..self }
    }

    /// The label on `side`.
    pub const fn label(&self, side: Side) -> Label {
        match side {
            Side::Input => self.input,
            Side::Output => self.output,
        }
    }
}

/// One of an arc's two labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The label that is read.
    Input,
    /// The label that is written.
    Output,
}
