//! Graphs through serde. A released version never changes: add a variant instead.
//!
//! A batch of token chains is stored as its targets and compiled again when it is opened, which is
//! smaller than its arcs and cannot disagree with them. Word graphs are likewise rebuilt from their
//! token graphs. A batch is always loaded on the CPU.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::fsa::{TokenGraph, WordChains};
use crate::{
    Arc, Device, Fsa, FsaVec, Label, MAX_ID, Part, StateId, TokenIds, Topology, WILDCARD,
    ctc_graphs,
};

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
    #[serde(rename = "ctcgraph.words.v1")]
    WordsV1 { topology: Topology, blank: Label, targets: TokenIds, spelled: Vec<(Fsa, Vec<Part>)> },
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
        match (self.token_chains(), self.words.as_deref()) {
            (Some((topology, targets)), _) => {
                StoredBatch::ChainsV1 { topology, targets: targets.clone() }
            }
            (_, Some(WordChains { topology, blank, targets, spelled })) => StoredBatch::WordsV1 {
                topology: *topology,
                blank: *blank,
                targets: targets.clone(),
                spelled: (spelled.iter().map(|one| Ok((one.to_fsa()?, one.parts.to_vec()))))
                    .collect::<crate::Result<_>>()
                    .map_err(ser::Error::custom)?,
            },
            _ => StoredBatch::GraphsV1(self.to_fsas().map_err(ser::Error::custom)?),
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
            StoredBatch::WordsV1 { topology, blank, targets, spelled } => {
                if !is_consistent(blank, &targets, &spelled) {
                    return Err(de::Error::custom("a graph of tokens does not fit its words"));
                }
                let spell = |at: usize| Ok(TokenGraph::new(&spelled[at].0, spelled[at].1.clone()));
                WordChains::compile(topology, blank, &targets, spell).map(Self::of_words)
            }
        }
        .map_err(de::Error::custom)
    }
}

fn is_consistent(blank: Label, targets: &TokenIds, spelled: &[(Fsa, Vec<Part>)]) -> bool {
    let fits = |target: &[Label], (tokens, parts): &(Fsa, Vec<Part>)| {
        let is_token = |arc: &Arc| arc.input != blank && arc.input <= WILDCARD;
        let is_in_target = |part: &Part| match *part {
            Part::Word { position, .. } => (position as usize) < target.len(),
            Part::Silence => true,
        };
        parts.len() == tokens.arcs().len()
            && tokens.arcs().iter().all(is_token)
            && parts.iter().all(is_in_target)
    };
    blank <= MAX_ID
        && spelled.len() == targets.len()
        && targets.iter().zip(spelled).all(|(target, spelled)| fits(target, spelled))
}
