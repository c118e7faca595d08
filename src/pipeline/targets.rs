//! From files of transcripts to batches of targets.

use std::io::Write;
use std::path::Path;

use foldhash::HashMap;

use super::PipelineError;
pub use super::training::summary::{SkipReason, Skipped, Summary};
use crate::corpus::{Matrices, MatrixEntry, ReadOptions, Transcript, TranscriptIndex, Transcripts};
use crate::{Error, GraphCompiler, Place, Result, TextError, TokenIds};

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
pub struct Targets<'a> {
    compiler: &'a GraphCompiler,
    source: Source,
    /// The file that lists the utterances.
    list: Place,
    summary: Summary,
}

#[allow(clippy::large_enum_variant, reason = "there is one for a whole corpus")]
enum Source {
    Transcripts(Transcripts),
    Joined { index: TranscriptIndex, rows: std::vec::IntoIter<Row>, total: usize },
}

/// An utterance that is listed, and what the join found for it.
enum Row {
    /// `transcript` is a position in the index, and `matrix` one among the script's or the given.
    Found {
        entry: MatrixEntry,
        transcript: usize,
        matrix: usize,
        must_fit: bool,
    },
    Skipped(Skipped),
}

/// Consecutive utterances of a corpus.
#[derive(Clone, Debug)]
#[non_exhaustive]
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
}

impl<'a> Targets<'a> {
    /// Gives each transcript or, with a `script`, each of the script's utterances that has a
    /// transcript and enough frames for its graph. Only a script makes it hold all transcripts.
    pub fn open(
        compiler: &'a GraphCompiler,
        transcripts: impl AsRef<Path>,
        script: Option<&Path>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let list = Place::file(script.unwrap_or(transcripts.as_ref()));
        let transcripts = Transcripts::open(transcripts, options)?;
        let Some(script) = script else {
            let source = Source::Transcripts(transcripts);
            return Ok(Self { compiler, source, list, summary: Summary::default() });
        };
        let script = Matrices::open(script, options)?;
        let mut index = TranscriptIndex::new(transcripts)?;
        let rows = join(&script, &mut index, true)?;
        Ok(Self::joined(compiler, index, rows, list))
    }

    /// Gives each utterance that has both a transcript and one of `matrices`, however short that is.
    /// They come in the order of the transcripts or, with a `script`, are the script's in its order.
    pub fn with_matrices(
        compiler: &'a GraphCompiler,
        transcripts: impl AsRef<Path>,
        script: Option<&Path>,
        matrices: &Matrices,
        options: &ReadOptions,
    ) -> Result<Self> {
        let mut index = TranscriptIndex::new(Transcripts::open(transcripts, options)?)?;
        let rows = match script {
            Some(script) => {
                let rows = join(&Matrices::open(script, options)?, &mut index, false)?;
                point_at(matrices, rows)
            }
            None => {
                let mut rows = join(matrices, &mut index, false)?;
                rows.sort_by_key(|row| match row {
                    Row::Found { transcript, .. } => Some(*transcript),
                    Row::Skipped(_) => None,
                });
                let lacking = |t: &Transcript| skip(t.key(), t.place(), SkipReason::NoMatrix);
                index.unused().map(lacking).chain(rows).collect()
            }
        };
        let mut targets = Self::joined(compiler, index, rows, matrices.place());
        if script.is_none() {
            // They have been named one by one.
            targets.summary.unlisted = 0;
        }
        Ok(targets)
    }

    /// Gives each of `features` that has a transcript, in their order and however short it is.
    #[allow(dead_code)]
    pub(crate) fn of_features(
        compiler: &'a GraphCompiler,
        transcripts: Transcripts,
        features: &Matrices,
    ) -> Result<Self> {
        let mut index = TranscriptIndex::new(transcripts)?;
        let rows = join(features, &mut index, false)?;
        Ok(Self::joined(compiler, index, rows, features.place()))
    }

    fn joined(
        compiler: &'a GraphCompiler,
        index: TranscriptIndex,
        rows: Vec<Row>,
        list: Place,
    ) -> Self {
        let summary = Summary { unlisted: index.unused().count(), ..Summary::default() };
        let source = Source::Joined { index, total: rows.len(), rows: rows.into_iter() };
        Self { compiler, source, list, summary }
    }

