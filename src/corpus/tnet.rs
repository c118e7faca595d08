//! Whole utterances with a class for each frame, as TNet and NERV read them.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::keys::last_component;
use super::{
    CorpusError, CorpusWarning, FeatureConfig, IndexOptions, Matrices, Matrix, MatrixEntry,
    MlfIndex, ReadOptions, Real, ScriptDialect, Splice, StateList,
};
use crate::{Device, Error, Label, Result};

/// TNet drops up to this many frames of excess labels without a warning.
const SILENT_EXCESS: usize = 10;

/// One of NERV's `mlfs`: labels in the format `map`.
#[derive(Clone, Debug)]
#[must_use]
pub struct LabelStream {
    name: String,
    mlf: PathBuf,
    map: PathBuf,
    directory: Option<String>,
}

impl LabelStream {
    /// The stream `name`, from `mlf`. The file `map` lists the tags, whose ids are their positions.
    pub fn new(name: impl Into<String>, mlf: impl Into<PathBuf>, map: impl Into<PathBuf>) -> Self {
        Self { name: name.into(), mlf: mlf.into(), map: map.into(), directory: None }
    }

    /// Looks labels up in this directory, in place of the logical name's own.
    pub fn directory(self, directory: impl Into<String>) -> Self {
        Self { directory: Some(directory.into()), ..self }
    }

    fn key_for(&self, key: &str) -> String {
        let Some(directory) = &self.directory else { return key.into() };
        let base = key.split_once("/./").map_or(last_component(key), |(_, base)| base);
        match directory.trim_end_matches('/') {
            "*" | "" => base.into(),
            directory => format!("{directory}/{base}"),
        }
    }
}

/// The options of a [`TNetReader`].
#[derive(Clone, Debug)]
#[must_use]
pub struct TNetOptions {
    read: ReadOptions,
    config: FeatureConfig,
    frame_extension: usize,
    rearrange: bool,
    trim: usize,
    streams: Vec<LabelStream>,
    device: Device,
}

impl Default for TNetOptions {
    fn default() -> Self {
        Self::new(&ReadOptions::default())
    }
}

impl TNetOptions {
    /// Reads files as `read` says, and scripts in TNet's dialect unless it names another.
    pub fn new(read: &ReadOptions) -> Self {
        Self {
            read: read.clone().scp_dialect(read.scp_dialect.unwrap_or(ScriptDialect::Tnet)),
            config: FeatureConfig::default(),
            frame_extension: 0,
            rearrange: false,
            trim: 0,
            streams: Vec::new(),
            device: Device::Cpu,
        }
    }

    /// Sets `conf_file`. As in TNet, `_Z` then subtracts the mean of the energy too.
    pub fn config(self, config: FeatureConfig) -> Self {
        Self { config, ..self }
    }

    /// Sets `frm_ext`. This many extra rows are read at each end, overriding the configuration's
    /// extensions, and each row is spliced with this many frames on each side.
    pub fn frame_extension(self, frame_extension: usize) -> Self {
        Self { frame_extension, ..self }
    }

    /// Sets `rearrange`, as [`Splice::rearrange`] does.
    pub fn rearrange(self, rearrange: bool) -> Self {
        Self { rearrange, ..self }
    }

    /// Sets `frm_trim`. If it equals the frame extension, each frame of the utterance has one row.
    pub fn trim(self, trim: usize) -> Self {
        Self { trim, ..self }
    }

    /// Adds a stream of labels.
    pub fn labels(mut self, stream: LabelStream) -> Self {
        self.streams.push(stream);
        self
    }

    /// Sets where frames are spliced.
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }
}

/// One utterance from a [`TNetReader`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TNetUtterance<T> {
    /// Its key.
    pub key: String,
    /// Its weight in the script.
    pub weight: f32,
    /// Its features, converted and spliced.
    pub features: Matrix<T>,
    /// The name of each stream, with a class for each row of the features.
    pub labels: Vec<(String, Vec<Label>)>,
    /// A warning for each stream whose labels run more than ten frames past the last row.
    pub warnings: Vec<CorpusWarning>,
}

impl<T> TNetUtterance<T> {
    /// The classes of the stream `name`.
    pub fn classes(&self, name: &str) -> Option<&[Label]> {
        self.labels.iter().find(|(stream, _)| stream == name).map(|(_, classes)| &classes[..])
    }
}

