//! The argument of the kernels for general graphs.

use super::StepJob;
use super::staging::IntegersJob;
use crate::cuda::{Address, DeviceRepr};
use crate::fsa::{DoubleWeight, GpuTerm, GraphPlan};

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct GraphJob {
    pub(super) step: StepJob,
    pub(super) lengths: IntegersJob,
    pub(super) placements: Address<u8>,
    pub(super) plans: Address<GraphPlan>,
    pub(super) words: Address<u32>,
    pub(super) terms: Address<GpuTerm>,
    pub(super) double_weights: Address<DoubleWeight>,
}

// SAFETY: it is `repr(C)` plain data.
unsafe impl DeviceRepr for GraphJob {}
