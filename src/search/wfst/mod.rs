//! Viterbi beam search over a WFST.

mod beam_search;
mod options;
mod stream;
mod tokens;

pub use options::DecodeOptions;
pub use stream::Stream;

use rayon::prelude::*;

use super::decoder::Decoder;
use super::hypothesis::Hypothesis;
use super::lattice::Lattice;
use crate::threads::in_order;
use crate::{Emissions, Float, Result};

impl Decoder {
    /// Starts to decode one utterance whose frames come in chunks.
    ///
    /// # Errors
    /// Fails if the options are invalid, as for [`decode`], or the search meets an ε cycle with a
    /// positive score.
    pub fn stream(&self, options: &DecodeOptions) -> Result<Stream> {
        Stream::start(self, options)
    }

    /// A stream that has consumed all frames of one utterance.
    pub(crate) fn search<F: Float>(
        &self,
        emissions: &Emissions<'_, F>,
        utterance: usize,
        options: &DecodeOptions,
    ) -> Result<Stream> {
        self.check_width(emissions.shape())?;
        let mut stream = self.stream(options)?;
        stream.feed_all(emissions, utterance)?;
        Ok(stream)
    }
}

/// Finds the best path through the decoder's graph for each utterance, by Viterbi beam search with
/// token passing. Each utterance runs on one thread.
///
/// # Errors
/// Fails if the beam is not positive, the lattice beam is negative, `max_active` or `nbest` is 0, a
/// score is NaN or +∞, or the search meets an ε cycle with a positive score. Also fails if the scores
/// lack a class that the graph reads or do not match [`Decoder::num_classes`], or as
/// [`Lattice::rescore`] does.
pub fn decode<F: Float>(
    decoder: &Decoder,
    emissions: &Emissions<'_, F>,
    options: &DecodeOptions,
) -> Result<Vec<Hypothesis>> {
    search_each(decoder, emissions, options, Stream::finish)
}

/// Searches as [`decode`] does, and keeps each utterance's lattice: every arc on a path that
/// survives the search and lies within the [lattice beam](DecodeOptions::lattice_beam) of the best.
///
/// Lattices are pruned during the search, so memory grows with their size.
///
/// # Errors
/// Fails as [`decode`] does.
pub fn lattices<F: Float>(
    decoder: &Decoder,
    emissions: &Emissions<'_, F>,
    options: &DecodeOptions,
) -> Result<Vec<Lattice>> {
    search_each(decoder, emissions, &options.clone().with_lattice(), Stream::finish_lattice)
}

fn search_each<F: Float, T: Send>(
    decoder: &Decoder,
    emissions: &Emissions<'_, F>,
    options: &DecodeOptions,
    finish: fn(Stream) -> Result<T>,
) -> Result<Vec<T>> {
    options.check_for(decoder)?;
    let shape @ [utterances, ..] = emissions.shape();
    decoder.check_width(shape)?;
    let search = |utterance| finish(decoder.search(emissions, utterance, options)?);
    let utterances = (0..utterances).into_par_iter().with_max_len(1);
    in_order(utterances.map(search))
}

/// As [`decode`], and keeps each lattice that the options ask for.
pub(crate) fn decode_with_lattices<F: Float>(
    decoder: &Decoder,
    emissions: &Emissions<'_, F>,
    options: &DecodeOptions,
) -> Result<Vec<(Hypothesis, Option<Lattice>)>> {
    search_each(decoder, emissions, options, Stream::finish_both)
}
