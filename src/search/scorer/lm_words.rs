//! How the words of an n-gram model relate to the tokens.

use ctcgraph_lexicon::{is_tag, is_unspaced_script};
use foldhash::{HashMap, HashSet};

use super::alphabet::{Alphabet, BOUNDARY, Letter};
use super::lexicon::Lexicon;
use crate::lm::{UNKNOWN_WORD, WordId};
use crate::search::{DecodeError, SearchWarning};
use crate::{Grammar, KenlmError, Label, NgramLm, Result, TextError, WordMark};

/// NeMo trains a model over tokens on text with one character for each: its id plus this.
const NEMO_OFFSET: Label = 100;
/// An ARPA file cannot have a space as a word, so a model of letters has one of these.
const SPACES: [&str; 9] = ["<space>", "<SPACE>", "|", "▁", "_", "<spc>", "<sp>", "<w>", "␣"];
/// With no symbol for the space, a model of fewer letters is taken for one of short words.
const MIN_LETTERS: usize = 4;

/// What the words of an n-gram model are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum LmUnit {
    /// Words, which the tokens spell
    Word,
    /// The tokens themselves, by name or in NeMo's encoding
    Token,
    /// Letters, of which a token may have several
    Letter,
}

/// How an [`LmDecoder`](crate::LmDecoder) takes its vocabulary from the model.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LmVocabulary {
    unit: Option<LmUnit>,
    words: Option<Vec<String>>,
}

impl LmVocabulary {
    /// By default a model is over tokens or over letters if nearly all its words are such.
    pub fn unit(self, unit: LmUnit) -> Self {
        Self { unit: Some(unit), ..self }
    }

    /// Replaces the model's vocabulary with `words`. The model's other words are then unknown
    /// words. A listed word that the model lacks is scored as a rare word.
    pub fn words(self, words: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { words: Some(words.into_iter().map(Into::into).collect()), ..self }
    }

    /// The spoken words of `lm`. If its file does not list them, they are those of this list that it has.
    fn model_words<'a>(&'a self, lm: &'a NgramLm) -> impl Iterator<Item = &'a str> + Clone {
        let listed = self.words.iter().flatten().map(String::as_str);
        let found = listed.take_while(|_| !lm.lists_words()).filter(|word| lm.contains(word));
        lm.words().chain(found).filter(is_spoken)
    }

    /// Whether the model has a useful number of words in each case.
    pub(super) fn is_cased(&self, lm: &NgramLm) -> bool {
        let words = self.model_words(lm).filter(|word| !is_tag(word));
        let is_common = |case: fn(char) -> bool| {
            100 * words.clone().filter(|word| word.contains(case)).count() >= words.clone().count()
        };
        is_common(char::is_uppercase) && is_common(char::is_lowercase)
    }
}

pub(super) enum LmWords {
    Words(Lexicon),
    /// The model's id of each class.
    Tokens(Vec<WordId>),
    /// The model's id of each letter that it has, and perhaps of the word boundary.
    Letters(HashMap<Letter, WordId>),
}

/// Models and Kaldi's word tables list symbols that are never written.
fn is_spoken(word: &&str) -> bool {
    !Grammar::is_marker(word) && !matches!(*word, "<unk>" | "<UNK>" | "!SIL" | "<SPOKEN_NOISE>")
}

impl LmWords {
    pub(super) fn new(
        lm: &NgramLm,
        alphabet: &Alphabet,
        vocabulary: &LmVocabulary,
        warnings: &mut Vec<SearchWarning>,
    ) -> Result<Self> {
        let model_words = vocabulary.model_words(lm);
        let size = if lm.lists_words() {
            model_words.clone().count()
        } else {
            lm.num_words().saturating_sub(3)
        };
        let matches = Matches::new(lm, alphabet, size);
        let unit = vocabulary.unit.unwrap_or_else(|| matches.likely_unit(alphabet));
        // pyctcdecode's users list the model's own vocabulary, which changes nothing.
        let differs = |words: &Vec<String>| !is_within(model_words.clone(), words);
        if unit != LmUnit::Word && vocabulary.words.as_ref().is_some_and(differs) {
            warnings.push(SearchWarning::WordsUnused);
        }
        match (unit, &vocabulary.words) {
            (_, Some(words)) if words.is_empty() => Err(TextError::Empty("words").into()),
            (LmUnit::Word, None) if !lm.lists_words() => Err(KenlmError::NoWords.into()),
            (LmUnit::Word, None) => {
                Lexicon::new(model_words, lm, alphabet, warnings).map(Self::Words)
            }
            (LmUnit::Word, Some(words)) => {
                let listed = words.iter().map(String::as_str).filter(is_spoken);
                let listed = in_case_of_model(listed, model_words, lm);
                Lexicon::new(listed.into_iter(), lm, alphabet, warnings).map(Self::Words)
            }
            (LmUnit::Token, _) if distinct(&matches.tokens) > 0 => Ok(Self::Tokens(matches.tokens)),
            (LmUnit::Letter, _) if !matches.letters.is_empty() => {
                Ok(Self::Letters(matches.letters))
            }
            _ => Err(DecodeError::NoSharedToken.into()),
        }
    }
}

fn is_within<'a>(mut some: impl Iterator<Item = &'a str>, all: &[String]) -> bool {
    let all: HashSet<_> = all.iter().map(String::as_str).collect();
    some.all(|word| all.contains(word))
}

