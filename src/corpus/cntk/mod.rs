//! Several streams of features and labels, joined by key as CNTK's deserializers join them.

mod block;
mod config;
mod import;
mod streams;
mod sweep;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use ctcgraph_lexicon::LineReader;
use foldhash::HashMap;

pub use config::{ContextWindow, Precision, ReaderConfig, StreamConfig};
use streams::{LABELS, Length, Loaded, Stream};
pub use sweep::Sweep;

use super::warning::Exclusion;
use super::{CorpusError, CorpusWarning, Matrices, Matrix, MatrixEntry, ReadOptions};
use crate::{Error, Excerpt, Label, Result};

/// A whole utterance, a piece of one, or a frame.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sequence {
    /// The key of the utterance.
    pub key: Arc<str>,
    /// Which of the primary stream's frames it holds.
    pub frames: Range<usize>,
    /// Its data, in the order of the streams.
    pub streams: Vec<StreamData>,
}

/// One stream's data for a [`Sequence`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum StreamData {
    /// Spliced features, in single precision.
    Floats(Matrix<f32>),
    /// The same in double precision.
    Doubles(Matrix<f64>),
    /// Labels.
    Classes {
        /// The class of each frame.
        classes: Vec<Label>,
        /// With `phone_boundaries`, whether each frame is the first of its segment.
        starts: Option<Vec<bool>>,
    },
}

/// Joins streams by key, and gives their sequences in a reproducible, optionally shuffled order.
/// Clones share the index.
///
/// ```no_run
/// use ctcgraph::corpus::{CntkReader, ReadOptions, ReaderConfig};
///
/// let config = ReaderConfig::read_cntk("an4.cntk", None, &[("DataDir", "data")])?;
/// let reader = CntkReader::open(&config, &ReadOptions::default())?;
/// reader.warnings().iter().for_each(|warning| eprintln!("{warning}"));
/// for sequence in reader.sweep(0) {
///     println!("{}", sequence?.key);
/// }
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CntkReader(Arc<Joined>);

#[derive(Debug)]
struct Joined {
    config: ReaderConfig,
    streams: Vec<Stream>,
    utterances: Vec<Utterance>,
    chunks: Vec<Range<usize>>,
    left_out: usize,
    warnings: Vec<CorpusWarning>,
}

#[derive(Debug)]
struct Utterance {
    key: Arc<str>,
    frames: usize,
}

impl CntkReader {
    /// Reads the scripts and the headers of the features, and indexes the MLFs. An utterance of the
    /// primary stream that is missing from another stream is left out with a warning.
    ///
    /// # Errors
    /// Fails if the configuration is inconsistent, a file cannot be read or is malformed, a
    /// stream's features differ in dimension, kind or period, two keys match one entry, or no
    /// utterance remains.
    pub fn open(config: &ReaderConfig, options: &ReadOptions) -> Result<Self> {
        validate(config)?;
        let mut warnings = config.warnings().to_vec();
        let (mut streams, mut period) = (Vec::new(), crate::corpus::USUAL_PERIOD);
        for stream in &config.streams {
            let (stream, stream_warnings) = Stream::open(stream, options, period)?;
            warnings.extend(stream.skipped().map(CorpusWarning::from));
            warnings.extend(stream_warnings);
            streams.push(stream);
            if let [Stream::Features(primary)] = &streams[..] {
                period = primary.shape.period_or_usual();
            }
        }
        let (utterances, chunks) = Default::default();
        let mut joined =
            Joined { config: config.clone(), streams, utterances, chunks, left_out: 0, warnings };
        joined.join()?;
        Ok(Self(Arc::new(joined)))
    }

    /// The name of each stream, with its number of columns or classes.
    #[doc(hidden)]
    pub fn streams(&self) -> impl ExactSizeIterator<Item = (&str, usize)> {
        let names = self.0.config.streams.iter().map(|stream| stream.name.as_str());
        names.zip(self.0.streams.iter().map(Stream::dim))
    }

    /// The key and the number of frames of each utterance that is kept, in the script's order.
    #[doc(hidden)]
    pub fn utterances(&self) -> impl ExactSizeIterator<Item = (&str, usize)> {
        self.0.utterances.iter().map(|utterance| (&*utterance.key, utterance.frames))
    }

    /// The number of the primary stream's utterances that are not kept.
    #[doc(hidden)]
    pub fn left_out(&self) -> usize {
        self.0.left_out
    }

    /// A warning for each key that has no effect, and for each utterance that is left out.
    pub fn warnings(&self) -> &[CorpusWarning] {
        &self.0.warnings
    }

    /// One sweep (epoch) over the data. Its order depends only on the configuration and `number`.
    pub fn sweep(&self, number: u64) -> Sweep {
        Sweep::new(self.0.clone(), number)
    }
}

