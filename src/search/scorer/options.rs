//! The weights and the pruning of a search with an n-gram model.

use ctcgraph_lexicon::ErrorKind as TextError;

use std::path::Path;

use crate::search::DecodeError;
use crate::search::error::check_pruning;
use crate::{Error, LineReader, Place, Result, Tokenizer, WordMark};

/// Larger weights would leave the scores too few significant digits.
const MAX_WEIGHT: f32 = 1e6;
/// The default `alpha`. A model of pieces has learnt much of the language itself. Both come from
/// `benches/lm_weights.py`.
const ALPHA_FOR_LETTERS: f32 = 0.6;
const ALPHA_FOR_PIECES: f32 = 0.2;

/// The options of an [`LmDecoder`](crate::LmDecoder) or a [`TransducerDecoder`](crate::TransducerDecoder).
/// A text's score is its acoustic log-probability, plus `alpha` times its score in the language model,
/// `beta` for each word of that model, and the weights of its hotwords.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct LmOptions {
    alpha: Option<f32>,
    beta: f32,
    pub(super) unknown_score: f32,
    pub(super) closed_vocabulary: bool,
    pub(super) hotwords: Vec<Hotword>,
    pub(super) hotword_weight: f32,
    pub(super) context: Vec<String>,
    pub(super) ends_sentence: bool,
    beam: Option<f32>,
    pub(super) max_active: Option<usize>,
    pub(in crate::search) min_token_score: f32,
    pub(super) nbest: Option<usize>,
    pub(in crate::search) logits: Option<bool>,
}

impl Default for LmOptions {
    fn default() -> Self {
        Self {
            alpha: None,
            beta: 0.5,
            unknown_score: -4.0,
            closed_vocabulary: false,
            hotwords: Vec::new(),
            hotword_weight: 8.0,
            context: vec!["<s>".into()],
            ends_sentence: true,
            beam: None,
            max_active: None,
            min_token_score: f32::NEG_INFINITY,
            nbest: None,
            logits: None,
        }
    }
}

impl LmOptions {
    /// The weight of the language model: 0.6 by default, or 0.2 if the tokens are pieces.
    pub fn alpha(self, alpha: f32) -> Self {
        Self { alpha: Some(alpha), ..self }
    }

    /// The word insertion bonus: 0.5 by default. With a model over tokens, each token earns it.
    pub fn beta(self, beta: f32) -> Self {
        Self { beta, ..self }
    }

    /// The log-probability that a word is out of vocabulary (OOV): -4 by default. It replaces the
    /// unigram score of `<unk>`, and the log-probability of the word's spelling is added to it.
    pub fn unknown_score(self, unknown_score: f32) -> Self {
        Self { unknown_score, ..self }
    }

    /// Forbids words that are neither in the vocabulary nor in a hotword.
    pub fn closed_vocabulary(self, closed_vocabulary: bool) -> Self {
        Self { closed_vocabulary, ..self }
    }

    /// Replaces the hotwords. A word of theirs that the model lacks is scored as a rare word,
    /// however it is spelled.
    pub fn hotwords(self, hotwords: impl IntoIterator<Item = Hotword>) -> Self {
        Self { hotwords: hotwords.into_iter().collect(), ..self }
    }

    /// The weight of each hotword that has none of its own: 8 by default.
    pub fn hotword_weight(self, hotword_weight: f32) -> Self {
        Self { hotword_weight, ..self }
    }

    /// The model's words that come before each utterance: `<s>` by default.
    #[doc(hidden)]
    pub fn context(self, words: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { context: words.into_iter().map(Into::into).collect(), ..self }
    }

    /// Whether `</s>` is scored after each utterance, as it is by default.
    #[doc(hidden)]
    pub fn ends_sentence(self, ends_sentence: bool) -> Self {
        Self { ends_sentence, ..self }
    }

    /// Prunes hypotheses whose score is this far below the best: 8 by default. Infinity also turns
    /// off recombination, so with no limit on the active hypotheses the search is exact.
    pub fn beam(self, beam: f32) -> Self {
        Self { beam: Some(beam), ..self }
    }

    /// Histogram pruning, which keeps at most this many hypotheses: 100 by default, or 8 for a
    /// transducer, whose search is greedy with 1. As many again may be kept for hotwords and for an
    /// n-best list.
    pub fn max_active(self, max_active: usize) -> Self {
        Self { max_active: Some(max_active), ..self }
    }