/// Replaces each listed word that the model has only in another case with the model's spelling.
fn in_case_of_model<'a>(
    listed: impl Iterator<Item = &'a str>,
    model_words: impl Iterator<Item = &'a str>,
    lm: &NgramLm,
) -> Vec<&'a str> {
    let (mut words, lacking): (Vec<_>, Vec<_>) = listed.partition(|word| lm.contains(word));
    if !lacking.is_empty() {
        let by_lower_case: HashMap<_, _> =
            model_words.map(|word| (word.to_lowercase(), word)).collect();
        words.extend(
            lacking.iter().map(|word| by_lower_case.get(&word.to_lowercase()).unwrap_or(word)),
        );
    }
    words
}

/// The tokens and the letters that are words of the model.
struct Matches {
    /// The model's id of each class, by name or in NeMo's encoding.
    tokens: Vec<WordId>,
    letters: HashMap<Letter, WordId>,
    /// The number of the model's spoken words.
    size: usize,
}

impl Matches {
    fn new(lm: &NgramLm, alphabet: &Alphabet, size: usize) -> Self {
        let (tokenizer, classes) = (&alphabet.tokenizer, 0..alphabet.num_classes() as Label);
        let of_char = |c: char| lm.id(c.encode_utf8(&mut [0; 4]));
        let in_any_case = |name: &str| {
            let names = [name.into(), name.to_lowercase(), name.to_uppercase()];
            names.iter().map(|name| lm.id(name)).find(|&id| id != UNKNOWN_WORD)
        };
        let letters = classes
            .clone()
            .flat_map(|class| alphabet.letters_of(class))
            .map(|letter| letter.written);
        let letter_id = |letter| Some((letter, in_any_case(&char::from_u32(letter)?.to_string())?));
        let mut letters: HashMap<_, _> =
            letters.collect::<HashSet<_>>().into_iter().filter_map(letter_id).collect();
        let space = space_of(lm, alphabet, size, letters.values().copied().collect());
        letters.extend(space.map(|id| (BOUNDARY, id)));

        let by_name = |class| {
            let named = tokenizer.table().symbol(class).filter(is_spoken).and_then(in_any_case);
            named.or(space.filter(|_| Some(class) == tokenizer.delimiter())).unwrap_or(UNKNOWN_WORD)
        };
        let encoded =
            |class: Label| char::from_u32(class + NEMO_OFFSET).map_or(UNKNOWN_WORD, of_char);
        let (named, encoded): (Vec<_>, Vec<_>) = classes.map(|c| (by_name(c), encoded(c))).unzip();
        let may_be_encoded = ('!'..'d').all(|c| of_char(c) == UNKNOWN_WORD);
        let tokens =
            if may_be_encoded && distinct(&encoded) > distinct(&named) { encoded } else { named };
        Self { tokens, letters, size }
    }

    fn likely_unit(&self, alphabet: &Alphabet) -> LmUnit {
        let are_nearly_all = |count: usize| 10 * count >= 9 * self.size;
        let known = || {
            (0..)
                .zip(&self.tokens)
                .filter(|&(_, &id)| id != UNKNOWN_WORD)
                .map(|(class, _)| alphabet.letters_of(class))
        };
        let has_boundary = alphabet.tokenizer.is_unspaced()
            || known().flatten().any(|letter| letter.written == BOUNDARY);
        let has_pieces = *alphabet.tokenizer.word_mark() != WordMark::None;
        let are_pieces = !has_pieces || known().any(|letters| letters.len() > 1);
        // In a script without spaces, a letter is a word.
        let is_of_alphabet =
            |&&letter: &&Letter| !char::from_u32(letter).is_some_and(is_unspaced_script);
        let alphabet_size = self.letters.keys().filter(is_of_alphabet).count();
        let are_letters = are_nearly_all(distinct(self.letters.values()))
            && 2 * alphabet_size > self.letters.len()
            && (self.letters.contains_key(&BOUNDARY) || self.size >= MIN_LETTERS);
        match are_nearly_all(distinct(&self.tokens)) {
            true if are_pieces && (has_boundary || are_letters) => LmUnit::Token,
            _ if are_letters => LmUnit::Letter,
            _ => LmUnit::Word,
        }
    }
}

/// The word by which a model of `letters` writes the space. It is a usual one or, failing that, the
/// likeliest that is no letter, if that is as common as a space is.
fn space_of(
    lm: &NgramLm,
    alphabet: &Alphabet,
    size: usize,
    letters: HashSet<WordId>,
) -> Option<WordId> {
    const RAREST_SPACE: f32 = -4.0;
    let tokenizer = &alphabet.tokenizer;
    let own = tokenizer.delimiter().and_then(|id| tokenizer.table().symbol(id));
    let is_other = |id: &WordId| *id != UNKNOWN_WORD && !letters.contains(id);
    let usual = own.into_iter().chain(SPACES).map(|name| lm.id(name)).find(is_other);
    usual.or_else(|| {
        let are_letters = letters.len() >= MIN_LETTERS && 10 * (letters.len() + 1) >= 9 * size;
        let signs = lm.words().take_while(|_| are_letters).filter(is_spoken);
        let signs = signs
            .filter(|word| word.chars().nth(1).is_some() || !word.contains(char::is_alphanumeric));
        let scored =
            signs.map(|word| lm.id(word)).filter(is_other).map(|id| (lm.query(&[id]).score, id));
        Some(
            scored.filter(|&(score, _)| score > RAREST_SPACE).max_by(|a, b| a.0.total_cmp(&b.0))?.1,
        )
    })
}

fn distinct<'a>(ids: impl IntoIterator<Item = &'a WordId>) -> usize {
    ids.into_iter().filter(|&&id| id != UNKNOWN_WORD).collect::<HashSet<_>>().len()
}
