//! The decoder that needs no graph, and its streams.

use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;

use super::alphabet::Alphabet;
use super::hotwords::Hotwords;
use super::model_units::{ModelUnits, is_cased};
use super::prefix_search::PrefixSearch;
use super::{LmOptions, LmVocabulary};
use crate::score::FrameScanner;
use crate::search::frames::check_chunk;
use crate::search::{DecodeError, Recognition, SearchWarning};
use crate::threads::check_interrupt_at;
use crate::{Emissions, Float, Label, NgramLm, Result, Tokenizer};

/// CTC prefix beam search with shallow fusion of an n-gram model, which it queries as it goes. It
/// needs no graph, and can write words that the model lacks. Clones are cheap, and threads can
/// share it.
///
/// ```
/// use ctcgraph::{Emissions, LmDecoder, LmOptions, NgramLm, SymbolTable, Tokenizer};
///
/// let table = SymbolTable::from_symbols(["<blk>", "|", "a", "c", "k", "t"])?;
/// let tokenizer = Tokenizer::new(table, &Default::default())?;
/// let lm = NgramLm::read("fixtures/ngram/tiny.arpa")?;
/// let decoder = LmDecoder::new(&tokenizer, &lm)?.with_options(LmOptions::default().nbest(2))?;
/// let scores = [
///     [-9.0_f32, -9.0, -9.0, -0.9, -0.5, -9.0], // k is likelier than c
///     [-9.0, -9.0, 0.0, -9.0, -9.0, -9.0],
///     [-9.0, -9.0, -9.0, -9.0, -9.0, 0.0],
/// ];
/// let found = decoder.decode(&Emissions::new(scores.as_flattened(), [1, 3, 6])?)?;
/// assert_eq!(found[0].text(), "cat");
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct LmDecoder {
    prepared: Arc<Prepared>,
    settings: Arc<Settings>,
}

/// What takes time to build.
struct Prepared {
    alphabet: Alphabet,
    model: Option<(NgramLm, ModelUnits)>,
}

#[derive(Clone)]
struct Settings {
    options: LmOptions,
    hotwords: Hotwords,
    warnings: Vec<SearchWarning>,
}

impl fmt::Debug for LmDecoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LmDecoder")
            .field("num_classes", &self.num_classes())
            .field("lm", &self.model().map(|(lm, _)| lm))
            .field("options", self.options())
            .finish_non_exhaustive()
    }
}

impl LmDecoder {
    /// Prepares a decoder with the default options, in time proportional to the vocabulary.
    ///
    /// Words are separated by SentencePiece's `▁` and by the tokenizer's delimiter, which defaults
    /// to `|`, a space or `<space>`. If the table has none of these, the model decides where words
    /// end. The model's letter case need not be the tokens'.
    ///
    /// # Errors
    /// Fails if the tokens can spell none of the model's words, or are more than 2¹⁹.
    pub fn new(tokenizer: &Tokenizer, lm: &NgramLm) -> Result<Self> {
        Self::with_vocabulary(tokenizer, lm, &LmVocabulary::default())
    }

    /// As [`new`](Self::new), with another vocabulary than the model's, or with its unit stated.
    ///
    /// # Errors
    /// Fails as [`new`](Self::new) does.
    pub fn with_vocabulary(
        tokenizer: &Tokenizer,
        lm: &NgramLm,
        vocabulary: &LmVocabulary,
    ) -> Result<Self> {
        let (alphabet, mut warnings) = (Alphabet::new(tokenizer, !is_cased(lm))?, Vec::new());
        let units = ModelUnits::new(lm, &alphabet, vocabulary, &mut warnings)?;
        let prepared = Prepared { alphabet, model: Some((lm.clone(), units)) };
        Self::configure(prepared.into(), LmOptions::default(), warnings)
    }

    /// A decoder that finds the likeliest texts by their acoustic scores and hotwords alone.
    ///
    /// # Errors
    /// Fails if there are more than 2¹⁹ classes.
    pub fn without_lm(tokenizer: &Tokenizer) -> Result<Self> {
        let prepared = Prepared { alphabet: Alphabet::new(tokenizer, false)?, model: None };
        Self::configure(prepared.into(), LmOptions::default(), Vec::new())
    }

    /// The same decoder with other options. Nothing is rebuilt but the hotwords.
    ///
    /// # Errors
    /// Fails if the beam is not positive, `max_active` or `nbest` is 0, `alpha` is negative, or a
    /// weight is not a number within ±10⁶.
    pub fn with_options(&self, options: LmOptions) -> Result<Self> {
        Self::configure(self.prepared.clone(), options, Vec::new())
    }

    fn configure(
        prepared: Arc<Prepared>,
        options: LmOptions,
        mut warnings: Vec<SearchWarning>,
    ) -> Result<Self> {
        options.check()?;
        let hotwords = Hotwords::new(
            &options.hotwords,
            options.hotword_weight,
            &prepared.alphabet,
            &mut warnings,
        )?;
        Ok(Self { prepared, settings: Settings { options, hotwords, warnings }.into() })
    }

    /// The options.
    #[inline]
    pub fn options(&self) -> &LmOptions {
        &self.settings.options
    }

