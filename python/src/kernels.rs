//! The transducer loss's steps and Swoosh, on tensors that PyTorch owns.
//!
//! Addresses and streams are not validated. Only `ctcgraph.torch` passes them, from live tensors.

use ctcgraph::kernels::{
    Arcs, Grids, Joiner, JoinerJob, Nodes, Queue, RecursionJob, ScoreType, Swoosh, SwooshJob,
};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::convert::choice;
use crate::error::OrRaise;
use crate::work::{brief, work};

/// Utterances, symbols, frames, and whether the topology is regular.
type GridSizes = (usize, usize, usize, bool);
/// The grids, the width, the classes, the blank and the normalization.
type JoinerSizes = (GridSizes, usize, usize, usize, String);
type Integers<'py> = PyReadonlyArray1<'py, i64>;

fn grids((utterances, symbols, frames, is_regular): GridSizes) -> Grids {
    Grids::new(utterances, symbols, frames, is_regular)
}

fn joiner((sizes, width, classes, blank, normalization): JoinerSizes) -> PyResult<Joiner> {
    let normalization = choice("normalization", &normalization)?;
    Ok(Joiner { grids: grids(sizes), width, classes, blank, normalization })
}

fn arcs([tokens, blanks]: [u64; 2]) -> Arcs<u64> {
    Arcs { tokens, blanks }
}

/// The CPU, or a GPU's ordinal and a stream, with the type of the tensor that is read.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct Kernels(Queue, ScoreType);

#[pymethods]
impl Kernels {
    #[new]
    fn new(queue: Queue, dtype: &str) -> PyResult<Self> {
        let stored = match dtype {
            "float16" => ScoreType::F16,
            "bfloat16" => ScoreType::BF16,
            "float32" => ScoreType::F32,
            "float64" => ScoreType::F64,
            _ => return Err(PyTypeError::new_err(format!("the scores cannot be {dtype}"))),
        };
        Ok(Self(queue, stored))
    }

    /// The arrays of the two checks are flat, and on the host.
    #[staticmethod]
    fn check_boundaries(sizes: GridSizes, boundaries: Integers<'_>) -> PyResult<()> {
        grids(sizes).check(boundaries.as_slice()?.as_chunks().0).or_raise(boundaries.py())
    }

    #[staticmethod]
    fn check_nodes(
        sizes: JoinerSizes,
        boundaries: Integers<'_>,
        symbols: Integers<'_>,
        ranges: Option<Integers<'_>>,
        allows_blank: bool,
    ) -> PyResult<()> {
        let nodes = Nodes {
            joiner: joiner(sizes)?,
            boundaries: boundaries.as_slice()?.as_chunks().0,
            symbols: symbols.as_slice()?,
            ranges: ranges.as_ref().map(|ranges| ranges.as_slice()).transpose()?,
        };
        nodes.check(allows_blank).or_raise(boundaries.py())
    }

    fn recursion(
        &self,
        py: Python<'_>,
        sizes: GridSizes,
        boundaries: u64,
        scores: [u64; 2],
        totals: u64,
        posteriors: [u64; 2],
    ) -> PyResult<()> {
        let (grids, scores, posteriors) = (grids(sizes), arcs(scores), arcs(posteriors));
        let job = RecursionJob { grids, boundaries, scores, totals, posteriors, stored: self.1 };
        // SAFETY: the caller has checked the boundaries, and allocated the rest.
        self.run(py, || unsafe { job.run(self.0) })
    }

    /// `backward` is the gradient, the weights and the clamp, or zeros.
    fn joiner(
        &self,
        py: Python<'_>,
        sizes: JoinerSizes,
        nodes: [u64; 3],
        logits: u64,
        summaries: u64,
        of_arcs: [u64; 2],
        backward: (u64, u64, f32),
    ) -> PyResult<()> {
        let ([boundaries, symbols, ranges], (gradient, weights, clamp)) = (nodes, backward);
        let (joiner, arcs, stored) = (joiner(sizes)?, arcs(of_arcs), self.1);
        let job = JoinerJob {
            joiner,
            boundaries,
            symbols,
            ranges,
            logits,
            summaries,
            arcs,
            gradient,
            weights,
            clamp,
            stored,
        };
        // SAFETY: the caller has checked the nodes, and allocated the rest.
        self.run(py, || unsafe { job.run(self.0) })
    }

    fn swoosh(
        &self,
        py: Python<'_>,
        is_left: bool,
        len: usize,
        inputs: u64,
        outputs: [u64; 2],
    ) -> PyResult<()> {
        let (swoosh, [values, derivatives]) =
            (if is_left { Swoosh::LEFT } else { Swoosh::RIGHT }, outputs);
        let job = SwooshJob { swoosh, len, inputs, values, derivatives, stored: self.1 };
        // SAFETY: the caller has allocated the outputs.
        self.run(py, || unsafe { job.run(self.0) })
    }
}

impl Kernels {
    fn run(
        &self,
        py: Python<'_>,
        job: impl FnOnce() -> ctcgraph::Result<()> + Send,
    ) -> PyResult<()> {
        if self.0.is_some() { brief(py, job) } else { work(py, job) }
    }
}
