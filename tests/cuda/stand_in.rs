//! What a step asks of the driver, which only the stand-in driver counts.

use ctcgraph::{Criterion, Device, Emissions, LossOptions, Reduction, Topology};
use libloading::Library;

use crate::GPU;
use crate::caller::Caller;
use crate::checks::criterion::{LENGTHS, SHAPE, TARGETS, reference, scores};
use crate::checks::{assert_close, both_kernels, chains, narrow, noise, run};

/// `Counts` of driver.h.
#[derive(Debug, Default, PartialEq)]
#[repr(C)]
struct Counts {
    allocations: u64,
    waits: u64,
    launches: u64,
    uploads: u64,
    modules: u64,
    fallback_barriers: u64,
    graph_barriers: u64,
}

/// What this thread asks for during `work`.
fn count(work: impl FnOnce()) -> Counts {
    let take = || {
        let mut counts = Counts::default();
        // SAFETY: the stand-in driver has this function.
        unsafe {
            let driver = Library::new("libcuda.so.1").unwrap();
            driver.get::<extern "C" fn(*mut Counts)>("stand_in_take_counts").unwrap()(
                &raw mut counts,
            );
        }
        counts
    };
    ctcgraph::gpus().unwrap();
    take();
    work();
    take()
}

#[test]
#[ignore = "needs the stand-in driver"]
fn a_warm_step_is_four_launches_and_nothing_else() {
    let caller = Caller::new();
    let emissions = caller.emissions::<f32>(caller.upload(&narrow(&scores())), SHAPE);
    let [ids, lengths, frames] = [&[1, 2, 2, 4, 3, 1, 1, 1, 1][..], &[3, 0, 2, 4], &LENGTHS]
        .map(|values| caller.integers(values, true));
    let [general, on_gpu] = both_kernels(chains(&TARGETS, Topology::Standard, 0, GPU));
    // General graphs are placed in the workspace by the host.
    for (criterion, uploads) in [
        (Criterion::of_unchecked_targets(ids, None, lengths, 0), 0),
        (Criterion::of_graphs(&on_gpu), 0),
        (Criterion::of_graphs(&general), 1),
    ] {
        for logits in [false, true] {
            let criterion = criterion.validate(false).unchecked_lengths(frames);
            let criterion = criterion.reduction(Reduction::Mean).zero_infinity(true);
            let criterion = criterion.options(LossOptions::default().logits(logits));
            let step = caller.plan(criterion, emissions.clone(), SHAPE);
            step.queue();
            let counts = count(|| {
                criterion.cuda_step(&emissions).unwrap();
                step.queue();
            });
            assert_eq!(counts, Counts { launches: 4, uploads, ..Counts::default() });
        }
    }
}

#[test]
#[ignore = "needs the stand-in driver"]
fn kernels_of_one_file_share_their_module() {
    let counts = count(|| drop(chains(&TARGETS, Topology::Standard, 0, crate::last_gpu())));
    // Another test may have loaded it.
    assert!(counts.launches == 3 && counts.modules <= 1, "{counts:?}");
}

/// The fallback gives right results too, so the other tests would not notice if it always ran.
#[test]
#[ignore = "needs the stand-in driver"]
fn only_what_f32_cannot_hold_falls_back_to_f64() {
    const FRAMES: usize = 200;
    let plain = narrow(&noise(&mut fastrand::Rng::with_seed(28), FRAMES * 4, 300.0));
    let with = |class: usize, score: f32| {
        let replace = |(at, &own): (usize, &f32)| if at % 4 == class { score } else { own };
        plain.iter().enumerate().map(replace).collect::<Vec<_>>()
    };
    for (scores, falls_back) in [
        (plain.clone(), false),
        (with(3, f32::NEG_INFINITY), false),
        (with(2, -9e5), false),
        (with(2, -2e6), true),
        (with(0, 1e6 / FRAMES as f32), false),
        (with(0, 2e6), true),
    ] {
        let emissions = Emissions::new(&scores, [1, FRAMES, 4]).unwrap();
        for graphs in both_kernels(chains(&[[1, 2]], Topology::Standard, 0, GPU)) {
            let counts = count(|| assert!(run(&graphs, &emissions, false).0[0].is_finite()));
            assert_eq!(counts.fallback_barriers > FRAMES as u64, falls_back, "{:?}", &scores[..4]);
        }
    }
}

