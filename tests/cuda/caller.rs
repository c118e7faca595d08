//! A framework that owns the context, the stream and the memory, as PyTorch does.

use ctcgraph::{Criterion, CudaEmissions, CudaStep, Float, Integers, Layout};
use cudarc::driver::result::{self as driver, stream::StreamKind};
use cudarc::driver::sys;

use crate::GPU;

/// Its context is current in the thread that made it. Nothing is ever freed.
pub(crate) struct Caller {
    stream: sys::CUstream,
}

/// A step with its buffers. Each loss has the weight 1.
pub(crate) struct Step<F> {
    step: CudaStep<F>,
    emissions: CudaEmissions<F>,
    workspace: u64,
    one: u64,
    pub(crate) losses: u64,
    pub(crate) gradient: u64,
}

impl Caller {
    pub(crate) fn new() -> Self {
        make_current(0);
        Self { stream: driver::stream::create(StreamKind::NonBlocking).unwrap() }
    }

    pub(crate) fn allocate(&self, bytes: usize) -> u64 {
        // SAFETY: the context is current.
        unsafe { driver::malloc_sync(bytes.max(16).next_multiple_of(16)) }.unwrap()
    }

    pub(crate) fn write<T>(&self, address: u64, values: &[T]) -> u64 {
        // SAFETY: the tests write only what they have allocated, and the wait ends the copy.
        unsafe {
            driver::memcpy_htod_async(address, values, self.stream).unwrap();
            driver::stream::synchronize(self.stream).unwrap();
        }
        address
    }

    pub(crate) fn upload<T>(&self, values: &[T]) -> u64 {
        self.write(self.allocate(size_of_val(values)), values)
    }

    pub(crate) fn download<T: Clone + Default>(&self, address: u64, len: usize) -> Vec<T> {
        let mut values = vec![T::default(); len];
        // SAFETY: the tests read only what they have allocated, and the wait ends the copy.
        unsafe {
            driver::memcpy_dtoh_async(&mut values, address, self.stream).unwrap();
            driver::stream::synchronize(self.stream).unwrap();
        }
        values
    }

    pub(crate) fn floats(&self, address: u64, len: usize) -> Vec<f64> {
        self.download::<f32>(address, len).into_iter().map(f64::from).collect()
    }

    pub(crate) fn integers(&self, values: &[i64], is_wide: bool) -> Integers<'static> {
        let narrow: Vec<i32> = values.iter().map(|&value| value as i32).collect();
        let address = if is_wide { self.upload(values) } else { self.upload(&narrow) };
        // SAFETY: they lie there for good.
        unsafe { Integers::on_gpu(address, values.len(), is_wide) }
    }

    /// Views a dense array of utterances, frames and classes.
    pub(crate) fn emissions<F: Float>(&self, address: u64, shape: [usize; 3]) -> CudaEmissions<F> {
        self.strided(address, shape, [shape[1] * shape[2], shape[2], 1])
    }

    pub(crate) fn strided<F: Float>(
        &self,
        address: u64,
        shape: [usize; 3],
        strides: [usize; 3],
    ) -> CudaEmissions<F> {
        // SAFETY: neither the array nor the stream is ever freed.
        unsafe { CudaEmissions::new(GPU, self.stream.expose_provenance(), address, shape, strides) }
            .unwrap()
    }

    pub(crate) fn plan<F: Float + From<f32>>(
        &self,
        criterion: Criterion<'_>,
        emissions: CudaEmissions<F>,
        shape: [usize; 3],
    ) -> Step<F> {
        let step = criterion.cuda_step(&emissions).unwrap();
        Step {
            workspace: self.allocate(step.workspace_bytes()),
            one: self.upload(&[F::from(1.0)]),
            losses: self.upload(&vec![F::from(-1.0); shape[0].max(1)]),
            gradient: self.allocate(shape.iter().product::<usize>() * size_of::<F>()),
            step,
            emissions,
        }
    }

    pub(crate) fn align<F: Float>(
        &self,
        graphs: &ctcgraph::FsaVec,
        emissions: &CudaEmissions<F>,
    ) -> Vec<ctcgraph::Alignment> {
        let aligner = ctcgraph::CudaAligner::new(graphs, emissions, Default::default()).unwrap();
        // SAFETY: the workspace has the size that is asked for.
        unsafe { aligner.align(self.allocate(aligner.workspace_bytes())) }.unwrap()
    }

    /// The losses and the gradient that a step on `f32` scores has left.
    pub(crate) fn results(&self, step: &Step<f32>, shape: [usize; 3]) -> (Vec<f64>, Vec<f64>) {
        let mut losses = self.floats(step.losses, shape[0]);
        // A reduction leaves all but the first as they were.
        losses.retain(|&loss| loss != -1.0);
        (losses, self.floats(step.gradient, shape.iter().product()))
    }

    /// Captures what `queue` queues. As in PyTorch, only the executable graph is kept.
    pub(crate) fn capture(&self, queue: impl FnOnce()) -> Captured {
        // A global capture would forbid other tests to allocate or wait meanwhile.
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        let mut executable = std::ptr::null_mut();
        // SAFETY: the stream is live, and so is the graph until it is destroyed.
        unsafe {
            driver::stream::begin_capture(self.stream, mode).unwrap();
            queue();
            let graph = driver::stream::end_capture(self.stream).unwrap();
            sys::cuGraphInstantiateWithFlags(&raw mut executable, graph, 0).result().unwrap();
            driver::graph::destroy(graph).unwrap();
        }
        Captured { executable, stream: self.stream }
    }
}

/// An executable CUDA graph.
pub(crate) struct Captured {
    executable: sys::CUgraphExec,
    stream: sys::CUstream,
}

impl Captured {
    pub(crate) fn replay(&self) {
        // SAFETY: both are live.
        unsafe { driver::graph::launch(self.executable, self.stream) }.unwrap();
    }
}

impl Drop for Captured {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        unsafe { driver::graph::exec_destroy(self.executable) }.unwrap();
    }
}

impl<F: Float> Step<F> {
    pub(crate) fn queue(&self) {
        let Self { step, emissions, workspace, one, losses, gradient } = self;
        // SAFETY: `plan` allocated each buffer at its size.
        unsafe {
            step.forward(emissions, *workspace, *losses).unwrap();
            step.backward(emissions, *workspace, (*one, 0), Layout::BatchFirst, *gradient).unwrap();
        }
    }
}

/// Gives this thread the primary context of a GPU.
pub(crate) fn make_current(ordinal: usize) {
    driver::init().unwrap();
    let device = driver::device::get(ordinal as i32).unwrap();
    // SAFETY: the context is never released.
    unsafe { driver::ctx::set_current(driver::primary_ctx::retain(device).unwrap()) }.unwrap();
}
