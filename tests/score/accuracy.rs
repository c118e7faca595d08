//! `f32` over 10,000 frames, and results that must not vary.

use ctcgraph::{Device, Emissions, Label, Topology};

use crate::checks::align::assert_equals_full_table;
use crate::checks::reference::log_softmax;
use crate::checks::{assert_accurate, both_kernels, chains, narrow, noise, run};
use crate::common::random_target;
use crate::speech;

const FRAMES: usize = 10_000;

fn check(target: &[Label], scores: &[f64], logits: bool) {
    let scores: Vec<f64> = narrow(scores).into_iter().map(f64::from).collect();
    assert_accurate(chains(&[target], Topology::Standard, 0, Device::Cpu), &scores, 32, logits);
}

#[test]
fn noise_is_accurate() {
    let mut rng = fastrand::Rng::with_seed(20);
    let scores = log_softmax(&noise(&mut rng, FRAMES * 32, 4.0), 32);
    check(&random_target(&mut rng, 300, 32, 0), &scores, false);
}

#[test]
fn logits_spread_over_300_are_accurate() {
    let mut rng = fastrand::Rng::with_seed(21);
    check(&random_target(&mut rng, 300, 32, 0), &noise(&mut rng, FRAMES * 32, 300.0), true);
}

#[test]
fn real_scores_with_a_wrong_transcript_are_accurate() {
    let clip = speech("ss-0870");
    let scores: Vec<f64> =
        clip.data().iter().cycle().take(FRAMES * 32).map(|&s| s.into()).collect();
    check(&random_target(&mut fastrand::Rng::with_seed(22), 300, 32, 0), &scores, false);
}

/// Each frame's loss is below what `f32` can tell from 1, but together they are not.
#[test]
fn a_long_confident_silence_is_accurate() {
    let frame = (0..32).map(|class| if class == 0 { 3.0 } else { -17.7 });
    let logits: Vec<f64> = frame.cycle().take(FRAMES * 32).collect();
    check(&[], &logits, true);
    check(&[], &log_softmax(&logits, 32), false);
}

#[test]
fn results_are_the_same_to_the_bit_at_any_thread_count() {
    let mut rng = fastrand::Rng::with_seed(23);
    let targets: Vec<_> = (0..9).map(|n| random_target(&mut rng, 3 * n, 50, 0)).collect();
    let scores = narrow(&noise(&mut rng, 9 * 60 * 50, 5.0));
    let emissions = Emissions::new(&scores, [9, 60, 50]).unwrap();
    for graphs in both_kernels(chains(&targets, Topology::Standard, 0, Device::Cpu)) {
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| run(&graphs, &emissions, true))
        };
        assert!(on(1) == on(2) && on(1) == on(7));
    }
}

/// A chain's choices are so small that it takes many classes to make it keep checkpoints.
#[test]
fn a_chain_with_checkpoints_gives_the_path_of_the_full_table() {
    assert_equals_full_table(1200, 4000, 2000, Device::Cpu);
}
