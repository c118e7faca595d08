//! The pronunciation lexicon.

mod edit;
mod headwords;
mod options;
mod problems;
mod read;

use std::fmt;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashMapExt};
use indexmap::{IndexMap, IndexSet};

pub use options::{LexiconFormat, LexiconOptions};
pub use problems::{WordFault, WordProblem, WordProblems};

use crate::symbols::{check_portable, is_disambiguation, is_marker, is_reserved_word};
use crate::{Error, ErrorKind, Place, Result};

/// Limits one entry, since each unit adds a state to every graph that uses the word.
const MAX_ENTRY_BYTES: usize = 1 << 20;

/// One pronunciation of a word, as a sequence of the model's units.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Pronunciation {
    /// The word and its units, joined by single spaces, so that an entry is one allocation.
    text: Box<str>,
    word_len: usize,
    probability: f64,
    line: Option<u64>,
}

impl Pronunciation {
    /// The word.
    pub fn word(&self) -> &str {
        &self.text[..self.word_len]
    }

    /// Its phones, characters or pieces. There is at least one.
    pub fn units(&self) -> impl Iterator<Item = &str> + Clone {
        self.joined_units().split(' ')
    }

    /// The pronunciation probability, in (0, 1]. Those of one word need not sum to 1.
    pub fn probability(&self) -> f64 {
        self.probability
    }

    fn joined_units(&self) -> &str {
        &self.text[self.word_len + 1..]
    }

    fn new<'a>(
        word: &str,
        units: impl Iterator<Item = &'a str> + Clone,
        probability: f64,
    ) -> Result<Self, ErrorKind> {
        check_word(word)?;
        if !(probability > 0.0 && probability <= 1.0) {
            return Err(ErrorKind::BadProbability { found: probability.to_string() });
        }
        let length = word.len() + units.clone().map(|unit| unit.len() + 1).sum::<usize>();
        if length > MAX_ENTRY_BYTES {
            return Err(ErrorKind::beyond("a word with its units", MAX_ENTRY_BYTES, "bytes"));
        }
        let mut text = String::with_capacity(length);
        text.push_str(word);
        for unit in units {
            check_portable(unit)?;
            if unit == "<eps>" || is_disambiguation(unit) {
                return Err(ErrorKind::Reserved { role: "a unit", symbol: unit.into() });
            }
            text.extend([" ", unit]);
        }
        if length == word.len() {
            return Err(ErrorKind::syntax("a word and its pronunciation", word));
        }
        Ok(Self { text: text.into(), word_len: word.len(), probability, line: None })
    }
}

/// Formats the entry as a line of icefall's `lexicon.txt`.
impl fmt::Display for Pronunciation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The source line number is ignored.
impl PartialEq for Pronunciation {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text && self.probability == other.probability
    }
}

fn check_word(word: &str) -> Result<(), ErrorKind> {
    match is_reserved_word(word) {
        true => Err(ErrorKind::Reserved { role: "a word", symbol: word.into() }),
        false => check_portable(word),
    }
}

/// A pronouncing dictionary, in the order of its file.
///
/// Words and units never contain white space, and are never reserved symbols such as `<eps>`.
#[derive(Clone, Debug, Default)]
pub struct Lexicon {
    entries: Vec<Pronunciation>,
    /// Built lazily, since graph compilation uses ids and does not need it.
    entries_of_word: OnceLock<IndexMap<Box<str>, Vec<usize>, RandomState>>,
    path: Option<Arc<Path>>,
    problems: WordProblems,
}

