//! From files of transcripts to batches of targets.

mod rows;
mod summary;

use std::fmt;
use std::io::Write;
use std::path::Path;

use super::PipelineError;
use crate::corpus::{CorpusError, Matrices, ReadOptions, Transcript, TranscriptIndex, Transcripts};
use crate::text::Reader;
use crate::{Error, GraphCompiler, Place, Result, TextError, TokenIds};
use rows::{Row, join, match_with_matrices, skip};
pub use summary::{SkipReason, Skipped, Summary};

/// Enough to keep threads or a GPU busy, while the graphs of a batch stay within a few megabytes.
const BATCH_BYTES: usize = 64 << 10;

/// Streams a corpus as batches of targets, in input order.
///
/// ```no_run
/// # use ctcgraph::{GraphCompiler, corpus::ReadOptions, pipeline::Targets};
/// # fn run(compiler: &GraphCompiler) -> ctcgraph::Result<()> {
/// let script = Some("train.scp".as_ref());
/// let mut targets = Targets::open(compiler, "words.mlf", script, &ReadOptions::default())?;
/// while let Some(batch) = targets.next_batch()? {
///     batch.skipped.iter().for_each(|skipped| eprintln!("{skipped}"));
///     let graphs = compiler.compile(&batch.ids)?;
/// }
/// targets.finish()?.warnings().for_each(|warning| eprintln!("{warning}"));
/// # Ok(()) }
/// ```
#[doc(hidden)]
pub struct Targets<'a> {
    compiler: &'a GraphCompiler,
    source: Source,
    /// The file that lists the utterances.
    list: Place,
    summary: Summary,
    /// It spells out numbers and abbreviations.
    pub(crate) reader: Option<&'a Reader<'a>>,
}

impl fmt::Debug for Targets<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Targets")
            .field("list", &self.list)
            .field("summary", &self.summary)
            .finish_non_exhaustive()
    }
}

#[allow(clippy::large_enum_variant, reason = "there is one for a whole corpus")]
enum Source {
    Transcripts(Transcripts),
    Joined { index: TranscriptIndex, rows: std::vec::IntoIter<Row>, total: usize },
}

/// Consecutive utterances of a corpus.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(hidden)]
pub struct TargetBatch {
    /// The key of each target.
    pub keys: Vec<String>,
    /// The targets. There may be none.
    pub ids: TokenIds,
    /// The position of each target's entry among the matrices, or else in the script. Without
    /// either, it is empty.
    pub positions: Vec<usize>,
    /// The utterances among them that were left out.
    pub skipped: Vec<Skipped>,
    pub(super) transcripts: Vec<Transcript>,
}

impl<'a> Targets<'a> {
    /// Yields every transcript or, with a `script`, every utterance of the script that has a
    /// transcript and enough frames for its graph. All transcripts are held in memory only if there
    /// is a script.
    ///
    /// # Errors
    /// Fails if a file cannot be opened. With a script, it also fails if either file is malformed,
    /// no key matches, or two keys would share a transcript.
    pub fn open(
        compiler: &'a GraphCompiler,
        transcripts: impl AsRef<Path>,
        script: Option<&Path>,
        options: &ReadOptions,
    ) -> Result<Self> {
        Self::with_progress(compiler, transcripts, script, None, options, |_| {})
    }

    /// Yields every utterance that has both a transcript and one of `matrices`, even if it has too
    /// few frames. The order is that of the transcripts. With a `script`, only its utterances are
    /// used, in its order.
    ///
    /// # Errors
    /// Fails if a file cannot be read or is malformed, no key matches, or two keys would share a
    /// transcript.
    pub fn with_matrices(
        compiler: &'a GraphCompiler,
        transcripts: impl AsRef<Path>,
        script: Option<&Path>,
        matrices: &Matrices,
        options: &ReadOptions,
    ) -> Result<Self> {
        Self::with_progress(compiler, transcripts, script, Some(matrices), options, |_| {})
    }

