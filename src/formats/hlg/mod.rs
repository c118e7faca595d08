//! `HLG.json`, which describes the other files of a decoding graph.

mod score_split;

use ctcgraph_lexicon::ErrorKind as TextError;
use serde::{Deserialize, Serialize};

use std::path::Path;

pub(crate) use score_split::StoredSplit;

use crate::error::InFile;
use crate::{Input, Label, Result, SymbolTable};

/// `HLG.json`.
#[derive(Serialize, Deserialize)]
pub(crate) enum Versioned {
    #[serde(rename = "ctcgraph.hlg.v1")]
    V1(Metadata),
    /// It adds `rescoring`.
    #[serde(rename = "ctcgraph.hlg.v2")]
    V2(Metadata),
    /// It adds `frame_shift`.
    #[serde(rename = "ctcgraph.hlg.v3")]
    V3(Metadata),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Metadata {
    pub(crate) classes: usize,
    pub(crate) blank: Label,
    /// The tokens that lie between words.
    pub(crate) separators: Vec<Label>,
    /// These three detect whether the other files have been replaced.
    pub(crate) states: usize,
    pub(crate) arcs: usize,
    pub(crate) words_checksum: u32,
    /// The checksum of a `tokens.txt` that was written with the graph, and so may be overwritten.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) tokens_checksum: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rescoring: Option<StoredSplit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) frame_shift: Option<f64>,
}

impl Metadata {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let metadata = serde_json::from_reader(Input::open(path)?);
        let (Versioned::V1(metadata) | Versioned::V2(metadata) | Versioned::V3(metadata)) =
            metadata.map_err(|error| TextError::Json(error.to_string())).in_file(path)?;
        Ok(metadata)
    }

    /// The table at `path`, if it is the one that was written with this metadata.
    pub(crate) fn own_tokens(&self, path: &Path) -> Option<SymbolTable> {
        let expected = self.tokens_checksum?;
        SymbolTable::read_numbered(path).ok().filter(|tokens| checksum(tokens) == expected)
    }
}

/// It is over the ids and words, so that line ends and the order of lines do not matter.
pub(crate) fn checksum(words: &SymbolTable) -> u32 {
    fnv1a(words.iter().flat_map(|(word, id)| id.to_le_bytes().into_iter().chain(word.bytes())))
}

pub(crate) fn fnv1a(bytes: impl IntoIterator<Item = u8>) -> u32 {
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    bytes.into_iter().fold(0x811c_9dc5, step)
}
