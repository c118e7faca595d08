//! Decoding with an n-gram model, as the frames come or all at once.

use std::fmt;

use super::decoder::LmDecoder;
use super::prefix_search::PrefixSearch;
use crate::search::Hypothesis;
use crate::search::frames::FrameReader;
use crate::search::warning::SearchWarning;
use crate::threads::in_order;
use crate::{Emissions, Float, Result};

use rayon::prelude::*;

impl LmDecoder {
    /// Decodes a batch. Each utterance runs on one thread.
    ///
    /// # Errors
    /// Fails if a score is NaN or +∞, if the scores have fewer classes than the token table, or if
    /// a class beyond the table is the best at any frame.
    pub fn decode<F: Float>(&self, emissions: &Emissions<'_, F>) -> Result<Vec<Hypothesis>> {
        self.check(emissions.shape())?;
        let decode_one = |utterance| {
            let LmStream { mut reader, mut search, .. } = self.stream();
            reader.read_all(emissions, utterance, |frame, _| {
                search.advance(&self.0, &frame);
                Ok(())
            })?;
            Ok(search.finish(&self.0))
        };
        let utterances = (0..emissions.lengths().len()).into_par_iter().with_max_len(1);
        in_order(utterances.map(decode_one))
    }

    /// Starts to decode one utterance whose frames come in chunks.
    pub fn stream(&self) -> LmStream {
        let reader = FrameReader::new(self.0.classes(), self.options().logits);
        LmStream { search: PrefixSearch::start(&self.0), decoder: self.clone(), reader }
    }
}

/// One utterance that an [`LmDecoder`] is decoding. Any chunking gives the offline result, and
/// memory grows only with the text.
#[must_use]
pub struct LmStream {
    decoder: LmDecoder,
    search: PrefixSearch,
    reader: FrameReader,
}

impl fmt::Debug for LmStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LmStream").field("frames", &self.frames()).finish_non_exhaustive()
    }
}

impl LmStream {
    /// Consumes the next frames, which are a batch of one utterance.
    ///
    /// # Errors
    /// Fails as [`LmDecoder::decode`] does, or if the batch has another size. Of a chunk with
    /// a bad frame, nothing is consumed.
    pub fn feed<F: Float>(&mut self, chunk: &Emissions<'_, F>) -> Result<()> {
        self.decoder.check(chunk.shape())?;
        self.reader.read_chunk(chunk, |frame, _| {
            self.search.advance(&self.decoder.0, &frame);
            Ok(())
        })
    }

    /// As [`LmDecoder::input_warnings`], except that a chunk may have no frames.
    #[doc(hidden)]
    pub fn input_warnings<F: Float>(&self, chunk: &Emissions<'_, F>) -> Vec<SearchWarning> {
        let mut warnings = self.decoder.input_warnings(chunk, |_| "the stream".into());
        warnings.retain(|warning| !matches!(warning, SearchWarning::NoFrames { .. }));
        warnings
    }

    /// The number of frames that have been consumed.
    pub fn frames(&self) -> usize {
        self.reader.consumed()
    }

    /// The best text so far. Its last word may be unfinished, and later frames may change any word.
    pub fn partial(&self) -> Hypothesis {
        self.search.partial(&self.decoder.0)
    }

    /// Ends the utterance.
    pub fn finish(self) -> Hypothesis {
        self.search.finish(&self.decoder.0)
    }
}
