//! The transducer loss of NumPy arrays.

use ctcgraph::{Float, RnntOptions};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray4};
use pyo3::prelude::*;

use crate::convert::{Array, integers};
use crate::lexicon::ids::TokenIds;
use crate::work::work;

type Results<'py> = PyResult<(Array<'py, f64>, Option<Bound<'py, PyAny>>)>;

/// The losses, and the flat gradient. `scores` is dense, and float32 or float64.
#[pyfunction]
pub(crate) fn rnnt_loss<'py>(
    scores: &Bound<'py, PyAny>,
    targets: &TokenIds,
    lengths: &Bound<'py, PyAny>,
    logits: bool,
    clamp: f64,
    gradient: bool,
) -> Results<'py> {
    let options = RnntOptions::default().logits(logits).clamp(clamp).gradient(gradient);
    let frames = integers("logit_lengths", lengths)?;
    match scores.cast::<PyArray4<f32>>() {
        Ok(single) => of_array(single, targets, &frames, options),
        Err(_) => of_array(scores.cast::<PyArray4<f64>>()?, targets, &frames, options),
    }
}

fn of_array<'py, F: Float + Element>(
    scores: &Bound<'py, PyArray4<F>>,
    targets: &TokenIds,
    frames: &[usize],
    options: RnntOptions,
) -> Results<'py> {
    let (py, scores) = (scores.py(), scores.readonly());
    let (shape, scores) = (std::array::from_fn(|axis| scores.shape()[axis]), scores.as_slice()?);
    let loss = work(py, || ctcgraph::rnnt_loss(scores, shape, &targets.inner, frames, options))?;
    let gradient = loss.gradient.map(|flat| PyArray1::from_vec(py, flat).into_any());
    Ok((PyArray1::from_vec(py, loss.values), gradient))
}
