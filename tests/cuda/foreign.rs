//! Memory, streams and contexts that belong to the caller, as they do under PyTorch.

use ctcgraph::{
    AlignOptions, CudaEmissions, Device, Emissions, Layout, LossOptions, Topology, align,
};
use cudarc::driver::result::{self as driver, stream::StreamKind};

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
        let (mut losses, mut gradient) = ([0.0_f32; 2], [0.0_f32; 70]);
        // SAFETY: each array is allocated with the size that it is used at, in a context that is
        // never released, and is read after a wait.
        let alignments = unsafe {
            driver::init().unwrap();
            let context = driver::primary_ctx::retain(driver::device::get(0).unwrap()).unwrap();
            driver::ctx::set_current(context).unwrap();
            let stream = driver::stream::create(StreamKind::NonBlocking).unwrap();
            let [input, weights, out, slopes] =
                [&scores[..], &[1.0; 2], &losses, &gradient].map(|values| {
                    let address = driver::malloc_sync(size_of_val(values)).unwrap();
                    driver::memcpy_htod_async(address, values, stream).unwrap();
                    address
                });
            let view =
                CudaEmissions::<f32>::new(GPU, stream.expose_provenance(), input, shape, strides);
            let view = view.unwrap().with_lengths(&lengths).unwrap();
            let loss = view.loss(&graphs, LossOptions::default().logits(true), out).unwrap();
            loss.write_gradient(&view, weights, Layout::BatchFirst, slopes).unwrap();
            drop(loss);
            driver::memcpy_dtoh_async(&mut losses, out, stream).unwrap();
            driver::memcpy_dtoh_async(&mut gradient, slopes, stream).unwrap();
            driver::stream::synchronize(stream).unwrap();
            view.align(&graphs, AlignOptions::default()).unwrap()
        };
        let expected = run(&graphs, &host, true);
        assert_close(&losses.map(f64::from), &expected.0, 1e-5);
        assert_close(&gradient.map(f64::from), &expected.1, 1e-5);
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
