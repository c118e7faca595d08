//! Streaming the objects of a JSON array, or objects that are spread over lines.
//!
//! serde_json's streams cannot keep the limit of 32 MiB on an entry, or go on after a malformed one, as
//! `check` must. They also stop at Python's `NaN`.

use std::collections::VecDeque;

use ctcgraph_lexicon::{Line, LineReader};

use crate::corpus::CorpusError;
use crate::{Error, Place, Result, TextError};

/// Finds where each object ends, and leaves the parsing to others.
pub(in crate::corpus) struct JsonObjects {
    pub(super) lines: LineReader,
    splitter: Splitter,
}

#[derive(Default)]
struct Splitter {
    /// The finished objects, each with the line on which it starts.
    finished: VecDeque<(u64, String)>,
    /// The object that is open, from its first line.
    open: (u64, String),
    depth: usize,
    is_in_array: bool,
    last_line: u64,
}

impl JsonObjects {
    pub(in crate::corpus) fn new(lines: LineReader) -> Self {
        Self { lines, splitter: Splitter::default() }
    }

    /// The next object, and the line on which it starts.
    pub(in crate::corpus) fn next(&mut self) -> Result<Option<(u64, String)>> {
        while self.splitter.finished.is_empty() {
            let Some(line) = self.lines.next_line()? else { break };
            self.splitter.push(line)?;
        }
        let Splitter { finished, depth, is_in_array, last_line, .. } = &mut self.splitter;
        if finished.is_empty() && (*depth > 0 || *is_in_array) {
            let place = Place::Line(self.lines.input().path().clone(), *last_line);
            let cause = CorpusError::BadManifest("the file ends here, so it is truncated".into());
            (*depth, *is_in_array) = (0, false);
            return Err(Error::at(place, cause));
        }
        Ok(finished.pop_front())
    }
}

impl Splitter {
    fn push(&mut self, line: Line<'_>) -> Result<()> {
        self.last_line = line.number;
        let (mut bytes, mut start) = (line.text.bytes().enumerate(), 0);
        while let Some((at, byte)) = bytes.next() {
            match (byte, self.depth) {
                (b'{', 0) => (self.open.0, start, self.depth) = (line.number, at, 1),
                (b'[' | b']', 0) if self.is_in_array == (byte == b']') => self.is_in_array ^= true,
                (b',' | b' ' | b'\t', 0) => {}
                (_, 0) => {
                    let cause = TextError::syntax("an object of a manifest", &line.text[at..]);
                    return Err(Error::at(line.place(), cause));
                }
                (b'{', _) => self.depth += 1,
                (b'}', 1) => {
                    self.open.1.push_str(&line.text[start..=at]);
                    self.finished.push_back(std::mem::take(&mut self.open));
                    self.depth = 0;
                }
                (b'}', _) => self.depth -= 1,
                // A string cannot span lines.
                (b'"' | b'\'', _) => {
                    while let Some((_, inner)) = bytes.next().filter(|&(_, inner)| inner != byte) {
                        if inner == b'\\' {
                            bytes.next();
                        }
                    }
                }
                _ => {}
            }
        }
        if self.depth > 0 {
            self.open.1.extend([&line.text[start..], "\n"]);
        }
        if self.open.1.len() > LineReader::MAX_LINE_BYTES {
            let cause = TextError::beyond("the entry", LineReader::MAX_LINE_BYTES, "bytes");
            return Err(Error::at(line.place(), cause));
        }
        Ok(())
    }
}