    /// Starts no token whose log-probability is below this, unless it is the best of its frame. By
    /// default only the beam limits the tokens.
    #[doc(hidden)]
    pub fn min_token_score(self, min_token_score: f32) -> Self {
        Self { min_token_score, ..self }
    }

    /// Asks for an n-best list. It is shorter than `nbest` if fewer texts survive the pruning.
    pub fn nbest(self, nbest: usize) -> Self {
        Self { nbest: Some(nbest), ..self }
    }

    /// Applies a log-softmax to each frame first or, with `false`, takes the scores as they are. By
    /// default, logits and probabilities are [recognized](crate::ModelOutput).
    pub fn logits(self, logits: impl Into<Option<bool>>) -> Self {
        Self { logits: logits.into(), ..self }
    }

    #[inline]
    pub(in crate::search) fn beam_width(&self) -> f32 {
        self.beam.unwrap_or(8.0)
    }

    /// Whether any of them would mean nothing to a greedy search.
    pub(super) fn asks_for_a_beam(&self) -> bool {
        self.beam.is_some() || self.nbest.is_some() || !self.hotwords.is_empty()
    }

    /// `alpha` and `beta`.
    pub(super) fn weights_for(&self, tokenizer: &Tokenizer) -> (f32, f32) {
        let has_pieces = *tokenizer.word_mark() != WordMark::None;
        (
            self.alpha.unwrap_or(if has_pieces { ALPHA_FOR_PIECES } else { ALPHA_FOR_LETTERS }),
            self.beta,
        )
    }

    pub(crate) fn check(&self) -> Result<(), DecodeError> {
        check_pruning(self.beam_width(), self.max_active.unwrap_or(1))?;
        check_weight("alpha", self.alpha.unwrap_or(0.0))?;
        check_weight("beta", self.beta)?;
        check_weight("the score of an unknown word", self.unknown_score)?;
        check_weight("the weight of a hotword", self.hotword_weight)?;
        let bad = |name, value, rule| Err(DecodeError::BadOption { name, value, rule });
        match self {
            &Self { alpha: Some(alpha @ ..0.0), .. } => bad("alpha", alpha, "at least 0"),
            Self { nbest: Some(0), .. } => bad("the length of an n-best list", 0.0, "at least 1"),
            _ if self.min_token_score.is_nan() => {
                bad("the lowest score of a token", f32::NAN, "a number")
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn check_weight(name: &'static str, value: f32) -> Result<(), DecodeError> {
    let rule = "a number between -1e6 and 1e6";
    (value.abs() <= MAX_WEIGHT).then_some(()).ok_or(DecodeError::BadOption { name, value, rule })
}

/// A word or a phrase that the search should favour.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Hotword {
    pub(super) phrase: String,
    pub(super) weight: Option<f32>,
}

impl Hotword {
    /// White space separates the words of `phrase`. Its case need not be the tokens'.
    pub fn new(phrase: impl Into<String>) -> Self {
        Self { phrase: phrase.into(), weight: None }
    }

    /// Sets what each occurrence adds to the score, in place of
    /// [`hotword_weight`](crate::LmOptions::hotword_weight). A negative weight suppresses the phrase.
    pub fn weight(self, weight: f32) -> Self {
        Self { weight: Some(weight), ..self }
    }

    /// Reads a file with a phrase on each line. A tab and a weight may follow the phrase.
    ///
    /// # Errors
    /// Fails if the file cannot be read, is empty, or has a weight that is not a finite number.
    #[doc(hidden)]
    pub fn read_list(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        let (mut lines, mut hotwords) = (LineReader::open(&path)?, Vec::new());
        while let Some(line) = lines.next_line()? {
            hotwords.push(match line.text.trim().split_once('\t') {
                None => Self::new(line.text.trim()),
                Some((phrase, weight)) => {
                    let weight = weight.trim().parse().ok().filter(|w: &f32| w.is_finite());
                    let expected = "a phrase, and after a tab only its weight";
                    Self::new(phrase).weight(weight.ok_or_else(|| line.unexpected(expected))?)
                }
            });
        }
        match hotwords.is_empty() {
            true => Err(Error::at(Place::file(path), TextError::Empty("hotwords"))),
            false => Ok(hotwords),
        }
    }
}
