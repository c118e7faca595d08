//! The decoder that needs no graph, and its streams.

use std::fmt;
use std::sync::Arc;

use super::alphabet::Alphabet;
use super::hotwords::Hotwords;
use super::lm_words::LmWords;
use super::{LmOptions, LmVocabulary};
use crate::search::SearchWarning;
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
    #[doc(hidden)]
    pub fn weights(&self) -> (f32, f32) {
        self.settings.weights
    }

    /// The tokenizer that it was made with.
    pub(crate) fn tokenizer(&self) -> &Tokenizer {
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

    /// What is suspect about `emissions`: an utterance with no frames, or more classes than the
    /// table has. `name` turns an utterance's index into its
    /// name in a message.
    #[doc(hidden)]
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

    pub(crate) fn set_logits(&mut self, logits: Option<bool>) {
        Arc::make_mut(&mut self.settings).options.logits = logits;
    }

    /// Whether a model of words finds where words end, if no token marks that.
    pub(crate) fn has_lexicon(&self) -> bool {
        matches!(self.model(), Some((_, LmWords::Words(_))))
    }

    pub(super) fn check(&self, shape: [usize; 3]) -> Result<()> {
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
