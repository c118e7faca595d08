//! The arc maps of several graphs, joined into one whose positions count through a whole batch.

use rayon::prelude::*;

use super::{ArcId, ArcPairs, Mapped, NO_ARC};
use crate::threads::in_order;
use crate::{Fsa, FsaError, Ragged, Result};

/// The start of each list and then their total, and the positions in all lists.
pub type Lists = (Vec<i32>, Vec<i32>);

/// The position of the first arc of each graph in their batch.
pub fn first_arcs(fsas: &[Fsa]) -> Vec<ArcId> {
    let advance =
        |end: &mut ArcId, fsa: &Fsa| Some(std::mem::replace(end, *end + fsa.num_arcs() as ArcId));
    fsas.iter().scan(0, advance).collect()
}

/// Applies `operation` to each graph, on the pool's threads. The error is the first graph's.
pub fn for_each<T: Send>(
    fsas: &[Fsa],
    operation: impl Fn(&Fsa) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    in_order(fsas.par_iter().map(&operation))
}

pub fn unzip<M>(results: Vec<Mapped<M>>) -> (Vec<Fsa>, Vec<M>) {
    results.into_iter().map(|result| (result.fsa, result.arc_map)).unzip()
}

#[inline]
pub(crate) fn in_batch(arc: ArcId, first_arc: ArcId) -> i32 {
    if arc == NO_ARC { -1 } else { (first_arc + arc).cast_signed() }
}

pub fn join(maps: impl IntoIterator<Item = (Vec<ArcId>, ArcId)>) -> Vec<i32> {
    // The first map's memory is reused, since it is often the only one.
    let shifted = |(map, first): (Vec<ArcId>, ArcId)| -> Vec<i32> {
        map.into_iter().map(|arc| in_batch(arc, first)).collect()
    };
    let append = |mut all: Vec<i32>, more| {
        all.extend(more);
        all
    };
    maps.into_iter().map(shifted).reduce(append).unwrap_or_default()
}

/// `pairs` has the operands of each map, as indices into the two lists of first arcs.
pub fn join_pairs(
    maps: Vec<ArcPairs>,
    pairs: &[(usize, usize)],
    (left_firsts, right_firsts): (&[ArcId], &[ArcId]),
) -> (Vec<i32>, Vec<i32>) {
    let sides = maps.into_iter().zip(pairs).map(|(map, &(left, right))| {
        ((map.left, left_firsts[left]), (map.right, right_firsts[right]))
    });
    let (lefts, rights): (Vec<_>, Vec<_>) = sides.unzip();
    (join(lefts), join(rights))
}

pub fn join_lists(maps: &[Ragged<ArcId>], first_arcs: &[ArcId]) -> Result<Lists> {
    let mut all = Ragged::default();
    for (map, &first) in maps.iter().zip(first_arcs) {
        map.iter().try_for_each(|list| all.push(list.iter().map(|&arc| in_batch(arc, first))))?;
    }
    let (starts, positions) = all.into_parts();
    Ok((signed(starts), positions))
}

pub fn signed(values: Vec<u32>) -> Vec<i32> {
    values.into_iter().map(u32::cast_signed).collect()
}

/// Each graph of one batch with that of the other, or with its only one.
pub fn broadcast(lefts: usize, rights: usize) -> Result<Vec<(usize, usize)>> {
    match (lefts, rights) {
        (1, _) => Ok((0..rights).map(|right| (0, right)).collect()),
        (_, 1) => Ok((0..lefts).map(|left| (left, 0)).collect()),
        _ if lefts == rights => Ok((0..lefts).map(|both| (both, both)).collect()),
        _ => Err(FsaError::UnpairedBatches { lefts, rights }.into()),
    }
}
