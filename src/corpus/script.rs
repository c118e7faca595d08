//! Scripts: the lists of feature files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ctcgraph_lexicon::{Line, LineReader};

use super::keys::SeenKeys;
use super::{CorpusError, ReadOptions, ScriptDialect};
use crate::{Error, Input, Place, Result, TextError};

/// An utterance's key, and where its features are.
#[derive(Clone, Debug, PartialEq)]
pub struct ScriptEntry {
    key: String,
    path: PathBuf,
    /// The first and the last frame. Without a last one, the range runs to the end of the file.
    pub(super) range: Option<(usize, Option<usize>)>,
    weight: f32,
    script: Arc<Path>,
    line: u64,
}

impl ScriptEntry {
    /// The key, which comes from the logical name.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The file that holds the features.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// TNet's weight of the utterance, which is 1 by default.
    pub fn weight(&self) -> f32 {
        self.weight
    }

    /// The line of the script.
    pub fn place(&self) -> Place {
        Place::Line(self.script.clone(), self.line)
    }
}

/// The entries of an HTK, CNTK or TNet script: `path`, `name=path` or `name=path[first,last]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Script {
    entries: Vec<ScriptEntry>,
}

impl Script {
    /// Reads the script at `path`, but none of the files that it names. It must not be empty, and a
    /// repeated key is an error.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let mut lines = LineReader::new(Input::open(path)?, options.encoding);
        let script = lines.input().path().clone();
        let mut entries = Vec::new();
        let mut seen = SeenKeys::default();
        while let Some(line) = lines.next_line()? {
            for text in split_entries(line, options.scp_dialect)? {
                let entry = parse_entry(text, &script, line.number, options)
                    .ok_or_else(|| line.unexpected("path, name=path or name=path[first,last]"))?;
                seen.insert(&entry.key, line.number).map_err(|e| Error::at(line.place(), e))?;
                entries.push(entry);
            }
        }
        if entries.is_empty() {
            return Err(Error::at(Place::File(script), TextError::Empty("entries")));
        }
        Ok(Self { entries })
    }

    /// The entries, in order.
    pub fn entries(&self) -> &[ScriptEntry] {
        &self.entries
    }
}

fn split_entries(line: Line<'_>, dialect: Option<ScriptDialect>) -> Result<Vec<&str>> {
    let text = line.text.trim();
    let is_one_range = text.ends_with(']') && text.matches('=').count() == 1;
    match dialect {
        Some(ScriptDialect::Cntk) => Ok(vec![text]),
        Some(ScriptDialect::Tnet) => Ok(text.split_whitespace().collect()),
        Some(ScriptDialect::Htk) => {
            split_quoted(text).ok_or_else(|| line.unexpected("a closing quote").into())
        }
        None => match split_quoted(text) {
            Some(entries) if entries.len() == 1 => Ok(entries),
            _ if is_one_range => Ok(vec![text]),
            _ => {
                Err(Error::at(line.place(), CorpusError::AmbiguousScriptLine { line: text.into() }))
            }
        },
    }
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

fn parse_entry(
    text: &str,
    script: &Arc<Path>,
    line: u64,
    options: &ReadOptions,
) -> Option<ScriptEntry> {
    let (text, weight) = match strip_brackets(text, '{', '}') {
        Some((text, weight)) => (text, weight.parse().ok().filter(|w: &f32| w.is_finite())?),
        None => (text, 1.0),
    };
    let (text, range) = match strip_brackets(text, '[', ']') {
        Some((text, range)) => (text, Some(parse_range(range)?)),
        None => (text, None),
    };
    let (logical, physical) = text.split_once('=').unwrap_or((text, text));
    let (logical, physical) = (logical.trim(), physical.trim());
    let physical = match options.scp_dialect {
        Some(ScriptDialect::Tnet) => physical.replace('\\', "/"),
        _ => physical.to_owned(),
    };
    let path = match beside_script(&physical) {
        Some(rest) => script.parent()?.join(rest),
        None => physical.into(),
    };
    let key = options.keys.of_name(beside_script(logical).unwrap_or(logical));
    let complete = !key.is_empty() && !path.as_os_str().is_empty();
    complete.then(|| ScriptEntry { key, path, range, weight, script: script.clone(), line })
}

/// CNTK's `...` stands for the script's directory.
fn beside_script(path: &str) -> Option<&str> {
    path.strip_prefix("...")?.strip_prefix(['/', '\\'])
}

/// Splits `before[inside]`.
fn strip_brackets(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    text.strip_suffix(close)?.rsplit_once(open)
}

fn parse_range(text: &str) -> Option<(usize, Option<usize>)> {
    let (first, last) = text.split_once(',')?;
    // To HTK, a negative end means the last frame.
    let last = usize::try_from(last.trim().parse::<i64>().ok()?).ok();
    Some((first.trim().parse().ok()?, last))
}
