//! Graphs, their compilers and their formats, through the library.

#[path = "../common/mod.rs"]
mod common;

mod batches;
mod compilers;
mod drawing;
mod formats;
mod openfst;
mod operations;

use std::collections::BTreeMap;

use ctcgraph::{
    Arc, Device, EPSILON, Fsa, FsaVec, Label, NOT_FINAL, StateId, TokenIds, Topology, ctc_graphs,
};

fn compile(targets: &[&[Label]], topology: Topology, blank: Label) -> FsaVec {
    ctc_graphs(&TokenIds::from_lists(targets, blank).unwrap(), topology, Device::Cpu).unwrap()
}

/// A small graph with ε on both sides but no cycle of input ε, and scores that add up exactly.
fn random_fsa(rng: &mut fastrand::Rng) -> Fsa {
    let states = rng.u32(1..6);
    let score = |rng: &mut fastrand::Rng| rng.i8(-8..4) as f32 / 4.0;
    let final_scores =
        (0..states).map(|_| if rng.bool() { score(rng) } else { NOT_FINAL }).collect();
    let arcs = (0..rng.usize(..10)).map(|_| {
        let (source, next) = (rng.u32(..states), rng.u32(..states));
        let input = if source < next && rng.bool() { EPSILON } else { rng.u32(..3) };
        let output = rng.u32(..4).wrapping_sub(1);
        (source, Arc { input, output, next, score: score(rng) })
    });
    Fsa::new(final_scores, arcs.collect::<Vec<_>>()).unwrap()
}

/// The sorted scores of the paths with each input and output string.
type Paths = BTreeMap<(Vec<Label>, Vec<Label>), Vec<f32>>;

/// Every path that reads at most `frames` labels, by brute force.
fn paths(fsa: &Fsa, frames: usize) -> Paths {
    let mut paths = Paths::new();
    let start: Option<StateId> = fsa.states().next();
    let mut open = Vec::from_iter(start.map(|state| (state, Vec::new(), Vec::new(), 0.0)));
    while let Some((state, inputs, outputs, score)) = open.pop() {
        for arc in
            fsa.arcs_from(state).iter().filter(|a| a.input == EPSILON || inputs.len() < frames)
        {
            let plus = |labels: &[Label], label| {
                labels.iter().copied().chain([label]).filter(|&l| l != EPSILON).collect()
            };
            open.push((
                arc.next,
                plus(&inputs, arc.input),
                plus(&outputs, arc.output),
                score + arc.score,
            ));
        }
        let final_score = fsa.final_scores()[state as usize];
        if final_score != NOT_FINAL {
            paths.entry((inputs, outputs)).or_default().push(score + final_score);
        }
    }
    paths.values_mut().for_each(|scores| scores.sort_by(f32::total_cmp));
    paths
}
