//! From audio to scores: short files in batches, and long ones through overlapping windows.

mod files;
mod windows;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::{PipelineError, TransducerModel};
use crate::corpus::{CorpusError, Matrix};
use crate::threads::check_interrupt;
use crate::{Error, Place, Result};
pub(crate) use files::Progress;

/// A network's first layers need some samples, so a shorter clip is filled up with silence.
const MIN_SECONDS: f64 = 0.1;
/// Padding leaves the scores unchanged if no log-probability moves by more.
const PADDING_TOLERANCE: f32 = 5e-3;

/// One channel at the model's sample rate, in chunks of any length.
pub type Samples<'a> = Box<dyn Iterator<Item = Result<Vec<f32>>> + 'a>;

/// A neural network, and a reader of audio files for it.
pub trait AcousticModel: Send + Sync {
    /// The samples in a second of its input.
    fn sample_rate(&self) -> u32;

    /// The seconds of audio that one batch should have at most.
    fn batch_seconds(&self) -> f64;

    /// Whether a batch may have clips of different lengths. That is used only if it changes no scores.
    fn can_pad(&self) -> bool;

    /// The rest of it, if it is a transducer.
    fn transducer(&self) -> Option<Arc<dyn TransducerModel>> {
        None
    }

    /// The log-probabilities of each clip, as frames by classes, or else the output of a transducer's encoder.
    ///
    /// # Errors
    /// Any error ends the job.
    fn scores(&self, clips: &[&[f32]]) -> Result<Vec<Matrix<f32>>>;

    /// The samples of a file from `start` seconds on, and the file's duration if that is known.
    ///
    /// # Errors
    /// After an error, here or among the samples, a job goes on with its other files.
    fn read(&self, path: &Path, start: f64) -> Result<(Samples<'_>, Option<f64>)>;
}

/// Runs a model on audio of any length.
pub struct AudioScorer {
    model: Box<dyn AcousticModel>,
    /// The samples from one frame to the next.
    hop: usize,
    pads_exactly: OnceLock<bool>,
}

impl fmt::Debug for AudioScorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AudioScorer").field("hop", &self.hop).finish_non_exhaustive()
    }
}

impl AudioScorer {
    /// If the `frame_shift` in seconds is not known, it is measured.
    ///
    /// # Errors
    /// Fails if the model does, or if its output has no frames.
    pub fn new(model: Box<dyn AcousticModel>, frame_shift: Option<f64>) -> Result<Self> {
        let mut scorer = Self { model, hop: 0, pads_exactly: OnceLock::new() };
        // This many seconds are a whole number of frames at any usual shift.
        let [short, long] = [1.0, 1.0 + 4.8].map(|seconds| noise(scorer.samples(seconds)));
        scorer.hop = match frame_shift {
            Some(seconds) => scorer.samples(seconds),
            None => {
                let frames = scorer.run(&[&long])?[0]
                    .rows()
                    .saturating_sub(scorer.run(&[&short])?[0].rows());
                (long.len() - short.len()).checked_div(frames).unwrap_or(0)
            }
        };
        if scorer.hop == 0 { Err(PipelineError::NotFrames.into()) } else { Ok(scorer) }
    }

    /// The seconds from one frame to the next.
    pub fn frame_shift(&self) -> f64 {
        self.hop as f64 / f64::from(self.model.sample_rate())
    }

    pub(crate) fn transducer(&self) -> Option<Arc<dyn TransducerModel>> {
        self.model.transducer()
    }

    /// The scores of an audio file.
    ///
    /// # Errors
    /// Fails if the file cannot be read, or as [`of_samples`](Self::of_samples) does.
    pub fn of_file(&self, path: impl AsRef<Path>) -> Result<Matrix<f32>> {
        let in_file = |error: Error| error.map_place(|_| Place::file(&path));
        let (samples, _) = self.model.read(path.as_ref(), 0.0).map_err(in_file)?;
        self.of_stream(samples, |_| ())?.map_err(in_file)
    }

    /// The scores of one channel at the model's sample rate.
    ///
    /// # Errors
    /// Fails if there are no samples, if one is not finite, or if the model fails.
    pub fn of_samples(&self, samples: &[f32]) -> Result<Matrix<f32>> {
        self.of_stream(Box::new(samples.chunks(1 << 16).map(|chunk| Ok(chunk.into()))), |_| ())?
    }

    fn samples(&self, seconds: f64) -> usize {
        (seconds * f64::from(self.model.sample_rate())).round() as usize
    }

    /// Reads on until `buffer` has more than `len` samples, and says whether it has.
    fn fill(&self, buffer: &mut Vec<f32>, samples: &mut Samples<'_>, len: usize) -> Result<bool> {
        while buffer.len() <= len {
            check_interrupt();
            let Some(chunk) = samples.next().transpose()? else { break };
            if !chunk.iter().all(|sample| sample.is_finite()) {
                return Err(CorpusError::BadAudio("a sample is not a finite number".into()).into());
            }
            buffer.extend(chunk);
        }
        if buffer.is_empty() {
            return Err(CorpusError::BadAudio("the audio has no samples".into()).into());
        }
        buffer.resize(buffer.len().max(self.samples(MIN_SECONDS)), 0.0);
        Ok(buffer.len() > len)
    }

    fn run(&self, clips: &[&[f32]]) -> Result<Vec<Matrix<f32>>> {
        check_interrupt();
        let scores = self.model.scores(clips)?;
        let is_sound =
            scores.len() == clips.len() && scores.iter().all(|it| it.rows() > 0 && it.cols() > 0);
        if is_sound { Ok(scores) } else { Err(PipelineError::NotFrames.into()) }
    }

    /// Models differ in whether they mask all padding, so it is tried once.
    fn pads_exactly(&self) -> bool {
        let is_exact = || -> Result<bool> {
            let [short, long] = [0.47, 0.7].map(|seconds| noise(self.samples(seconds)));
            let (alone, padded) =
                (self.run(&[&short])?.remove(0), self.run(&[&short, &long])?.remove(0));
            let mut pairs = alone.data().iter().zip(padded.data());
            Ok(alone.rows() == padded.rows()
                && pairs.all(|(a, b)| (a - b).abs() < PADDING_TOLERANCE))
        };
        *self.pads_exactly.get_or_init(|| self.model.can_pad() && is_exact().unwrap_or(false))
    }
}

fn noise(len: usize) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(0);
    (0..len).map(|_| 0.2 * rng.f32() - 0.1).collect()
}