    /// What the call that made this decoder left out: words of the model, or hotwords, that the
    /// tokens cannot spell.
    pub fn warnings(&self) -> &[SearchWarning] {
        &self.settings.warnings
    }

    /// Decodes a batch. Each utterance runs on one thread.
    ///
    /// # Errors
    /// Fails if a score is NaN or +∞, if the scores have fewer classes than the token table, or if
    /// a class beyond the table is the best at any frame.
    pub fn decode<F: Float>(&self, emissions: &Emissions<'_, F>) -> Result<Vec<Recognition>> {
        let decode_one = |utterance| {
            let mut stream = self.stream();
            stream.advance(emissions, utterance).map(|()| stream.finish())
        };
        let utterances = (0..emissions.lengths().len()).into_par_iter().with_max_len(1);
        utterances.map(decode_one).collect::<Vec<_>>().into_iter().collect()
    }

    /// What is suspect about `emissions`: an utterance with no frames, more classes than the table
    /// has, or scores that are not log-probabilities. `name` turns an utterance's index into its
    /// name in a message.
    pub fn input_warnings<F: Float>(
        &self,
        emissions: &Emissions<'_, F>,
        name: impl Fn(usize) -> String,
    ) -> Vec<SearchWarning> {
        let ([_, _, found], expected) = (emissions.shape(), self.num_classes());
        let empty = emissions.lengths().iter().position(|&frames| frames == 0);
        let warnings = [
            empty.map(|utterance| SearchWarning::NoFrames { utterance: name(utterance) }),
            (found > expected).then_some(SearchWarning::ExtraClasses { found, expected }),
            (!self.options().logits).then(|| emissions.positive_scores_warning(name)).flatten(),
        ];
        warnings.into_iter().flatten().collect()
    }

    /// Starts to decode one utterance whose frames come in chunks.
    pub fn stream(&self) -> LmStream {
        LmStream { search: PrefixSearch::start(self), decoder: self.clone(), frames: 0 }
    }

    pub(crate) fn set_logits(&mut self, logits: bool) {
        Arc::make_mut(&mut self.settings).options.logits = logits;
    }

    fn num_classes(&self) -> usize {
        self.alphabet().num_classes()
    }

    #[inline]
    pub(super) fn alphabet(&self) -> &Alphabet {
        &self.prepared.alphabet
    }

    #[inline]
    pub(super) fn model(&self) -> Option<&(NgramLm, ModelUnits)> {
        self.prepared.model.as_ref()
    }

    #[inline]
    pub(super) fn hotwords(&self) -> &Hotwords {
        &self.settings.hotwords
    }
}

/// One utterance that an [`LmDecoder`] is decoding. Any chunking gives the offline result, and
/// memory grows only with the text.
#[must_use]
pub struct LmStream {
    decoder: LmDecoder,
    search: PrefixSearch,
    frames: usize,
}

impl fmt::Debug for LmStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LmStream").field("frames", &self.frames).finish_non_exhaustive()
    }
}

impl LmStream {
    /// Consumes the next frames, which are a batch of one utterance.
    ///
    /// # Errors
    /// Fails as [`LmDecoder::decode`] does, or if the batch has another size. The frames before a
    /// bad one have then been consumed.
    pub fn feed<F: Float>(&mut self, chunk: &Emissions<'_, F>) -> Result<()> {
        check_chunk(chunk)?;
        self.advance(chunk, 0)
    }

    /// As [`LmDecoder::input_warnings`], except that a chunk may have no frames.
    pub fn input_warnings<F: Float>(&self, chunk: &Emissions<'_, F>) -> Vec<SearchWarning> {
        let mut warnings = self.decoder.input_warnings(chunk, |_| "the stream".into());
        warnings.retain(|warning| !matches!(warning, SearchWarning::NoFrames { .. }));
        warnings
    }

    /// The number of frames that have been consumed.
    pub fn frames(&self) -> usize {
        self.frames
    }

    /// The best text so far. Its last word may be unfinished, and later frames may change any word.
    pub fn partial(&self) -> Recognition {
        self.search.partial(&self.decoder)
    }

    /// Ends the utterance.
    pub fn finish(self) -> Recognition {
        self.search.finish(&self.decoder)
    }

    fn advance<F: Float>(&mut self, emissions: &Emissions<'_, F>, utterance: usize) -> Result<()> {
        let ([_, _, found], expected) = (emissions.shape(), self.decoder.num_classes());
        if found < expected {
            return Err(DecodeError::WrongClasses { found, expected }.into());
        }
        let (scanner, mut scratch) =
            (FrameScanner::new(self.decoder.options().logits)?, Vec::new());
        for position in 0..emissions.lengths()[utterance] {
            check_interrupt_at(position);
            let (frame, scores) = (self.frames, emissions.frame(utterance, position, &mut scratch));
            let (best, normalizer) =
                scanner.scan(scores).ok_or(DecodeError::BadScore { utterance, frame })?;
            if best >= expected {
                return Err(DecodeError::UnknownClass(best as Label).into());
            }
            self.search.advance(
                &self.decoder,
                frame,
                &scores[..expected],
                normalizer,
                best as Label,
            );
            self.frames += 1;
        }
        Ok(())
    }
}
