//! Memory, streams and contexts that belong to the caller, as they do under PyTorch.

use ctcgraph::{AlignOptions, Criterion, Device, Emissions, LossOptions, Topology, align};
use cudarc::driver::result as driver;

use crate::caller::Caller;
use crate::checks::{assert_close, both_kernels, chains, narrow, noise, run};
use crate::{GPU, last_gpu};

#[test]
#[ignore = "needs a CUDA driver"]
fn scores_and_gradient_stay_on_the_callers_stream() {
    let scores = narrow(&noise(&mut fastrand::Rng::with_seed(24), 7 * 2 * 5, 4.0));
    let (shape, strides, lengths) = ([2, 7, 5], [5, 10, 1], [7, 4]);
    let host = Emissions::strided(&scores, shape, strides).unwrap().with_lengths(&lengths).unwrap();
    for graphs in
        both_kernels(chains(&[vec![1, 2, 2], vec![4]], Topology::Standard, 0, Device::Cpu))
    {
        let caller = Caller::new();
        let input = caller.upload(&scores);
        let view = caller.strided::<f32>(input, shape, strides).with_lengths(&lengths).unwrap();
        let criterion = Criterion::of_graphs(&graphs).options(LossOptions::default().logits(true));
        let step = caller.plan(criterion, view.clone(), shape);
        step.queue();
        let ((losses, gradient), alignments) =
            (caller.results(&step, shape), caller.align(&graphs, &view));
        let expected = run(&graphs, &host, true);
        assert_close(&losses, &expected.0, 1e-5);
        assert_close(&gradient, &expected.1, 1e-5);
        assert_eq!(alignments, align(&graphs, &host, AlignOptions::default()).unwrap());
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_thread_keeps_its_context_and_any_thread_may_drop_a_batch() {
    let batches = [GPU, last_gpu()].map(|device| chains(&[[1, 2]], Topology::Standard, 0, device));
    assert_eq!(driver::ctx::get_current().unwrap(), None);
    std::thread::spawn(|| drop(batches)).join().unwrap();
    assert_eq!(chains(&[[1, 2]], Topology::Standard, 0, GPU).get(0).unwrap().num_arcs(), 10);
}
