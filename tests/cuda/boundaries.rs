//! Sizes and scores on both sides of each limit in the kernels of the loss.
//!
//! The tests named `large_` take seconds on the stand-in driver, which runs them only once.

use ctcgraph::{Emissions, FsaVec, Label, Topology};

use crate::GPU;
use crate::checks::reference::{forward_backward, log_softmax};
use crate::checks::{assert_accurate, assert_close, both_kernels, chains, narrow, noise, run};
use crate::common::random_target;

/// It has no repeats, so it needs only a frame for each token.
fn cycling_target(len: usize) -> Vec<Label> {
    (0..len as Label).map(|at| 1 + at % 4).collect()
}

fn check(target: &[Label], scores: &[f64], classes: usize, logits: bool) {
    let scores: Vec<f64> = narrow(scores).into_iter().map(f64::from).collect();
    assert_accurate(chains(&[target], Topology::Standard, 0, GPU), &scores, classes, logits);
}

fn check_noise(tokens: usize, frames: usize, classes: usize, logits: bool) {
    let scores = noise(&mut fastrand::Rng::with_seed(29), frames * classes, 6.0);
    check(&cycling_target(tokens), &scores, classes, logits);
}

/// Holds the first utterance against the reference. The others have no frames and no tokens.
fn check_first(graphs: &FsaVec, scores: &[f64], classes: usize) {
    let (loss, gradient) = forward_backward(&graphs.get(0).unwrap(), scores, classes, false);
    let scores = narrow(scores);
    let matrices = [&scores[..]].into_iter().chain(std::iter::repeat_n(&[][..], graphs.len() - 1));
    let found = run(graphs, &Emissions::from_matrices(matrices, classes).unwrap(), false);
    assert_close(&found.0[..1], &[loss], 1e-5 * loss.abs());
    assert_close(&found.1[..gradient.len()], &gradient, 1e-4);
}

#[test]
#[ignore = "needs a CUDA driver"]
fn slots_around_the_end_of_a_warp() {
    [30, 31, 32, 63, 64].into_iter().for_each(|tokens| check_noise(tokens, tokens + 9, 5, false));
}

