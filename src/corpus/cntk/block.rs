//! The syntax of CNTK's configuration files.
//!
//! As in CNTK, values are parsed lazily. So the rest of a file, including its network definition
//! and expressions, only needs balanced brackets.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use crate::corpus::{CorpusError, CorpusWarning};
use crate::{Error, Place, Result, TextError};

/// A piece of the file, without white space around it.
#[derive(Clone, Copy)]
pub(super) struct Text<'a> {
    pub(super) text: &'a str,
    /// The whole file. Line numbers are computed only when a message needs one.
    file: &'a str,
    path: &'a Arc<Path>,
}

/// `key = value`. Any other statement is stored as a key with an empty value.
#[derive(Clone, Copy)]
pub(super) struct Assignment<'a> {
    pub(super) key: &'a str,
    pub(super) value: Text<'a>,
}

/// The assignments of a block that have not been consumed yet.
#[derive(Clone)]
pub(super) struct Block<'a>(pub(super) Vec<Assignment<'a>>);

/// Strips comments: a `#` at the start of a word and outside quotes, and the rest of its line.
pub(super) fn without_comments(text: &str) -> String {
    let code = |line: &str| {
        let (mut is_quoted, mut previous) = (false, ' ');
        let starts_comment = |character: char| {
            is_quoted ^= character == '"';
            let before = std::mem::replace(&mut previous, character);
            character == '#'
                && !is_quoted
                && (before.is_whitespace() || "\";]})[{(".contains(before))
        };
        line[..line.find(starts_comment).unwrap_or(line.len())].to_owned() + "\n"
    };
    text.lines().map(code).collect()
}

impl<'a> Text<'a> {
    pub(super) fn whole(text: &'a str, path: &'a Arc<Path>) -> Self {
        Self { text, file: text, path }.part(0, text.len())
    }

    pub(super) fn place(&self) -> Place {
        let before = &self.file[..self.text.as_ptr().addr() - self.file.as_ptr().addr()];
        let line = 1 + memchr::memchr_iter(b'\n', before.as_bytes()).count();
        Place::Line(self.path.clone(), line as u64)
    }

    pub(super) fn unexpected(&self, expected: &'static str) -> Error {
        Error::at(self.place(), TextError::syntax(expected, self.text))
    }

    fn part(&self, start: usize, end: usize) -> Self {
        Self { text: self.text[start..end].trim_start().trim_end(), ..*self }
    }

    /// The pieces between the `separators` that are outside brackets and quotes.
    pub(super) fn split(&self, separators: &[char]) -> Result<Vec<Self>> {
        let (mut pieces, mut start, mut open, mut is_quoted) = (Vec::new(), 0, Vec::new(), false);
        let unbalanced = |at| {
            let cause = CorpusError::Config("this bracket is unmatched".into());
            Error::at(self.part(at, self.text.len()).place(), cause)
        };
        for (at, character) in self.text.char_indices() {
            is_quoted = (is_quoted ^ (character == '"')) && character != '\n';
            match character {
                _ if is_quoted => {}
                '[' | '{' | '(' => open.push(at),
                ']' | '}' | ')' if open.pop().is_none() => return Err(unbalanced(at)),
                _ if open.is_empty() && separators.contains(&character) => {
                    pieces.push(self.part(start, at));
                    start = at + 1;
                }
                _ => {}
            }
        }
        if let Some(&at) = open.last() {
            return Err(unbalanced(at));
        }
        pieces.push(self.part(start, self.text.len()));
        pieces.retain(|piece| !piece.text.is_empty());
        Ok(pieces)
    }

    /// The items of a list, which may stand in parentheses.
    pub(super) fn items(&self) -> Result<Vec<Self>> {
        let is_enclosed = self.text.starts_with('(') && self.text.ends_with(')');
        if is_enclosed { self.part(1, self.text.len() - 1) } else { *self }.split(&[':', ',', '\n'])
    }

    pub(super) fn is_block(&self) -> bool {
        self.text.starts_with(['[', '{']) && self.text.ends_with([']', '}'])
    }

    /// The assignments between this value's brackets.
    pub(super) fn block(&self) -> Result<Block<'a>> {
        if !self.is_block() {
            return Err(self.unexpected("a block in brackets"));
        }
        self.part(1, self.text.len() - 1).assignments()
    }

    pub(super) fn assignments(&self) -> Result<Block<'a>> {
        let mut assignments: Vec<Assignment<'a>> = Vec::new();
        for statement in self.split(&['\n', ';'])? {
            let end = statement.text.len();
            match (assignments.last_mut(), statement.text.find('=')) {
                // The bracket may be on the line after the `=`.
                (Some(last), _)
                    if last.value.text.is_empty()
                        && statement.text.starts_with(['[', '{', '(']) =>
                {
                    last.value = statement;
                }
                (_, Some(at)) => {
                    let key = statement.part(0, at).text;
                    assignments.push(Assignment { key, value: statement.part(at + 1, end) });
                }
                (_, None) => {
                    assignments
                        .push(Assignment { key: statement.text, value: statement.part(end, end) });
                }
            }
        }
        Ok(Block(assignments))
    }
}

impl<'a> Block<'a> {
    /// The last value of `key`, ignoring case.
    pub(super) fn get(&self, key: &str) -> Option<Text<'a>> {
        self.0.iter().rfind(|found| found.key.eq_ignore_ascii_case(key)).map(|found| found.value)
    }

    pub(super) fn take(&mut self, key: &str) -> Option<Text<'a>> {
        let value = self.get(key);
        self.0.retain(|other| !other.key.eq_ignore_ascii_case(key));
        value
    }

    /// The names of the blocks in this one, each once.
    pub(super) fn inner_names(&self) -> impl Iterator<Item = &'a str> {
        let mut seen = HashSet::new();
        let names = self.0.iter().filter(|inner| inner.value.is_block()).map(|inner| inner.key);
        names.filter(move |name| seen.insert(name.to_ascii_lowercase()))
    }

    /// The inner block `name`. As in CNTK, assigning a block again adds to it.
    pub(super) fn merged(&self, name: &str) -> Result<Self> {
        let mut assignments = Vec::new();
        let blocks = self.0.iter().filter(|inner| inner.value.is_block());
        for inner in blocks.filter(|inner| inner.key.eq_ignore_ascii_case(name)) {
            assignments.extend(inner.value.block()?.0);
        }
        Ok(Self(assignments))
    }

    /// A warning for each key that was never consumed.
    pub(super) fn ignored(self) -> impl Iterator<Item = CorpusWarning> {
        let warn = |left: Assignment<'_>| CorpusWarning::IgnoredKey {
            place: left.value.place(),
            key: left.key.into(),
        };
        self.0.into_iter().map(warn)
    }
}
