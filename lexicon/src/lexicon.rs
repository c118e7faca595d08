//! Words and their pronunciations.

use std::path::Path;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::symbols::is_disambiguation;
use crate::{ErrorKind, LineReader, Place, Result};

/// One way to spell a word in the model's units.
#[derive(Clone, Debug, PartialEq)]
pub struct Pronunciation {
    word: Box<str>,
    /// Joined by single spaces: one allocation, not one for each unit.
    units: Box<str>,
}

impl Pronunciation {
    /// The word.
    pub fn word(&self) -> &str {
        &self.word
    }

    /// Its phones, characters or pieces. There is at least one.
    pub fn units(&self) -> impl Iterator<Item = &str> + Clone {
        self.units.split(' ')
    }
}

/// A pronouncing dictionary, in the order of its file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lexicon {
    entries: Vec<Pronunciation>,
    entries_of_word: IndexMap<Box<str>, Vec<usize>, RandomState>,
}

impl Lexicon {
    /// Reads an icefall or Kaldi `lexicon.txt`: lines of a word and its units, parted by spaces or
    /// tabs. A word is repeated for each further pronunciation.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let mut lines = LineReader::open(&path)?;
        let mut lexicon = Self::default();
        while let Some(line) = lines.next_line()? {
            let fields: Vec<&str> = line.text.split_ascii_whitespace().collect();
            let [word, units @ ..] = fields.as_slice() else { continue };
            if units.is_empty() {
                return Err(line.unexpected("a word and its pronunciation"));
            }
            if *word == "<eps>" || is_disambiguation(word) {
                let symbol = word.to_string();
                return Err(ErrorKind::Reserved { role: "a word", symbol }.at(line.place()));
            }
            lexicon.push(Pronunciation { word: (*word).into(), units: units.join(" ").into() });
        }
        if lexicon.is_empty() {
            return Err(ErrorKind::Empty("words").at(Place::file(path)));
        }
        Ok(lexicon)
    }

    fn push(&mut self, entry: Pronunciation) {
        let variants = self.entries_of_word.entry(entry.word.clone()).or_default();
        variants.push(self.entries.len());
        self.entries.push(entry);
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
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Pronunciation> {
        self.entries.iter()
    }

    /// The distinct words, in the order in which they first appear.
    pub fn words(&self) -> impl ExactSizeIterator<Item = &str> {
        self.entries_of_word.keys().map(|word| &**word)
    }

    /// The pronunciations of `word`, in file order. An unlisted word has none.
    pub fn pronunciations(&self, word: &str) -> impl ExactSizeIterator<Item = &Pronunciation> {
        let positions = self.entries_of_word.get(word).map_or(&[][..], Vec::as_slice);
        positions.iter().map(|&position| &self.entries[position])
    }
}