#[test]
#[ignore = "needs a CUDA driver"]
fn frames_around_a_prefetched_group_and_a_block_of_summaries() {
    for frames in (1..10).chain([31, 32, 33, 64, 65]) {
        check_noise(frames.min(3), frames, 5, frames % 2 == 0);
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn classes_around_a_pack_a_mask_and_a_warp_of_packs() {
    let mut rng = fastrand::Rng::with_seed(30);
    for classes in [2, 3, 4, 5, 15, 16, 17, 31, 32, 33, 127, 128, 129, 257] {
        let mut target = random_target(&mut rng, 5, classes as Label, 0);
        target.push(classes as Label - 1);
        for logits in [false, true] {
            check(&target, &noise(&mut rng, 13 * classes, 6.0), classes, logits);
        }
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn scores_around_the_range_of_f32() {
    let plain = noise(&mut fastrand::Rng::with_seed(31), 20 * 4, 6.0);
    // Every path reads the second class, and each frame's peak is the blank's.
    for (class, score) in [(2, -1.02e6), (2, -1.04e6), (2, -3e6), (0, 1.048e6), (0, 1.049e6)] {
        let mut scores = plain.clone();
        match class {
            0 => scores[8 * 4] = score,
            _ => scores.iter_mut().skip(class).step_by(4).for_each(|own| *own = score),
        }
        check(&[1, 2, 3], &scores, 4, false);
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn more_utterances_than_a_block_has_threads_give_the_same_bits_again() {
    let mut rng = fastrand::Rng::with_seed(32);
    let targets: Vec<_> = (0..258).map(|n| random_target(&mut rng, n % 3, 4, 0)).collect();
    let scores = noise(&mut rng, 258 * 3 * 4, 5.0);
    let graphs = chains(&targets, Topology::Standard, 0, GPU);
    let own = graphs.to_fsas().unwrap().into_iter().zip(scores.chunks(3 * 4));
    let (losses, gradients): (Vec<_>, Vec<_>) =
        own.map(|(fsa, scores)| forward_backward(&fsa, scores, 4, true)).unzip();
    let scores = narrow(&scores);
    let emissions = Emissions::new(&scores, [258, 3, 4]).unwrap();
    for graphs in both_kernels(graphs) {
        let found = run(&graphs, &emissions, true);
        assert_close(&found.0, &losses, 1e-5);
        assert_close(&found.1, &gradients.concat(), 1e-5);
        assert!(found == run(&graphs, &emissions, true));
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn large_targets_around_the_end_of_a_block() {
    [511, 512].into_iter().for_each(|tokens| check_noise(tokens, tokens + 6, 5, false));
}

/// Alone, either target has more records than the `f32` kernel keeps. Beside an empty one, the first
/// is the longest that it takes.
#[test]
#[ignore = "needs a CUDA driver"]
fn large_targets_around_the_fallback() {
    let scores = noise(&mut fastrand::Rng::with_seed(33), 2052 * 5, 6.0);
    for lengths in [&[2047, 0][..], &[2048, 0], &[2047]] {
        let targets: Vec<_> = lengths.iter().copied().map(cycling_target).collect();
        check_first(&chains(&targets, Topology::Standard, 0, GPU), &scores, 5);
    }
}

/// Two rows of the first fit in 64 KB, and those of the second fit in no GPU's shared memory.
#[test]
#[ignore = "needs a CUDA driver"]
fn large_graphs_around_the_size_of_shared_memory() {
    let scores = noise(&mut fastrand::Rng::with_seed(34), 6 * 5, 6.0);
    for states in [4000, 16_000] {
        let arcs = (0..states).flat_map(|from| {
            (1..4).map(move |step| {
                let to = (3 * from + step) % states;
                (from, ctcgraph::Arc::new(to % 5, 0, to))
            })
        });
        let fsa = ctcgraph::Fsa::new(vec![0.0; states as usize], arcs).unwrap();
        check_first(&FsaVec::from_fsas(&[fsa]).unwrap().to(GPU).unwrap(), &scores, 5);
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn large_utterances_of_10_000_frames_are_accurate() {
    const SIZE: usize = 10_000 * 8;
    let mut rng = fastrand::Rng::with_seed(35);
    let target = random_target(&mut rng, 40, 8, 0);
    check(&target, &log_softmax(&noise(&mut rng, SIZE, 4.0), 8), 8, false);
    check(&target, &noise(&mut rng, SIZE, 300.0), 8, true);
    // Each frame's loss is below what `f32` can tell from 1, but together they are not.
    let confident: Vec<f64> = (0..SIZE).map(|at| if at % 8 == 1 { 3.0 } else { -17.7 }).collect();
    check(&[1], &confident, 8, true);
    check(&[1], &log_softmax(&confident, 8), 8, false);
}

/// Uploads pass through 64 MiB of pinned memory. The last GPU has its own, so no other test waits.
#[test]
#[ignore = "needs a CUDA driver"]
fn large_uploads_reuse_pinned_memory_only_once_it_has_been_read() {
    const CLASSES: usize = 1 << 19;
    const FRAMES: usize = 40;
    let mut scores = vec![0.0_f32; FRAMES * CLASSES];
    (1..).zip(scores.chunks_mut(CLASSES)).for_each(|(frame, row)| row[0] = -(frame as f32));
    let graphs = chains(&[[0; 0]], Topology::Standard, 0, crate::last_gpu());
    let emissions = Emissions::new(&scores, [1, FRAMES, CLASSES]).unwrap();
    let options = ctcgraph::LossOptions::default().gradient(false);
    let loss = ctcgraph::loss(&graphs, &emissions, options).unwrap();
    assert_close(loss.values(), &[(FRAMES * (FRAMES + 1) / 2) as f64], 1e-3);
}
