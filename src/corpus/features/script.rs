//! Scripts: the lists of feature files, as HTK, CNTK, TNet and Kaldi write them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ctcgraph_lexicon::Line;

use super::entry::{Location, MatrixFile, Span};
use super::{MatrixEntry, is_npy};
use crate::corpus::seekable::Seekable;
use crate::corpus::{CorpusError, ReadOptions, ScriptDialect};
use crate::{Error, Result};

/// Kaldi tolerates a range that ends up to this many rows past the end, to allow for rounding.
const KALDI_SLACK: usize = 3;
/// TNet fills a range by repeating the last frame. More than ten seconds of that is a mistake.
const TNET_SLACK: usize = 1000;

/// Turns the lines of one script into entries.
pub(super) struct ScriptParser<'a> {
    script: &'a Path,
    options: &'a ReadOptions,
    /// Consecutive entries usually refer to the same archive.
    last_file: Option<Arc<MatrixFile>>,
}

impl<'a> ScriptParser<'a> {
    pub(super) fn new(script: &'a Path, options: &'a ReadOptions) -> Self {
        Self { script, options, last_file: None }
    }

    pub(super) fn parse(&mut self, line: Line<'_>) -> Result<Vec<MatrixEntry>> {
        let text = line.text.trim();
        let refuse = |cause| Err(Error::at(line.place(), cause));
        if text.ends_with('|') {
            return refuse(CorpusError::Command { line: text.into() });
        }
        let listed = |entry| MatrixEntry { line: Some(line.place()), ..entry };
        let is_one_range = text.ends_with(']') && text.matches('=').count() == 1;
        let dialect = self.options.scp_dialect.or(is_kaldi(text).then_some(ScriptDialect::Kaldi));
        let entries = match dialect {
            Some(ScriptDialect::Kaldi) => {
                let expected = || line.unexpected("key path:offset, perhaps with [rows,columns]");
                return Ok(vec![listed(self.parse_kaldi(text).ok_or_else(expected)?)]);
            }
            Some(ScriptDialect::Cntk) => vec![text],
            Some(ScriptDialect::Tnet) => text.split_whitespace().collect(),
            Some(ScriptDialect::Htk) => {
                split_quoted(text).ok_or_else(|| line.unexpected("a closing quote"))?
            }
            None => match split_quoted(text) {
                Some(entries) if entries.len() == 1 => entries,
                _ if is_one_range => vec![text],
                _ => return refuse(CorpusError::AmbiguousScriptLine { line: text.into() }),
            },
        };
        let expected = || line.unexpected("path, name=path or name=path[first,last]").into();
        entries.iter().map(|text| self.parse_htk(text).map(listed).ok_or_else(expected)).collect()
    }

    fn parse_htk(&mut self, text: &str) -> Option<MatrixEntry> {
        let is_tnet = self.options.scp_dialect == Some(ScriptDialect::Tnet);
        let (text, weight) = match strip_brackets(text, '{', '}') {
            Some((text, weight)) => (text, weight.parse().ok().filter(|w: &f32| w.is_finite())?),
            None => (text, 1.0),
        };
        let (text, rows) = match strip_brackets(text, '[', ']') {
            Some((text, range)) => {
                (text, Some(parse_htk_range(range, if is_tnet { TNET_SLACK } else { 0 })?))
            }
            None => (text, None),
        };
        let (logical, physical) = text.split_once('=').unwrap_or((text, text));
        let (logical, physical) = (logical.trim(), physical.trim());
        let key = self.options.keys.of_name(beside_script(logical).unwrap_or(logical));
        let logical_name = (logical != physical).then(|| logical.into());
        let file = match is_tnet {
            true => self.file(&physical.replace('\\', "/")),
            false => self.file(physical),
        }?;
        let location = match rows {
            None if is_npy(&file.bytes.path) => Location::Npy,
            rows => Location::Htk { rows: rows.unwrap_or_default() },
        };
        let entry = MatrixEntry { logical_name, weight, ..MatrixEntry::new(&key, file, location) };
        (!key.is_empty()).then_some(entry)
    }

    fn parse_kaldi(&mut self, text: &str) -> Option<MatrixEntry> {
        let (key, value) = text.split_once(char::is_whitespace)?;
        let (value, ranges) = strip_brackets(value, '[', ']').unwrap_or((value, ":"));
        let (rows, cols) = ranges.split_once(',').unwrap_or((ranges, ":"));
        let (rows, cols) = (parse_kaldi_range(rows, KALDI_SLACK)?, parse_kaldi_range(cols, 0)?);
        let (path, offset) = split_offset(value).unwrap_or((value, 0));
        let file = self.file(path.trim())?;
        let location = match is_npy(&file.bytes.path) {
            true => (ranges == ":").then_some(Location::Npy)?,
            false => Location::Kaldi { offset, rows, cols },
        };
        Some(MatrixEntry::new(self.options.keys.of_key(key), file, location))
    }

    fn file(&mut self, name: &str) -> Option<Arc<MatrixFile>> {
        let path: PathBuf = match (&self.options.path_prefix, beside_script(name)) {
            _ if name.is_empty() => return None,
            (Some(prefix), _) => prefix.join(name.trim_start_matches('/')),
            (None, Some(rest)) => self.script.parent()?.join(rest),
            (None, None) => name.into(),
        };
        let same = self.last_file.take().filter(|last| *last.bytes.path == path);
        self.last_file = same.or_else(|| Some(MatrixFile::new(Seekable::at(&path))));
        self.last_file.clone()
    }
}

/// Whether `line` is `key path:offset` or `key path.npy`, which no other dialect would hold.
fn is_kaldi(line: &str) -> bool {
    line.split_once(char::is_whitespace).is_some_and(|(key, value)| {
        let value = strip_brackets(value, '[', ']').map_or(value, |(value, _)| value);
        let is_one_name = key.contains(['=', '/', '"']) || is_npy(key.as_ref());
        split_offset(value).is_some() || (is_npy(value.as_ref()) && !is_one_name)
    })
}

fn split_offset(value: &str) -> Option<(&str, u64)> {
    let (path, offset) = value.rsplit_once(':')?;
    Some((path, offset.parse().ok()?))
}

/// Splits at white space, except within quotes around a whole entry.
fn split_quoted(mut text: &str) -> Option<Vec<&str>> {
    let mut entries = Vec::new();
    while let Some(first) = text.chars().next() {
        let (entry, rest) = match first {
            '"' | '\'' => text[1..].split_once(first)?,
            _ => text.split_once(char::is_whitespace).unwrap_or((text, "")),
        };
        entries.push(entry);
        text = rest.trim_start();
    }
    Some(entries)
}

/// CNTK's `...` stands for the script's directory.
fn beside_script(path: &str) -> Option<&str> {
    path.strip_prefix("...")?.strip_prefix(['/', '\\'])
}

/// Splits `before[inside]`.
fn strip_brackets(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    text.strip_suffix(close)?.rsplit_once(open)
}

fn parse_htk_range(text: &str, slack: usize) -> Option<Span> {
    let (first, last) = text.split_once(',')?;
    // To HTK, a negative end means the last frame.
    let last = usize::try_from(last.trim().parse::<i64>().ok()?).ok();
    Some(Span { first: first.trim().parse().ok()?, last, slack })
}

fn parse_kaldi_range(text: &str, slack: usize) -> Option<Span> {
    match text.trim().split_once(':')? {
        ("", "") => Some(Span::default()),
        (first, last) => {
            Some(Span { first: first.parse().ok()?, last: Some(last.parse().ok()?), slack })
        }
    }
}
