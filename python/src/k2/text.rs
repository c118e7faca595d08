//! The readers and the writer of the k2 layer. Each reader gives the row splits of the states and of the arcs.

use std::io::Cursor;

use ctcgraph::formats::captioned;
use ctcgraph::k2::arcs::{self, Splits};
use ctcgraph::{Arc, Fsa, Input, NOT_FINAL};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::row_splits::ragged;
use crate::convert::{Array, whole};
use crate::work::work;

type Ints<'py> = Array<'py, i32>;

fn arrays(py: Python<'_>, splits: Splits) -> (Ints<'_>, Ints<'_>) {
    (PyArray1::from_vec(py, splits.states), PyArray1::from_vec(py, splits.arcs))
}

/// The flat rows, the flat further labels, and the splits.
#[pyfunction]
pub(crate) fn k2_parse(
    py: Python<'_>,
    text: String,
    #[pyo3(from_py_with = whole)] aux_columns: usize,
) -> PyResult<(Ints<'_>, Ints<'_>, (Ints<'_>, Ints<'_>))> {
    let text = Input::new("<string>", Cursor::new(text));
    let (rows, aux_labels, splits) = work(py, || arcs::parse(text, aux_columns))?;
    let (rows, aux_labels) = (rows.into_flattened(), PyArray1::from_vec(py, aux_labels));
    Ok((PyArray1::from_vec(py, rows), aux_labels, arrays(py, splits)))
}

/// The splits of the flat rows of one graph, or of a stored batch, and where the rows start.
#[pyfunction]
pub(crate) fn k2_splits<'py>(
    py: Python<'py>,
    values: PyReadonlyArray1<'py, i32>,
    is_batch: bool,
) -> PyResult<((Ints<'py>, Ints<'py>), usize)> {
    let values = values.as_slice()?;
    let (splits, start) = work(py, || match is_batch {
        true => Splits::of_stored_batch(values),
        false => Ok((Splits::of_graph(values.as_chunks().0)?, 0)),
    })?;
    Ok((arrays(py, splits), start))
}

/// The text of one graph, with a value from each of `columns` and a list from each of `lists`, which
/// are splits and values, on each arc.
#[pyfunction]
pub(crate) fn k2_text(
    rows: PyReadonlyArray1<'_, i32>,
    states: usize,
    columns: Vec<PyReadonlyArray1<'_, i32>>,
    lists: Vec<(Ints<'_>, Ints<'_>)>,
    openfst: bool,
) -> PyResult<String> {
    let (py, rows) = (rows.py(), rows.as_slice()?.as_chunks().0);
    let columns = columns.iter().map(|column| column.as_slice()).collect::<Result<Vec<_>, _>>()?;
    let lists = lists.iter().map(|(splits, values)| ragged(splits, values.to_vec()?));
    let lists = lists.collect::<PyResult<Vec<_>>>()?;
    work(py, || Ok(arcs::write(rows, states, &columns, &lists, openfst)))
}

/// The DOT and the SVG of one graph, with a caption for each of its flat rows.
#[pyfunction]
pub(crate) fn k2_picture(
    rows: PyReadonlyArray1<'_, i32>,
    states: usize,
    captions: Vec<String>,
    title: Option<&str>,
) -> PyResult<(String, String)> {
    let (py, rows) = (rows.py(), rows.as_slice()?.as_chunks::<4>().0);
    let arcs = rows.iter().zip(0..).map(|(row, position)| {
        let [source, next, _, score] = row.map(i32::cast_unsigned);
        (source, Arc::new(position, position, next).with_score(f32::from_bits(score)))
    });
    let final_scores =
        (1..=states).map(|count| if count == states { 0.0 } else { NOT_FINAL }).collect();
    work(py, || captioned(&Fsa::new(final_scores, arcs)?, &captions, title))
}
