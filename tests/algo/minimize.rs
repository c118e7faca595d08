//! Minimization, and the faults of rustfst that it must not pass on.

use ctcgraph::algo::{self, Semiring};
use ctcgraph::{Arc, Fsa, NOT_FINAL};

use crate::{Cycles, assert_same, random_fsas, relation};

/// Keeps the first of a state's arcs that have the same labels.
fn deterministic(fsa: &Fsa) -> Fsa {
    let mut seen = std::collections::HashSet::new();
    let arcs =
        fsa.arcs_with_sources().filter(|(at, arc)| seen.insert((*at, arc.input, arc.output)));
    Fsa::new(fsa.final_scores().to_vec(), arcs).unwrap()
}

/// The same paths in two copies of the states. Arcs cross over, and the second copy's are shifted.
fn doubled(fsa: &Fsa, shift: f32) -> Fsa {
    let states = fsa.num_states() as u32;
    let arcs = fsa.arcs_with_sources().flat_map(|(source, arc)| {
        let across = Arc { next: arc.next + states, score: arc.score + shift, ..arc };
        [(source, across), (source + states, arc.with_score(arc.score - shift))]
    });
    let shifted = fsa.final_scores().iter().map(|score| score - shift);
    Fsa::new(fsa.final_scores().iter().copied().chain(shifted).collect(), arcs).unwrap()
}

#[test]
fn equal_transducers_get_the_same_graph() {
    for fsa in random_fsas(31, 400, Cycles::WithLabels).map(|fsa| deterministic(&fsa)) {
        let minimal = algo::minimize(&fsa).unwrap();
        assert_same(&relation(&minimal, Semiring::Log), &relation(&fsa, Semiring::Log));
        assert_eq!(algo::minimize(&doubled(&fsa, 1.5)).unwrap(), minimal);
        assert_eq!(algo::minimize(&minimal).unwrap(), minimal);
    }
}

#[test]
fn scores_within_a_thousandth_stay_apart() {
    let states = |gap: f32| {
        let arcs = [(0, 1, 1, 0.0), (0, 2, 2, 0.0), (1, 3, 3, 0.0), (2, 3, 3, 0.0)];
        let arcs = arcs.into_iter().chain([(1, 4, 3, -1.0), (2, 4, 3, -1.0 - gap)]);
        let arcs = arcs
            .map(|(at, label, next, score)| (at, Arc::new(label, label, next).with_score(score)));
        let fsa = Fsa::new(vec![NOT_FINAL, NOT_FINAL, NOT_FINAL, 0.0], arcs).unwrap();
        algo::minimize(&fsa).unwrap().num_states()
    };
    assert_eq!([states(0.0), states(0.0004)], [3, 4]);
}

#[test]
fn a_positive_cycle_keeps_its_scores() {
    let arcs = [0, 1].map(|at| (at, Arc::new(1, 1, 1 - at).with_score(2.0)));
    let minimal = algo::minimize(&Fsa::new(vec![-1.0; 2], arcs).unwrap()).unwrap();
    assert_eq!(minimal, Fsa::new(vec![-1.0], [(0, Arc::new(1, 1, 0).with_score(2.0))]).unwrap());
}

#[test]
fn a_long_path_is_already_minimal() {
    let path = Fsa::linear(&[7; 50_000]).unwrap();
    assert_eq!(algo::minimize(&path).unwrap(), path);
}

#[test]
fn a_nondeterministic_graph_is_refused() {
    let fsa = Fsa::new(vec![0.0; 2], [0, 1].map(|next| (1, Arc::new(3, 3, next)))).unwrap();
    let error = algo::minimize(&fsa).unwrap_err().to_string();
    assert!(error.starts_with("state 1 has two arcs with the same labels"), "{error}");
}
