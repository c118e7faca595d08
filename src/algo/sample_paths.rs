use super::semiring::ZERO;
use super::{ArcId, Direction, Semiring, shortest_distance};
use crate::threads::check_interrupt;
use crate::{Fsa, Ragged, Result};

/// `count` paths of an acyclic graph, as lists of arcs. Each is drawn in proportion to its
/// probability, so a path may come several times. There are none if the graph has no path.
///
/// As in k2's `random_paths`, the sampling is systematic and so repeatable: the paths lie at evenly
/// spaced quantiles of their distribution. Time: O(V + E), and O(log D) for each arc of the result.
///
/// # Errors
/// If the graph has a cycle, or the paths have more than 2³¹-1 arcs in all.
pub fn sample_paths(fsa: &Fsa, count: usize) -> Result<Ragged<ArcId>> {
    let distances = shortest_distance(fsa, Semiring::Log, Direction::Backward)?;
    distances.topological_order()?;
    let (betas, mut paths) = (distances.values(), Ragged::default());
    if distances.total() <= ZERO || distances.total().is_nan() {
        return Ok(paths);
    }
    // For each arc, the probability of leaving its state by it or by an earlier arc.
    let mut bounds = Vec::with_capacity(fsa.num_arcs());
    for state in fsa.states() {
        let mut sum = 0.0;
        bounds.extend(fsa.arcs_from(state).iter().map(|arc| {
            sum += (f64::from(arc.score) + betas[arc.next as usize] - betas[state as usize]).exp();
            sum
        }));
    }
    let bounds = fsa.rows_of(bounds);
    for index in 0..count {
        check_interrupt();
        let (mut state, mut quantile) = (0, (index as f64 + 0.5) / count as f64);
        while let own @ [.., all_arcs] = bounds.row(state) {
            if f64::from(fsa.final_score(state)) == ZERO {
                // Rounding may have left the sum short of 1.
                quantile = quantile.min(all_arcs.next_down());
            }
            let chosen = own.partition_point(|&bound| bound <= quantile);
            let Some(arc) = fsa.arcs_from(state).get(chosen) else { break };
            let below = chosen.checked_sub(1).map_or(0.0, |earlier| own[earlier]);
            paths.push_value(fsa.arc_index(state) + chosen as ArcId);
            (state, quantile) = (arc.next, (quantile - below) / (own[chosen] - below));
        }
        paths.end_row()?;
    }
    Ok(paths)
}