#[test]
#[ignore = "needs the stand-in driver"]
fn new_graphs_at_each_step_cost_no_wait() {
    let caller = Caller::new();
    let emissions = caller.emissions::<f32>(caller.upload(&narrow(&scores())), SHAPE);
    for is_general in [false, true] {
        let compile = || match is_general {
            true => both_kernels(chains(&TARGETS, Topology::Standard, 0, Device::Cpu))[0].to(GPU),
            false => Ok(chains(&TARGETS, Topology::Standard, 0, GPU)),
        };
        let plan = || {
            let graphs = compile().unwrap();
            let criterion = Criterion::of_graphs(&graphs).unchecked_lengths(LENGTHS[..].into());
            criterion.cuda_step(&emissions).unwrap()
        };
        let workspace = caller.allocate(plan().workspace_bytes());
        let losses = caller.allocate(size_of::<[f32; 4]>());
        // SAFETY: both have the sizes that are asked for.
        let counts = count(|| unsafe { plan().forward(&emissions, workspace, losses) }.unwrap());
        assert_eq!(counts.waits, 0);
        assert_close(&caller.floats(losses, 4), &reference(&scores(), false).0, 1e-5);
    }
}

#[test]
#[ignore = "needs the stand-in driver"]
fn a_captured_graph_keeps_its_graphs_until_it_is_destroyed() {
    // No other test has a graph of this size, whose arcs are one allocation.
    const TOKENS: usize = 1237;
    let caller = Caller::new();
    let emissions = caller.emissions::<f32>(caller.upload(&narrow(&scores())), SHAPE);
    let plan = |target: &[u32]| {
        let graphs = chains(&[target], Topology::Standard, 0, GPU);
        let bytes = graphs.num_arcs() * size_of::<ctcgraph::Arc>();
        (caller.plan(Criterion::of_graphs(&graphs), emissions.clone(), SHAPE), bytes)
    };
    let (step, bytes) = plan(&[1; TOKENS]);
    let is_allocated = || {
        // Another step drops what is over, and a download waits for the stream that frees it.
        plan(&[1]).0.queue();
        chains(&[[1]], Topology::Standard, 0, GPU).get(0).unwrap();
        // SAFETY: the stand-in driver has this function.
        unsafe {
            let driver = Library::new("libcuda.so.1").unwrap();
            driver.get::<extern "C" fn(usize) -> bool>("stand_in_has_allocation").unwrap()(bytes)
        }
    };
    let captured = caller.capture(|| step.queue());
    drop(step);
    assert!(is_allocated());
    drop(captured);
    assert!(!is_allocated());
}

#[test]
#[ignore = "needs the stand-in driver"]
fn a_large_shared_graph_takes_a_launch_for_each_frame_and_seldom_falls_back() {
    use crate::shared_graph::{check, dense, detour, ergodic, scores, with_epsilons};
    // `check` runs each loss twice.
    let counts = |fsa, scores: &[_]| count(|| check(&fsa, scores, false));
    for spread in [1.0, 30.0] {
        let shared = counts(dense(), &scores(&[20, 7, 1], spread));
        assert_eq!((shared.launches, shared.graph_barriers), (2 * (4 + 3 + 21), 0));
    }
    let levels = counts(with_epsilons(), &scores(&[2], 8.0));
    assert_eq!((levels.launches, levels.graph_barriers), (2 * (4 + 3 + 4 * 3), 0));
    // The start state has one more term.
    assert_eq!(counts(ergodic(&[8190]), &scores(&[2], 1.0)).launches, 2 * 4);
    assert_eq!(counts(ergodic(&[8191]), &scores(&[2], 1.0)).launches, 2 * (4 + 3 + 3));
    for (depth, falls_back) in [(12.0, false), (120.0, true)] {
        let (fsa, scores) = detour(depth);
        assert_eq!(counts(fsa, &[scores]).graph_barriers > 0, falls_back);
    }
}
