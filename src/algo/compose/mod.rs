//! Composition and intersection, by a breadth-first search over pairs of states.

mod matcher;
mod pairs;

use rayon::prelude::*;

use super::connect::trim_dead_ends;
use super::{ArcPairs, Mapped, NO_ARC};
use crate::threads::in_order;
use crate::{Arc, EPSILON, Fsa, FsaError, NOT_FINAL, Ragged, Result, Side};
use matcher::{Keyed, Matcher, for_each_match};
use pairs::{Pair, PairTable};

/// What ε means on the labels that a composition matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Epsilons {
    /// Either operand may take an ε arc while the other waits. A sequence filter, like OpenFst's,
    /// lets the left operand go first, so each pair of paths gives exactly one path.
    Filter,
    /// ε matches ε and nothing else, like k2's `treat_epsilons_specially=False`.
    Ordinary,
}

/// Composition: feeds the output of `left` to the input of `right`. The result is trimmed, as by
/// [`connect`](super::connect). Neither operand needs sorted arcs.
///
/// An arc's score is the sum of those of its two arcs in the arc map. Time: O(E log D) to index each
/// operand, and then O(d log D) for each pair of states that is reached, where d is the lesser of
/// their numbers of arcs, besides the arcs that are written.
///
/// # Errors
/// If the result would have more than 2³¹-1 states or arcs, or a sum of scores overflows.
pub fn compose(left: &Fsa, right: &Fsa, epsilons: Epsilons) -> Result<Mapped<ArcPairs>> {
    product_of_two(left, Side::Output, right, epsilons)
}

/// Intersection: the acceptor of the strings that both graphs read. It is the [`compose`] of their
/// input projections, so output labels are ignored, though the arc map still leads to them.
///
/// # Errors
/// As for [`compose`].
pub fn intersect(left: &Fsa, right: &Fsa, epsilons: Epsilons) -> Result<Mapped<ArcPairs>> {
    product_of_two(left, Side::Input, right, epsilons)
}

/// [`compose`] for each of `pairs`, which are indices into `lefts` and `rights`, on the CPU's
/// threads. A graph that is in several pairs is indexed once.
///
/// # Errors
/// If a pair names a graph that does not exist, or as for [`compose`].
pub fn compose_pairs(
    lefts: &[Fsa],
    rights: &[Fsa],
    pairs: &[(usize, usize)],
    epsilons: Epsilons,
) -> Result<Vec<Mapped<ArcPairs>>> {
    products(lefts, Side::Output, rights, pairs, epsilons)
}

/// [`intersect`] for each of `pairs`, as in [`compose_pairs`].
///
/// # Errors
/// As for [`compose_pairs`].
#[doc(hidden)]
pub fn intersect_pairs(
    lefts: &[Fsa],
    rights: &[Fsa],
    pairs: &[(usize, usize)],
    epsilons: Epsilons,
) -> Result<Vec<Mapped<ArcPairs>>> {
    products(lefts, Side::Input, rights, pairs, epsilons)
}

fn product_of_two(
    left: &Fsa,
    left_side: Side,
    right: &Fsa,
    epsilons: Epsilons,
) -> Result<Mapped<ArcPairs>> {
    let (left, right) =
        (Matcher::new(left, left_side, false), Matcher::new(right, Side::Input, false));
    product(&left, &left.inner_states(), &right, epsilons)
}

fn products(
    lefts: &[Fsa],
    left_side: Side,
    rights: &[Fsa],
    pairs: &[(usize, usize)],
    epsilons: Epsilons,
) -> Result<Vec<Mapped<ArcPairs>>> {
    fn index(fsas: &[Fsa], side: Side, pairs: usize) -> Vec<Matcher<'_>> {
        fsas.par_iter().map(|fsa| Matcher::new(fsa, side, fsas.len() < pairs)).collect()
    }
    let (lefts, rights) = rayon::join(
        || index(lefts, left_side, pairs.len()),
        || index(rights, Side::Input, pairs.len()),
    );
    let inner_states: Vec<_> = lefts.par_iter().map(Matcher::inner_states).collect();
    let of_pair = |&(left, right): &(usize, usize)| match (lefts.get(left), rights.get(right)) {
        (Some(matcher), Some(other)) => product(matcher, &inner_states[left], other, epsilons),
        (None, _) => Err(FsaError::NoSuchGraph { index: left, len: lefts.len() }.into()),
        (_, None) => Err(FsaError::NoSuchGraph { index: right, len: rights.len() }.into()),
    };
    in_order(pairs.par_iter().map(of_pair))
}

