//! Word tables (`words.txt`) and their reserved symbols.

use std::path::Path;

use foldhash::HashSet;

use super::{SymbolTable, is_disambiguation, json, read};
use crate::{ErrorKind, LineReader, Result};

/// icefall's non-speech and OOV words, which are not spelled out letter by letter.
const NON_SPEECH: [&str; 3] = ["!SIL", "<SPOKEN_NOISE>", "<UNK>"];
const AFTER_WORDS: [&str; 3] = ["#0", "<s>", "</s>"];
const SHORT_BYTES: usize = 16;

impl SymbolTable {
    /// Numbers words as icefall does: `<eps>`, the distinct words in code-point order, `#0`, `<s>`
    /// and `</s>`. Those four may be among `words`.
    ///
    /// # Errors
    /// Fails only if there are more words than [`MAX_ID`](crate::MAX_ID) allows.
    #[doc(hidden)]
    pub fn of_words<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        number(&[], words.into_iter().filter(|word| !is_reserved_word(word)).collect())
    }

    /// Reads a word table with explicit ids. A bare list is rejected, since other files refer to
    /// the ids.
    #[doc(hidden)]
    pub fn read_numbered(path: impl AsRef<Path>) -> Result<Self> {
        read::numbered_table(LineReader::open(path)?)
    }

    /// Whether the file at `path` is this table. Looking does not make that file an input.
    #[doc(hidden)]
    pub fn is_stored_at(&self, path: &Path) -> bool {
        crate::opened::unnoted(|| Self::read_numbered(path))
            .is_ok_and(|stored| stored.iter().eq(self.iter()))
    }

    /// Reads a word table, or a list with one word per line, which is numbered like a [`WordList`].
    /// The format is detected from the first line.
    ///
    /// # Errors
    /// Fails if the file cannot be read, is empty or malformed, or repeats a symbol or an id of a
    /// table, or if a list contains `<eps>` or a disambiguation symbol.
    #[doc(hidden)]
    pub fn read_words(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::read_words_and_form(path)?.0)
    }

    /// As [`read_words`](Self::read_words), and tells whether the file gave the ids.
    #[doc(hidden)]
    pub fn read_words_and_form(path: impl AsRef<Path>) -> Result<(Self, bool)> {
        let mut lines = LineReader::open(path)?;
        let is_word = |line: &str| !line.trim().contains(char::is_whitespace);
        if !lines
            .peek_line()?
            .is_some_and(|line| is_word(line.text) && !json::opens_json(line.text))
        {
            return Ok((read::numbered_table(lines)?, true));
        }
        let mut list = WordList::default();
        while let Some(line) = lines.next_line()? {
            if !is_word(line.text) {
                return Err(line.unexpected("one word, as on the first line"));
            }
            list.add(line.text).map_err(|error| error.into_parts().1.at(line.place()))?;
        }
        Ok((list.table()?, false))
    }

    /// Adds any of the reserved words that are missing: `<eps>` with the id 0, and `#0`, `<s>` and
    /// `</s>` after the largest id.
    ///
    /// # Errors
    /// Fails if the id 0 belongs to a word other than `<eps>`, if `<eps>` has another id, or if a
    /// new id would exceed [`MAX_ID`](crate::MAX_ID).
    #[doc(hidden)]
    pub fn with_reserved_words(&self) -> Result<Self> {
        if let Some(word) = self.symbol(0).filter(|&word| word != "<eps>") {
            return Err(ErrorKind::WordZero { word: word.into() }.into());
        }
        let next_id = self.iter().next_back().map_or(1, |(_, id)| id + 1);
        let last = AFTER_WORDS.into_iter().filter(|word| self.id(word).is_none()).zip(next_id..);
        let listed = self.iter().filter(|&(_, id)| id != 0);
        Self::from_pairs([("<eps>", 0)].into_iter().chain(listed).chain(last))
    }

    /// Checks that k2 could read this table back from a file.
    ///
    /// # Errors
    /// Fails if a symbol is empty, or contains white space or a character that k2 splits on.
    #[doc(hidden)]
    pub fn check_portable(&self) -> Result<()> {
        Ok(self.iter().try_for_each(|(symbol, _)| check_portable(symbol))?)
    }
}

fn number(first: &[&str], mut words: Vec<&str>) -> Result<SymbolTable> {
    words.sort();
    words.dedup();
    let start = ["<eps>"].iter().chain(first).copied();
    SymbolTable::from_symbols(start.chain(words).chain(AFTER_WORDS))
}

