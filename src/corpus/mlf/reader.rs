//! Reading an MLF from start to end.

use std::path::Path;

use ctcgraph_lexicon::LineReader;
use encoding_rs::Encoding;

use super::label::LabelParser;
use super::{
    HEADER, MlfEntry, MlfItem, file_pattern_of, is_terminator, opens_entry, redirection_of,
};
use crate::corpus::{CorpusError, OnFault, ReadOptions};
use crate::{Error, Input, Place, Result, TextError};

/// Streams all that an MLF holds: levels, scores, alternatives and redirections.
///
/// [`Transcripts`](crate::corpus::Transcripts) is simpler where only the words matter.
#[derive(Debug)]
#[doc(hidden)]
pub struct MlfReader {
    lines: LineReader,
    encoding: &'static Encoding,
}

impl MlfReader {
    /// Opens the file at `path`, as [`Input::open`] does.
    ///
    /// # Errors
    /// Fails if the file cannot be opened, or as [`new`](Self::new) does.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        Self::new(Input::open(path)?, options)
    }

    /// Reads from `input`.
    ///
    /// # Errors
    /// Fails if the input cannot be read, is empty, or does not start with `#!MLF!#`.
    #[doc(hidden)]
    pub fn new(input: Input, options: &ReadOptions) -> Result<Self> {
        let whole = Place::File(input.path().clone());
        let mut lines = LineReader::new(input, options.encoding);
        match lines.peek_line()? {
            None => Err(Error::at(whole, TextError::Empty("labels"))),
            Some(first) if first.text.trim() != HEADER => Err(first.unexpected(HEADER).into()),
            Some(_) => Ok(Self::from_lines(lines, options.encoding)),
        }
    }

    pub(in crate::corpus) fn from_lines(lines: LineReader, encoding: &'static Encoding) -> Self {
        Self { lines, encoding }
    }

    pub(in crate::corpus) fn input(&self) -> &Input {
        self.lines.input()
    }

    /// The next item. `on_fault` is called with the pattern of each malformed entry before it.
    pub(in crate::corpus) fn read(&mut self, on_fault: OnFault) -> Result<Option<MlfItem>> {
        let mut is_recovering = false;
        while let Some(line) = self.lines.next_line()? {
            let text = line.text.trim();
            if let Some(pattern) = file_pattern_of(text) {
                let (pattern, number) = (pattern.to_owned(), line.number);
                match self.read_entry(&pattern, number)? {
                    Ok(entry) => return Ok(Some(MlfItem::Entry(entry))),
                    Err(fault) => on_fault(Some(&pattern), fault)?,
                }
                is_recovering = false;
            } else if let Some(redirection) = redirection_of(text) {
                return Ok(Some(MlfItem::Redirection(redirection)));
            } else if text != HEADER && !std::mem::replace(&mut is_recovering, true) {
                // Concatenated files repeat the header. Any other stray line is reported once per
                // run.
                on_fault(None, line.unexpected("a file name in double quotes").into())?;
            }
        }
        Ok(None)
    }

    /// Consumes a whole entry, even a malformed one. The inner error is the parse error.
    fn read_entry(&mut self, pattern: &str, line: u64) -> Result<Result<MlfEntry>> {
        let mut labels = LabelParser::new(self.encoding);
        let (mut parsed, mut last_line) = (Ok(()), line);
        while let Some(next) = self.lines.peek_line()? {
            last_line = next.number;
            let text = next.text.trim();
            if text == HEADER || opens_entry(text, pattern) {
                break;
            }
            let is_last = is_terminator(text);
            if !is_last {
                parsed = parsed.and_then(|()| labels.add(next));
            }
            self.lines.next_line()?;
            if is_last {
                let alternatives = labels.finish();
                return Ok(parsed.map(|()| MlfEntry {
                    pattern: pattern.into(),
                    alternatives,
                    line,
                }));
            }
        }
        let cause = CorpusError::UnclosedEntry { pattern: pattern.into(), line };
        Ok(parsed.and(Err(Error::at(Place::Line(self.input().path().clone(), last_line), cause))))
    }
}

/// Stop at the first error.
impl Iterator for MlfReader {
    type Item = Result<MlfItem>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read(&mut |_, error| Err(error)).transpose()
    }
}

impl MlfEntry {
    /// Reads a `.lab` or `.rec` file, which has only label lines. Its path becomes the pattern.
    ///
    /// # Errors
    /// Fails if the file cannot be read, a label line is malformed, or there are over 1,000,000
    /// labels.
    pub fn read_label_file(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        let lines = LineReader::new(Input::open(path)?, options.encoding);
        read_label_file(lines, path.to_string_lossy().into_owned(), options.encoding)
    }
}

pub(in crate::corpus) fn read_label_file(
    mut lines: LineReader,
    pattern: String,
    encoding: &'static Encoding,
) -> Result<MlfEntry> {
    let mut labels = LabelParser::new(encoding);
    let mut ends_with_dot = false;
    while let Some(line) = lines.next_line()? {
        ends_with_dot = line.text.trim() == ".";
        labels.add(line)?;
    }
    let mut alternatives = labels.finish();
    // A file that was cut out of an MLF keeps the terminator.
    if let Some(labels) = alternatives.last_mut().filter(|_| ends_with_dot) {
        labels.pop();
    }
    Ok(MlfEntry { pattern, alternatives, line: 1 })
}
