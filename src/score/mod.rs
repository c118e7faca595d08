//! Exact dynamic programming over graphs and acoustic scores: forward-backward for the loss, and
//! Viterbi for forced alignment.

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
mod levels;
mod loss;
mod posteriors;
mod scaled;
mod scanner;
mod softmax;
mod vector;
mod workspace;

pub use align::{AlignOptions, Alignment, CudaAligner, TokenSpan, WordSpan, align};
pub use emissions::{Emissions, Layout};
pub use error::ScoreError;
pub use float::Float;
pub use gpu::{CudaEmissions, HalfPrecision};
pub use loss::{Criterion, CudaLoss, CudaStep, Integers, Loss, LossOptions, Reduction, loss};
pub use posteriors::{ArcCounts, arc_counts, posteriors};
pub(crate) use scanner::FrameScanner;
