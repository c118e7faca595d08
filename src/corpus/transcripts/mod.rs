//! Reading transcripts in any supported format.

mod json_objects;
mod label_files;
mod manifest;
mod python_json;
mod transcript;

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ctcgraph_lexicon::{Line, LineReader};
use foldhash::HashMap;

use super::keys::{files_below, unpacked_name};
use super::mlf::{self, MlfItem, MlfReader};
use super::{CorpusError, CorpusWarning, Keys, Level, OnFault, ReadOptions, Specifier};
use crate::{Error, Input, Place, Result, TextError};
pub(super) use json_objects::JsonObjects;
pub(super) use label_files::Redirected;
use label_files::is_label_file;
pub(super) use python_json::to_json;
pub use transcript::Transcript;

/// A long novel fits. The graph of a text takes about a hundred times its size.
const MAX_TEXT_BYTES: usize = 4 << 20;

/// Streams the transcripts of a Kaldi `text` file, an MLF, a lhotse, NeMo or WeNet manifest, a
/// `.lab` file, or a folder of `.lab` files. The first three are distinguished by their first line.
///
/// A repeated key is an error. If an MLF entry has alternatives, the first is used. A redirection
/// yields the files of its directory, except those whose keys have already occurred.
#[doc(hidden)]
pub struct Transcripts {
    source: Source,
    path: Arc<Path>,
    options: ReadOptions,
    /// The files of a folder or a redirection that are still to come, with their names.
    files: VecDeque<(String, PathBuf)>,
    seen: HashMap<Arc<str>, Place>,
    /// The first line with a number that may have been meant as a word, and how many entries have
    /// one.
    ambiguous_numbers: Option<(Place, usize)>,
}

impl fmt::Debug for Transcripts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transcripts")
            .field("path", &self.path)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}

enum Source {
    Kaldi(LineReader),
    JsonLines(LineReader),
    Json(JsonObjects),
    Mlf(MlfReader),
    Files,
}

pub(super) enum Item {
    Transcript(Transcript),
    Redirection(Redirected),
}

impl Transcripts {
    /// Opens the folder at `path`, or the file as [`Input::open`] does. The name may have Kaldi's
    /// prefix `ark:`.
    ///
    /// # Errors
    /// Fails if `path` cannot be read, is a command or an `scp:` specifier, or is a folder with no
    /// label files, and as [`new`](Self::new) does.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let Specifier { path, is_script, .. } = Specifier::parse(path.as_ref())?;
        if is_script {
            let cause = TextError::syntax("transcripts, which Kaldi calls `ark:`", "scp:");
            return Err(Error::at(Place::file(path), cause));
        }
        let files = if path.is_dir() {
            files_below(path, is_label_file)?
        } else if is_label_file(path) && !starts_as_mlf(path, options)? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            vec![(name.into_owned(), path.into())]
        } else {
            return Self::new(Input::open(path)?, options);
        };
        if files.is_empty() {
            return Err(Error::at(Place::file(path), TextError::Empty(".lab or .rec files")));
        }
        Ok(Self { files: files.into(), ..Self::from_source(Source::Files, path.into(), options) })
    }

    /// Reads from `input`.
    ///
    /// # Errors
    /// Fails if the input cannot be read, is empty, or looks like an MLF without its header, or if
    /// a level above 1 is requested from a format that has no levels.
    pub fn new(input: Input, options: &ReadOptions) -> Result<Self> {
        let path = input.path().clone();
        let mut lines = LineReader::new(input, options.encoding);
        let Some(first) = lines.peek_line()? else {
            return Err(Error::at(Place::File(path), TextError::Empty("transcripts")));
        };
        let source = match first.text.trim() {
            text if text.starts_with(mlf::HEADER) => {
                Source::Mlf(MlfReader::from_lines(lines, options.encoding))
            }
            text if is_json(text) && (text == "{" || text.starts_with('[')) => {
                Source::Json(JsonObjects::new(lines))
            }
            text if is_json(text) => Source::JsonLines(lines),
            text if mlf::pattern_of(text).is_some() => {
                return Err(Error::at(first.place(), CorpusError::NoMlfHeader));
            }
            _ => Source::Kaldi(lines),
        };
        let wants_higher = matches!(options.level, Some(Level::Number(level)) if level.get() > 1);
        if wants_higher && !matches!(source, Source::Mlf(_)) {
            return Err(Error::at(Place::File(path), CorpusError::NoLevels));
        }
        Ok(Self::from_source(source, path, options))
    }

    fn from_source(source: Source, path: Arc<Path>, options: &ReadOptions) -> Self {
        let (files, seen) = Default::default();
        Self { source, path, options: options.clone(), files, seen, ambiguous_numbers: None }
    }

    /// The fraction of the file that has been read, if its size is known.
    pub(crate) fn progress(&self) -> Option<f64> {
        match &self.source {
            Source::Kaldi(lines) | Source::JsonLines(lines) => lines.input().progress(),
            Source::Json(objects) => objects.lines.input().progress(),
            Source::Mlf(reader) => reader.input().progress(),
            Source::Files => {
                Some(self.seen.len() as f64 / (self.seen.len() + self.files.len()).max(1) as f64)
            }
        }
    }

    /// A warning, if a number read so far as a start time or a score may have been meant as a word.
    pub fn warning(&self) -> Option<CorpusWarning> {
        let (first, entries) = self.ambiguous_numbers.clone()?;
        Some(CorpusWarning::NumberAsWord { first, entries })
    }

    pub(super) fn options(&self) -> &ReadOptions {
        &self.options
    }

    /// The next transcript, skipping entries whose errors `on_fault` accepts.
    pub(crate) fn read(&mut self, on_fault: OnFault) -> Result<Option<Transcript>> {
        loop {
            match self.read_item(on_fault)? {
                Some(Item::Redirection(redirected)) => {
                    let keys = self.options.keys;
                    let mut files = redirected.files(keys)?;
                    files.retain(|(name, _)| !self.seen.contains_key(&*keys.of_name(name)));
                    self.files = files.into();
                }
                Some(Item::Transcript(transcript)) => return Ok(Some(transcript)),
                None => return Ok(None),
            }
        }
    }

    pub(super) fn read_item(&mut self, on_fault: OnFault) -> Result<Option<Item>> {
        let (keys, path) = (self.options.keys, &self.path);
        loop {
            let parsed = match (self.files.pop_front(), &mut self.source) {
                (Some((name, file)), _) => label_files::read(&name, &file, &self.options)
                    .map_err(|error| (Some(keys.of_name(unpacked_name(&name))), error)),
                (None, Source::Files) => return Ok(None),
                (None, Source::Kaldi(lines)) => {
                    let Some(line) = lines.next_line()? else { return Ok(None) };
                    Ok(parse_kaldi(line, path, keys)?)
                }
                (None, Source::JsonLines(lines)) => {
                    let Some(line) = lines.next_line()? else { return Ok(None) };
                    parse_entry(line.text, line.number, path, keys)
                }
                (None, Source::Json(objects)) => {
                    let Some((line, json)) = objects.next()? else { return Ok(None) };
                    parse_entry(&json, line, path, keys)
                }
                (None, Source::Mlf(reader)) => {
                    let mut by_key = |pattern: Option<&str>, error| {
                        on_fault(pattern.map(|pattern| keys.of_name(pattern)).as_deref(), error)
                    };
                    match reader.read(&mut by_key)? {
                        Some(MlfItem::Entry(entry)) => {
                            Transcript::from_entry(&entry, path, &self.options)
                                .map_err(|error| (Some(keys.of_name(&entry.pattern)), error))
                        }
                        Some(MlfItem::Redirection(redirection)) => {
                            return Ok(Some(Item::Redirection(Redirected::new(
                                &redirection,
                                keys,
                            ))));
                        }
                        None => return Ok(None),
                    }
                }
            };
            let parsed = parsed.and_then(usable);
            match parsed.map(|transcript| (self.seen.entry(transcript.key.clone()), transcript)) {
                Ok((Entry::Vacant(slot), transcript)) => {
                    slot.insert(transcript.place());
                    if let Some(place) = transcript.ambiguous_number_place() {
                        self.ambiguous_numbers.get_or_insert((place, 0)).1 += 1;
                    }
                    return Ok(Some(Item::Transcript(transcript)));
                }
                Ok((Entry::Occupied(first), repeat)) => {
                    let (key, first) = (repeat.key(), first.get().clone());
                    let cause = match repeat.is_keyed_by_stem {
                        true => CorpusError::RepeatedStem { key: key.into(), first },
                        false => CorpusError::repeated(key, first, &repeat.place()),
                    };
                    on_fault(Some(repeat.key()), Error::at(repeat.place(), cause))?;
                }
                Err((key, error)) => on_fault(key.as_deref(), error)?,
            }
        }
    }
}

