//! Lists of audio files: a folder, a `wav.scp` or a manifest.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;

use super::features::Spooled;
use super::keys::{files_below, has_extension};
use super::transcripts::{JsonObjects, to_json};
use super::{CorpusError, Keys, Matrices, ReadOptions};
use crate::error::InFile;
use crate::{Error, Input, LineReader, Place, Result, TextError};

/// The files of a folder that are taken for audio.
const AUDIO: &str = "wav flac mp3 ogg oga opus m4a m4b aac mp4 mov webm mkv mka avi wma aif aiff caf sph au amr ac3 wv ape w64";
/// Those that are passed over without a word.
const NOT_AUDIO: &str = "txt srt vtt lab textgrid ctm json jsonl scp csv tsv md pdf epub npy npz gz arpa jpg jpeg png cue m3u";
const LISTS: [&str; 7] = ["scp", "json", "jsonl", "list", "lst", "txt", "gz"];

/// A file, or a stretch of one.
#[derive(Clone, Debug)]
pub(crate) struct AudioEntry {
    pub(crate) key: String,
    /// It is `None` for a command or a URL.
    pub(crate) path: Option<Arc<Path>>,
    pub(crate) start: f64,
    pub(crate) duration: Option<f64>,
    pub(crate) place: Place,
}

pub(crate) struct AudioFiles {
    path: PathBuf,
    pub(crate) entries: Vec<AudioEntry>,
    /// The names of a folder's files that are of no known kind.
    pub(crate) passed_over: Vec<String>,
}

/// An entry of NeMo's, WeNet's or lhotse's manifests.
#[derive(Deserialize)]
struct Item {
    id: Option<Value>,
    key: Option<Value>,
    #[serde(alias = "wav")]
    audio_filepath: Option<String>,
    #[serde(alias = "start")]
    offset: Option<f64>,
    end: Option<f64>,
    duration: Option<f64>,
    #[serde(default)]
    sources: Vec<Source>,
    recording: Option<Box<Item>>,
}

#[derive(Deserialize)]
struct Source {
    #[serde(rename = "type")]
    kind: String,
    source: String,
}

