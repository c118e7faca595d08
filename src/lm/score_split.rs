//! Telling a decoding graph's language model scores from its others.

use crate::algo::ArcId;

/// The scores of an HLG that do not come from G. Weight pushing mixes the two kinds along a path,
/// but with these a path's score can be put together again around another language model.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ScoreSplit {
    /// The factor on G's scores.
    pub(crate) lm_scale: f32,
    /// What every path has: the score of skipping the optional silence at its start.
    pub(crate) path_score: f32,
    /// What every word has: the word penalty, and the score of skipping the silence after it.
    pub(crate) word_score: f32,
    /// The scores of pronunciations, and of taking silence over skipping it. They are sorted by arc,
    /// and those of 0 are left out.
    pub(crate) arc_scores: Vec<(ArcId, f32)>,
}

impl ScoreSplit {
    pub(crate) fn of_arc(&self, arc: ArcId) -> f32 {
        let found = self.arc_scores.binary_search_by_key(&arc, |&(arc, _)| arc);
        found.map_or(0.0, |position| self.arc_scores[position].1)
    }
}
