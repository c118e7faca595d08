//! The operations of `algo` on seeded random transducers: their laws, their arc maps, and OpenFst.

#[path = "../common/mod.rs"]
mod common;

mod arc_maps;
mod distances;
mod laws;
mod minimize;
mod openfst;
mod petgraph;
mod ragged;

use std::collections::BTreeMap;

use ctcgraph::algo::{ArcId, Semiring};
use ctcgraph::{Arc, EPSILON, Fsa, Label, NOT_FINAL};

const SEMIRINGS: [Semiring; 2] = [Semiring::Tropical, Semiring::Log];

#[derive(Clone, Copy, PartialEq)]
enum Cycles {
    None,
    /// Each cycle reads a label, so brute force can list the paths that read a string.
    WithLabels,
    Any,
}

/// Both sides have ε, and states are in no order. Scores add up exactly, and are so low that the sum
/// over any cycles converges.
fn random_fsa(rng: &mut fastrand::Rng, cycles: Cycles) -> Fsa {
    let states = rng.u32(1..7);
    let score = |rng: &mut fastrand::Rng| rng.i8(-24..-10) as f32 / 4.0;
    let final_scores =
        (0..states).map(|_| if rng.bool() { score(rng) } else { NOT_FINAL }).collect();
    let mut numbers: Vec<u32> = (0..states).collect();
    rng.shuffle(&mut numbers[1..]);
    let mut arcs = Vec::new();
    for _ in 0..rng.usize(..13) {
        let (source, next) = (rng.u32(..states), rng.u32(..states));
        let may_be_epsilon = source < next || cycles == Cycles::Any;
        let input = if may_be_epsilon && rng.u8(..3) == 0 { EPSILON } else { rng.u32(..2) };
        let output = if rng.bool() { EPSILON } else { rng.u32(..2) };
        if source < next || cycles != Cycles::None {
            let arc = Arc { input, output, next: numbers[next as usize], score: score(rng) };
            arcs.push((numbers[source as usize], arc));
        }
    }
    Fsa::new(final_scores, arcs).unwrap()
}

fn random_fsas(seed: u64, count: usize, cycles: Cycles) -> impl Iterator<Item = Fsa> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count).map(move |_| random_fsa(&mut rng, cycles))
}

struct Path {
    arcs: Vec<ArcId>,
    end: u32,
    inputs: Vec<Label>,
    outputs: Vec<Label>,
    score: f64,
}

/// Every path that reads at most `longest` labels, by brute force.
fn paths(fsa: &Fsa, longest: usize) -> Vec<Path> {
    let arcs: Vec<_> = fsa.arcs_with_sources().collect();
    let (mut open, mut found) = (Vec::from_iter(fsa.states().take(1).map(|s| (s, vec![]))), vec![]);
    while let Some((end, so_far)) = open.pop() {
        let own = || so_far.iter().map(|&arc: &ArcId| arcs[arc as usize].1);
        let labels = |side: fn(Arc) -> Label| own().map(side).filter(|&l| l != EPSILON).collect();
        let (inputs, outputs): (Vec<_>, _) = (labels(|a| a.input), labels(|a| a.output));
        if inputs.len() > longest {
            continue;
        }
        for (position, (_, arc)) in (0..).zip(&arcs).filter(|(_, (source, _))| *source == end) {
            open.push((arc.next, [&so_far[..], &[position]].concat()));
        }
        let score = own().map(|arc| f64::from(arc.score)).sum::<f64>()
            + f64::from(fsa.final_scores()[end as usize]);
        if score > f64::NEG_INFINITY {
            found.push(Path { arcs: so_far, end, inputs, outputs, score });
        }
    }
    found
}

/// The score of each pair of an input and an output string.
type Relation = BTreeMap<(Vec<Label>, Vec<Label>), f64>;

fn plus(semiring: Semiring, a: f64, b: f64) -> f64 {
    match semiring {
        Semiring::Tropical => a.max(b),
        Semiring::Log => (a.exp() + b.exp()).ln(),
    }
}

fn sum(semiring: Semiring, scores: impl IntoIterator<Item = f64>) -> f64 {
    scores.into_iter().fold(f64::NEG_INFINITY, |sum, score| plus(semiring, sum, score))
}

fn collect(
    semiring: Semiring,
    terms: impl IntoIterator<Item = ((Vec<Label>, Vec<Label>), f64)>,
) -> Relation {
    let mut relation = Relation::new();
    for (strings, score) in terms {
        relation
            .entry(strings)
            .and_modify(|sum| *sum = plus(semiring, *sum, score))
            .or_insert(score);
    }
    relation
}

/// For the inputs of at most three labels.
fn relation(fsa: &Fsa, semiring: Semiring) -> Relation {
    collect(
        semiring,
        paths(fsa, 3).into_iter().map(|path| ((path.inputs, path.outputs), path.score)),
    )
}

fn is_close(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() < 1e-4
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    let is_equal =
        found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| is_close(*a, *b));
    assert!(is_equal, "{found:?} is not {expected:?}");
}

#[track_caller]
fn assert_same(found: &Relation, expected: &Relation) {
    assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(expected.keys()));
    let scores = |relation: &Relation| Vec::from_iter(relation.values().copied());
    assert_close(&scores(found), &scores(expected));
}

fn is_deterministic(fsa: &Fsa) -> bool {
    let rise = |a: &Arc, b: &Arc| a.input.wrapping_add(1) < b.input.wrapping_add(1);
    fsa.states().all(|state| fsa.arcs_from(state).is_sorted_by(rise))
}

/// An acceptor with no ε.
fn without_epsilon(fsa: &Fsa) -> Fsa {
    let relabel = |(source, arc): (u32, Arc)| {
        let label = arc.input.min(2);
        (source, Arc { input: label, output: label, ..arc })
    };
    Fsa::new(fsa.final_scores().to_vec(), fsa.arcs_with_sources().map(relabel)).unwrap()
}
