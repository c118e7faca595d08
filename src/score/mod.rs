//! Exact dynamic programming over graphs and acoustic scores: forward-backward for the CTC and
//! transducer losses, and Viterbi for forced alignment.

mod align;
mod batch;
mod checkpointing;
mod diagonals;
mod emissions;
mod error;
mod float;
mod frames;
mod gather;
mod gpu;
mod instruction_set;
#[doc(hidden)]
pub mod kernels;
mod levels;
mod loss;
mod posteriors;
mod queue;
mod scaled;
mod scanner;
mod softmax;
mod stored;
mod swoosh;
mod transducer;
mod vector;
mod workspace;

pub use align::{AlignOptions, Alignment, CudaAligner, TokenSpan, WordSpan, align};
pub(crate) use align::{FrameEvidence, confidence};
pub use emissions::{Emissions, Layout};
pub use error::ScoreError;
pub use float::Float;
pub use gpu::{CudaEmissions, HalfPrecision};
pub(crate) use instruction_set::instruction_set;
pub use loss::{Criterion, CudaLoss, CudaStep, Integers, Loss, LossOptions, Reduction, loss};
pub use posteriors::{ArcCounts, arc_counts, posteriors};
pub(crate) use scanner::FrameScanner;
pub use transducer::{RnntLoss, RnntOptions, rnnt_loss};
