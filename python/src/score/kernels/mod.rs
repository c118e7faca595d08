//! The steps of the transducer losses, and Swoosh, on tensors that PyTorch owns.
//!
//! Tensors and streams are not validated. Only the PyTorch adapters pass them, with the sizes, types
//! and device that each job needs. That is what makes the `unsafe` blocks of this folder sound.

#![allow(clippy::undocumented_unsafe_blocks, reason = "the paragraph above says it for all")]

mod checked;
pub(crate) mod transducer;

use ctcgraph::k2::swoosh::{Swoosh, SwooshJob};
use ctcgraph::kernels::{Boundary, PickJob, Queue};
use pyo3::intern;
use pyo3::prelude::*;

use crate::score::tensor::{Dense, Place, Stored, addresses};
use crate::work::{brief, work};

fn run(
    py: Python<'_>,
    queue: Queue,
    job: impl FnOnce() -> ctcgraph::Result<()> + Send,
) -> PyResult<()> {
    if queue.is_on_gpu() { brief(py, job) } else { work(py, job) }
}

/// The int32 values that an utterance takes in a `Transducer`'s targets, beside one for each symbol
/// and frame.
pub(crate) const BOUNDARY_WORDS: usize = size_of::<Boundary>() / size_of::<i32>();

/// Queues a copy of so many bytes of a tensor on the host.
#[pyfunction]
pub(crate) fn upload(host: Dense, bytes: usize, to: &Bound<'_, PyAny>) -> PyResult<()> {
    if bytes == 0 {
        return Ok(());
    }
    let (Place(queue), address) = (to.extract()?, to.extract::<Dense>()?.address);
    let bytes = unsafe { std::slice::from_raw_parts(host.address as *const u8, bytes) };
    brief(to.py(), || unsafe { queue.upload(bytes, address) })
}

/// `outputs` are the values and the derivatives, and `backward` the weights and the gradient.
#[pyfunction]
pub(crate) fn swoosh(
    x: &Bound<'_, PyAny>,
    is_left: bool,
    outputs: [Dense; 2],
    backward: [Dense; 2],
) -> PyResult<()> {
    let (py, Place(queue), inputs) = (x.py(), x.extract()?, x.extract::<Dense>()?);
    let Stored(stored) = x.getattr(intern!(py, "dtype"))?.extract()?;
    let len = x.call_method0(intern!(py, "numel"))?.extract()?;
    let [[values, derivatives], [weights, gradient]] = [&outputs, &backward].map(addresses);
    let (swoosh, inputs) = (Swoosh::new(is_left), inputs.address);
    let job = SwooshJob { swoosh, len, inputs, values, derivatives, weights, gradient };
    run(py, queue, || unsafe { job.run(queue, stored) })
}

/// Writes `picked` or, on the way back, `rows`. Each utterance has so many `picks` in `ranges`.
#[pyfunction]
pub(crate) fn pick_rows(
    rows: &Bound<'_, PyAny>,
    ranges: Dense,
    picks: usize,
    picked: Dense,
    is_backward: bool,
) -> PyResult<()> {
    let (py, Place(queue), dense_rows) = (rows.py(), rows.extract()?, rows.extract::<Dense>()?);
    let Stored(stored) = rows.getattr(intern!(py, "dtype"))?.extract()?;
    let [utterances, nodes, width] = rows.getattr(intern!(py, "shape"))?.extract()?;
    let [ranges, rows, picked] = [&ranges, &dense_rows, &picked].map(|tensor| tensor.address);
    let job = PickJob { utterances, nodes, picks, width, ranges, rows, picked };
    let step = if is_backward { PickJob::sum } else { PickJob::pick };
    run(py, queue, || unsafe { step(&job, queue, stored) })
}
