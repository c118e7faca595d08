//! The decoder of a transducer, for a batch or for a stream.

use std::fmt;

use super::beam_search::BeamSearch;
use super::network::{JoinerInput, TransducerNetwork, TransducerSteps};
use super::predictions::Predictions;
use crate::search::scorer::{LmOptions, LmVocabulary, ModelKind, WordScorer};
use crate::search::{DecodeError, Hypothesis, SearchWarning};
use crate::threads::check_interrupt;
use crate::{NgramLm, Result, Tokenizer};

/// Greedy and beam search for RNN-T and TDT, with the n-gram model and the hotwords of an
/// [`LmDecoder`](crate::LmDecoder). Clones are cheap, and threads can share it.
///
/// The search is greedy unless it has a model, or its options ask for a beam, an n-best list or
/// hotwords. It calls the predictor and the joiner once for each step of a whole batch.
///
/// The language model sees words without their letter case and punctuation. It chooses among words, but
/// the acoustic model alone decides where there are none, and a hypothesis that skips what the greedy path
/// hears is dropped.
#[derive(Clone, Debug)]
#[must_use]
pub struct TransducerDecoder {
    pub(super) scorer: WordScorer,
    pub(super) steps: TransducerSteps,
}

impl TransducerDecoder {
    /// Prepares a decoder with the default options, in time proportional to the vocabulary.
    ///
    /// # Errors
    /// Fails if the tokens can spell none of the model's words or are more than 2¹⁹, or if `steps`
    /// allow no token at a frame.
    pub fn new(
        tokenizer: &Tokenizer,
        lm: Option<&NgramLm>,
        steps: TransducerSteps,
    ) -> Result<Self> {
        let vocabulary = LmVocabulary::default();
        Self::of_scorer(
            WordScorer::new(ModelKind::Transducer, tokenizer, lm.zip(Some(&vocabulary)))?,
            steps,
        )
    }

    /// # Errors
    /// Fails if `steps` allow no token at a frame.
    #[doc(hidden)]
    pub fn of_scorer(scorer: WordScorer, steps: TransducerSteps) -> Result<Self> {
        let no_symbols =
            DecodeError::BadOption { name: "max_symbols", value: 0.0, rule: "at least 1" };
        if steps.max_symbols == 0 { Err(no_symbols.into()) } else { Ok(Self { scorer, steps }) }
    }

    /// The same decoder with other options. Nothing is rebuilt but the hotwords.
    ///
    /// # Errors
    /// Fails as [`LmDecoder::with_options`](crate::LmDecoder::with_options) does.
    pub fn with_options(&self, options: LmOptions) -> Result<Self> {
        Ok(Self { scorer: self.scorer.with_options(options)?, steps: self.steps })
    }

    /// The words of the model, or the hotwords, that the call that made this decoder had to leave out.
    pub fn warnings(&self) -> &[SearchWarning] {
        self.scorer.warnings()
    }

    pub(crate) fn scorer(&self) -> &WordScorer {
        &self.scorer
    }

    /// Decodes a batch of utterances, which have so many `frames` each.
    ///
    /// # Errors
    /// Fails if the network does, or if its logits are NaN or do not fit the tokens and the durations.
    pub fn decode(
        &self,
        network: &mut dyn TransducerNetwork,
        frames: &[usize],
    ) -> Result<Vec<Hypothesis>> {
        let mut searches: Vec<_> = frames.iter().map(|_| BeamSearch::start(&self.scorer)).collect();
        self.advance(network, &mut Predictions::new(), &mut searches, 0, frames)?;
        Ok(searches
            .into_iter()
            .zip(frames)
            .map(|(search, &frames)| search.finish(&self.scorer, frames))
            .collect())
    }

    /// Starts to decode one utterance whose frames come in chunks.
    pub fn stream(&self) -> TransducerStream {
        let search = BeamSearch::start(&self.scorer);
        TransducerStream {
            decoder: self.clone(),
            search,
            predictions: Predictions::new(),
            frames: 0,
        }
    }

    /// Takes each search through its chunk of `frames`, which starts at the frame `first`.
    fn advance(
        &self,
        network: &mut dyn TransducerNetwork,
        predictions: &mut Predictions,
        searches: &mut [BeamSearch],
        first: usize,
        frames: &[usize],
    ) -> Result<()> {
        self.scorer.check_file()?;
        let (mut running, mut inputs) = (Vec::from_iter(0..searches.len()), Vec::new());
        loop {
            check_interrupt();
            predictions.collect_garbage(running.iter().flat_map(|&at| searches[at].contexts()));
            inputs.clear();
            running.retain(|&utterance| {
                let round = searches[utterance].next_round(&self.scorer, first + frames[utterance]);
                let Some((frame, contexts)) = round else { return false };
                let input = |context| JoinerInput {
                    utterance,
                    frame: frame - first,
                    state: predictions.state_of(context),
                };
                inputs.extend(contexts.map(input));
                true
            });
            if running.is_empty() {
                return Ok(());
            }
            if !predictions.due.is_empty() {
                network.predict(&std::mem::take(&mut predictions.due))?;
            }
            let mut rows = &self.steps.join(network, &inputs, self.scorer.num_classes())?[..];
            for &utterance in &running {
                searches[utterance].expand(&self.scorer, self.steps.max_symbols, &mut rows);
            }
        }
    }
}

/// One utterance that a [`TransducerDecoder`] is decoding. Any chunking gives the offline result, and
/// memory grows only with the text.
#[must_use]
pub struct TransducerStream {
    decoder: TransducerDecoder,
    search: BeamSearch,
    predictions: Predictions,
    frames: usize,
}

impl fmt::Debug for TransducerStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TransducerStream").field("frames", &self.frames).finish_non_exhaustive()
    }
}

impl TransducerStream {
    /// Consumes the next chunk, of so many `frames`. `network` has it as its only utterance, and must
    /// keep its states from chunk to chunk.
    ///
    /// # Errors
    /// Fails as [`TransducerDecoder::decode`] does. That ends the stream.
    pub fn feed(mut self, network: &mut dyn TransducerNetwork, frames: usize) -> Result<Self> {
        let search = std::slice::from_mut(&mut self.search);
        self.decoder.advance(network, &mut self.predictions, search, self.frames, &[frames])?;
        Ok(Self { frames: self.frames + frames, ..self })
    }

    /// The number of frames that have been consumed.
    pub fn frames(&self) -> usize {
        self.frames
    }

    /// The best text so far. Its last word may be unfinished, and later frames may change any word.
    pub fn partial(&self) -> Hypothesis {
        self.search.partial(&self.decoder.scorer, self.frames)
    }

    /// Ends the utterance.
    pub fn finish(self) -> Hypothesis {
        self.search.finish(&self.decoder.scorer, self.frames)
    }
}
