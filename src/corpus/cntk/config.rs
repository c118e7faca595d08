//! What a [`CntkReader`](super::CntkReader) reads, and in what order.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::corpus::{CorpusError, CorpusWarning};
use crate::error::InFile;
use crate::{Error, Place, Result};

const VERSION: u32 = 1;

/// The type of the values of features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// `f32`
    #[default]
    Float,
    /// `f64`
    Double,
}

/// The context window for frame splicing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "an odd number of frames, or [left, right]")]
pub enum ContextWindow {
    /// An odd number of frames in all.
    Total(usize),
    /// The frames before and after.
    Sides(usize, usize),
}

/// One stream of a reader. Each type of stream takes some of the keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct StreamConfig {
    /// The name of the network input.
    pub name: String,
    /// `HTKFeatureDeserializer` or `HTKMLFDeserializer`. TOML calls it `type`.
    #[serde(rename = "type")]
    pub type_name: String,
    /// The number of classes, or the feature dimension before splicing. If there is no context
    /// window and this is a multiple of the files' dimension, that many frames are spliced.
    pub dim: Option<usize>,
    /// Features: the script (`.scp`) file.
    pub scp_file: Option<PathBuf>,
    /// Features: the context window for splicing.
    pub context_window: Option<ContextWindow>,
    /// Features: a directory that is prepended to each path in the script.
    pub prefix_path: Option<PathBuf>,
    /// Features: each entry has one frame, which is repeated to the length of the primary stream.
    pub expand_to_utterance: bool,
    /// Labels: their MLFs.
    pub mlf_files: Vec<PathBuf>,
    /// Labels: a file that lists more MLFs.
    pub mlf_file_list: Option<PathBuf>,
    /// Labels: the state list. Without one, each line gives its id.
    pub label_mapping_file: Option<PathBuf>,
    /// Labels: also mark the first frame of each segment.
    pub phone_boundaries: bool,
}

impl StreamConfig {
    /// A stream with none of its keys set.
    pub fn new(name: impl Into<String>, type_name: impl Into<String>) -> Self {
        Self { name: name.into(), type_name: type_name.into(), ..Self::default() }
    }
}

/// The configuration of a reader. The fields are the keys of its TOML form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReaderConfig {
    version: u32,
    /// The type of the values of features.
    pub precision: Precision,
    /// Each frame is a sequence of its own.
    pub frame_mode: bool,
    /// Split sequences into pieces of this many frames, as for truncated BPTT.
    pub truncation_length: Option<usize>,
    /// Shuffle the chunks, and then the sequences within each window. It is on by default.
    pub randomize: bool,
    /// The size of the shuffling window, in frames. The default is the whole corpus.
    pub randomization_window: Option<usize>,
    /// The seed of the shuffling.
    pub seed: u64,
    /// A chunk ends once it has more frames than this, which is 90,000 by default.
    pub chunk_frames: usize,
    /// Leave out utterances with more frames.
    pub max_sequence_size: Option<usize>,
    /// Leave out utterances whose streams differ in length, as frame mode and truncation always do.
    pub equal_lengths: bool,
    /// The streams. The first is the primary one, which fixes the utterances and their order.
    pub streams: Vec<StreamConfig>,
    #[serde(skip)]
    warnings: Vec<CorpusWarning>,
}

impl Default for ReaderConfig {
    fn default() -> Self {
        Self {
            version: VERSION,
            precision: Precision::default(),
            frame_mode: false,
            truncation_length: None,
            randomize: true,
            randomization_window: None,
            seed: 0,
            chunk_frames: 90_000,
            max_sequence_size: None,
            equal_lengths: false,
            streams: Vec::new(),
            warnings: Vec::new(),
        }
    }
}

impl ReaderConfig {
    /// Reads a TOML file. Paths in it are relative to the working directory.
    ///
    /// # Errors
    /// Fails if the file cannot be read, exceeds 1 MiB, is not a valid configuration, or has an
    /// unsupported version.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = super::read_text(path)?;
        let mut warnings = Vec::new();
        let ignored = |key: serde_ignored::Path<'_>| {
            warnings
                .push(CorpusWarning::IgnoredKey { place: Place::file(path), key: key.to_string() });
        };
        let parsed =
            toml::Deserializer::parse(&text).and_then(|d| serde_ignored::deserialize(d, ignored));
        let config: Self = parsed.map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start));
            let line =
                |before: &str| Place::Line(path.into(), before.matches('\n').count() as u64 + 1);
            Error::at(
                before.map_or(Place::file(path), line),
                CorpusError::Config(error.message().into()),
            )
        })?;
        if config.version != VERSION {
            let found = config.version;
            return Err(CorpusError::Version { what: "configuration", found }).in_file(path);
        }
        Ok(config.with_warnings(&warnings))
    }

    pub(super) fn with_warnings(self, warnings: &[CorpusWarning]) -> Self {
        Self { warnings: warnings.to_vec(), ..self }
    }

    /// The TOML form.
    ///
    /// # Errors
    /// Fails if a value cannot be represented in TOML, such as a path that is not UTF-8.
    pub fn to_toml(&self) -> Result<String> {
        Ok(toml::to_string(self).map_err(|error| CorpusError::Config(error.to_string()))?)
    }

    /// A warning for each key of the file that has no effect here.
    pub fn warnings(&self) -> &[CorpusWarning] {
        &self.warnings
    }
}