/// Stop at the first error.
impl Iterator for Transcripts {
    type Item = Result<Transcript>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read(&mut |_, error| Err(error)).transpose()
    }
}

fn usable(transcript: Transcript) -> Result<Transcript, (Option<String>, Error)> {
    let (key, cause) = match transcript.key() {
        "" => (None, TextError::syntax("a key", "")),
        key if transcript.text().len() > MAX_TEXT_BYTES => {
            (Some(key.into()), TextError::beyond("the transcript", MAX_TEXT_BYTES, "bytes"))
        }
        _ => return Ok(transcript),
    };
    Err((key, Error::at(transcript.place(), cause)))
}

fn starts_as_mlf(path: &Path, options: &ReadOptions) -> Result<bool> {
    let mut lines = LineReader::new(Input::open(path)?, options.encoding);
    Ok(lines.next_line()?.is_some_and(|line| line.text.trim() == mlf::HEADER))
}

/// Whether a line opens an object or a list of them, even one that is spread over lines.
fn is_json(line: &str) -> bool {
    let rest = line.trim_start_matches(['[', '{', ' ']);
    rest.len() < line.len() && (rest.is_empty() || rest.starts_with(['"', '\'']) || line == "[]")
}

fn parse_kaldi(line: Line<'_>, path: &Arc<Path>, keys: Keys) -> Result<Transcript> {
    let content = line.text.trim_start();
    let (key, text) = content.split_once(char::is_whitespace).unwrap_or((content, ""));
    if key.eq_ignore_ascii_case(mlf::HEADER) {
        return Err(Error::at(line.place(), CorpusError::NoMlfHeader));
    }
    if key.starts_with("{\"") {
        return Err(line
            .unexpected("Kaldi text like the first line; a manifest holds only JSON")
            .into());
    }
    Ok(Transcript::plain(keys.of_key(key), text, path, line.number))
}

fn parse_entry(
    json: &str,
    line: u64,
    path: &Arc<Path>,
    keys: Keys,
) -> Result<Transcript, (Option<String>, Error)> {
    let here = |cause| Error::at(Place::Line(path.clone(), line), cause);
    let entry = manifest::parse(json).map_err(|cause| (None, here(cause)))?;
    let key = keys.of_key(&entry.id);
    let text = entry.text.map_err(|cause| (Some(key.into()), here(cause)))?;
    Ok(Transcript::plain(key, &text, path, line).of_manifest(entry.seconds, entry.is_stem))
}
