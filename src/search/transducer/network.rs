//! What a search asks of a transducer's networks, and how it reads their answers.

use crate::search::DecodeError;
use crate::search::scanner::FrameScanner;
use crate::{Durations, Label, Result};

/// The predictor and the joiner of a transducer, with the encoder's output for a batch.
///
/// It keeps numbered *states* of the predictor, each with its output. State 0 is that at the start of
/// an utterance, and is never replaced. The search chooses the other numbers, and keeps them small.
pub trait TransducerNetwork {
    /// Runs the predictor. No step makes a state that another one reads.
    ///
    /// # Errors
    /// Any error ends the search.
    fn predict(&mut self, steps: &[Prediction]) -> Result<()>;

    /// The joiner's logits, as a row for each input: the classes, and then any durations.
    ///
    /// # Errors
    /// Any error ends the search.
    fn join(&mut self, inputs: &[JoinerInput]) -> Result<&[f32]>;
}

/// One step of the predictor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prediction {
    /// The state that it continues.
    pub from: usize,
    /// The token that it reads.
    pub token: Label,
    /// The state that it makes or replaces.
    pub to: usize,
}

/// A frame of the encoder's output, and a state of the predictor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JoinerInput {
    /// Its position in the batch.
    pub utterance: usize,
    /// In a stream, it counts from the start of the chunk.
    pub frame: usize,
    /// The state whose output is joined with that frame.
    pub state: usize,
}

/// How a transducer moves through the frames. The default is RNN-T's way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct TransducerSteps {
    durations: Option<Durations>,
    pub(super) max_symbols: usize,
}

impl Default for TransducerSteps {
    fn default() -> Self {
        Self { durations: None, max_symbols: 10 }
    }
}

impl TransducerSteps {
    /// Makes it a token-and-duration transducer (TDT). A blank of duration 0 takes one frame.
    pub fn durations(self, durations: Durations) -> Self {
        Self { durations: Some(durations), ..self }
    }

    /// After so many tokens at one frame, a search goes on to the next with no blank: 10 by default.
    /// icefall's modified beam search has 1.
    pub fn max_symbols(self, max_symbols: usize) -> Self {
        Self { max_symbols, ..self }
    }

    /// Runs the joiner, and checks that it has so many `classes`.
    pub(super) fn join<'a>(
        &'a self,
        network: &'a mut dyn TransducerNetwork,
        inputs: &[JoinerInput],
        classes: usize,
    ) -> Result<Vec<Row<'a>>> {
        let (scanner, logits) = (FrameScanner::new()?, network.join(inputs)?);
        let frames = self.durations.as_ref().map_or(&[][..], Durations::frames);
        if logits.len() != inputs.len() * (classes + frames.len()) {
            let found = logits.len() / inputs.len().max(1);
            return Err(DecodeError::WrongJoiner { found, classes, durations: frames.len() }.into());
        }
        let scan = |logits: &[f32]| {
            scanner.scan(logits, true).filter(|&(best, _)| logits[best].is_finite())
        };
        let read = |(logits, &JoinerInput { utterance, frame, .. }): (&'a [f32], _)| {
            let (tokens, durations) = logits.split_at(classes);
            let of_durations = if frames.is_empty() { Some((0, 0.0)) } else { scan(durations) };
            let ((best, normalizer), of_durations) = scan(tokens)
                .zip(of_durations)
                .ok_or(DecodeError::BadLogits { utterance, frame })?;
            Ok(Row { tokens, normalizer, best: best as Label, frames, durations, of_durations })
        };
        logits.chunks(classes + frames.len()).zip(inputs).map(read).collect()
    }
}

/// The joiner's output for one input.
pub(super) struct Row<'a> {
    /// The log-probabilities are these less `normalizer`.
    pub(super) tokens: &'a [f32],
    pub(super) normalizer: f64,
    pub(super) best: Label,
    frames: &'a [u16],
    durations: &'a [f32],
    /// The best, and the normalizer.
    of_durations: (usize, f64),
}

impl Row<'_> {
    #[inline]
    pub(super) fn score(&self, class: Label) -> f64 {
        f64::from(self.tokens[class as usize]) - self.normalizer
    }

    /// The frames and the log-probability of the best duration, and of those that trail it by less than
    /// `slack`. RNN-T's only one is 0.
    #[inline]
    pub(super) fn durations(&self, slack: f64) -> impl Iterator<Item = (usize, f64)> {
        let (best, least) = (self.of_durations.0, self.best_duration().1 - slack);
        let all = (0..self.frames.len().max(1)).map(|at| (at, self.duration(at)));
        all.filter(move |&(at, (_, score))| at == best || score > least)
            .map(|(_, duration)| duration)
    }

    #[inline]
    pub(super) fn best_duration(&self) -> (usize, f64) {
        self.duration(self.of_durations.0)
    }

    #[inline]
    fn duration(&self, at: usize) -> (usize, f64) {
        let score =
            |&frames: &u16| (frames.into(), f64::from(self.durations[at]) - self.of_durations.1);
        self.frames.get(at).map_or((0, 0.0), score)
    }
}
