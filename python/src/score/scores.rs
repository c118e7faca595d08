//! An acoustic model's output in a NumPy array, and everything that is computed from it.

use ctcgraph::{AlignOptions, Emissions, Float, Label, Layout, ModelOutput};
use numpy::{Element, PyArray1};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::alignment::Alignment;
use super::criterion::Criterion;
use super::gradient;
use super::precision::Precision;
use super::precision::{either, map};
use super::source::Source;
use crate::convert::{Array, floats, integers, whole};
use crate::fsa::batch::FsaVec;
use crate::work::work;

pub(crate) fn layout(time_first: bool) -> Layout {
    if time_first { Layout::TimeFirst } else { Layout::BatchFirst }
}

pub(crate) fn other_precision() -> PyErr {
    PyTypeError::new_err("the scores and the loss differ in precision")
}

/// An array of utterances, frames and classes, with the number of frames of each utterance.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct Scores {
    pub(crate) array: Precision<Source<f32>, Source<f64>>,
    lengths: Option<Vec<usize>>,
}

/// The losses of a batch, and what their gradient needs.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct Loss(Precision<ctcgraph::Loss<f32>, ctcgraph::Loss<f64>>);

#[pymethods]
impl Loss {
    #[getter]
    fn values<'py>(&self, py: Python<'py>) -> Array<'py, f64> {
        PyArray1::from_slice(py, either!(&self.0, |loss| loss.values()))
    }
}

#[pymethods]
impl Scores {
    #[new]
    fn new(array: Bound<'_, PyAny>, lengths: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let array = match Source::new(&array) {
            Ok(single) => Precision::Single(single),
            Err(_) => Precision::Double(Source::new(&array)?),
        };
        Ok(Self {
            array,
            lengths: lengths.map(|lengths| integers("lengths", lengths)).transpose()?,
        })
    }

    fn loss(&self, py: Python<'_>, criterion: &Criterion) -> PyResult<Loss> {
        Ok(Loss(map!(&self.array, |array| {
            self.work(py, array, |scores| criterion.inner().loss(scores))?
        })))
    }

    /// The gradient of the weighted sum of the losses, in a flat array that NumPy takes over.
    fn gradient<'py>(
        &self,
        loss: &Loss,
        weights: &Bound<'py, PyAny>,
        time_first: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        match (&self.array, &loss.0) {
            (Precision::Single(array), Precision::Single(loss)) => {
                self.weighted_gradient(array, loss, weights, layout(time_first))
            }
            (Precision::Double(array), Precision::Double(loss)) => {
                self.weighted_gradient(array, loss, weights, layout(time_first))
            }
            _ => Err(other_precision()),
        }
    }

    fn align(
        &self,
        py: Python<'_>,
        graphs: &FsaVec,
        logits: Option<bool>,
        open_ends: bool,
        #[pyo3(from_py_with = whole)] blank: Label,
        frame_shift: Option<f64>,
    ) -> PyResult<Vec<Alignment>> {
        let options = AlignOptions::default().open_ends(open_ends).blank(blank);
        let output = ModelOutput::with_blank(graphs.inner.blank().unwrap_or(blank)).logits(logits);
        let found = either!(&self.array, |array| {
            self.work(py, array, |scores| {
                output.read(scores, |scores, logits| {
                    ctcgraph::align(&graphs.inner, scores, options.logits(logits))
                })
            })?
        });
        Alignment::all(py, found, graphs, frame_shift)
    }
}

impl Scores {
    /// Runs `job` on a view of `source`, which is not copied.
    pub(crate) fn work<F: Float + Element, T: Send>(
        &self,
        py: Python<'_>,
        source: &Source<F>,
        job: impl FnOnce(&Emissions<'_, F>) -> ctcgraph::Result<T> + Send,
    ) -> PyResult<T> {
        let emissions = source.view(py)?;
        work(py, || match &self.lengths {
            Some(lengths) => job(&emissions.with_lengths(lengths)?),
            None => job(&emissions),
        })
    }

    fn weighted_gradient<'py, F: Float + Element>(
        &self,
        array: &Source<F>,
        loss: &ctcgraph::Loss<F>,
        weights: &Bound<'py, PyAny>,
        layout: Layout,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, weights) = (weights.py(), floats("weights", weights)?);
        let len = array.view(py)?.shape().iter().product();
        let spare = gradient::take_spare(py, len);
        let memory = self.work(py, array, |scores| match spare {
            Some(mut memory) => {
                loss.write_gradient(scores, &weights, layout, &mut memory[..len]).map(|()| memory)
            }
            None => loss.weighted_gradient(scores, &weights, layout),
        })?;
        gradient::lend(py, memory, len)
    }
}