impl AudioFiles {
    pub(crate) fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        let mut files = Self { path: path.into(), entries: Vec::new(), passed_over: Vec::new() };
        let whole = |name: &str, file: &Path| {
            AudioEntry::new(options.keys.of_name(name), Some(file.into()), Place::file(file))
        };
        if path.as_os_str() == "-" || has_extension(path, &LISTS) && !path.is_dir() {
            files.read_list(LineReader::new(Input::open(path)?, options.encoding), options.keys)?;
        } else if path.metadata().in_file(path)?.is_dir() {
            let is_among =
                |file: &Path, all: &str| has_extension(file, &Vec::from_iter(all.split(' ')));
            let found =
                files_below(path, |file| file.extension().is_some() && !is_among(file, NOT_AUDIO))?;
            let (found, others): (Vec<_>, _) =
                found.into_iter().partition(|(_, file)| is_among(file, AUDIO));
            files.passed_over = others.into_iter().map(|(name, _)| name).collect();
            files.entries.extend(found.iter().map(|(name, file)| whole(name, file)));
        } else {
            files
                .entries
                .push(whole(&path.file_name().unwrap_or_default().to_string_lossy(), path));
        }
        match files.entries.is_empty() {
            true => Err(TextError::Empty("audio files")).in_file(path),
            false => Ok(files),
        }
    }

    /// Puts `_` for each space in a key that is a file's name, as Kaldi's `text` and CTM have to.
    pub(crate) fn fit_keys_to_fields(&mut self) {
        for entry in self.entries.iter_mut().filter(|entry| matches!(entry.place, Place::File(_))) {
            entry.key = entry.key.replace(char::is_whitespace, "_");
        }
    }

    /// NeMo names a stretch by its file alone, so those of one file also get their starts.
    fn tell_stretches_apart(&mut self) {
        let mut counts: HashMap<String, usize> = HashMap::default();
        self.entries.iter().for_each(|entry| *counts.entry(entry.key.clone()).or_default() += 1);
        for entry in
            self.entries.iter_mut().filter(|it| it.duration.is_some() && counts[&it.key] > 1)
        {
            entry.key = format!("{}-{}", entry.key, entry.start);
        }
    }

    /// The entries that have `scores`, by their positions.
    pub(crate) fn matrices(
        &self,
        mut scores: impl FnMut(usize) -> Option<Spooled>,
    ) -> Result<Matrices> {
        let scored = self
            .entries
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((&*it.key, it.place.clone(), scores(at)?)));
        Matrices::of_spooled(&self.path, scored)
    }

    fn read_list(&mut self, mut lines: LineReader, keys: Keys) -> Result<()> {
        let list = lines.input().path().clone();
        // NeMo's paths may be relative to the manifest.
        let located = |name: &str| match list.with_file_name(name) {
            beside if !Path::new(name).exists() && beside.exists() => beside,
            _ => name.into(),
        };
        if lines.peek_line()?.is_some_and(|first| first.text.trim_start().starts_with(['{', '['])) {
            let mut objects = JsonObjects::new(lines);
            while let Some((number, json)) = objects.next()? {
                let place = Place::Line(list.clone(), number);
                let item =
                    serde_json::from_str::<Item>(&to_json(&json)).map_err(|it| it.to_string());
                let entry = item.and_then(|item| item.entry(keys, located, &place));
                self.entries.push(
                    entry.map_err(|cause| Error::at(place, CorpusError::BadManifest(cause)))?,
                );
            }
            self.tell_stretches_apart();
            return Ok(());
        }
        while let Some(line) = lines.next_line()? {
            let (key, name) = match line.text.trim().split_once(char::is_whitespace) {
                Some((key, name)) if !located(line.text.trim()).is_file() => {
                    (keys.of_key(key).into(), name.trim_start())
                }
                _ => (Keys::Stem.of_name(line.text.trim()), line.text.trim()),
            };
            self.entries.push(AudioEntry::new(
                key,
                (!name.ends_with('|')).then(|| located(name)),
                line.place(),
            ));
        }
        Ok(())
    }
}

impl AudioEntry {
    fn new(key: String, path: Option<PathBuf>, place: Place) -> Self {
        let path = path.map(Arc::from).inspect(ctcgraph_lexicon::opened::note);
        Self { key, path, start: 0.0, duration: None, place }
    }
}

impl Item {
    fn entry(
        &self,
        keys: Keys,
        located: impl Fn(&str) -> PathBuf,
        place: &Place,
    ) -> Result<AudioEntry, String> {
        let file =
            match (&self.audio_filepath, &self.recording.as_deref().unwrap_or(self).sources[..]) {
                (Some(name), _) => Some(name),
                (_, [Source { kind, source }]) => (kind == "file").then_some(source),
                _ => {
                    return Err(
                        "it needs `audio_filepath`, `wav`, or a recording with one source".into()
                    );
                }
            };
        let name = self
            .id
            .as_ref()
            .or(self.key.as_ref())
            .map(|id| id.as_str().map_or_else(|| id.to_string(), Into::into));
        let key =
            name.map(|name| keys.of_key(&name).into()).or_else(|| Some(Keys::Stem.of_name(file?)));
        let whole = AudioEntry::new(
            key.ok_or("it has no `id`")?,
            file.map(|name| located(name)),
            place.clone(),
        );
        // Without an offset, the duration only describes the file.
        let Some(start) = self.offset else { return Ok(whole) };
        let duration = self.end.map(|end| end - start).or(self.duration);
        let is_valid = start >= 0.0 && duration.is_none_or(|it| it > 0.0);
        is_valid
            .then_some(AudioEntry { start, duration, ..whole })
            .ok_or("its start or its duration is not positive".into())
    }
}
