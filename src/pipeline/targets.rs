//! From files of transcripts to batches of targets.

use std::fmt;
use std::io::Write;
use std::path::Path;

use super::PipelineError;
use crate::corpus::{FrameCounter, ReadOptions, Script, Transcript, TranscriptIndex, Transcripts};
use crate::{Error, Excerpt, GraphCompiler, Place, Result, TextError, TokenIds, Unknowns};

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

enum Source {
    Transcripts(Transcripts),
    Script { script: Script, next: usize, index: TranscriptIndex, counter: FrameCounter },
}

/// Consecutive utterances of a corpus.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TargetBatch {
    /// The key of each target.
    pub keys: Vec<String>,
    /// The targets. There may be none.
    pub ids: TokenIds,
    /// The utterances among them that were left out.
    pub skipped: Vec<Skipped>,
}

/// An utterance that was left out. It displays as a warning.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// Its key.
    pub key: String,
    /// The line that lists it.
    pub place: Place,
    /// Why it was left out.
    pub reason: SkipReason,
}

/// Why an utterance was left out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SkipReason {
    /// No transcript has its key.
    NoTranscript,
    /// Its graph has no path that short.
    TooFewFrames {
        /// The frames that it has.
        frames: usize,
        /// The frames that the shortest path takes.
        needed: usize,
    },
}

/// What became of a corpus.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The utterances that gave a target.
    pub kept: usize,
    /// The script entries without a transcript.
    pub without_transcript: usize,
    /// The script entries with too few frames.
    pub too_short: usize,
    /// The transcripts that the script does not list.
    pub unlisted: usize,
    /// The units that the table lacked.
    pub unknowns: Unknowns,
}

/// An utterance that is waiting for its batch to fill.
struct Pending {
    key: String,
    /// With a script: the entry's line and its number of frames.
    entry: Option<(Place, usize)>,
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
        let source = match script {
            None => Source::Transcripts(transcripts),
            Some(path) => Source::Script {
                script: Script::read(path, options)?,
                next: 0,
                index: TranscriptIndex::new(transcripts)?,
                counter: FrameCounter::default(),
            },
        };
        Ok(Self { compiler, source, list, summary: Summary::default() })
    }

    /// The share of the corpus that has been read, if its size is known.
    pub fn progress(&self) -> Option<f64> {
        match &self.source {
            Source::Transcripts(transcripts) => transcripts.progress(),
            Source::Script { script, next, .. } => {
                Some(*next as f64 / script.entries().len() as f64)
            }
        }
    }

    /// The next batch, or `None` at the end.
    pub fn next_batch(&mut self) -> Result<Option<TargetBatch>> {
        let (mut pending, mut transcripts, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
        let mut bytes = 0;
        while bytes < BATCH_BYTES {
            let Some((utterance, transcript)) = self.source.next(&mut skipped)? else { break };
            bytes += utterance.key.len() + transcript.text().len() + 1;
            pending.push(utterance);
            transcripts.push(transcript);
        }
        if pending.is_empty() && skipped.is_empty() {
            return Ok(None);
        }
        self.summary.without_transcript += skipped.len();

        let mut ids = self.encode(&transcripts)?;
        let (mut keys, mut kept) = (Vec::new(), Vec::new());
        for (position, Pending { key, entry }) in pending.into_iter().enumerate() {
            let needed = || self.compiler.min_frames(&ids[position]);
            match entry {
                Some((place, frames)) if frames < needed() => {
                    let reason = SkipReason::TooFewFrames { frames, needed: needed() };
                    skipped.push(Skipped { key, place, reason });
                    self.summary.too_short += 1;
                }
                _ => {
                    keys.push(key);
                    kept.push(position);
                }
            }
        }
        if kept.len() < ids.len() {
            ids = ids.select(&kept)?;
        }
        self.summary.kept += kept.len();
        Ok(Some(TargetBatch { keys, ids, skipped }))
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
    pub fn finish(mut self) -> Result<Summary> {
        let Summary { kept, without_transcript, too_short, .. } = self.summary;
        if let Source::Script { script, index, .. } = &self.source {
            self.summary.unlisted = index.unused().count();
            if let Some(transcript) = index.unused().next().filter(|_| kept + too_short == 0) {
                let script_key = script.entries()[0].key().into();
                let transcript_key = transcript.key().into();
                return Err(Error::at(
                    self.list,
                    PipelineError::NothingJoins { script_key, transcript_key },
                ));
            }
        }
        match (kept, without_transcript + too_short) {
            (0, 0) => Err(Error::at(self.list, TextError::Empty("transcripts"))),
            (0, skipped) => Err(Error::at(self.list, PipelineError::NothingRemains(skipped))),
            _ => Ok(self.summary),
        }
    }
}

impl Source {
    /// The next utterance that has a transcript.
    fn next(&mut self, skipped: &mut Vec<Skipped>) -> Result<Option<(Pending, Transcript)>> {
        match self {
            Self::Transcripts(transcripts) => {
                let pending =
                    |transcript: &Transcript| Pending { key: transcript.key().into(), entry: None };
                Ok(transcripts
                    .next()
                    .transpose()?
                    .map(|transcript| (pending(&transcript), transcript)))
            }
            Self::Script { script, next, index, counter } => {
                for entry in &script.entries()[*next..] {
                    *next += 1;
                    let (key, place) = (entry.key().to_owned(), entry.place());
                    if let Some(transcript) = index.join(entry)? {
                        let entry = Some((place, counter.frames(entry)?));
                        return Ok(Some((Pending { key, entry }, transcript.clone())));
                    }
                    skipped.push(Skipped { key, place, reason: SkipReason::NoTranscript });
                }
                Ok(None)
            }
        }
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} is left out: ", self.place, Excerpt(&self.key))?;
        match self.reason {
            SkipReason::NoTranscript => f.write_str("it has no transcript"),
            SkipReason::TooFewFrames { frames, needed } => {
                write!(f, "it has {frames} frames, and its graph needs {needed}")
            }
        }
    }
}

impl Summary {
    /// A line for each kind of thing that was lost. A clean corpus has none.
    pub fn warnings(&self) -> impl Iterator<Item = String> + use<> {
        let Self { kept, without_transcript, too_short, unlisted, unknowns } = self;
        let skipped = without_transcript + too_short;
        let left_out = (skipped > 0).then(|| {
            format!(
                "left out {skipped} of {} utterances: {without_transcript} with no transcript, \
                 {too_short} with too few frames",
                kept + skipped
            )
        });
        let unlisted = (*unlisted > 0)
            .then(|| format!("the script does not list {unlisted} of the transcripts"));
        let unknowns = (!unknowns.is_empty()).then(|| unknowns.to_string());
        [left_out, unlisted, unknowns].into_iter().flatten()
    }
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
