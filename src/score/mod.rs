//! Exact dynamic programming over graphs and acoustic scores: forward-backward for the CTC and
//! transducer losses, and Viterbi for forced alignment.

mod align;
mod ctc;
mod error;
#[doc(hidden)]
pub mod kernels;
mod queue;
mod score_type;
mod transducer;
mod trellis;

pub use align::{AlignOptions, Alignment, CudaAligner, TokenSpan, WordSpan, align};
pub(crate) use align::{FrameEvidence, confidence};
pub use ctc::{
    ArcCounts, Criterion, CudaStep, Integers, Loss, LossOptions, Reduction, arc_counts, loss,
    posteriors,
};
pub use error::ScoreError;
pub(crate) use queue::{Queue, THREADS, block_for_each, input, kernel, output, with_types};
pub(crate) use score_type::{Constant, ScoreType};
pub use transducer::{Durations, RnntLoss, RnntOptions, rnnt_loss, tdt_loss};
pub use trellis::cuda::{CudaEmissions, HalfPrecision};
pub use trellis::emissions::{Emissions, Layout};
