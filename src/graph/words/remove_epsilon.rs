//! ε removal as k2 does it.

use std::collections::BTreeMap;

use super::WordsError;
use crate::{Arc, EPSILON, Fsa, NOT_FINAL, Result, StateId};

/// Gives each state the arcs and the final score of every state that it reaches by input ε, with the
/// best score for getting there. Arcs that come to lie side by side all stay, so backing off to an
/// n-gram that is also listed counts as a path of its own. rustfst would keep only the better one.
pub(super) fn remove_epsilon(fsa: &Fsa) -> Result<Fsa> {
    let (mut final_scores, mut arcs) = (Vec::new(), Vec::new());
    for state in fsa.states() {
        let mut ends = Vec::new();
        for (reached, toll) in closure(fsa, state)? {
            let onward = fsa.arcs_from(reached).iter().filter(|arc| arc.input != EPSILON);
            arcs.extend(onward.map(|arc| (state, Arc::with_score(*arc, toll + arc.score))));
            ends.push(toll + fsa.final_score(reached));
        }
        final_scores.push(log_sum(&ends));
    }
    Fsa::new(final_scores, arcs)?.connect()
}

/// The states that `start` reaches by ε, itself among them, and the best score to each.
fn closure(fsa: &Fsa, start: StateId) -> Result<BTreeMap<StateId, f32>, WordsError> {
    let mut best = BTreeMap::from([(start, 0.0)]);
    let mut improved = vec![start];
    // A best path is longer than the number of states found only if it gains by going round.
    for length in 0.. {
        if improved.is_empty() {
            break;
        }
        if length > best.len() {
            return Err(WordsError::GainingCycle(improved[0]));
        }
        for state in std::mem::take(&mut improved) {
            for arc in fsa.arcs_from(state).iter().filter(|arc| arc.input == EPSILON) {
                let score = best[&state] + arc.score;
                if score > best.get(&arc.next).copied().unwrap_or(f32::NEG_INFINITY) {
                    best.insert(arc.next, score);
                    improved.push(arc.next);
                }
            }
        }
        improved.sort_unstable();
        improved.dedup();
    }
    Ok(best)
}

/// In k2 each way to end is an arc of its own, so their probabilities add up.
fn log_sum(scores: &[f32]) -> f32 {
    match scores.iter().copied().fold(NOT_FINAL, f32::max) {
        NOT_FINAL => NOT_FINAL,
        best => best + scores.iter().map(|score| (score - best).exp()).sum::<f32>().ln(),
    }
}
