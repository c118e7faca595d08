//! How the words of an n-gram model relate to the tokens.

use super::alphabet::{Alphabet, BOUNDARY, is_tag};
use super::lexicon::Lexicon;
use crate::lm::{UNKNOWN_WORD, WordId};
use crate::search::{DecodeError, SearchWarning};
use crate::{Grammar, Label, NgramLm, Result, TextError, Tokenizer};

/// NeMo trains a model over tokens on text with one character for each: its id plus this.
const NEMO_OFFSET: Label = 100;

/// What the words of an n-gram model are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum LmUnit {
    /// Words, which the tokens spell
    Word,
    /// The tokens themselves, by name or in NeMo's encoding
    Token,
}

/// How an [`LmDecoder`](crate::LmDecoder) takes its vocabulary from the model.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LmVocabulary {
    unit: Option<LmUnit>,
    words: Option<Vec<String>>,
}

impl LmVocabulary {
    /// By default a model is over tokens if nearly all its words are tokens, and these include a
    /// word boundary where the table has one.
    pub fn unit(self, unit: LmUnit) -> Self {
        Self { unit: Some(unit), ..self }
    }

    /// Replaces the model's vocabulary with `words`. The model's other words are then unknown
    /// words. A listed word that the model lacks is scored as a rare word.
    pub fn words(self, words: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { words: Some(words.into_iter().map(Into::into).collect()), ..self }
    }
}

pub(super) enum ModelUnits {
    Words(Lexicon),
    /// The model's id of each class.
    Tokens(Vec<WordId>),
}

/// Models and Kaldi's word tables list symbols that are never written.
fn is_spoken(word: &&str) -> bool {
    !Grammar::is_marker(word) && !matches!(*word, "<unk>" | "<UNK>" | "!SIL" | "<SPOKEN_NOISE>")
}

/// Whether the model has a useful number of words in each case.
pub(super) fn is_cased(lm: &NgramLm) -> bool {
    let words = lm.words().filter(|word| !is_tag(word));
    let is_common = |case: fn(char) -> bool| {
        100 * words.clone().filter(|word| word.contains(case)).count() >= words.clone().count()
    };
    is_common(char::is_uppercase) && is_common(char::is_lowercase)
}

impl ModelUnits {
    pub(super) fn new(
        lm: &NgramLm,
        alphabet: &Alphabet,
        vocabulary: &LmVocabulary,
        warnings: &mut Vec<SearchWarning>,
    ) -> Result<Self> {
        let (ids, seems_over_tokens) = token_ids(lm, alphabet);
        let guess = if seems_over_tokens { LmUnit::Token } else { LmUnit::Word };
        let model_words = lm.words().filter(is_spoken);
        match (vocabulary.unit.unwrap_or(guess), &vocabulary.words) {
            (LmUnit::Word, None) => {
                Lexicon::new(model_words, lm, alphabet, warnings).map(Self::Words)
            }
            (_, Some(words)) if words.is_empty() => Err(TextError::Empty("words").into()),
            (LmUnit::Word, Some(words)) => {
                let listed = words.iter().map(String::as_str).filter(is_spoken);
                let listed = in_case_of_model(listed, model_words, lm);
                Lexicon::new(listed.into_iter(), lm, alphabet, warnings).map(Self::Words)
            }
            _ if ids.iter().all(|&id| id == UNKNOWN_WORD) => Err(DecodeError::NoSharedToken.into()),
            (LmUnit::Token, words) => {
                // pyctcdecode's users list the model's own vocabulary, which changes nothing.
                if words
                    .as_ref()
                    .is_some_and(|w| !model_words.map(String::from).all(|m| w.contains(&m)))
                {
                    warnings.push(SearchWarning::WordsUnused);
                }
                Ok(Self::Tokens(ids))
            }
        }
    }
}

/// Replaces each listed word that the model has only in another case with the model's spelling.
fn in_case_of_model<'a>(
    listed: impl Iterator<Item = &'a str>,
    model_words: impl Iterator<Item = &'a str>,
    lm: &NgramLm,
) -> Vec<&'a str> {
    let (mut words, lacking): (Vec<_>, Vec<_>) = listed.partition(|word| lm.contains(word));
    if !lacking.is_empty() {
        let by_lower_case: foldhash::HashMap<_, _> =
            model_words.map(|word| (word.to_lowercase(), word)).collect();
        words.extend(
            lacking.iter().map(|word| by_lower_case.get(&word.to_lowercase()).unwrap_or(word)),
        );
    }
    words
}

/// The model's id of each class, by name or in NeMo's encoding, and whether the model seems to be
/// over tokens.
fn token_ids(lm: &NgramLm, alphabet: &Alphabet) -> (Vec<WordId>, bool) {
    let classes = 0..alphabet.num_classes() as Label;
    let by_name = |class| named_id(lm, &alphabet.tokenizer, class).unwrap_or(UNKNOWN_WORD);
    let encoded = |class: Label| {
        char::from_u32(class + NEMO_OFFSET)
            .map_or(UNKNOWN_WORD, |c| lm.id(c.encode_utf8(&mut [0; 4])))
    };
    let distinct = |ids: &Vec<WordId>| {
        ids.iter().filter(|&&id| id != UNKNOWN_WORD).collect::<foldhash::HashSet<_>>().len()
    };
    let (named, encoded): (Vec<_>, Vec<_>) =
        classes.clone().map(|c| (by_name(c), encoded(c))).unzip();
    let ids = if distinct(&encoded) > distinct(&named) { encoded } else { named };

    let marks_boundary = |class: Label| {
        ids[class as usize] != UNKNOWN_WORD
            && alphabet.letters_of(class).iter().any(|letter| letter.written == BOUNDARY)
    };
    let has_boundary =
        alphabet.detokenizer.is_unspaced() || classes.into_iter().any(marks_boundary);
    let are_tokens = 10 * distinct(&ids) >= 9 * lm.words().filter(is_spoken).count();
    (ids, has_boundary && are_tokens)
}

fn named_id(lm: &NgramLm, tokenizer: &Tokenizer, class: Label) -> Option<WordId> {
    let name = tokenizer.table().symbol(class).filter(is_spoken)?;
    // An ARPA file cannot have a space as a word.
    let names = match name {
        " " => ["<space>", "|", "▁"].map(String::from),
        _ => [name.into(), name.to_lowercase(), name.to_uppercase()],
    };
    names.iter().map(|name| lm.id(name)).find(|&id| id != UNKNOWN_WORD)
}
