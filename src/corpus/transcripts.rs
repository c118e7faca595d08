//! What was said, from whichever kind of file holds it.

use std::path::Path;
use std::sync::Arc;

use ctcgraph_lexicon::{Line, LineReader};

use super::keys::SeenKeys;
use super::mlf::{self, MlfEntry, MlfReader};
use super::{CorpusError, Keys, ReadOptions};
use crate::{Error, Input, Place, Result, TextError};

/// The text of one utterance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transcript {
    key: String,
    text: String,
    pub(super) scope: Scope,
    path: Arc<Path>,
    line: u64,
    /// In an MLF, the byte of `text` at which each label starts, and its line.
    label_lines: Vec<(usize, u64)>,
}

/// The script keys that a transcript's key stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Scope {
    /// The pattern began with `*/`.
    pub(super) any_directory: bool,
    /// The key holds `*` or `?`, as wildcards.
    pub(super) wildcards: bool,
}

impl Transcript {
    /// The key of the utterance.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The words. Those of an MLF are joined by spaces.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The line that holds the key.
    pub fn place(&self) -> Place {
        Place::Line(self.path.clone(), self.line)
    }

    /// The line that holds byte `offset` of the text.
    pub fn place_of(&self, offset: usize) -> Place {
        let label = self.label_lines.iter().rfind(|&&(start, _)| start <= offset);
        Place::Line(self.path.clone(), label.map_or(self.line, |&(_, line)| line))
    }

    fn from_kaldi(line: Line<'_>, path: &Arc<Path>, keys: Keys) -> Result<Self> {
        let content = line.text.trim_start();
        let (key, text) = content.split_once(char::is_whitespace).unwrap_or((content, ""));
        if key == mlf::HEADER {
            return Err(Error::at(line.place(), CorpusError::NoMlfHeader));
        }
        Ok(Self {
            key: keys.of_key(key).to_owned(),
            text: text.trim_ascii().to_owned(),
            scope: Scope::default(),
            path: path.clone(),
            line: line.number,
            label_lines: Vec::new(),
        })
    }

    fn from_mlf(entry: &MlfEntry, options: &ReadOptions) -> Result<Self> {
        let mut text = String::new();
        let mut label_lines = Vec::new();
        for label in entry.best_at(options.level)? {
            if !text.is_empty() {
                text.push(' ');
            }
            label_lines.push((text.len(), label.line));
            text.push_str(&label.name);
        }
        let key = options.keys.of_name(&entry.pattern);
        let scope = Scope {
            any_directory: entry.pattern.starts_with("*/") || entry.pattern.starts_with("*\\"),
            wildcards: key.contains(['*', '?']),
        };
        Ok(Self { key, text, scope, path: entry.path.clone(), line: entry.line, label_lines })
    }
}

impl AsRef<str> for Transcript {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

/// Streams the transcripts of a Kaldi `text` file or an MLF, which its first line tells apart.
///
/// A repeated key is an error. Of an MLF's alternatives, the first is taken.
pub struct Transcripts {
    source: Source,
    path: Arc<Path>,
    options: ReadOptions,
    seen: SeenKeys,
}

enum Source {
    Kaldi(LineReader),
    Mlf(MlfReader),
}

impl Transcripts {
    /// Opens the file at `path`, as [`Input::open`] does.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        Self::new(Input::open(path)?, options)
    }

    /// Reads from `input`, which must not be empty.
    pub fn new(input: Input, options: &ReadOptions) -> Result<Self> {
        let path = input.path().clone();
        let mut lines = LineReader::new(input, options.encoding);
        let Some(first) = lines.peek_line()? else {
            return Err(Error::at(Place::File(path), TextError::Empty("transcripts")));
        };
        let source = match first.text.trim() {
            text if text.starts_with(mlf::HEADER) => Source::Mlf(MlfReader::new(lines, options)),
            text if text.starts_with("{\"") => {
                return Err(Error::at(first.place(), CorpusError::JsonTranscripts));
            }
            text if mlf::pattern_of(text).is_some() => {
                return Err(Error::at(first.place(), CorpusError::NoMlfHeader));
            }
            _ => Source::Kaldi(lines),
        };
        Ok(Self { source, path, options: options.clone(), seen: SeenKeys::default() })
    }

    /// The share of the file that has been read, if its size is known.
    pub fn progress(&self) -> Option<f64> {
        match &self.source {
            Source::Kaldi(lines) => lines.input().progress(),
            Source::Mlf(reader) => reader.input().progress(),
        }
    }

    fn read(&mut self) -> Result<Option<Transcript>> {
        let transcript = match &mut self.source {
            Source::Kaldi(lines) => lines
                .next_line()?
                .map(|line| Transcript::from_kaldi(line, &self.path, self.options.keys)),
            Source::Mlf(reader) => {
                reader.next_entry()?.map(|entry| Transcript::from_mlf(&entry, &self.options))
            }
        };
        let Some(transcript) = transcript.transpose()? else { return Ok(None) };
        let unique = self.seen.insert(&transcript.key, transcript.line);
        unique.map_err(|cause| Error::at(transcript.place(), cause))?;
        Ok(Some(transcript))
    }
}

/// Stop at the first error.
impl Iterator for Transcripts {
    type Item = Result<Transcript>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
