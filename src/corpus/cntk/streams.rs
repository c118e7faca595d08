//! The feature and label deserializers.

use std::ops::Range;

use ctcgraph_lexicon::LineReader;
use foldhash::HashMap;

use super::{ContextWindow, Precision, StreamConfig, StreamData};
use crate::corpus::{
    CorpusError, CorpusWarning, IndexEntry, IndexOptions, IndexSkip, Matrices, Matrix, MatrixEntry,
    MlfIndex, ReadOptions, Real, Shape, Splice, StateList,
};
use crate::{Error, Label, Place, Result};

pub(super) const FEATURES: &str = "HTKFeatureDeserializer";
pub(super) const LABELS: &str = "HTKMLFDeserializer";

#[derive(Debug)]
pub(super) enum Stream {
    Features(FeatureStream),
    Labels(LabelStream),
}

#[derive(Debug)]
pub(super) struct FeatureStream {
    pub(super) matrices: Matrices,
    /// The shape of the first entry, which all others must match.
    pub(super) shape: Shape,
    splice: Splice,
    dim: usize,
    is_repeated: bool,
}

#[derive(Debug)]
pub(super) struct LabelStream {
    indexes: Vec<MlfIndex>,
    states: Option<StateList>,
    dim: usize,
    has_boundaries: bool,
}

/// The length of an utterance in one stream.
pub(super) enum Length {
    Missing,
    Frames(usize),
    /// It fits any utterance.
    Any,
}

/// An utterance of one stream, before splicing.
pub(super) enum Loaded {
    Floats(Matrix<f32>),
    Doubles(Matrix<f64>),
    Classes { classes: Vec<Label>, starts: Vec<bool> },
}

impl Stream {
    /// Opens the stream of `config`. Labels are timed in frames of `period`.
    pub(super) fn open(
        config: &StreamConfig,
        options: &ReadOptions,
        period: u32,
    ) -> Result<(Self, Vec<CorpusWarning>)> {
        let mut warnings = Vec::new();
        let (stream, has_other_keys) = match config.type_name.as_str() {
            FEATURES => {
                let StreamConfig { mlf_files, mlf_file_list, label_mapping_file, .. } = config;
                let names_labels = !mlf_files.is_empty()
                    || mlf_file_list.is_some()
                    || label_mapping_file.is_some();
                let stream = FeatureStream::open(config, options)?;
                (Self::Features(stream), names_labels || config.phone_boundaries)
            }
            LABELS => {
                let StreamConfig { scp_file, context_window, prefix_path, .. } = config;
                let names_features =
                    scp_file.is_some() || context_window.is_some() || prefix_path.is_some();
                let stream = LabelStream::open(config, options, period)?;

                warnings.extend(stream.repeats());
                (Self::Labels(stream), names_features || config.expand_to_utterance)
            }
            other => {
                let (stream, found) = (config.name.clone(), other.into());
                return Err(CorpusError::UnknownStreamType { stream, found }.into());
            }
        };
        if has_other_keys {
            warnings.push(CorpusWarning::IgnoredStreamKeys { stream: config.name.clone() });
        }
        Ok((stream, warnings))
    }

    /// The malformed entries of its MLFs.
    pub(super) fn skipped(&self) -> impl Iterator<Item = &IndexSkip> {
        let indexes = match self {
            Self::Features(_) => &[][..],
            Self::Labels(stream) => &stream.indexes,
        };
        indexes.iter().flat_map(MlfIndex::skipped)
    }

    pub(super) fn dim(&self) -> usize {
        match self {
            Self::Features(stream) => stream.dim,
            Self::Labels(stream) => stream.dim,
        }
    }

    pub(super) fn length(&self, key: &str) -> Result<Length> {
        match self {
            Self::Features(stream) => stream.length(key),
            Self::Labels(stream) => {
                let frames = stream.find(key).and_then(|(_, entry)| entry.frames());
                Ok(frames.map_or(Length::Missing, Length::Frames))
            }
        }
    }

