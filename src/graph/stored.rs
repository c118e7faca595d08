//! Graphs through serde. A released version never changes: add a variant instead.
//!
//! A batch of token chains is stored as its targets and compiled again when it is opened, which is
//! smaller than its arcs and cannot disagree with them. A batch opens on the CPU.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::{Arc, Device, Fsa, FsaVec, Label, StateId, TokenIds, Topology, ctc_graphs};

#[derive(Serialize, Deserialize)]
enum StoredFsa {
    #[serde(rename = "ctcgraph.fsa.v1")]
    V1 {
        final_scores: Vec<Score>,
        /// Source, next state, input, output and score.
        arcs: Vec<(StateId, StateId, Label, Label, Score)>,
    },
}

#[derive(Serialize, Deserialize)]
enum StoredBatch {
    #[serde(rename = "ctcgraph.graphs.v1")]
    GraphsV1(Vec<Fsa>),
    #[serde(rename = "ctcgraph.chains.v1")]
    ChainsV1 { topology: Topology, targets: TokenIds },
}

/// Minus infinity is `None`, since JSON has no such number.
type Score = Option<f32>;

fn store(score: f32) -> Score {
    score.is_finite().then_some(score)
}

fn restore(score: Score) -> f32 {
    score.unwrap_or(f32::NEG_INFINITY)
}

impl Serialize for Fsa {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let row =
            |(source, arc): (_, Arc)| (source, arc.next, arc.input, arc.output, store(arc.score));
        let final_scores = self.final_scores().iter().copied().map(store).collect();
        StoredFsa::V1 { final_scores, arcs: self.arcs_with_sources().map(row).collect() }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Fsa {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let StoredFsa::V1 { final_scores, arcs } = StoredFsa::deserialize(deserializer)?;
        let arcs = arcs.into_iter().map(|(source, next, input, output, score)| {
            (source, Arc { input, output, next, score: restore(score) })
        });
        Self::new(final_scores.into_iter().map(restore).collect(), arcs).map_err(de::Error::custom)
    }
}

impl Serialize for FsaVec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.token_chains() {
            Some((topology, targets)) => {
                StoredBatch::ChainsV1 { topology, targets: targets.clone() }
            }
            None => StoredBatch::GraphsV1(self.to_fsas().map_err(ser::Error::custom)?),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for FsaVec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match StoredBatch::deserialize(deserializer)? {
            StoredBatch::GraphsV1(fsas) => Self::from_fsas(&fsas),
            StoredBatch::ChainsV1 { topology, targets } => {
                ctc_graphs(&targets, topology, Device::Cpu)
            }
        }
        .map_err(de::Error::custom)
    }
}