/// Hands out the utterances of a script in order. Threads may share it: each utterance goes to
/// exactly one of them, and none waits while another reads.
#[derive(Debug)]
pub struct TNetReader {
    features: Matrices,
    config: FeatureConfig,
    splice: Splice,
    device: Device,
    streams: Vec<(LabelStream, MlfIndex, StateList)>,
    next: AtomicUsize,
}

impl TNetReader {
    /// Reads the script, or several that are separated by commas, and indexes the labels.
    ///
    /// # Errors
    /// Fails if a script, MLF or label map cannot be read or is malformed, two streams have the
    /// same name, or the frame extension is too large.
    pub fn open(script: impl AsRef<Path>, options: &TNetOptions) -> Result<Self> {
        let TNetOptions { read, frame_extension: frames, rearrange, trim, device, .. } = options;
        let splice = Splice::default().expand(*frames, *frames).rearrange(*rearrange);
        splice.output_shape(0, 0)?;
        let mut config = options.config.clone();
        config.centres_energy = true;
        if *frames > 0 {
            config.extension = [*frames; 2];
        }
        let index_options = IndexOptions::new(&read.clone().scp_dialect(ScriptDialect::Tnet));
        let mut streams: Vec<(LabelStream, _, _)> = Vec::new();
        for stream in &options.streams {
            if streams.iter().any(|(earlier, ..)| earlier.name == stream.name) {
                return Err(CorpusError::stream(&stream.name, "is named twice").into());
            }
            let index = MlfIndex::build(&stream.mlf, &index_options)?;
            streams.push((stream.clone(), index, StateList::read(&stream.map, read)?));
        }
        let (features, splice) = (Matrices::open(script, read)?, splice.trim(*trim));
        Ok(Self { features, config, splice, device: *device, streams, next: AtomicUsize::new(0) })
    }

    /// The utterances, in order.
    #[doc(hidden)]
    pub fn entries(&self) -> &[MatrixEntry] {
        self.features.entries()
    }

    /// The tags of the stream `name`.
    #[doc(hidden)]
    pub fn states(&self, name: &str) -> Option<&StateList> {
        self.streams.iter().find(|(stream, ..)| stream.name == name).map(|(.., states)| states)
    }

    /// A warning for each key of the configuration that has no effect, and each malformed MLF
    /// entry.
    pub fn warnings(&self) -> impl Iterator<Item = CorpusWarning> {
        let skipped = self.streams.iter().flat_map(|(_, index, _)| index.skipped());
        self.config.warnings().iter().cloned().chain(skipped.map(CorpusWarning::from))
    }

    /// The next utterance that no thread has had, or `None` at the end. An error affects only that
    /// utterance, so reading may continue.
    pub fn next_utterance<T: Real>(&self) -> Option<Result<TNetUtterance<T>>> {
        let position = self.next.fetch_add(1, Ordering::Relaxed);
        self.entries().get(position).map(|entry| self.read(entry))
    }

    /// Starts again from the first utterance.
    pub fn rewind(&self) {
        self.next.store(0, Ordering::Relaxed);
    }

    /// Reads any of the entries, without changing which is next.
    ///
    /// # Errors
    /// Fails if the features cannot be read, converted or spliced, or if the labels of a stream are
    /// missing, malformed or shorter than the features.
    pub fn read<T: Real>(&self, entry: &MatrixEntry) -> Result<TNetUtterance<T>> {
        let features = (self.splice.apply_on(self.config.apply(entry)?, self.device))
            .map_err(|error| error.map_place(|place| place.unwrap_or_else(|| entry.place())))?;
        let (key, rows) = (entry.key().to_owned(), features.rows());
        let (mut labels, mut warnings) = (Vec::new(), Vec::new());
        for (stream, index, states) in &self.streams {
            let missing =
                || CorpusError::NoLabels { key: key.clone(), stream: stream.name.clone() };
            let found = index.find(&stream.key_for(&key));
            let found = found.ok_or_else(|| Error::at(entry.place(), missing()))?;
            let period = entry.shape()?.period_or_usual();
            let parsed = index.frame_labels_at(found, Some(states), period)?;
            let (place, labelled) = (index.place(found), parsed.frames());
            if labelled < rows {
                return Err(Error::at(place, CorpusError::ShortLabels { key, labelled, rows }));
            }
            if labelled > rows + SILENT_EXCESS {
                let (key, frames) = (key.clone(), labelled - rows);
                warnings.push(CorpusWarning::ExcessLabels { place, key, frames });
            }
            labels.push((stream.name.clone(), parsed.classes().take(rows).collect()));
        }
        Ok(TNetUtterance { key, weight: entry.weight(), features, labels, warnings })
    }
}