impl Lexicon {
    /// Reads an icefall or Kaldi `lexicon.txt`: lines of a word and its units, separated by spaces
    /// or tabs. A word is repeated for each further pronunciation.
    ///
    /// # Errors
    /// Fails if the file cannot be read, has no usable entry, has a malformed line or a reserved
    /// symbol, or looks like another [`LexiconFormat`].
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_with(path, &LexiconOptions::default())
    }

    /// Reads a dictionary in any [`LexiconFormat`].
    ///
    /// # Errors
    /// Fails as [`read`](Self::read) does, and on a probability outside (0, 1] or an undecodable
    /// escape.
    pub fn read_with(path: impl AsRef<Path>, options: &LexiconOptions) -> Result<Self> {
        read::lexicon(path.as_ref(), options)
    }

    /// Makes a lexicon of words, each with its units and its probability. As in a file, `<eps>`,
    /// `<s>` and `</s>` are left out, and listed among the [`problems`](Self::problems).
    ///
    /// # Errors
    /// Fails if a symbol is reserved, is empty or contains white space, if a word has no units or
    /// its entry exceeds 1 MiB, or if a probability is outside (0, 1].
    pub fn from_entries<W: AsRef<str>, U: AsRef<str>>(
        entries: impl IntoIterator<Item = (W, impl IntoIterator<Item = U>, f64)>,
    ) -> Result<Self> {
        let mut lexicon = Self::default();
        for (word, units, probability) in entries {
            if is_marker(word.as_ref()) {
                lexicon.problems.push(word.as_ref(), None, WordFault::Marker);
                continue;
            }
            let units: Vec<U> = units.into_iter().collect();
            let units = units.iter().map(U::as_ref);
            lexicon.entries.push(Pronunciation::new(word.as_ref(), units, probability)?);
        }
        Ok(lexicon)
    }

    /// The number of pronunciations.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Every pronunciation, in file order.
    #[doc(hidden)]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Pronunciation> + Clone {
        self.entries.iter()
    }

    /// The distinct words, in the order in which they first appear.
    #[doc(hidden)]
    pub fn words(&self) -> impl ExactSizeIterator<Item = &str> {
        self.entries_of_word().keys().map(|word| &**word)
    }

    /// The distinct units, in the order in which they first appear.
    #[doc(hidden)]
    pub fn units(&self) -> impl ExactSizeIterator<Item = &str> {
        let units: IndexSet<_, RandomState> = self.iter().flat_map(Pronunciation::units).collect();
        units.into_iter()
    }

    /// The pronunciations of `word`, in file order. An unlisted word has none.
    #[doc(hidden)]
    pub fn pronunciations(&self, word: &str) -> impl ExactSizeIterator<Item = &Pronunciation> {
        let positions = self.entries_of_word().get(word).map_or(&[][..], Vec::as_slice);
        positions.iter().map(|&position| &self.entries[position])
    }

    /// The entries that were left out.
    #[doc(hidden)]
    pub fn problems(&self) -> &WordProblems {
        &self.problems
    }

    /// The number `k` of each pronunciation's disambiguation symbol `#k`, numbered as in icefall. A
    /// pronunciation needs one if it equals another or is a prefix of another; without them the
    /// lexicon WFST could not be determinized.
    #[doc(hidden)]
    pub fn disambiguation(&self) -> Vec<Option<u32>> {
        let mut sorted: Vec<&str> = self.iter().map(Pronunciation::joined_units).collect();
        // The space sorts first, so that a sequence directly precedes those that it is a prefix of.
        let rank = |byte: u8| if byte == b' ' { 0 } else { byte };
        sorted.sort_unstable_by(|a, b| a.bytes().map(rank).cmp(b.bytes().map(rank)));
        let mut counters = HashMap::new();
        for pair in sorted.windows(2) {
            let rest = pair[1].strip_prefix(pair[0]);
            if rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' ')) {
                counters.insert(pair[0], 0);
            }
        }
        let number = |entry: &Pronunciation| {
            let counter = counters.get_mut(entry.joined_units())?;
            *counter += 1;
            Some(*counter)
        };
        self.iter().map(number).collect()
    }

    /// Writes icefall's `lexicon.txt`, which has no probabilities.
    ///
    /// # Errors
    /// Fails if writing to `out` fails.
    pub fn write(&self, mut out: impl Write) -> Result<()> {
        let written = self.iter().try_for_each(|entry| writeln!(out, "{entry}"));
        Ok(written.map_err(ErrorKind::Io)?)
    }

    /// Makes an error located at the line of `entry`, if that came from a file.
    #[doc(hidden)]
    pub fn error(&self, entry: &Pronunciation, cause: ErrorKind) -> Error {
        match self.path.clone().zip(entry.line) {
            Some((path, line)) => cause.at(Place::Line(path, line)),
            None => cause.into(),
        }
    }

    fn entries_of_word(&self) -> &IndexMap<Box<str>, Vec<usize>, RandomState> {
        self.entries_of_word.get_or_init(|| {
            let mut index = IndexMap::<Box<str>, Vec<usize>, _>::default();
            for (position, entry) in self.iter().enumerate() {
                index.entry(entry.word().into()).or_default().push(position);
            }
            index
        })
    }
}

/// Equal lexicons have the same pronunciations in the same order.
impl PartialEq for Lexicon {
    fn eq(&self, other: &Self) -> bool {
        self.entries == other.entries
    }
}
