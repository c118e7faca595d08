//! The one pass that makes an index.

use std::io::Read;

use ctcgraph_lexicon::htk::{self, Field};

use super::split::{RawLine, for_each_line, plain_times};
use super::{IndexEntry, IndexSkip, MlfIndex};
use crate::corpus::mlf::label::check_times;
use crate::corpus::mlf::{
    ALTERNATIVE, Clock, HEADER, file_pattern_of, is_terminator, opens_entry, redirection_of,
};
use crate::corpus::{CorpusError, ScriptDialect};
use crate::error::InFile;
use crate::{Error, ErrorKind, Place, Result, TextError};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

enum State {
    BeforeHeader,
    BetweenEntries,
    InEntry(OpenEntry),
    /// Skipping lines up to the next entry, after an error that has been reported.
    Recovering,
}

/// The entry that is being read.
struct OpenEntry {
    pattern: String,
    offset: u64,
    line: u64,
    /// The number of timed lines in the first alternative, and the end of the last.
    timed: usize,
    last_end: f64,
    has_untimed: bool,
    is_first_alternative: bool,
    fault: Option<(u64, ErrorKind)>,
}

impl OpenEntry {
    #[inline]
    fn add_timed(&mut self, end: f64) {
        if self.is_first_alternative {
            (self.timed, self.last_end) = (self.timed + 1, end);
        }
    }

    fn add(&mut self, text: &str, line: u64) {
        let mut times = htk::split(text).take_while(Field::is_number).map(Field::number);
        let fault = match (times.next(), times.next()) {
            (Some(Some(start)), Some(Some(end))) => {
                self.add_timed(end);
                check_times(start, end).err().map(Into::into)
            }
            (Some(None), _) | (_, Some(None)) => Some(TextError::syntax("times", text).into()),
            _ => {
                // TNet has comments.
                self.has_untimed |= self.is_first_alternative && !text.starts_with('#');
                None
            }
        };
        self.fault = self.fault.take().or(fault.map(|fault| (line, fault)));
    }
}

struct Scanner<'a> {
    index: &'a mut MlfIndex,
    state: State,
    /// The bytes of the entries in the last chunk.
    chunk_bytes: u64,
    fatal: Option<Error>,
}

pub(super) fn scan(source: impl Read, index: &mut MlfIndex) -> Result<()> {
    let (path, buffer_bytes) = (index.file.path.clone(), index.options.buffer_bytes);
    let mut scanner = Scanner { index, state: State::BeforeHeader, chunk_bytes: 0, fatal: None };
    let mut last_line = 0;
    let visit = |line: RawLine<'_>| {
        last_line = line.number;
        if let State::InEntry(open) = &mut scanner.state
            && let Some((start, end)) = plain_times(line.bytes)
            && start <= end
        {
            open.add_timed(end as i64 as f64);
            return true;
        }
        scanner.add(line);
        scanner.fatal.is_none()
    };
    for_each_line(source, &path, buffer_bytes, visit)?;
    scanner.abandon_entry(last_line);
    match (scanner.fatal, scanner.index.entries.len() + scanner.index.skipped.len()) {
        (Some(error), _) => Err(error),
        (None, 0) => Err(TextError::Empty("labels")).in_file(&path),
        _ => Ok(()),
    }
}