    /// The key and location of the entry that matches `key`, unless it is a pattern for several
    /// keys.
    pub(super) fn own_entry(&self, key: &str) -> Option<(&str, Place)> {
        match self {
            Self::Features(stream) => stream.find(key).map(|entry| (entry.key(), entry.place())),
            Self::Labels(stream) => {
                let (index, entry) = stream.find(key)?;
                (!index.is_shared(entry)).then(|| (entry.key(), index.place(entry)))
            }
        }
    }

    /// Reads the utterance `key`, for which [`length`](Self::length) has found something.
    pub(super) fn load(&self, key: &str, precision: Precision) -> Result<Loaded> {
        let loaded = match self {
            Self::Features(stream) => stream.find(key).map(|entry| match precision {
                Precision::Float => entry.read().map(Loaded::Floats),
                Precision::Double => entry.read().map(Loaded::Doubles),
            }),
            Self::Labels(stream) => {
                stream.find(key).map(|(index, entry)| stream.load(index, entry))
            }
        };
        loaded.unwrap_or_else(|| Err(CorpusError::Changed.into()))
    }

    /// Extracts `frames`, or the stream's whole utterance if `is_whole`.
    pub(super) fn cut(
        &self,
        loaded: &Loaded,
        frames: Range<usize>,
        is_whole: bool,
    ) -> Result<StreamData> {
        let within = |len: usize| match frames.clone() {
            _ if is_whole => Ok(0..len),
            frames if frames.end <= len => Ok(frames),
            _ => Err(CorpusError::Changed),
        };
        Ok(match (self, loaded) {
            (Self::Features(stream), Loaded::Floats(matrix)) => {
                StreamData::Floats(stream.cut(matrix, frames.len(), within(matrix.rows()))?)
            }
            (Self::Features(stream), Loaded::Doubles(matrix)) => {
                StreamData::Doubles(stream.cut(matrix, frames.len(), within(matrix.rows()))?)
            }
            (Self::Labels(stream), Loaded::Classes { classes, starts }) => {
                let frames = within(classes.len())?;
                let starts = stream.has_boundaries.then(|| starts[frames.clone()].to_vec());
                StreamData::Classes { classes: classes[frames].to_vec(), starts }
            }
            _ => unreachable!("a stream cuts what it has loaded"),
        })
    }
}

impl FeatureStream {
    fn open(config: &StreamConfig, options: &ReadOptions) -> Result<Self> {
        let refuse = |what: &str| CorpusError::stream(&config.name, what);
        let script = config.scp_file.as_ref().ok_or_else(|| refuse("names no script"))?;
        let options = ReadOptions { path_prefix: config.prefix_path.clone(), ..options.clone() };
        let matrices = Matrices::open(script, &options)?;
        let shape = matrices.entries()[0].shape()?;
        let dim = config.dim.unwrap_or(shape.dim);
        let frames_in_dim = dim.checked_div(shape.dim).filter(|_| dim.is_multiple_of(shape.dim));
        let (left, right) = match (config.context_window, frames_in_dim) {
            (Some(ContextWindow::Total(total)), _) if total % 2 == 0 => {
                return Err(refuse("needs an odd number of frames in its context window").into());
            }
            (None | Some(ContextWindow::Total(1) | ContextWindow::Sides(0, 0)), Some(total))
            | (Some(ContextWindow::Total(total)), Some(1))
                if total % 2 == 1 =>
            {
                (total / 2, total / 2)
            }
            (Some(ContextWindow::Sides(left, right)), Some(1)) => (left, right),
            _ => {
                let what = format!("has the dim {dim}, which does not fit files of {}", shape.dim);
                return Err(refuse(&what).into());
            }
        };
        let splice = Splice::default().expand(left, right);
        let dim = splice.output_shape(0, shape.dim)?.1;
        Ok(Self { matrices, shape, splice, dim, is_repeated: config.expand_to_utterance })
    }

