//! `HLG.json`, which describes the other files of a decoding graph.

mod score_split;

pub(crate) use score_split::StoredSplit;
