//! A backoff n-gram model that answers queries.

mod ensemble;
mod from_arpa;
mod source;
mod words;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};

use super::kenlm::{self, MappedFile, Trie};
use super::probing::Probing;
use super::store::{Suffixes, UNKNOWN_WORD, WordId};
use super::{GrammarError, LmWarning};
use crate::error::InFile;
use crate::{Input, Result};
pub(super) use words::Vocabulary;

/// A backoff n-gram language model (LM), from a text, an ARPA file or a KenLM binary. Clones share it.
///
/// Scores are natural logs, with exact backoff. A word that the model lacks is scored as `<unk>`.
///
/// ```
/// let lm = ctcgraph::NgramLm::read("fixtures/ngram/tiny.trie.bin")?;
/// assert!(lm.score("the cat sat") > lm.score("sat the cat"));
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone)]
pub struct NgramLm(Arc<Model>);

pub(super) struct Model {
    pub(super) order: usize,
    pub(super) words: Vocabulary,
    pub(super) ngrams: Ngrams,
    /// Whether the history of every n-gram is an n-gram too. Only then can a history that the model
    /// does not list be shortened.
    pub(super) lists_every_history: bool,
    pub(super) warnings: Vec<LmWarning>,
    pub(super) mapped: Option<MappedFile>,
    source: Option<source::Source>,
}

pub(super) enum Ngrams {
    Probing(Probing),
    Trie(Trie),
    Ensemble(Vec<ensemble::Member>),
}

impl From<kenlm::Binary> for Model {
    fn from(kenlm::Binary { order, words, ngrams, mapped }: kenlm::Binary) -> Self {
        let ngrams = match ngrams {
            kenlm::Ngrams::Probing(tables) => Ngrams::Probing(tables),
            kenlm::Ngrams::Trie(trie) => Ngrams::Trie(trie),
        };
        let (words, warnings) = (Vocabulary::Kenlm(words), Vec::new());
        Self { order, words, ngrams, lists_every_history: true, warnings, mapped, source: None }
    }
}

/// The score of one word in its context.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct WordScore {
    /// Its log-probability, including any backoff weights.
    pub score: f32,
    /// The length of the longest n-gram that matched.
    pub order: usize,
    /// Whether it was scored as `<unk>`.
    pub is_unknown: bool,
    /// How many words, from this one back, can affect the scores of later words.
    pub history: usize,
}

impl fmt::Debug for NgramLm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NgramLm")
            .field("order", &self.order())
            .field("words", &self.0.words.len())
            .finish_non_exhaustive()
    }
}