    /// As [`with_matrices`](Self::with_matrices) or, without any, [`open`](Self::open). While all
    /// transcripts are being loaded, `progress` is called with the fraction done, if that is known.
    ///
    /// # Errors
    /// Fails as [`with_matrices`](Self::with_matrices) or [`open`](Self::open) does.
    pub(crate) fn with_progress(
        compiler: &'a GraphCompiler,
        transcripts: impl AsRef<Path>,
        script: Option<&Path>,
        matrices: Option<&Matrices>,
        options: &ReadOptions,
        progress: impl FnMut(Option<f64>),
    ) -> Result<Self> {
        let mut source = Transcripts::open(&transcripts, options)?;
        let script = script.map(|path| Matrices::open(path, options)).transpose()?;
        let Some(listed) = script.as_ref().or(matrices) else {
            let (source, list) = (Source::Transcripts(source), Place::file(transcripts));
            return Ok(Self { compiler, source, list, summary: Summary::default(), reader: None });
        };
        let mut index = TranscriptIndex::read(&mut source, &mut |_, error| Err(error), progress)?;
        let mut rows = join(listed, &mut index, matrices.is_none())?;
        let mut summary = Summary { misread: source.warning(), ..Summary::default() };
        if script.is_some() {
            summary.unlisted = index.unused().count();
            if let Some(matrices) = matrices {
                rows = match_with_matrices(matrices, rows);
            }
        } else {
            rows.sort_by_key(|row| match row {
                Row::Found { transcript, .. } => Some(*transcript),
                Row::Skipped(_) => None,
            });
            let lacking = |t: &Transcript| skip(t.key(), t.place(), SkipReason::NoMatrix);
            rows = index.unused().map(lacking).chain(rows).collect();
        }
        Ok(Self::joined(compiler, index, rows, matrices.unwrap_or(listed).place(), summary))
    }

    /// Yields each of `features` that has a transcript, in order, even if it has too few frames.
    pub(super) fn of_features(
        compiler: &'a GraphCompiler,
        mut source: Transcripts,
        features: &Matrices,
    ) -> Result<Self> {
        let mut index = TranscriptIndex::read(&mut source, &mut |_, error| Err(error), |_| {})?;
        let rows = join(features, &mut index, false)?;
        let (unlisted, misread) = (index.unused().count(), source.warning());
        let summary = Summary { unlisted, misread, ..Summary::default() };
        Ok(Self::joined(compiler, index, rows, features.place(), summary))
    }

    fn joined(
        compiler: &'a GraphCompiler,
        index: TranscriptIndex,
        rows: Vec<Row>,
        list: Place,
        summary: Summary,
    ) -> Self {
        let source = Source::Joined { index, total: rows.len(), rows: rows.into_iter() };
        Self { compiler, source, list, summary, reader: None }
    }

    /// The fraction of the corpus that has been read, if its size is known.
    pub(crate) fn progress(&self) -> Option<f64> {
        match &self.source {
            Source::Transcripts(transcripts) => transcripts.progress(),
            Source::Joined { rows, total, .. } => Some(1.0 - rows.len() as f64 / *total as f64),
        }
    }

