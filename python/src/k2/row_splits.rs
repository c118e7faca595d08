//! One axis of a ragged tensor. PyTorch keeps the values, and gathers them by the positions given here.

use ctcgraph::Ragged;
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::convert::Array;
use crate::error::OrRaise;
use crate::work::work_of_size;
use ctcgraph::algo::batch::signed;

type Ints<'py> = Array<'py, i32>;

pub(super) fn ragged<T>(splits: &Ints<'_>, values: Vec<T>) -> PyResult<Ragged<T>> {
    let starts = splits.readonly().as_slice()?.iter().map(|start| start.cast_unsigned()).collect();
    Ragged::from_parts(starts, values).or_raise(splits.py())
}

/// The splits of these rows, of which -1 is empty, and the positions of their elements.
#[pyfunction]
pub(crate) fn k2_take_rows<'py>(
    splits: PyReadonlyArray1<'py, u32>,
    rows: PyReadonlyArray1<'py, u32>,
) -> PyResult<(Ints<'py>, Ints<'py>)> {
    let (py, splits, rows) = (rows.py(), splits.as_slice()?, rows.as_slice()?);
    let (splits, positions) =
        work_of_size(py, rows.len(), || Ragged::positions_of(splits, rows))?.into_parts();
    Ok((PyArray1::from_vec(py, signed(splits)), PyArray1::from_vec(py, signed(positions))))
}

/// The start of each row, and then the number of elements.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct RowSplits(pub(super) Ragged<()>);

#[pymethods]
impl RowSplits {
    #[new]
    fn new(splits: Ints<'_>) -> PyResult<Self> {
        let count = splits.readonly().as_slice()?.last().map_or(0, |&count| count.max(0));
        ragged(&splits, vec![(); count as usize]).map(Self)
    }

    /// The row of each element.
    fn row_ids<'py>(&self, py: Python<'py>) -> Ints<'py> {
        PyArray1::from_vec(py, signed(self.0.row_ids()))
    }

    /// For each row, the position of the last of its largest values, or -1 if all are below `floor`.
    fn argmax<'py>(&self, values: Array<'py, f64>, floor: f64) -> PyResult<Ints<'py>> {
        let best = self.fill(&values)?.argmax(&floor).into_iter();
        Ok(PyArray1::from_iter(values.py(), best.map(|at| at.map_or(-1, u32::cast_signed))))
    }

    /// The positions that put each row in rising order.
    fn argsort<'py>(&self, values: Array<'py, f64>) -> PyResult<Ints<'py>> {
        let (py, rows) = (values.py(), self.fill(&values)?);
        let order = work_of_size(py, rows.values().len(), || Ok(rows.argsort_by(f64::total_cmp)))?;
        Ok(PyArray1::from_vec(py, signed(order)))
    }

    /// Within each of `groups` of these rows, the first of each set of equal rows. Gives the splits
    /// of the groups, those rows, and how often each occurs.
    fn distinct_rows<'py>(
        &self,
        values: Array<'py, i64>,
        groups: &Self,
    ) -> PyResult<(Ints<'py>, Ints<'py>, Ints<'py>)> {
        let (py, rows) = (values.py(), self.fill(&values)?);
        let (splits, found) = work_of_size(py, rows.values().len(), || {
            let groups = Ragged::from_parts(groups.0.starts().to_vec(), vec![(); rows.len()])?;
            let mut found = Ragged::default();
            for ends in groups.starts().windows(2) {
                found.push(rows.distinct_rows(ends[0] as usize..ends[1] as usize))?;
            }
            Ok(found.into_parts())
        })?;
        let (firsts, counts) = found.into_iter().unzip();
        Ok([splits, firsts, counts].map(|values| PyArray1::from_vec(py, signed(values))).into())
    }
}

impl RowSplits {
    fn fill<T: numpy::Element>(&self, values: &Array<'_, T>) -> PyResult<Ragged<T>> {
        Ragged::from_parts(self.0.starts().to_vec(), values.to_vec()?).or_raise(values.py())
    }
}
