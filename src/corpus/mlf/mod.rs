//! HTK's master label files.

mod fields;
mod label;

use std::path::Path;
use std::sync::Arc;

use ctcgraph_lexicon::LineReader;
use encoding_rs::Encoding;

use super::{CorpusError, Level, ReadOptions};
use crate::{Error, Input, Place, Result};
pub(super) use label::MlfLabel;

pub(super) const HEADER: &str = "#!MLF!#";

/// A pattern and its labels.
pub(super) struct MlfEntry {
    pub(super) pattern: String,
    /// Complete transcriptions, best first. There is at least one.
    alternatives: Vec<Vec<MlfLabel>>,
    pub(super) path: Arc<Path>,
    pub(super) line: u64,
}

impl MlfEntry {
    /// The labels that `level` picks from the first alternative.
    pub(super) fn best_at(&self, level: Option<Level>) -> Result<impl Iterator<Item = &MlfLabel>> {
        let labels = &self.alternatives[0];
        let error = |line, cause| Error::at(Place::Line(self.path.clone(), line), cause);
        let wanted = match level {
            Some(Level::All) => None,
            Some(Level::Number(number)) => Some(number.get()),
            None => match labels.iter().find(|label| label.level > 1 && label.start.is_none()) {
                Some(label) => return Err(error(label.line, CorpusError::AmbiguousLevel)),
                None => Some(1),
            },
        };
        let highest = labels.iter().map(|label| label.level).max();
        if let Some((level, highest)) =
            wanted.zip(highest).filter(|(level, highest)| level > highest)
        {
            return Err(error(self.line, CorpusError::NoSuchLevel { level, highest }));
        }
        Ok(labels.iter().filter(move |label| wanted.is_none_or(|level| level == label.level)))
    }
}

pub(super) struct MlfReader {
    lines: LineReader,
    /// What the bytes of octal escapes mean.
    encoding: &'static Encoding,
}

impl MlfReader {
    pub(super) fn new(lines: LineReader, options: &ReadOptions) -> Self {
        Self { lines, encoding: options.encoding.output_encoding() }
    }

    pub(super) fn input(&self) -> &Input {
        self.lines.input()
    }

    pub(super) fn next_entry(&mut self) -> Result<Option<MlfEntry>> {
        let Some((pattern, line)) = self.next_pattern()? else { return Ok(None) };
        let path = self.input().path().clone();
        let unclosed = |at| {
            let cause = CorpusError::UnclosedEntry { pattern: pattern.clone(), line };
            Error::at(Place::Line(path.clone(), at), cause)
        };
        let mut alternatives = Vec::new();
        let mut labels = Vec::new();
        let mut last_line = line;
        loop {
            let line = self.lines.next_line()?.ok_or_else(|| unclosed(last_line))?;
            last_line = line.number;
            match line.text.trim() {
                text if is_terminator(text) => break,
                text if text == HEADER || opens_entry(text, &pattern) => {
                    return Err(unclosed(line.number));
                }
                "///" => alternatives.push(std::mem::take(&mut labels)),
                _ => label::parse_line(line, self.encoding, &mut labels)?,
            }
        }
        alternatives.push(labels);
        Ok(Some(MlfEntry { pattern, alternatives, path, line }))
    }

    fn next_pattern(&mut self) -> Result<Option<(String, u64)>> {
        while let Some(line) = self.lines.next_line()? {
            match pattern_of(line.text.trim()) {
                Some(pattern) => return Ok(Some((pattern.to_owned(), line.number))),
                // Joining files repeats the header.
                None if line.text.trim() == HEADER => {}
                None => return Err(line.unexpected("a file name in double quotes").into()),
            }
        }
        Ok(None)
    }
}

/// The text between the quotes, if `line` is just that. Patterns have no escapes.
pub(super) fn pattern_of(line: &str) -> Option<&str> {
    let pattern = line.strip_prefix('"')?.strip_suffix('"')?;
    (!pattern.is_empty() && !pattern.contains('"')).then_some(pattern)
}

/// Joining a file that lacks its last newline glues the next header to its last dot.
fn is_terminator(line: &str) -> bool {
    line.strip_prefix('.')
        .is_some_and(|rest| rest.is_empty() || rest.trim_start_matches('\u{feff}') == HEADER)
}

/// Tells the next pattern from a quoted label, inside the entry of the pattern `open`.
fn opens_entry(line: &str, open: &str) -> bool {
    let Some(text) = pattern_of(line) else { return false };
    let has_same_extension = match open.rfind('.') {
        Some(dot) => text.ends_with(&open[dot..]),
        // Patterns are bare words here, and a label like one would have needed no quotes.
        None => text.starts_with(char::is_alphabetic) && !text.contains(char::is_whitespace),
    };
    has_same_extension || text.starts_with("*/") || text.ends_with(".lab") || text.ends_with(".rec")
}