fn validate(config: &ReaderConfig) -> Result<(), CorpusError> {
    let refuse = |why: &str| Err(CorpusError::Config(why.into()));
    match config.truncation_length {
        Some(0) => return refuse("the truncation length must be above 0"),
        Some(_) if config.frame_mode => return refuse("frame mode excludes truncated sequences"),
        _ if config.streams.is_empty() => return refuse("the reader has no streams"),
        _ => {}
    }
    for (position, stream) in config.streams.iter().enumerate() {
        let fault = if position == 0 && (stream.type_name == LABELS || stream.expand_to_utterance) {
            "cannot be the primary one, which must have features for each frame"
        } else if config.frame_mode && stream.phone_boundaries {
            "cannot have phone boundaries in frame mode"
        } else if config.streams[..position].iter().any(|earlier| earlier.name == stream.name) {
            "is named twice"
        } else {
            continue;
        };
        return Err(CorpusError::stream(&stream.name, fault));
    }
    Ok(())
}

impl Joined {
    fn primary(&self) -> &Matrices {
        match &self.streams[0] {
            Stream::Features(primary) => &primary.matrices,
            Stream::Labels(_) => unreachable!("the configuration has been validated"),
        }
    }

    fn is_whole(&self) -> bool {
        !self.config.frame_mode && self.config.truncation_length.is_none()
    }

    /// Checks that `x/a` and `y/a` do not both match the entry `a` of another stream.
    fn expect_own_entries(&self) -> Result<()> {
        for stream in &self.streams[1..] {
            let mut owners = HashMap::default();
            for entry in self.primary().entries() {
                if let Some((key, place)) = stream.own_entry(entry.key())
                    && let Some(first) = owners.insert(key, entry.key())
                {
                    let (first, second) = (Excerpt(first), Excerpt(entry.key()));
                    let why = format!(
                        "{first} and {second} would both get the entry at {place}; give its key a \
                         directory"
                    );
                    return Err(Error::at(entry.place(), CorpusError::Config(why)));
                }
            }
        }
        Ok(())
    }

    fn join(&mut self) -> Result<()> {
        self.expect_own_entries()?;
        let (mut utterances, mut reasons) = (Vec::new(), Vec::new());
        for entry in self.primary().entries() {
            let frames = entry.shape()?.frames;
            match self.exclusion(entry, frames)? {
                None => utterances.push(Utterance { key: entry.key().into(), frames }),
                Some(reason) => {
                    let (place, key) = (entry.place(), entry.key().into());
                    reasons.push(CorpusWarning::LeftOut { place, key, reason });
                }
            }
        }
        if utterances.is_empty() {
            let why = format!(
                "all {} utterances were left out, for example {}",
                reasons.len(),
                reasons[0]
            );
            return Err(Error::at(self.primary().place(), CorpusError::Config(why)));
        }
        let (mut start, mut frames) = (0, 0);
        for (position, utterance) in utterances.iter().enumerate() {
            frames += utterance.frames;
            if frames > self.config.chunk_frames || position + 1 == utterances.len() {
                self.chunks.push(start..position + 1);
                (start, frames) = (position + 1, 0);
            }
        }
        (self.utterances, self.left_out) = (utterances, reasons.len());
        self.warnings.extend(reasons);
        Ok(())
    }

    /// The reason to leave the utterance of `entry` out, if there is one.
    fn exclusion(&self, entry: &MatrixEntry, frames: usize) -> Result<Option<Exclusion>> {
        if frames == 0 || self.config.max_sequence_size.is_some_and(|limit| frames > limit) {
            return Ok(Some(Exclusion::EmptyOrTooLong { frames }));
        }
        let must_agree = self.config.equal_lengths || !self.is_whole();
        for (stream, config) in self.streams.iter().zip(&self.config.streams) {
            let name = || config.name.clone();
            match stream.length(entry.key())? {
                Length::Missing => {
                    return Ok(Some(Exclusion::MissingFromStream { stream: name() }));
                }
                Length::Frames(other) if must_agree && other != frames => {
                    return Ok(Some(Exclusion::LengthMismatch { frames, other, stream: name() }));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn load(&self, utterance: usize) -> Result<Vec<Loaded>> {
        let key = &self.utterances[utterance].key;
        self.streams.iter().map(|stream| stream.load(key, self.config.precision)).collect()
    }

    fn cut(&self, utterance: usize, loaded: &[Loaded], frames: Range<usize>) -> Result<Sequence> {
        let cut =
            |(stream, loaded): (&Stream, _)| stream.cut(loaded, frames.clone(), self.is_whole());
        let streams = self.streams.iter().zip(loaded).map(cut).collect::<Result<_>>()?;
        Ok(Sequence { key: self.utterances[utterance].key.clone(), frames, streams })
    }
}

fn read_text(path: &Path) -> Result<String> {
    const MAX_BYTES: usize = 1 << 20;
    Ok(LineReader::open(path)?.into_text(MAX_BYTES)?)
}
