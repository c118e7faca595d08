//! One large graph for a whole batch, on both sides of each limit in its kernels.

use ctcgraph::{Arc, EPSILON, Emissions, Fsa, FsaVec, LossOptions, NOT_FINAL, WILDCARD};
use fastrand::Rng;

use crate::GPU;
use crate::checks::reference::forward_backward;
use crate::checks::{assert_close, narrow, noise, run};

pub(crate) const CLASSES: usize = 7;

/// Each state has so many arcs into it, from random states. They all read that state's class.
pub(crate) fn ergodic(in_degrees: &[usize]) -> Fsa {
    let (mut rng, states) = (Rng::with_seed(40), in_degrees.len() as u32);
    let mut arcs = Vec::new();
    for (to, &count) in (0..).zip(in_degrees) {
        // Half of the states read the blank, as in a CTC graph, and none reads the last class.
        let class = if to % 2 == 0 { 0 } else { 1 + to / 2 % (CLASSES as u32 - 2) };
        let arc = |_| (rng.u32(..states), Arc::new(class, 0, to).with_score(-5.0 * rng.f32()));
        arcs.extend((0..count).map(arc));
    }
    let end = |state| if state % 3 == 1 { NOT_FINAL } else { -2.0 * rng.f32() };
    Fsa::new((0..states).map(end).collect(), arcs).unwrap()
}

pub(crate) fn dense() -> Fsa {
    ergodic(&[512; 16])
}

pub(crate) fn scores(lengths: &[usize], spread: f32) -> Vec<Vec<f64>> {
    let mut rng = Rng::with_seed(41);
    lengths.iter().map(|frames| noise(&mut rng, frames * CLASSES, spread)).collect()
}

/// Holds each utterance against the reference, and a rerun to the same bits.
#[track_caller]
pub(crate) fn check(fsa: &Fsa, scores: &[Vec<f64>], logits: bool) {
    let graphs = FsaVec::from_fsas(std::slice::from_ref(fsa)).unwrap().to(GPU).unwrap();
    let narrowed: Vec<_> = scores.iter().map(|own| narrow(own)).collect();
    let emissions = Emissions::from_matrices(narrowed.iter().map(Vec::as_slice), CLASSES).unwrap();
    let (losses, gradient) = run(&graphs, &emissions, logits);
    let rows = gradient.chunks(gradient.len() / scores.len());
    for ((own, found), row) in scores.iter().zip(&losses).zip(rows) {
        let (loss, mut gradient) = forward_backward(fsa, own, CLASSES, logits);
        gradient.resize(row.len(), 0.0);
        assert_close(&[*found], &[loss], 1e-5_f64.max(1e-6 * loss.abs()));
        assert_close(row, &gradient, 1e-5);
    }
    assert!((losses, gradient) == run(&graphs, &emissions, logits));
}

#[test]
#[ignore = "needs a CUDA driver"]
fn ragged_batches_around_a_group() {
    for utterances in [1, 31, 32, 33, 65] {
        let lengths: Vec<_> = (0..utterances).map(|n| (n + 3) % 4).collect();
        check(&dense(), &scores(&lengths, 8.0), utterances % 2 == 0);
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn the_directions_pass_each_other_at_any_length() {
    for frames in [1, 2, 3, 4, 16, 17] {
        check(&dense(), &scores(&[frames, 1], 8.0), false);
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn terms_around_a_warp_and_nodes_around_a_block() {
    let few = [1, 3, 4, 5, 32, 33, 64, 65, 256, 257, 512, 513, 7000];
    // The blank's column then has 64 nodes, and then 65.
    for states in [16, 17, 128, 129] {
        let in_degrees: Vec<_> = few.into_iter().chain([2; 200]).take(states).collect();
        check(&ergodic(&in_degrees), &scores(&[5, 3], 8.0), false);
    }
}

/// Every state is entered with several labels, and ε arcs make two more levels.
pub(crate) fn with_epsilons() -> Fsa {
    let mut rng = Rng::with_seed(42);
    let arc = |at| {
        let (from, to) = (rng.u32(..9), rng.u32(..9));
        let backs_off = from / 3 < to / 3 && at % 50 == 0;
        let label = if backs_off { EPSILON } else { rng.choice([0, 1, 2, WILDCARD]).unwrap() };
        (from, Arc::new(label, 0, to).with_score(-3.0 - 5.0 * rng.f32()))
    };
    Fsa::new([0.0, NOT_FINAL, -1.0].repeat(3), (0..40_000).map(arc).collect::<Vec<_>>()).unwrap()
}

#[test]
#[ignore = "needs a CUDA driver"]
fn epsilon_arcs_wildcards_and_states_with_several_labels() {
    check(&with_epsilons(), &scores(&[4, 0, 2], 8.0), true);
}

/// A path that is far behind in both passes, and yet the best, is what scaled floats get wrong.
pub(crate) fn detour(depth: f64) -> (Fsa, Vec<f64>) {
    let main = dense();
    let (lonely, class) = (main.num_states() as u32, CLASSES as u32 - 1);
    let arcs = [0, lonely].map(|from| (from, Arc::new(class, 0, lonely)));
    let finals = [main.final_scores(), &[0.0]].concat();
    let fsa = Fsa::new(finals, main.arcs_with_sources().chain(arcs)).unwrap();
    let leads = [[-depth / 6.0; 6], [depth / 2.0; 6], [-depth / 6.0; 6]].concat();
    let frame = |lead: f64| [[-4.0; CLASSES - 1].as_slice(), &[lead]].concat();
    (fsa, leads.into_iter().flat_map(frame).collect())
}

#[test]
#[ignore = "needs a CUDA driver"]
fn what_plain_floats_cannot_hold_is_still_exact() {
    for depth in [12.0, 48.0, 120.0] {
        let (fsa, extreme) = detour(depth);
        check(&fsa, &[extreme, scores(&[9], 8.0).remove(0)], false);
    }
    let mut masked = scores(&[3, 3, 3], 8.0);
    masked[0].iter_mut().step_by(CLASSES).for_each(|blank| *blank = f64::NEG_INFINITY);
    masked[1][CLASSES..2 * CLASSES].fill(f64::NEG_INFINITY);
    check(&dense(), &masked, false);
    check(&dense(), &scores(&[4, 3], 4e6), true);
    for shift in [-200.0, 30.0] {
        let shifted = |(from, arc): (u32, Arc)| (from, arc.with_score(arc.score + shift));
        let fsa = Fsa::new(vec![0.0; 16], dense().arcs_with_sources().map(shifted)).unwrap();
        check(&fsa, &scores(&[3, 2], 8.0), false);
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn an_invalid_score_stays_in_its_utterance_and_no_gradient_is_needed() {
    let mut scores = scores(&[3, 3], 8.0);
    scores[0][CLASSES + 1] = f64::NAN;
    let (fsa, all) = (dense(), narrow(&scores.concat()));
    let graphs = FsaVec::from_fsas(std::slice::from_ref(&fsa)).unwrap().to(GPU).unwrap();
    let emissions = Emissions::new(&all, [2, 3, CLASSES]).unwrap();
    let loss = ctcgraph::loss(&graphs, &emissions, LossOptions::default().gradient(false)).unwrap();
    assert!(loss.values()[0].is_nan());
    assert_close(
        &loss.values()[1..],
        &[forward_backward(&fsa, &scores[1], CLASSES, false).0],
        1e-5,
    );
}

#[test]
#[ignore = "needs a CUDA driver"]
fn large_lengths_keep_their_precision() {
    check(&dense(), &scores(&[400, 333], 30.0), true);
}
