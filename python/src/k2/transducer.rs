//! Transducer decoding with a graph.

use ctcgraph::k2::fast_beam_search::{Config, Origin, TransducerStream};
use ctcgraph::{Label, Result};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arcs::{Arrays, Ints, K2Arcs, arrays};
use crate::convert::{int32s, whole};
use crate::error::OrRaise;
use crate::work::brief;

/// One utterance.
#[pyclass(module = "ctcgraph._native")]
pub(crate) struct RnntStream(TransducerStream);

#[pymethods]
impl RnntStream {
    /// `arcs` are one graph.
    #[new]
    fn new(py: Python<'_>, arcs: &K2Arcs) -> PyResult<Self> {
        let class = |_, label: i32| (label.cast_unsigned(), Label::default());
        let graph = arcs.work(py, |batch| Ok(batch.to_fsas(class)?.pop().unwrap_or_default()))?;
        Ok(Self(TransducerStream::new(graph)))
    }

    /// It shares the graph.
    fn copy(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Streams that take their frames together.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct RnntStreams(Vec<Py<RnntStream>>, Config);

#[pymethods]
impl RnntStreams {
    #[new]
    fn new(
        py: Python<'_>,
        streams: Vec<Py<RnntStream>>,
        #[pyo3(from_py_with = whole)] classes: usize,
        #[pyo3(from_py_with = whole)] context_len: u32,
        beam: f64,
        #[pyo3(from_py_with = whole)] max_states: usize,
        #[pyo3(from_py_with = whole)] max_contexts: usize,
    ) -> PyResult<Self> {
        let config = Config { classes, context_len, beam, max_states, max_contexts };
        config.check().or_raise(py).map(|()| Self(streams, config))
    }

    /// The number of contexts of each stream, and the tokens of all.
    fn contexts<'py>(&self, py: Python<'py>) -> PyResult<(Ints<'py>, Ints<'py>)> {
        let streams = self.borrow(py)?;
        let counts = streams.iter().map(|stream| stream.0.num_contexts() as u32);
        Ok((
            int32s(py, counts),
            int32s(py, streams.iter().flat_map(|stream| stream.0.contexts(&self.1))),
        ))
    }

    /// `log_probs` has the classes of each context.
    fn advance(&self, log_probs: PyReadonlyArray1<'_, f32>) -> PyResult<()> {
        let (py, log_probs) = (log_probs.py(), log_probs.as_slice()?);
        let mut borrowed =
            self.0.iter().map(|it| it.try_borrow_mut(py)).collect::<Result<Vec<_>, _>>()?;
        let streams: Vec<_> = borrowed.iter_mut().map(|stream| &mut stream.0).collect();
        let (contexts, classes) =
            (streams.iter().map(|it| it.num_contexts()).sum::<usize>(), self.1.classes);
        if log_probs.len() != contexts * classes {
            let message = format!(
                "logprobs must have the shape [{contexts}, {classes}]: contexts and classes"
            );
            return Err(PyValueError::new_err(message));
        }
        brief(py, || TransducerStream::advance_all(streams, &self.1, log_probs))
    }

    /// The arcs of the lattices, and for each its arc in its stream's graph, its frame and its context.
    fn lattices<'py>(
        &self,
        py: Python<'py>,
        #[pyo3(from_py_with = whole)] frames: Vec<usize>,
        allow_partial: bool,
    ) -> PyResult<(Arrays<'py>, Arrays<'py>)> {
        let borrowed = self.borrow(py)?;
        let streams: Vec<_> = borrowed.iter().map(|stream| &stream.0).collect();
        let (table, origins) =
            brief(py, || TransducerStream::lattices(&streams, &frames, allow_partial))?;
        let column = |field: fn(&Origin) -> u32| int32s(py, origins.iter().map(field));
        Ok((
            arrays(py, table),
            (column(|it| it.graph_arc), column(|it| it.frame), column(|it| it.context)),
        ))
    }
}

impl RnntStreams {
    fn borrow<'py>(&'py self, py: Python<'py>) -> PyResult<Vec<PyRef<'py, RnntStream>>> {
        Ok(self.0.iter().map(|stream| stream.try_borrow(py)).collect::<Result<_, _>>()?)
    }
}
