//! The graphs with which k2 computes edit distances.

use crate::{Arc, EPSILON, Fsa, Label, NOT_FINAL, Result};

/// Half the cost of an edit.
const SKIP_SCORE: f32 = -0.5;

/// It writes `labels`, and reads each of them or ε in its place. Each state has an ε loop with
/// `stay_score`. If that is -0.5, the best path of the intersection of two such graphs, with ε as an
/// ordinary label, scores minus their edit distance.
///
/// # Errors
/// If a label is out of range, or the score is NaN.
pub fn edit_transducer(labels: &[Label], stay_score: f32) -> Result<Fsa> {
    let mut final_scores = vec![NOT_FINAL; labels.len()];
    final_scores.push(0.0);
    let stays = (0..=labels.len() as u32)
        .map(|at| (at, Arc::new(EPSILON, EPSILON, at).with_score(stay_score)));
    let moves = (0..).zip(labels).flat_map(|(at, &label)| {
        let skip = Arc::new(EPSILON, label, at + 1).with_score(SKIP_SCORE);
        [(at, skip), (at, Arc::new(label, label, at + 1))]
    });
    Fsa::new(final_scores, stays.chain(moves))
}
