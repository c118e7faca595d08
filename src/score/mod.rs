//! Graphs against network outputs: loss, alignment and decoding.

mod align;
mod batch;
mod decode;
mod emissions;
mod error;
mod float;
mod frames;
mod gpu;
mod levels;
mod loss;
mod scaled;
mod sweep;

pub use align::{AlignOptions, Alignment, TokenSpan, WordSpan, align};
pub use decode::*;
pub use emissions::{Emissions, Layout};
pub use error::ScoreError;
pub use float::Float;
pub use gpu::CudaEmissions;
pub use loss::{CudaLoss, Loss, LossOptions, loss};
