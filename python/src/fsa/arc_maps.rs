//! The arc maps of several graphs, joined into one whose positions count through a whole batch.

use ctcgraph::Ragged;
use ctcgraph::algo::{ArcId, ArcPairs, Mapped, NO_ARC};
use rayon::prelude::*;

/// The start of each list and then their total, and the positions in all lists.
pub(crate) type Lists = (Vec<i32>, Vec<i32>);

/// The position of the first arc of each graph in their batch.
pub(crate) fn first_arcs(fsas: &[ctcgraph::Fsa]) -> Vec<ArcId> {
    let advance = |end: &mut ArcId, fsa: &ctcgraph::Fsa| {
        Some(std::mem::replace(end, *end + fsa.num_arcs() as ArcId))
    };
    fsas.iter().scan(0, advance).collect()
}

/// Applies `operation` to each graph, on the pool's threads. The error is the first graph's.
pub(crate) fn for_each<T: Send>(
    fsas: &[ctcgraph::Fsa],
    operation: impl Fn(&ctcgraph::Fsa) -> ctcgraph::Result<T> + Sync,
) -> ctcgraph::Result<Vec<T>> {
    fsas.par_iter().map(&operation).collect::<Vec<_>>().into_iter().collect()
}

pub(crate) fn unzip<M>(results: Vec<Mapped<M>>) -> (Vec<ctcgraph::Fsa>, Vec<M>) {
    results.into_iter().map(|result| (result.fsa, result.arc_map)).unzip()
}

#[inline]
pub(crate) fn in_batch(arc: ArcId, first_arc: ArcId) -> i32 {
    if arc == NO_ARC { -1 } else { (first_arc + arc).cast_signed() }
}

pub(crate) fn join(maps: impl IntoIterator<Item = (Vec<ArcId>, ArcId)>) -> Vec<i32> {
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
pub(crate) fn join_pairs(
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

pub(crate) fn join_lists(maps: &[Ragged<ArcId>], first_arcs: &[ArcId]) -> ctcgraph::Result<Lists> {
    let mut all = Ragged::default();
    for (map, &first) in maps.iter().zip(first_arcs) {
        map.iter().try_for_each(|list| all.push(list.iter().map(|&arc| in_batch(arc, first))))?;
    }
    let (starts, positions) = all.into_parts();
    Ok((signed(starts), positions))
}

pub(crate) fn signed(values: Vec<u32>) -> Vec<i32> {
    values.into_iter().map(u32::cast_signed).collect()
}

/// Each graph of one batch with that of the other, or with its only one.
pub(crate) fn broadcast(lefts: usize, rights: usize) -> pyo3::PyResult<Vec<(usize, usize)>> {
    match (lefts, rights) {
        (1, _) => Ok((0..rights).map(|right| (0, right)).collect()),
        (_, 1) => Ok((0..lefts).map(|left| (left, 0)).collect()),
        _ if lefts == rights => Ok((0..lefts).map(|both| (both, both)).collect()),
        _ => Err(pyo3::exceptions::PyValueError::new_err(format!(
            "a batch of {lefts} cannot be composed with one of {rights}"
        ))),
    }
}
