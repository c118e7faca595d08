//! petgraph's algorithms on our graphs, and the sums that use its components.

use ctcgraph::algo::{self, Direction, Semiring};
use ctcgraph::{Arc, Fsa, NOT_FINAL};
use petgraph::algo::{has_path_connecting, tarjan_scc};

use crate::common::Unmapped;
use crate::{Cycles, random_fsas};

#[test]
fn petgraph_finds_the_states_and_the_cycles_that_we_do() {
    for fsa in random_fsas(32, 200, Cycles::Any) {
        let finals =
            || fsa.states().filter(|&state| fsa.final_scores()[state as usize] != NOT_FINAL);
        let leads = |from, to| has_path_connecting(&fsa, from, to, None);
        let useful = fsa.states().filter(|&at| leads(0, at) && finals().any(|end| leads(at, end)));
        let connected = fsa.connect().unwrap();
        assert_eq!(useful.count(), connected.num_states());
        // `top_sort` lets self-loops stay, and they join no two states in a component.
        let has_cycle = tarjan_scc(&connected).len() < connected.num_states();
        assert_eq!(connected.top_sort().is_err(), has_cycle);
    }
}

/// Iterating over all its states at once would take a round for each, and more for each loop.
#[test]
fn a_long_chain_of_loops_is_summed_loop_by_loop() {
    let (states, half) = (30_000, 0.5_f32.ln());
    let step = |at, next| (at, Arc::new(1, 1, next).with_score(half));
    let arcs = (0..states).flat_map(|at| [step(at, at), step(at, at + 1)]);
    let finals = (0..=states).map(|at| if at == states { 0.0 } else { NOT_FINAL });
    let fsa = Fsa::new(finals.collect(), arcs).unwrap();
    let each = f64::from(half) - (-f64::from(half).exp()).ln_1p();
    for direction in [Direction::Forward, Direction::Backward] {
        let total = algo::shortest_distance(&fsa, Semiring::Log, direction).unwrap().total();
        assert!((total - f64::from(states) * each).abs() < 1e-7, "{total}");
    }
}