    fn find(&self, key: &str) -> Option<&MatrixEntry> {
        self.matrices.find(key).map(|position| &self.matrices.entries()[position])
    }

    fn length(&self, key: &str) -> Result<Length> {
        let Some(entry) = self.find(key) else { return Ok(Length::Missing) };
        let shape = entry.shape()?;
        entry.expect_like(&shape, &self.matrices.entries()[0], &self.shape)?;
        match shape.frames {
            1 if self.is_repeated => Ok(Length::Any),
            frames if self.is_repeated => {
                let what =
                    format!("{frames} frames cannot be expanded to an utterance; only one can");
                Err(Error::at(entry.place(), CorpusError::Config(what)))
            }
            frames => Ok(Length::Frames(frames)),
        }
    }

    fn cut<T: Real>(
        &self,
        matrix: &Matrix<T>,
        repeats: usize,
        rows: Result<Range<usize>, CorpusError>,
    ) -> Result<Matrix<T>> {
        // Rows past the end repeat the last row, which is the only row of an expanded stream.
        let rows = if self.is_repeated { 0..repeats } else { rows? };
        if matrix.cols() != self.shape.dim && !rows.is_empty() {
            return Err(CorpusError::Changed.into());
        }
        Ok(self.splice.rows_of(matrix, rows, self.dim))
    }
}

impl LabelStream {
    fn open(config: &StreamConfig, options: &ReadOptions, period: u32) -> Result<Self> {
        let refuse = |what: &str| CorpusError::stream(&config.name, what);
        let mut files = config.mlf_files.clone();
        if let Some(list) = &config.mlf_file_list {
            let mut lines = LineReader::open(list)?;
            while let Some(line) = lines.next_line()? {
                files.push(line.text.trim().into());
            }
        }
        if files.is_empty() {
            return Err(refuse("names no MLF").into());
        }
        let states = config.label_mapping_file.as_ref().map(|path| StateList::read(path, options));
        let states = states.transpose()?;
        let dim = config.dim.or(states.as_ref().map(|states| states.names().len()));
        let dim = dim.ok_or_else(|| refuse("needs a dim or a state list"))?;
        let options = IndexOptions::new(options).period(period);
        let indexes =
            files.iter().map(|file| MlfIndex::build(file, &options)).collect::<Result<_>>()?;
        Ok(Self { indexes, states, dim, has_boundaries: config.phone_boundaries })
    }

    /// A warning for each entry whose key an earlier MLF has.
    fn repeats(&self) -> Vec<CorpusWarning> {
        let (mut firsts, mut warnings) = (HashMap::default(), Vec::new());
        for index in self.indexes.iter().filter(|_| self.indexes.len() > 1) {
            for entry in index.entries() {
                let here = index.place(entry);
                if let Some(first) = firsts.get(entry.key()) {
                    let (key, first) = (entry.key().into(), Place::clone(first));
                    warnings.push(CorpusWarning::RepeatedKey { place: here, key, first });
                } else {
                    firsts.insert(entry.key(), here);
                }
            }
        }
        warnings
    }

    fn find(&self, key: &str) -> Option<(&MlfIndex, &IndexEntry)> {
        self.indexes.iter().find_map(|index| Some((index, index.find(key)?)))
    }

    fn load(&self, index: &MlfIndex, entry: &IndexEntry) -> Result<Loaded> {
        let labels = index.frame_labels(entry, self.states.as_ref())?;
        if let Some((class, _)) = labels.segments().find(|&(class, _)| class as usize >= self.dim) {
            return Err(Error::at(
                index.place(entry),
                CorpusError::ClassBeyondDim { class, dim: self.dim },
            ));
        }
        let mut starts = vec![false; if self.has_boundaries { labels.frames() } else { 0 }];
        if self.has_boundaries {
            labels.segments().for_each(|(_, frames)| starts[frames.start] = true);
        }
        Ok(Loaded::Classes { classes: labels.classes().collect(), starts })
    }
}