impl Scanner<'_> {
    #[inline(never)]
    fn add(&mut self, mut line: RawLine<'_>) {
        while let Some(rest) = line.bytes.strip_prefix(BYTE_ORDER_MARK) {
            (line.bytes, line.offset) = (rest, line.offset + BYTE_ORDER_MARK.len() as u64);
            if line.number == 1 {
                self.index.text_encoding = encoding_rs::UTF_8;
            }
        }
        let encoding = self.index.text_encoding;
        let (text, is_malformed) = encoding.decode_without_bom_handling(line.bytes);
        let text = text.trim();
        match &mut self.state {
            _ if text.is_empty() => {}
            State::BeforeHeader if text == HEADER => self.state = State::BetweenEntries,
            State::BeforeHeader => {
                let cause: ErrorKind = match line.bytes.contains(&0) {
                    true => CorpusError::Unindexable.into(),
                    false => TextError::syntax(HEADER, text).into(),
                };
                self.fatal = Some(Error::at(self.place(line.number), cause));
            }
            State::InEntry(_) if is_terminator(text) => {
                // Any text after the dot is the header of a concatenated file.
                let dot = line.bytes.iter().position(|&byte| byte == b'.').unwrap_or(0) as u64;
                self.close_entry(if text == "." { line.end } else { line.offset + dot + 1 });
            }
            State::InEntry(open) if text == ALTERNATIVE => open.is_first_alternative = false,
            State::InEntry(open) if text != HEADER && !opens_entry(text, &open.pattern) => {
                open.add(text, line.number);
            }
            _ => {
                self.abandon_entry(line.number);
                self.start_entry(text, is_malformed, &line);
            }
        }
    }

    fn start_entry(&mut self, text: &str, is_malformed: bool, line: &RawLine<'_>) {
        if let Some(pattern) = file_pattern_of(text) {
            let encoding = self.index.text_encoding.name();
            self.state = State::InEntry(OpenEntry {
                pattern: pattern.into(),
                offset: line.offset,
                line: line.number,
                timed: 0,
                last_end: 0.0,
                has_untimed: false,
                is_first_alternative: true,
                fault: is_malformed.then(|| (line.number, TextError::Encoding { encoding }.into())),
            });
        } else if let Some(redirection) = redirection_of(text) {
            self.skip(&redirection.pattern, line.offset, line.number, CorpusError::Redirected);
        } else if text == HEADER || (matches!(self.state, State::Recovering) && is_terminator(text))
        {
            self.state = State::BetweenEntries;
        } else if !matches!(
            std::mem::replace(&mut self.state, State::Recovering),
            State::Recovering
        ) {
            let cause = TextError::syntax("a file name in double quotes", text);
            self.skip(text.trim_matches(['"', '\'']), line.offset, line.number, cause);
        }
    }

    fn take_entry(&mut self) -> Option<OpenEntry> {
        match std::mem::replace(&mut self.state, State::BetweenEntries) {
            State::InEntry(open) => Some(open),
            other => {
                self.state = other;
                None
            }
        }
    }

    /// Reports the entry that is still open at `line`, if there is one.
    fn abandon_entry(&mut self, line: u64) {
        if let Some(open) = self.take_entry() {
            let cause =
                CorpusError::UnclosedEntry { pattern: open.pattern.clone(), line: open.line };
            self.skip(&open.pattern, open.offset, line, cause);
        }
    }

    fn close_entry(&mut self, end: u64) {
        let Some(OpenEntry {
            mut pattern, offset, line, timed, last_end, has_untimed, fault, ..
        }) = self.take_entry()
        else {
            return;
        };
        if let Some((line, cause)) = fault {
            return self.skip(&pattern, offset, line, cause);
        }
        let options = &self.index.options;
        let is_tnet = options.read.scp_dialect == Some(ScriptDialect::Tnet);
        let clock = if is_tnet { Clock::Time } else { Clock::of_entry(last_end, timed) };
        if clock == Clock::Frames && last_end.fract() != 0.0 {
            return self.skip(&pattern, offset, line, CorpusError::Seconds(last_end));
        }
        if is_tnet {
            pattern = pattern.replace('%', "?");
        }
        let (key, scope) = options.read.keys.of_pattern(&pattern);
        let key: std::sync::Arc<str> = key.into();
        if let Err(first) = self.index.keys.push(key.clone(), scope) {
            let first_line = self.index.entries[first].line;
            let cause = CorpusError::RepeatedKey { key: key.to_string(), first_line };
            return self.skip(&pattern, offset, line, cause);
        }
        let bytes = end - offset;
        if self.chunk_bytes == 0 || self.chunk_bytes + bytes > options.chunk_bytes {
            self.index.chunk_starts.push(self.index.entries.len());
            self.chunk_bytes = 0;
        }
        self.chunk_bytes += bytes;
        let frames = (timed > 0 && !has_untimed).then(|| clock.frame(last_end, options.period));
        let chunk = self.index.chunk_starts.len() - 1;
        self.index.entries.push(IndexEntry { key, frames, offset, bytes, chunk, line, clock });
    }

    fn skip(&mut self, pattern: &str, offset: u64, line: u64, cause: impl Into<ErrorKind>) {
        let key = self.index.options.read.keys.of_name(pattern);
        let error = Error::at(self.place(line), cause);
        self.index.skipped.push(IndexSkip { key, offset, error });
    }

    fn place(&self, line: u64) -> Place {
        Place::Line(self.index.file.path.clone(), line)
    }
}
