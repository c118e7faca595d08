//! What a graph directory holds for rescoring: a part of `HLG.json`, and `HLG.scores`.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::fnv1a;
use crate::error::InFile;
use crate::lm::ScoreSplit;
use crate::{DecodeError, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredSplit {
    lm_scale: f32,
    path_score: f32,
    word_score: f32,
    /// That of `HLG.scores`, which is written only if some arc has a score to list. Its records are
    /// the position of an arc as a `u32` and the score as an `f32`, both little-endian.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    scores_checksum: Option<u32>,
}

impl StoredSplit {
    /// Also gives the bytes of `HLG.scores`, which may be none.
    pub(crate) fn of(split: &ScoreSplit) -> (Self, Vec<u8>) {
        let &ScoreSplit { lm_scale, path_score, word_score, .. } = split;
        let fields = split.arc_scores.iter().flat_map(|&(arc, score)| [arc, score.to_bits()]);
        let bytes: Vec<u8> = fields.flat_map(u32::to_le_bytes).collect();
        let scores_checksum = (!bytes.is_empty()).then(|| fnv1a(bytes.iter().copied()));
        (Self { lm_scale, path_score, word_score, scores_checksum }, bytes)
    }

    /// `None` if the scores were left behind when the graph was copied. It can still be searched.
    pub(crate) fn read(&self, graph_path: &Path) -> Result<Option<ScoreSplit>> {
        let &Self { lm_scale, path_score, word_score, scores_checksum } = self;
        let path = graph_path.with_extension("scores");
        ctcgraph_lexicon::opened::note(&path.as_path().into());
        let bytes = match scores_checksum.map(|_| fs::read(&path)) {
            Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes.transpose().in_file(&path)?.unwrap_or_default(),
        };
        if scores_checksum.is_some_and(|expected| expected != fnv1a(bytes.iter().copied())) {
            return Err(DecodeError::OtherGraph).in_file(path);
        }
        let records = bytes.as_chunks::<4>().0.as_chunks().0.iter();
        let parse = |&[arc, score]: &[_; 2]| (u32::from_le_bytes(arc), f32::from_le_bytes(score));
        let arc_scores = records.map(parse).collect();
        Ok(Some(ScoreSplit { lm_scale, path_score, word_score, arc_scores }))
    }
}
