//! The decoder that needs no graph, and its streams.

use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;

use super::alphabet::Alphabet;
use super::hotwords::Hotwords;
use super::lm_words::LmWords;
use super::prefix_search::PrefixSearch;
use super::{LmOptions, LmVocabulary};
use crate::search::frames::FrameReader;
use crate::search::{Recognition, SearchWarning};
use crate::{Emissions, Float, NgramLm, Result, Tokenizer};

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
    model: Option<(NgramLm, LmWords)>,
}

#[derive(Clone)]
struct Settings {
    options: LmOptions,
    /// `alpha` and `beta`.
    weights: (f32, f32),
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
    /// Words are parted as the tokenizer has it. If no token marks them, the model decides where they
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
        let (alphabet, mut warnings) =
            (Alphabet::new(tokenizer, !vocabulary.is_cased(lm))?, Vec::new());
        let units = LmWords::new(lm, &alphabet, vocabulary, &mut warnings)?;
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
        let hotwords = Hotwords::new(&options, &prepared.alphabet, &mut warnings)?;
        let weights = options.weights_for(&prepared.alphabet.tokenizer);
        Ok(Self { prepared, settings: Settings { options, weights, hotwords, warnings }.into() })
    }

    /// [`alpha`](LmOptions::alpha) and [`beta`](LmOptions::beta). The default of the first suits the tokens.
    #[inline]
    pub fn weights(&self) -> (f32, f32) {
        self.settings.weights
    }

    /// The tokenizer that it was made with.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.alphabet().tokenizer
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
        self.check(emissions.shape())?;
        let decode_one = |utterance| {
            let LmStream { mut reader, mut search, .. } = self.stream();
            reader.read_all(emissions, utterance, |frame, _| {
                search.advance(self, &frame);
                Ok(())
            })?;
            Ok(search.finish(self))
        };
        let utterances = (0..emissions.lengths().len()).into_par_iter().with_max_len(1);
        utterances.map(decode_one).collect::<Vec<_>>().into_iter().collect()
    }

    /// What is suspect about `emissions`: an utterance with no frames, or more classes than the
    /// table has. `name` turns an utterance's index into its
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
        ];
        warnings.into_iter().flatten().collect()
    }

    /// Starts to decode one utterance whose frames come in chunks.
    pub fn stream(&self) -> LmStream {
        let reader = FrameReader::new(&self.alphabet().classes, self.options().logits);
        LmStream { search: PrefixSearch::start(self), decoder: self.clone(), reader }
    }

    pub(crate) fn set_logits(&mut self, logits: Option<bool>) {
        Arc::make_mut(&mut self.settings).options.logits = logits;
    }

    /// Whether a model of words finds where words end, if no token marks that.
    pub(crate) fn has_lexicon(&self) -> bool {
        matches!(self.model(), Some((_, LmWords::Words(_))))
    }

    fn check(&self, shape: [usize; 3]) -> Result<()> {
        self.alphabet().classes.check_width(shape)?;
        self.model().map_or(Ok(()), |(lm, _)| lm.check_file())
    }

    fn num_classes(&self) -> usize {
        self.alphabet().num_classes()
    }

    #[inline]
    pub(super) fn alphabet(&self) -> &Alphabet {
        &self.prepared.alphabet
    }

    #[inline]
    pub(super) fn model(&self) -> Option<&(NgramLm, LmWords)> {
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
            self.search.advance(&self.decoder, &frame);
            Ok(())
        })
    }

    /// As [`LmDecoder::input_warnings`], except that a chunk may have no frames.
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
    pub fn partial(&self) -> Recognition {
        self.search.partial(&self.decoder)
    }

    /// Ends the utterance.
    pub fn finish(self) -> Recognition {
        self.search.finish(&self.decoder)
    }
}
