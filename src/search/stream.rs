//! Decoding over a graph as the frames come.

use std::fmt;

use super::beam_search::{Path, Search};
use super::frames::{check_chunk, checked_frame, log_sum};
use super::{DecodeError, DecodeOptions, Decoder, Hypothesis, Lattice, SearchWarning};
use crate::{Emissions, Float, Result};

/// One utterance that a [`Decoder`] is decoding. Any chunking gives the offline result, and memory
/// grows only with the best path, or with the lattice if the options need one.
#[must_use]
pub struct Stream {
    search: Search,
    frames: usize,
    /// For logits, what a log-softmax subtracts from the score of any path so far.
    log_normalizer: f64,
    /// `prefer_complete` leaves the last frame unpruned, so a frame waits here until the next comes.
    held_frame: Option<Vec<f64>>,
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("frames", &self.frames).finish_non_exhaustive()
    }
}

impl Stream {
    pub(super) fn start(decoder: &Decoder, options: &DecodeOptions) -> Result<Self> {
        options.check_for(decoder)?;
        let search = Search::start(decoder.clone(), options.clone())?;
        Ok(Self { search, frames: 0, log_normalizer: 0.0, held_frame: None })
    }

    /// Consumes the next frames, which are a batch of one utterance.
    ///
    /// # Errors
    /// Fails as [`decode`](crate::decode) does, or if the batch has another size. The frames before
    /// a bad one have then been consumed.
    pub fn feed<F: Float>(&mut self, chunk: &Emissions<'_, F>) -> Result<()> {
        check_chunk(chunk)?;
        self.search.decoder.check_width(chunk.shape()[2])?;
        Ok(self.advance(chunk, 0)?)
    }

    /// A warning if the scores of `chunk` are not log-probabilities.
    pub fn input_warnings<F: Float>(&self, chunk: &Emissions<'_, F>) -> Vec<SearchWarning> {
        let warning = || chunk.positive_scores_warning(|_| "the stream".into());
        (!self.search.options.logits).then(warning).flatten().into_iter().collect()
    }

    /// The number of frames that have been consumed.
    pub fn frames(&self) -> usize {
        self.frames
    }

    /// The best path so far, which later frames may change. With
    /// [`prefer_complete`](DecodeOptions::prefer_complete), it is one frame behind.
    pub fn partial(&self) -> Hypothesis {
        self.hypothesis(self.search.best_path())
    }

    /// Ends the utterance.
    ///
    /// # Errors
    /// Fails if the search meets an ε cycle with a positive score.
    pub fn finish(mut self) -> Result<Hypothesis> {
        if self.makes_lattice() {
            let nbest = self.search.options.nbest;
            return self.finish_lattice()?.into_result(nbest);
        }
        self.search_held_frame(true)?;
        Ok(self.hypothesis(self.search.finish()))
    }

    pub(crate) fn makes_lattice(&self) -> bool {
        self.search.makes_lattice()
    }

    /// The options must be ones that need a lattice.
    pub(crate) fn finish_lattice(mut self) -> Result<Lattice> {
        self.search_held_frame(true)?;
        let rescoring = self.search.options.rescoring.take();
        let lattice = self.search.into_lattice()?;
        match rescoring {
            Some(rescoring) => lattice.rescore(&rescoring.lm, rescoring.lm_scale),
            None => Ok(lattice),
        }
    }

    pub(super) fn advance<F: Float>(
        &mut self,
        emissions: &Emissions<'_, F>,
        utterance: usize,
    ) -> Result<(), DecodeError> {
        let (frames, mut scratch) = (emissions.lengths()[utterance], Vec::new());
        for position in 0..frames {
            let scores = checked_frame(emissions, utterance, position, &mut scratch)
                .map_err(|_| DecodeError::BadScore { utterance, frame: self.frames })?;
            self.search.decoder.check_extra_classes(scores)?;
            self.search_held_frame(false)?;
            match self.search.options.prefer_complete && position + 1 == frames {
                true => self.held_frame = Some(scores.iter().map(|score| score.wide()).collect()),
                false => self.search_frame(scores, false)?,
            }
            self.frames += 1;
        }
        Ok(())
    }

    fn search_frame<F: Float>(&mut self, scores: &[F], is_last: bool) -> Result<(), DecodeError> {
        let log_normalizer = if self.search.options.logits { log_sum(scores) } else { 0.0 };
        self.search.advance(scores, log_normalizer, is_last)?;
        if !self.search.has_no_path {
            self.log_normalizer += log_normalizer;
        }
        Ok(())
    }

    fn search_held_frame(&mut self, is_last: bool) -> Result<(), DecodeError> {
        self.held_frame.take().map_or(Ok(()), |held| self.search_frame(&held, is_last))
    }

    fn hypothesis(&self, path: Path) -> Hypothesis {
        self.search.decoder.hypothesis(Path { score: path.score - self.log_normalizer, ..path })
    }
}
