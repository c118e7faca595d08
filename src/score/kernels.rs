//! The steps of the transducer losses, and Swoosh, on a caller's tensors on the CPU or on a GPU.
//!
//! Each job is a struct of addresses, which is also the argument of its CUDA kernels. Tensors are
//! dense. A *real* is an `f64` if the stored type is, and otherwise an `f32`. The address 0 leaves
//! out what is optional.
//!
//! # Safety
//! To run a job, its addresses must be of distinct tensors of the right sizes on the queue's device,
//! which stay there until the work is done, and the queue's stream must be live. A [`Batch`] must have
//! been written by a [`CheckJob`] with the same sizes.

pub use super::queue::Queue;
pub use super::score_type::{Constant, ScoreType};
pub use super::transducer::batch::{ArcGradients, Batch, Boundary};
pub use super::transducer::check::{CheckJob, IntegerTensor};
pub use super::transducer::grids::{Arcs, Grids, RnntType};
pub use super::transducer::hidden::HiddenJob;
pub use super::transducer::joiner::JoinerJob;
pub use super::transducer::joiners::{Joiner, Normalization, Rows, SimpleJoiner};
pub use super::transducer::layer::{Activation, Layer};
pub use super::transducer::pruning::{PickJob, RangesJob};
pub use super::transducer::recursion::RecursionJob;
pub use super::transducer::simple::{Side, SimpleJob};
pub use super::transducer::tdt::TdtJob;
pub use crate::cuda::waits;
