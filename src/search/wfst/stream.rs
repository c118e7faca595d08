//! Decoding over a graph as the frames come.

use std::fmt;

use super::DecodeOptions;
use super::beam_search::Search;
use crate::search::decoder::{Decoder, Path};
use crate::search::error::DecodeError;
use crate::search::frames::{Frame, FrameReader};
use crate::search::hypothesis::Hypothesis;
use crate::search::lattice::Lattice;
use crate::{Emissions, Float, Result};

/// One utterance that a [`Decoder`] is decoding. Any chunking gives the offline result, and memory
/// grows only with the best path, or with the lattice if the options need one.
#[must_use]
pub struct Stream {
    reader: FrameReader,
    state: State,
}

struct State {
    search: Search,
    /// For logits, what a log-softmax subtracts from the score of any path so far.
    log_normalizer: f64,
    /// `prefer_complete` leaves the last frame unpruned, so a frame waits here until the next comes.
    /// It has its normalizer.
    held_frame: Option<(Vec<f64>, f64)>,
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("frames", &self.frames()).finish_non_exhaustive()
    }
}

impl Stream {
    pub(crate) fn start(decoder: &Decoder, options: &DecodeOptions) -> Result<Self> {
        options.check_for(decoder)?;
        let search = Search::start(decoder.clone(), options.clone())?;
        let reader = FrameReader::new(decoder.classes(), options.logits);
        Ok(Self { reader, state: State { search, log_normalizer: 0.0, held_frame: None } })
    }

    /// Consumes the next frames, which are a batch of one utterance.
    ///
    /// # Errors
    /// Fails as [`decode`](crate::decode) does, or if the batch has another size. Of a chunk with a
    /// bad frame, nothing is consumed.
    pub fn feed<F: Float>(&mut self, chunk: &Emissions<'_, F>) -> Result<()> {
        self.state.search.decoder.check_width(chunk.shape())?;
        self.reader.read_chunk(chunk, |frame, is_last| self.state.advance(&frame, is_last))
    }

    /// Consumes a whole utterance.
    pub(crate) fn feed_all<F: Float>(
        &mut self,
        emissions: &Emissions<'_, F>,
        utterance: usize,
    ) -> Result<()> {
        self.reader
            .read_all(emissions, utterance, |frame, is_last| self.state.advance(&frame, is_last))
    }

    /// The number of frames that have been consumed.
    pub fn frames(&self) -> usize {
        self.reader.consumed()
    }

    /// The best path so far, which later frames may change. With
    /// [`prefer_complete`](DecodeOptions::prefer_complete), it is one frame behind.
    pub fn partial(&self) -> Hypothesis {
        self.state.hypothesis(self.state.search.best_path())
    }

    /// Ends the utterance.
    ///
    /// # Errors
    /// Fails if the search meets an ε cycle with a positive score.
    pub fn finish(self) -> Result<Hypothesis> {
        Ok(self.finish_both()?.0)
    }

    pub(super) fn finish_both(mut self) -> Result<(Hypothesis, Option<Lattice>)> {
        if self.makes_lattice() {
            let (nbest, lattice) = (self.state.search.options.nbest, self.finish_lattice()?);
            return Ok((lattice.result(nbest)?, Some(lattice)));
        }
        self.state.search_held_frame(true)?;
        Ok((self.state.hypothesis(self.state.search.finish()), None))
    }

    /// Whether the options need a lattice, and so give confidences.
    #[doc(hidden)]
    pub fn makes_lattice(&self) -> bool {
        self.state.search.makes_lattice()
    }

    /// The options must be ones that need a lattice.
    pub(crate) fn finish_lattice(mut self) -> Result<Lattice> {
        self.state.search_held_frame(true)?;
        let rescoring = self.state.search.options.rescoring.take();
        let lattice = self.state.search.into_lattice()?;
        match rescoring {
            Some(rescoring) => lattice.rescore(&rescoring.lm, rescoring.lm_scale),
            None => Ok(lattice),
        }
    }
}

impl State {
    fn advance<F: Float>(
        &mut self,
        frame: &Frame<'_, F>,
        may_be_last: bool,
    ) -> Result<(), DecodeError> {
        self.search_held_frame(false)?;
        if self.search.options.prefer_complete && may_be_last {
            self.held_frame =
                Some((frame.scores.iter().map(|score| score.wide()).collect(), frame.normalizer));
            return Ok(());
        }
        self.search_frame(frame.scores, frame.normalizer, false)
    }

    fn search_frame<F: Float>(
        &mut self,
        scores: &[F],
        normalizer: f64,
        is_last: bool,
    ) -> Result<(), DecodeError> {
        self.search.advance(scores, normalizer, is_last)?;
        if !self.search.has_no_path {
            self.log_normalizer += normalizer;
        }
        Ok(())
    }

    fn search_held_frame(&mut self, is_last: bool) -> Result<(), DecodeError> {
        let held = self.held_frame.take();
        held.map_or(Ok(()), |(scores, normalizer)| self.search_frame(&scores, normalizer, is_last))
    }

    fn hypothesis(&self, path: Path) -> Hypothesis {
        self.search.decoder.hypothesis(Path { score: path.score - self.log_normalizer, ..path })
    }
}