/// Collects the distinct words of texts.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct WordList {
    /// Padded with NUL, which no word has. They lie in the table itself, which saves a cache miss.
    short_words: HashSet<[u8; SHORT_BYTES]>,
    long_words: HashSet<Box<str>>,
    /// Those of the last text.
    keys: Vec<[u8; SHORT_BYTES]>,
    /// In order of first appearance.
    characters: indexmap::IndexSet<char, foldhash::fast::RandomState>,
}

impl WordList {
    /// Adds the words of `text`, split on white space.
    ///
    /// # Errors
    /// Fails on `<eps>` or a disambiguation symbol such as `#0`.
    #[doc(hidden)]
    pub fn add(&mut self, text: &str) -> Result<()> {
        let words = text.split(is_separator).filter(|word| !word.is_empty());
        if self.has_short_words(words.clone()) {
            return Ok(());
        }
        for word in words {
            if word == "<eps>" || is_disambiguation(word) {
                return Err(ErrorKind::Reserved { role: "a word", symbol: word.into() }.into());
            }
            let is_new = match word.len() {
                ..=SHORT_BYTES => self.short_words.insert(padded(word)),
                _ => !self.long_words.contains(word) && self.long_words.insert(word.into()),
            };
            if is_new {
                self.characters.extend(word.chars());
            }
        }
        Ok(())
    }

    /// Most texts have no new word. Looked up in one run, their words wait for memory together.
    fn has_short_words<'a>(&mut self, words: impl Iterator<Item = &'a str>) -> bool {
        self.keys.clear();
        for word in words {
            if word.len() > SHORT_BYTES {
                return false;
            }
            self.keys.push(padded(word));
        }
        self.keys.iter().all(|key| self.short_words.contains(key))
    }

    /// Whether there are no words.
    pub fn is_empty(&self) -> bool {
        self.characters.is_empty()
    }

    /// The distinct characters of the words, in the order in which they first appeared.
    #[doc(hidden)]
    pub fn characters(&self) -> impl ExactSizeIterator<Item = char> {
        self.characters.iter().copied()
    }

    /// Numbers the words as icefall's recipes for characters and pieces do: `<eps>`, `!SIL`,
    /// `<SPOKEN_NOISE>`, `<UNK>`, the others in code-point order, `#0`, `<s>` and `</s>`.
    ///
    /// # Errors
    /// Fails only if there are more words than [`MAX_ID`](crate::MAX_ID) allows.
    #[doc(hidden)]
    pub fn table(&self) -> Result<SymbolTable> {
        let mut short = Vec::from_iter(self.short_words.iter().copied());
        // Numbers sort faster than strings, and the sort of all words then finds this run.
        short.sort_unstable_by_key(|&bytes| u128::from_be_bytes(bytes));
        let short = short.iter().flat_map(|bytes| str::from_utf8(bytes));
        let short = short.map(|word| word.trim_end_matches('\0'));
        let words = short.chain(self.long_words.iter().map(|word| &**word));
        number(&NON_SPEECH, words.filter(|word| !is_special_word(word)).collect())
    }
}

fn padded(word: &str) -> [u8; SHORT_BYTES] {
    let mut bytes = [0; SHORT_BYTES];
    bytes[..word.len()].copy_from_slice(word.as_bytes());
    bytes
}

/// Whether `symbol` is reserved in word tables.
pub(crate) fn is_reserved_word(symbol: &str) -> bool {
    is_marker(symbol) || is_disambiguation(symbol)
}

/// Whether `symbol` is epsilon or a sentence boundary.
pub(crate) fn is_marker(symbol: &str) -> bool {
    matches!(symbol, "<eps>" | "<s>" | "</s>")
}

/// Whether `word` is a reserved or non-speech symbol, which must not be spelled out.
pub(crate) fn is_special_word(word: &str) -> bool {
    NON_SPEECH.contains(&word) || is_reserved_word(word)
}

/// The characters that a symbol cannot contain. k2 splits lines with Python, which treats four
/// control characters as white space, and our reader strips a byte order mark from a line's start.
fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\0' | '\x1c'..='\x1f' | '\u{feff}')
}

pub(crate) fn check_portable(symbol: &str) -> Result<(), ErrorKind> {
    match symbol.is_empty() || symbol.contains(is_separator) {
        true => Err(ErrorKind::SpaceInSymbol { symbol: symbol.into() }),
        false => Ok(()),
    }
}
