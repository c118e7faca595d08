//! A model's output for the dynamic programs, which read a few classes of each frame in any order.

use rayon::prelude::*;

use super::classes::Classes;
use super::frames::FrameReader;
use crate::threads::in_order;
use crate::{Emissions, ErrorKind, Float, Label, Result, Tokenizer};

/// So many frames show what kind of scores an utterance has. With a table, more are needed to show
/// that its blank is the wrong one.
const SAMPLE: usize = 4;
const SAMPLE_WITH_TABLE: usize = 24;

/// Prepares a model's output for [`align`](crate::align) and [`loss`](crate::loss), which take scores
/// as they are. It reads them as the decoders do: they may be log-probabilities, logits or
/// probabilities, and a frame in which all classes have one score is padding.
///
/// ```
/// use ctcgraph::{Emissions, ModelOutput};
///
/// let scores = [7.0_f32, 1.0, -100.0, -100.0];
/// let output = ModelOutput::with_blank(0);
/// let read = output.read(&Emissions::new(&scores, [1, 2, 2])?, |it, logits| Ok((it.lengths()[0], logits)))?;
/// assert_eq!(read, (1, true));
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
#[doc(hidden)]
pub struct ModelOutput {
    classes: Classes,
    logits: Option<bool>,
}

impl std::fmt::Debug for ModelOutput {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ModelOutput").field("logits", &self.logits).finish_non_exhaustive()
    }
}

/// What a sample of an utterance's frames has shown.
struct Survey {
    frames: usize,
    are_logits: bool,
    needs_copy: bool,
}

impl ModelOutput {
    /// For a model with the classes of `tokenizer`.
    pub(crate) fn new(tokenizer: &Tokenizer) -> Self {
        Self { classes: Classes::of(tokenizer), logits: None }
    }

    /// For a model of which only the blank is known.
    pub fn with_blank(blank: Label) -> Self {
        Self { classes: Classes::with_blank(blank), logits: None }
    }

    /// Says that the scores are logits or, with `false`, that they are to be taken as they are.
    pub fn logits(self, logits: impl Into<Option<bool>>) -> Self {
        Self { logits: logits.into(), ..self }
    }

    /// Calls `work` with the scores less their padding, and with whether they are logits. They are
    /// copied only if they are probabilities or have padding before their end.
    ///
    /// # Errors
    /// Fails if the scores seem to be transposed or to have another blank, or with the error of `work`.
    pub fn read<F: Float, T>(
        &self,
        emissions: &Emissions<'_, F>,
        work: impl FnOnce(&Emissions<'_, F>, bool) -> Result<T>,
    ) -> Result<T> {
        // Scores that are taken as they are can only be checked against a table.
        if self.logits == Some(false) && self.classes.listed.is_none() {
            return work(emissions, false);
        }
        let shape @ [utterances, rows, classes] = emissions.shape();
        // Unless they may be transposed, the scores need only have the classes that the graphs read.
        let mut known = self.classes.clone();
        known.listed.take_if(|listed| *listed != rows);
        known.check_width(shape)?;
        let survey = |utterance| self.survey(&known, emissions, utterance);
        let surveys = in_order((0..utterances).into_par_iter().map(survey))?;
        let are_logits = surveys.iter().any(|survey| survey.are_logits);
        if !surveys.iter().any(|survey| survey.needs_copy) {
            let lengths: Vec<_> = surveys.iter().map(|survey| survey.frames).collect();
            return work(&emissions.clone().with_lengths(&lengths)?, are_logits);
        }
        let copy = |(utterance, survey): (usize, &Survey)| {
            let mut scores = Vec::with_capacity(survey.frames * classes);
            let mut reader = FrameReader::new(&known, self.logits);
            reader.read(emissions, utterance, 0..survey.frames, |frame, _| {
                scores.extend(frame.scores);
                Ok(())
            })?;
            Ok(scores)
        };
        let copies = surveys.iter().enumerate().map(copy).collect::<Result<Vec<Vec<F>>>>()?;
        work(&Emissions::from_matrices(copies.iter().map(Vec::as_slice), classes)?, are_logits)
    }

    fn survey<F: Float>(
        &self,
        known: &Classes,
        emissions: &Emissions<'_, F>,
        utterance: usize,
    ) -> Result<Survey> {
        let mut reader = FrameReader::new(known, self.logits);
        let ([_, _, classes], frames) = (emissions.shape(), reader.frames_of(emissions, utterance));
        let sample = self.classes.listed.map_or(SAMPLE, |_| SAMPLE_WITH_TABLE);
        // The blank is read anyway, and its neighbour costs no more.
        let blank = (self.classes.blank as usize).min(classes - 1);
        let neighbour = blank.checked_sub(1).unwrap_or(1).min(classes - 1);
        let is_telling = |&frame: &usize| {
            let score = emissions.scores_at(utterance, frame);
            let may_be_padding = || self.logits != Some(false) && score(blank) == score(neighbour);
            frame % (frames / sample).max(1) == 0 || may_be_padding()
        };
        let mut needs_copy = false;
        let positions = (0..frames).filter(is_telling);
        match reader.read(emissions, utterance, positions, |frame, _| {
            needs_copy |= frame.is_rewritten;
            Ok(())
        }) {
            // The dynamic programs have their own rules for NaN.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::Decode(super::DecodeError::BadScore { .. })
                ) =>
            {
                needs_copy = false
            }
            read => read?,
        }
        reader.check_blank()?;
        Ok(Survey { frames, are_logits: reader.takes_logits(), needs_copy })
    }
}
