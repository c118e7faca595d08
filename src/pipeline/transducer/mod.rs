//! Decoding and aligning the output of a transducer's encoder.

mod text;

use std::sync::Arc;

use crate::corpus::Matrix;
use crate::{Result, TransducerDecoder, TransducerNetwork, TransducerSteps, WordScorer};
pub use text::align_text_by_transducer;
pub(crate) use text::align_texts;

/// The predictor and the joiner of an [`AcousticModel`](super::AcousticModel) that is a transducer.
pub trait TransducerModel: Send + Sync {
    /// How it moves through the frames.
    fn steps(&self) -> TransducerSteps;

    /// Starts on a batch of the encoder's outputs, each of frames by features.
    ///
    /// # Errors
    /// Any error ends the job.
    fn network(&self, encoded: &[Matrix<f32>]) -> Result<Box<dyn TransducerNetwork>>;
}

/// A model with its decoder.
#[derive(Clone)]
pub(crate) struct Transducer {
    pub(crate) decoder: TransducerDecoder,
    model: Arc<dyn TransducerModel>,
}

impl Transducer {
    pub(crate) fn new(model: Arc<dyn TransducerModel>, scorer: WordScorer) -> Result<Self> {
        Ok(Self { decoder: TransducerDecoder::of_scorer(scorer, model.steps())?, model })
    }

    /// The network for a batch, and the frames of each utterance.
    pub(super) fn start(
        &self,
        encoded: &[Matrix<f32>],
    ) -> Result<(Box<dyn TransducerNetwork>, Vec<usize>)> {
        Ok((self.model.network(encoded)?, encoded.iter().map(Matrix::rows).collect()))
    }
}