impl NgramLm {
    /// Reads an ARPA file of any order, which may be gzipped, or opens a KenLM binary of any kind.
    /// A binary is memory-mapped. It may be deleted or replaced, but a search refuses one that has
    /// been [written to](Self::check_file), and that must not happen during a search.
    ///
    /// # Errors
    /// Fails if the file cannot be opened, or as [`read_from`](Self::read_from) does.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_from(Input::open(path)?, UTF_8, |_| ())
    }

    /// As [`read`](Self::read), from any source whose words are in `encoding`. `progress` is called
    /// with the fraction of an ARPA file that has been read.
    ///
    /// # Errors
    /// Fails if the input is in neither format, is truncated or malformed, or has no sentence start
    /// or end.
    pub fn read_from(
        input: Input,
        encoding: &'static Encoding,
        progress: impl FnMut(f64),
    ) -> Result<Self> {
        let source = source::Source::of_file(&input, encoding);
        Ok(Self(Arc::new(Model { source, ..Self::read_model(input, encoding, progress)? })))
    }

    fn read_model(
        mut input: Input,
        encoding: &'static Encoding,
        progress: impl FnMut(f64),
    ) -> Result<Model> {
        let path = input.path().clone();
        let model = match kenlm::is_binary(&mut input) {
            true => kenlm::read(input, encoding).map(Model::from),
            false => from_arpa::read(input, encoding, progress),
        };
        let checked = model.and_then(|model| match ["<s>", "</s>"].map(|w| model.words.id(w)) {
            [None, _] => Err(GrammarError::NoSentenceStart.into()),
            [_, None] => Err(GrammarError::NoSentenceEnd.into()),
            _ => Ok(model),
        });
        checked.in_file(path)
    }

    /// The length of the longest n-grams.
    pub fn order(&self) -> usize {
        self.0.order
    }

    /// Checks that the memory-mapped file, if there is one, is as it was when it was opened.
    ///
    /// # Errors
    /// Fails if it has been written to.
    #[doc(hidden)]
    pub fn check_file(&self) -> Result<()> {
        if let Ngrams::Ensemble(members) = &self.0.ngrams {
            members.iter().try_for_each(|member| member.lm.check_file())?;
        }
        self.0.mapped.iter().try_for_each(MappedFile::check_unchanged)
    }

    /// The size of the vocabulary, including `<unk>`, `<s>` and `</s>`.
    pub fn num_words(&self) -> usize {
        self.0.words.len()
    }

    /// Whether it has the spellings of its words, which a binary from `build_binary -v` has not.
    #[doc(hidden)]
    pub fn lists_words(&self) -> bool {
        !matches!(&self.0.words, Vocabulary::Kenlm(words) if !words.has_listing())
    }

    /// The vocabulary, including `<unk>`, `<s>` and `</s>`, if it is [listed](Self::lists_words).
    pub fn words(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.0.words.iter()
    }

    /// Whether `word` is in the vocabulary, and is not `<unk>`.
    pub fn contains(&self, word: &str) -> bool {
        self.id(word) != UNKNOWN_WORD
    }

    /// The problems that were found in its file, or in its text.
    pub fn warnings(&self) -> &[LmWarning] {
        &self.0.warnings
    }

    /// The log-probability of a sentence, from `<s>` to `</s>`. Spaces and tabs separate its words.
    pub fn score(&self, sentence: &str) -> f64 {
        let words = ["<s>"].into_iter().chain(sentence.split_ascii_whitespace()).chain(["</s>"]);
        self.word_scores(words).skip(1).map(|word| f64::from(word.score)).sum()
    }

    /// The score of each word, given those before it. No `<s>` or `</s>` is added.
    pub fn word_scores<'a>(
        &self,
        words: impl IntoIterator<Item = &'a str>,
    ) -> impl Iterator<Item = WordScore> {
        let mut ngram = Vec::new();
        words.into_iter().map(move |word| {
            ngram.truncate(self.order() - 1);
            ngram.insert(0, self.id(word));
            self.query(&ngram)
        })
    }

    /// Whether `other` is a clone of this model.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn id(&self, word: &str) -> WordId {
        self.0.words.id(word).unwrap_or(UNKNOWN_WORD)
    }

    /// Scores `ngram[0]` after the history `ngram[1..]`, which goes from the newest word to the
    /// oldest.
    pub(crate) fn query(&self, ngram: &[WordId]) -> WordScore {
        let (score, order) = match &self.0.ngrams {
            Ngrams::Probing(tables) => back_off(ngram, tables),
            Ngrams::Trie(trie) => back_off(ngram, trie),
            Ngrams::Ensemble(members) => ensemble::query(members, ngram),
        };
        let history =
            (self.order() - 1).min(if self.0.lists_every_history { order } else { ngram.len() });
        WordScore { score, order, is_unknown: ngram[0] == UNKNOWN_WORD, history }
    }
}

/// The score, and the length of the longest n-gram that matched.
#[inline]
fn back_off(ngram: &[WordId], ngrams: &impl Suffixes) -> (f32, usize) {
    let (mut order, mut score) = (1, f32::NEG_INFINITY);
    ngrams.for_each_suffix(ngram, |length, weights| (order, score) = (length, weights.score));
    if order < ngram.len() {
        ngrams.for_each_suffix(&ngram[1..], |length, weights| {
            score += if length >= order { weights.backoff } else { 0.0 };
        });
    }
    (score, order)
}