    /// The share of the corpus that has been read, if its size is known.
    pub fn progress(&self) -> Option<f64> {
        match &self.source {
            Source::Transcripts(transcripts) => transcripts.progress(),
            Source::Joined { rows, total, .. } => Some(1.0 - rows.len() as f64 / *total as f64),
        }
    }

    /// The next batch, or `None` at the end.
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
        }
        self.summary.kept += kept.len();
        skipped.iter().for_each(|skipped| self.summary.count(&skipped.reason));
        Ok(Some(TargetBatch { keys, ids, positions, skipped }))
    }

    /// Encodes, and restates places in texts as lines of the file.
    fn encode(&mut self, transcripts: &[Transcript]) -> Result<TokenIds> {
        let locate = |place| match place {
            Place::Text { index, offset } => transcripts[index].place_of(offset),
            other => other,
        };
        let (ids, unknowns) = (self.compiler.encode(transcripts))
            .map_err(|error| error.map_place(|place| place.map_or(self.list.clone(), locate)))?;
        self.summary.unknowns.merge(unknowns, locate);
        Ok(ids)
    }

    /// Sums up, after the last batch. It is an error if no utterance was kept.
    pub fn finish(self) -> Result<Summary> {
        match (self.summary.kept, self.summary.skipped()) {
            (0, 0) => Err(Error::at(self.list, TextError::Empty("transcripts"))),
            (0, skipped) => Err(Error::at(self.list, PipelineError::NothingRemains(skipped))),
            _ => Ok(self.summary),
        }
    }
}

fn skip(key: &str, place: Place, reason: SkipReason) -> Row {
    Row::Skipped(Skipped { key: key.into(), place, reason })
}

/// A row for each of `matrices`. It is an error if there are transcripts and none of them joins.
fn join(matrices: &Matrices, index: &mut TranscriptIndex, must_fit: bool) -> Result<Vec<Row>> {
    let row = |(matrix, entry): (usize, &MatrixEntry)| {
        Ok(match index.join(entry)? {
            Some(transcript) => Row::Found { entry: entry.clone(), transcript, matrix, must_fit },
            None => skip(entry.key(), entry.place(), SkipReason::NoTranscript),
        })
    };
    let rows: Vec<_> = matrices.entries().iter().enumerate().map(row).collect::<Result<_>>()?;
    match index.unused().next() {
        Some(transcript) if rows.iter().all(|row| matches!(row, Row::Skipped(_))) => {
            Err(nothing_joins(matrices, transcript))
        }
        _ => Ok(rows),
    }
}

pub(super) fn nothing_joins(matrices: &Matrices, transcript: &Transcript) -> Error {
    let (script_key, transcript_key) =
        (matrices.entries()[0].key().into(), transcript.key().into());
    Error::at(matrices.place(), PipelineError::NothingJoins { script_key, transcript_key })
}

/// Makes a script's rows point at `matrices`. Either side may have a key without its directories.
fn point_at(matrices: &Matrices, rows: Vec<Row>) -> Vec<Row> {
    let mut by_stem = HashMap::default();
    for (position, entry) in matrices.entries().iter().enumerate() {
        if let Some((_, stem)) = entry.key().rsplit_once('/') {
            by_stem.entry(stem).and_modify(|only| *only = None).or_insert(Some(position));
        }
    }
    let point = |row| match row {
        Row::Found { entry, transcript, must_fit, .. } => {
            match matrices.find(entry.key()).or_else(|| *by_stem.get(entry.key())?) {
                Some(matrix) => Row::Found { entry, transcript, matrix, must_fit },
                None => skip(entry.key(), entry.place(), SkipReason::NoMatrix),
            }
        }
        skipped => skipped,
    };
    rows.into_iter().map(point).collect()
}

impl TargetBatch {
    /// Writes `key id id ...` for each target, or a JSON object of `key` and `ids`.
    pub fn write_ids(&self, json: bool, mut out: impl Write) -> Result<()> {
        let mut text = Vec::new();
        for (key, ids) in self.keys.iter().zip(self.ids.iter()) {
            if json {
                write!(text, "{}", serde_json::json!({"key": key, "ids": ids}))?;
            } else if key.contains(char::is_whitespace) {
                return Err(PipelineError::KeyWithSpace(key.clone()).into());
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
