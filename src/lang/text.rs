//! The words and characters of a training text.

use std::path::Path;

use crate::corpus::{ReadOptions, Transcripts};
use crate::{Error, LineReader, Place, Result, TextError, WordList};

/// Collects the words of a UTF-8 text that has no keys.
///
/// # Errors
/// Fails if the file cannot be read, has no words, or contains `<eps>` or a disambiguation symbol.
#[doc(hidden)]
pub fn words_of_text(path: impl AsRef<Path>) -> Result<WordList> {
    let mut lines = LineReader::open(&path)?;
    let mut list = WordList::default();
    while let Some(line) = lines.next_line()? {
        list.add(line.text).map_err(|error| Error::at(line.place(), error.into_parts().1))?;
    }
    not_empty(list, path.as_ref())
}

/// Collects the words of transcripts, without their keys.
///
/// # Errors
/// Fails if the transcripts cannot be read, are malformed, have no words, or contain `<eps>` or a
/// disambiguation symbol.
#[doc(hidden)]
pub fn words_of_transcripts(path: impl AsRef<Path>, options: &ReadOptions) -> Result<WordList> {
    let mut list = WordList::default();
    for transcript in Transcripts::open(&path, options)? {
        let transcript = transcript?;
        let added = list.add(transcript.text());
        added.map_err(|error| Error::at(transcript.place(), error.into_parts().1))?;
    }
    not_empty(list, path.as_ref())
}

fn not_empty(list: WordList, path: &Path) -> Result<WordList> {
    match list.is_empty() {
        true => Err(Error::at(Place::file(path), TextError::Empty("words"))),
        false => Ok(list),
    }
}
