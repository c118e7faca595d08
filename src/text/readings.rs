//! A user's list of how words are spoken.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use crate::{Encoding, Error, Input, LineReader, Place, Result, TextError};

/// The ways in which words are spoken otherwise than they are written, such as `1865` or `M.`. Letter
/// case does not matter, and a word may have several.
#[derive(Clone, Debug, Default)]
pub struct Readings(Arc<HashMap<String, Vec<String>>>);

impl Readings {
    /// Reads lines of a written word and the words that are spoken for it.
    ///
    /// # Errors
    /// Fails if the file cannot be read or is empty, or if a line has one word only.
    pub fn read(path: impl AsRef<Path>, encoding: &'static Encoding) -> Result<Self> {
        let (mut lines, mut pairs) = (LineReader::new(Input::open(&path)?, encoding), Vec::new());
        while let Some(line) = lines.next_line()? {
            let text = line.text.trim();
            let pair = text.split_once('\t').or_else(|| text.split_once(char::is_whitespace));
            let pair = pair.filter(|(written, _)| !written.trim().contains(char::is_whitespace));
            let (written, spoken) =
                pair.ok_or_else(|| line.unexpected("one word, and then how it is spoken"))?;
            pairs.push((written.trim().to_owned(), spoken.trim().to_owned()));
        }
        match pairs.is_empty() {
            true => Err(Error::at(Place::file(path), TextError::Empty("readings"))),
            false => Ok(pairs.into_iter().collect()),
        }
    }

    pub(super) fn of(&self, word: &str) -> &[String] {
        let find = |word: &str| self.0.get(&word.to_lowercase());
        let found =
            (!self.0.is_empty()).then(|| find(word).or_else(|| find(word.strip_suffix('.')?)));
        found.flatten().map_or(&[], Vec::as_slice)
    }
}

/// From pairs of a written word and its spoken words.
impl<W: AsRef<str>, S: Into<String>> FromIterator<(W, S)> for Readings {
    fn from_iter<I: IntoIterator<Item = (W, S)>>(pairs: I) -> Self {
        let mut all: HashMap<String, Vec<String>> = HashMap::default();
        for (written, spoken) in pairs {
            all.entry(written.as_ref().to_lowercase()).or_default().push(spoken.into());
        }
        Self(all.into())
    }
}