/// `is_inner` is [`Matcher::inner_states`] of `left`.
fn product(
    left: &Matcher<'_>,
    is_inner: &[bool],
    right: &Matcher<'_>,
    epsilons: Epsilons,
) -> Result<Mapped<ArcPairs>> {
    let (left_arcs, right_arcs) = (left.fsa.arcs(), right.fsa.arcs());
    // An intersection writes what it reads.
    let output_side = left.side;
    let mut pairs = pair_table(left, right);
    let (mut arcs, mut final_scores, mut arc_map) =
        (Ragged::default(), Vec::new(), ArcPairs::default());
    while let Some(pair) = pairs.get(final_scores.len()) {
        let (left_alone, left_matched) = left.split(pair.left, epsilons);
        let (right_alone, right_matched) = right.split(pair.right, epsilons);
        let left_final = left.fsa.final_score(pair.left);
        let mut add_arc = |arc: Arc, from_left, from_right| {
            arcs.push_value(arc);
            arc_map.left.push(from_left);
            arc_map.right.push(from_right);
        };

        for &Keyed { arc: from, .. } in if pair.must_wait { &[] } else { left_alone } {
            let arc = left_arcs[from as usize];
            let to = Pair { left: arc.next, ..pair };
            // No other move leads to this pair: a move of the right operand would set `must_wait`.
            let next =
                if is_inner[arc.next as usize] { pairs.add(to) } else { pairs.find_or_add(to) };
            add_arc(Arc { output: EPSILON, next, ..arc }, from, NO_ARC);
        }
        // If the left operand can neither match nor end here, making it wait leads nowhere.
        if !left_matched.is_empty() || left_final != NOT_FINAL {
            for &Keyed { arc: from, .. } in right_alone {
                let (arc, must_wait) = (right_arcs[from as usize], !left_alone.is_empty());
                let next = pairs.find_or_add(Pair { right: arc.next, must_wait, ..pair });
                add_arc(
                    Arc { input: EPSILON, output: arc.label(output_side), next, ..arc },
                    NO_ARC,
                    from,
                );
            }
        }
        for_each_match(left_matched, right_matched, |from_left, from_right| {
            let (a, b) = (left_arcs[from_left as usize], right_arcs[from_right as usize]);
            let next = pairs.find_or_add(Pair { left: a.next, right: b.next, must_wait: false });
            let arc = Arc { output: b.label(output_side), next, score: a.score + b.score, ..a };
            add_arc(arc, from_left, from_right);
        });
        arcs.end_row()?;
        final_scores.push(left_final + right.fsa.final_score(pair.right));
    }
    drop(pairs);
    trim_dead_ends(Mapped { fsa: Fsa::from_rows(arcs, final_scores)?, arc_map })
}

/// A table that has the pair of the start states, if both exist.
fn pair_table(left: &Matcher<'_>, right: &Matcher<'_>) -> PairTable {
    let (lefts, rights) = (left.fsa.num_states(), right.fsa.num_states());
    let slots_are_left = match (left.is_shared, right.is_shared) {
        (false, false) => lefts > rights,
        (true, true) => lefts < rights,
        (_, right_is_shared) => right_is_shared,
    };
    let mut pairs = PairTable::new(slots_are_left, if slots_are_left { lefts } else { rights });
    if lefts > 0 && rights > 0 {
        pairs.find_or_add(Pair { left: 0, right: 0, must_wait: false });
    }
    pairs
}