    /// The next batch, or `None` at the end.
    ///
    /// # Errors
    /// Fails if a transcript is malformed or cannot be encoded, or a feature header cannot be read.
    pub fn next_batch(&mut self) -> Result<Option<TargetBatch>> {
        let (mut transcripts, mut entries, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
        let mut bytes = 0;
        while bytes < BATCH_BYTES {
            let transcript = match &mut self.source {
                Source::Transcripts(source) => source.next().transpose()?,
                Source::Joined { index, rows, .. } => rows.find_map(|row| match row {
                    Row::Found { entry, transcript, matrix, must_fit } => {
                        entries.push((entry, matrix, must_fit));
                        Some(index[transcript].clone())
                    }
                    Row::Skipped(utterance) => {
                        skipped.push(utterance);
                        None
                    }
                }),
            };
            let Some(transcript) = transcript else { break };
            bytes += transcript.key().len() + transcript.text().len() + 1;
            transcripts.push(transcript);
        }
        if transcripts.is_empty() && skipped.is_empty() {
            return Ok(None);
        }

        let mut ids = self.encode(&transcripts)?;
        let (mut keys, mut positions, mut kept) = (Vec::new(), Vec::new(), Vec::new());
        for (at, transcript) in transcripts.iter().enumerate() {
            let mut key = transcript.key();
            if let Some((entry, position, must_fit)) = entries.get(at) {
                key = entry.key();
                if *must_fit {
                    let (frames, needed) =
                        (entry.shape()?.frames, self.compiler.min_frames(&ids[at]));
                    if frames < needed {
                        let reason = SkipReason::TooFewFrames { frames, needed };
                        skipped.push(Skipped { key: key.into(), place: entry.place(), reason });
                        continue;
                    }
                }
                positions.push(*position);
            }
            keys.push(key.to_owned());
            kept.push(at);
        }
        if kept.len() < ids.len() {
            ids = ids.select(&kept)?;
            transcripts = kept.iter().map(|&at| transcripts[at].clone()).collect();
        }
        self.summary.kept += kept.len();
        self.summary.empty += ids.iter().filter(|target| target.is_empty()).count();
        skipped.iter().for_each(|skipped| self.summary.count(&skipped.reason));
        Ok(Some(TargetBatch { keys, ids, positions, skipped, transcripts }))
    }

    /// Encodes the transcripts, and converts text offsets to file lines for messages.
    fn encode(&mut self, transcripts: &[Transcript]) -> Result<TokenIds> {
        let locate = |place| match place {
            Place::Text { index, offset } => transcripts[index].place_of(offset),
            other => other,
        };
        let encoded = match self.reader {
            Some(reader) => self
                .compiler
                .encode(&Vec::from_iter(transcripts.iter().map(|it| reader.spelled(it.text())))),
            None => self.compiler.encode(transcripts),
        };
        let (ids, unknowns) = encoded
            .map_err(|error| error.map_place(|place| place.map_or(self.list.clone(), locate)))?;
        self.summary.unknowns.merge(unknowns, locate);
        Ok(ids)
    }

    /// Returns the summary, after the last batch.
    ///
    /// # Errors
    /// Fails if no utterance was kept.
    pub fn finish(mut self) -> Result<Summary> {
        if let Source::Transcripts(source) = &self.source {
            self.summary.misread = source.warning();
        }
        match (self.summary.kept, self.summary.skipped()) {
            (0, 0) => Err(Error::at(self.list, TextError::Empty("transcripts"))),
            (0, skipped) => Err(Error::at(self.list, PipelineError::NothingRemains(skipped))),
            _ => Ok(self.summary),
        }
    }
}

impl TargetBatch {
    /// Writes `key id id ...` for each target, or a JSON object of `key` and `ids`.
    ///
    /// # Errors
    /// Fails if a key contains white space and `json` is false, or if writing to `out` fails.
    pub(crate) fn write_ids(&self, json: bool, mut out: impl Write) -> Result<()> {
        let mut text = Vec::new();
        for (key, ids) in self.keys.iter().zip(self.ids.iter()) {
            if json {
                write!(text, "{}", serde_json::json!({"key": key, "ids": ids}))?;
            } else if key.contains(char::is_whitespace) {
                return Err(CorpusError::KeyNeedsJson(key.clone()).into());
            } else {
                text.extend_from_slice(key.as_bytes());
                for &id in ids {
                    text.push(b' ');
                    text.extend_from_slice(itoa::Buffer::new().format(id).as_bytes());
                }
            }
            text.push(b'\n');
        }
        Ok(out.write_all(&text)?)
    }
}
