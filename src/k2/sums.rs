//! Sums over the paths of graphs in k2's layout, and their gradients by the scores of the rows.

use rayon::prelude::*;

use super::arcs::Batch;
use crate::algo::batch::first_arcs;
use crate::algo::{self, Direction, Semiring};
use crate::threads::in_order;
use crate::{EPSILON, Emissions, Float, Fsa, FsaVec, Result};

/// The forward or backward scores in each graph of a batch.
#[derive(Debug)]
pub struct Distances(Vec<algo::Distances>);

impl Distances {
    /// With `scores` in place of the rows' own.
    pub fn new(
        batch: Batch<'_>,
        scores: &[f64],
        semiring: Semiring,
        direction: Direction,
    ) -> Result<Self> {
        let fsas = batch.acceptors()?;
        let scores = split(scores, fsas.iter().map(Fsa::num_arcs));
        let solve = |(fsa, scores): (&Fsa, &[f64])| {
            algo::Distances::with_arc_scores(fsa, scores.to_vec(), semiring, direction)
        };
        let each: Vec<_> = fsas.par_iter().zip(scores).map(solve).collect();
        each.into_iter().collect::<Result<_>>().map(Self)
    }

    /// That of each state.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.0.iter().flat_map(algo::Distances::values).copied()
    }

    /// The gradient of the sum of each state's distance times its weight.
    pub fn gradient(&self, weights: &[f64]) -> Result<Vec<f64>> {
        let weights = split(weights, self.0.iter().map(|graph| graph.values().len()));
        let each = self.0.par_iter().zip(weights).map(|(graph, own)| graph.gradient(own));
        Ok(in_order::<_, crate::Error>(each)?.concat())
    }
}

/// A part for each length. Where the values run out, a part is empty, which `algo` refuses.
fn split(mut values: &[f64], lengths: impl Iterator<Item = usize>) -> Vec<&[f64]> {
    lengths.map(|len| values.split_off(..len).unwrap_or_default()).collect()
}

/// For each row, its expected counts in the utterances, times their `weights`. Each utterance has the
/// graph that `graphs` names.
pub fn arc_counts<F: Float>(
    batch: Batch<'_>,
    emissions: &Emissions<'_, F>,
    graphs: &[usize],
    weights: &[f64],
) -> Result<Vec<f64>> {
    // The arcs that end a graph take no frame, so each row has a count of its own.
    let fsas = batch.relabelled(|label| if label < 0 { EPSILON } else { label.cast_unsigned() })?;
    let (all, firsts) = (FsaVec::from_fsas(&fsas)?, first_arcs(&fsas));
    let selected = if fsas.len() == 1 { all } else { all.select(graphs)? };
    let mut sums = vec![0.0; batch.rows.len()];
    for ((counts, &graph), weight) in
        crate::arc_counts(&selected, emissions)?.iter().zip(graphs).zip(weights)
    {
        let sums = sums.iter_mut().skip(firsts.get(graph).map_or(0, |&first| first as usize));
        let used = sums.zip(&counts.arcs).filter(|&(_, &count)| count != 0.0);
        used.for_each(|(sum, count)| *sum += weight * count);
    }
    Ok(sums)
}
