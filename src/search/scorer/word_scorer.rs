//! A vocabulary that is prepared for a search, with its weights and hotwords.

use std::fmt;
use std::sync::Arc;

use super::alphabet::Alphabet;
use super::hotwords::Hotwords;
use super::lm_words::{LmVocabulary, LmWords};
use super::options::LmOptions;
use crate::search::SearchWarning;
use crate::search::classes::Classes;
use crate::{Label, NgramLm, Result, Tokenizer};

/// The default `max_active`. Each hypothesis of a transducer costs a row of its networks.
const CTC_HYPOTHESES: usize = 100;
const TRANSDUCER_HYPOTHESES: usize = 8;

/// The kind of acoustic model whose texts are scored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelKind {
    /// Each word costs its log-probability.
    Ctc,
    /// A transducer has learnt much of the language itself, and skips speech at little cost. So a word
    /// gets back half of what its spelling would cost as an unknown word. Letter case and punctuation
    /// do not count.
    Transducer,
}

/// Scores texts as they grow. Clones are cheap, and threads can share it.
#[derive(Clone)]
pub struct WordScorer {
    prepared: Arc<Prepared>,
    settings: Arc<Settings>,
}

/// What takes time to build.
struct Prepared {
    kind: ModelKind,
    alphabet: Alphabet,
    model: Option<(NgramLm, LmWords)>,
}

#[derive(Clone)]
struct Settings {
    options: LmOptions,
    /// `alpha` and `beta`.
    weights: (f32, f32),
    max_active: usize,
    hotwords: Hotwords,
    warnings: Vec<SearchWarning>,
}

impl fmt::Debug for WordScorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WordScorer")
            .field("num_classes", &self.num_classes())
            .field("lm", &self.model().map(|(lm, _)| lm))
            .field("options", self.options())
            .finish_non_exhaustive()
    }
}

impl WordScorer {
    /// Prepares it with the default options, in time proportional to the vocabulary.
    ///
    /// # Errors
    /// Fails if the tokens can spell none of the model's words, or are more than 2¹⁹.
    pub fn new(
        kind: ModelKind,
        tokenizer: &Tokenizer,
        model: Option<(&NgramLm, &LmVocabulary)>,
    ) -> Result<Self> {
        let alphabet = match kind {
            ModelKind::Ctc => Alphabet::new(
                tokenizer,
                model.is_some_and(|(lm, words)| !words.is_cased(lm)),
                false,
            ),
            ModelKind::Transducer => Alphabet::new(tokenizer, true, true),
        }?;
        let mut warnings = Vec::new();
        let model = match model {
            Some((lm, words)) => {
                Some((lm.clone(), LmWords::new(lm, &alphabet, words, &mut warnings)?))
            }
            None => None,
        };
        Self::configure(Prepared { kind, alphabet, model }.into(), LmOptions::default(), warnings)
    }

    /// The same scorer with other options. Nothing is rebuilt but the hotwords.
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
        let max_active = options.max_active.unwrap_or(match prepared.kind {
            ModelKind::Ctc => CTC_HYPOTHESES,
            ModelKind::Transducer if prepared.model.is_some() || options.asks_for_a_beam() => {
                TRANSDUCER_HYPOTHESES
            }
            ModelKind::Transducer => 1,
        });
        Ok(Self {
            prepared,
            settings: Settings { options, weights, max_active, hotwords, warnings }.into(),
        })
    }

    /// [`alpha`](LmOptions::alpha) and [`beta`](LmOptions::beta). The default of the first suits the tokens.
    #[inline]
    pub fn weights(&self) -> (f32, f32) {
        self.settings.weights
    }

    /// The options.
    #[inline]
    pub fn options(&self) -> &LmOptions {
        &self.settings.options
    }

    /// What the call that made it left out: words of the model, or hotwords, that the tokens cannot spell.
    pub fn warnings(&self) -> &[SearchWarning] {
        &self.settings.warnings
    }

    /// The tokenizer that it was made with.
    #[inline]
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.alphabet().tokenizer
    }

    pub(crate) fn set_logits(&mut self, logits: Option<bool>) {
        Arc::make_mut(&mut self.settings).options.logits = logits;
    }

    /// Whether a model of words finds where words end, if no token marks that.
    #[inline]
    pub(crate) fn has_lexicon(&self) -> bool {
        matches!(self.model(), Some((_, LmWords::Words(_))))
    }

    pub(in crate::search) fn check_file(&self) -> Result<()> {
        self.model().map_or(Ok(()), |(lm, _)| lm.check_file())
    }

    #[inline]
    pub(in crate::search) fn classes(&self) -> &Classes {
        &self.alphabet().classes
    }

    #[inline]
    pub(in crate::search) fn num_classes(&self) -> usize {
        self.alphabet().num_classes()
    }

    #[inline]
    pub(in crate::search) fn max_active(&self) -> usize {
        self.settings.max_active
    }

    /// Whether `token` has only punctuation that does not count.
    #[inline]
    pub(in crate::search) fn is_mark(&self, token: Label) -> bool {
        self.alphabet().is_mark(token)
    }

    /// The most that one token can add to a provisional bonus.
    #[inline]
    pub(in crate::search) fn hotword_reach(&self) -> f64 {
        self.hotwords().largest_bonus.into()
    }

    #[inline]
    pub(super) fn kind(&self) -> ModelKind {
        self.prepared.kind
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
