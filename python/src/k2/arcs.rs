//! The operations of `ctcgraph::k2`, which documents them.

use ctcgraph::algo::batch::Lists;
use ctcgraph::algo::{self, Direction, Semiring};
use ctcgraph::k2::arcs::{Batch, Table};
use ctcgraph::k2::{sums, topology_path};
use ctcgraph::{Label, Ragged, Result};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::distances::Distances;
use super::row_splits::{RowSplits, ragged};
use crate::convert::{Array, choice, integers};
use crate::fsa::batch::FsaVec;
use crate::score::precision::{Precision, either};
use crate::score::scores::Scores;
use crate::work::work;

pub(super) type Ints<'py> = Array<'py, i32>;
/// The state splits, the arc splits and the flat rows.
pub(super) type Arrays<'py> = (Ints<'py>, Ints<'py>, Ints<'py>);
type WithMap<'py> = PyResult<(Arrays<'py>, Ints<'py>)>;
type WithLists<'py> = PyResult<(Arrays<'py>, (Ints<'py>, Ints<'py>))>;

/// A view of the first state of each graph, the first arc of each state, and the flat rows.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct K2Arcs([Py<PyArray1<i32>>; 3]);

#[pymethods]
impl K2Arcs {
    #[new]
    fn new(state_splits: Ints<'_>, arc_splits: Ints<'_>, rows: Ints<'_>) -> Self {
        Self([state_splits, arc_splits, rows].map(Bound::unbind))
    }

    #[staticmethod]
    fn of_graphs<'py>(py: Python<'py>, graphs: &FsaVec) -> WithMap<'py> {
        work(py, || Table::of_graphs(&graphs.inner)).map(|found| with_map(py, found))
    }

    #[staticmethod]
    fn linear<'py>(splits: Ints<'py>, labels: Ints<'py>) -> PyResult<Arrays<'py>> {
        let (py, lists) = (splits.py(), label_lists(&splits, &labels)?);
        Ok(arrays(py, work(py, || Table::linear(&lists))?))
    }

    #[staticmethod]
    fn levenshtein<'py>(splits: Ints<'py>, labels: Ints<'py>, stay_score: f32) -> WithMap<'py> {
        let (py, lists) = (splits.py(), label_lists(&splits, &labels)?);
        work(py, || Table::levenshtein(&lists, stay_score)).map(|found| with_map(py, found))
    }

    /// A path for the first `lengths` classes of each row, or none for a length of -1.
    #[staticmethod]
    fn topology_paths<'py>(
        classes: PyReadonlyArray2<'py, u32>,
        lengths: Vec<isize>,
    ) -> WithMap<'py> {
        let (py, width, classes) = (classes.py(), classes.shape()[1], classes.as_slice()?);
        let string = |(row, len): (usize, isize)| classes.get(row * width..)?.get(..len as usize);
        let strings = lengths.into_iter().enumerate().map(string);
        work(py, || topology_path::paths(strings)).map(|found| with_map(py, found))
    }

    fn topology_rows<'py>(
        &self,
        labels: PyReadonlyArray1<'py, i32>,
        modified: bool,
    ) -> PyResult<Ints<'py>> {
        let (py, labels) = (labels.py(), labels.as_slice()?);
        Ok(self.work(py, |batch| topology_path::rows(batch, labels, modified))?.into_pyarray(py))
    }

    fn to_graphs(&self, py: Python<'_>) -> PyResult<FsaVec> {
        Ok(self.work(py, |batch| batch.to_graphs())?.into())
    }

    fn is_sorted_and_deterministic(&self, py: Python<'_>) -> PyResult<bool> {
        self.work(py, |batch| Ok(batch.is_sorted_and_deterministic()))
    }

    fn connect<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        self.map(py, |batch| batch.map(algo::connect))
    }

    fn arc_sort<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        self.map(py, |batch| batch.arc_sort())
    }

    fn top_sort<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        self.map(py, |batch| batch.map(algo::top_sort))
    }

    fn add_epsilon_self_loops<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        self.map(py, |batch| batch.map(algo::add_epsilon_self_loops))
    }

    fn remove_epsilon_self_loops<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        self.map(py, |batch| batch.map(algo::remove_epsilon_self_loops))
    }

    fn shortest_path<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        self.map(py, |batch| batch.map(algo::shortest_path))
    }

    fn prune<'py>(&self, py: Python<'py>, beam: f64) -> WithMap<'py> {
        self.map(py, |batch| batch.map(|fsa| algo::prune(fsa, Semiring::Log, beam)))
    }

    fn closure<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        self.map(py, |batch| batch.closure())
    }

    fn reverse<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        self.map(py, |batch| batch.reverse())
    }

    fn union<'py>(&self, py: Python<'py>) -> WithMap<'py> {
        self.map(py, |batch| batch.union())
    }

    fn expand<'py>(&self, py: Python<'py>, links: &RowSplits) -> WithMap<'py> {
        self.map(py, |batch| batch.expand(&links.0))
    }

    fn sample_paths<'py>(&self, py: Python<'py>, count: usize) -> PyResult<Arrays<'py>> {
        let (counts, (starts, positions)) = self.work(py, |batch| batch.sample_paths(count))?;
        Ok([counts, starts, positions].map(|values| values.into_pyarray(py)).into())
    }

    fn remove_epsilon<'py>(&self, py: Python<'py>) -> WithLists<'py> {
        self.work(py, |batch| batch.remove_epsilon()).map(|found| with_two(py, found))
    }

    fn determinize<'py>(
        &self,
        py: Python<'py>,
        weight_pushing: Option<&str>,
        size_limit: Option<usize>,
    ) -> WithLists<'py> {
        let pushing = weight_pushing.map(|name| choice("weight_pushing", name)).transpose()?;
        self.work(py, |batch| batch.determinize(pushing, size_limit))
            .map(|found| with_two(py, found))
    }

    fn compose<'py>(
        &self,
        outputs: PyReadonlyArray1<'py, i32>,
        right: &Self,
        lefts: Option<&Bound<'py, PyAny>>,
        zero_is_epsilon: bool,
    ) -> WithLists<'py> {
        let (py, outputs) = (outputs.py(), outputs.as_slice()?);
        let lefts = lefts.map(|lefts| integers("b_to_a_map", lefts)).transpose()?;
        right.view(py, |right| {
            let graphs = right.state_splits.len().saturating_sub(1);
            if let Some(found) = lefts.as_ref().map(Vec::len).filter(|&found| found != graphs) {
                let message = format!("b_to_a_map has {found} entries for {graphs} graphs");
                return Err(PyValueError::new_err(message));
            }
            let found =
                self.work(py, |left| left.compose(outputs, right, lefts, zero_is_epsilon))?;
            Ok(with_two(py, found))
        })
    }

    fn distances(
        &self,
        scores: PyReadonlyArray1<'_, f64>,
        semiring: &str,
        backward: bool,
    ) -> PyResult<Distances> {
        let (py, scores, semiring) =
            (scores.py(), scores.as_slice()?, choice("semiring", semiring)?);
        let direction = if backward { Direction::Backward } else { Direction::Forward };
        self.work(py, |batch| sums::Distances::new(batch, scores, semiring, direction))
            .map(Distances)
    }

    fn arc_counts<'py>(
        &self,
        py: Python<'py>,
        scores: &Scores,
        graphs: Vec<usize>,
        weights: Vec<f64>,
    ) -> PyResult<Array<'py, f64>> {
        let counts = self.view(py, |batch| {
            either!(&scores.array, |array| {
                scores.work(py, array, |scores| sums::arc_counts(batch, scores, &graphs, &weights))
            })
        })?;
        Ok(counts.into_pyarray(py))
    }
}

impl K2Arcs {
    fn view<T>(&self, py: Python<'_>, take: impl FnOnce(Batch<'_>) -> PyResult<T>) -> PyResult<T> {
        let [states, arcs, rows] = self.0.each_ref().map(|array| array.bind(py).readonly());
        let (state_splits, arc_splits) = (states.as_slice()?, arcs.as_slice()?);
        take(Batch { state_splits, arc_splits, rows: rows.as_slice()?.as_chunks().0 })
    }

    pub(super) fn work<T: Send>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(Batch<'_>) -> Result<T> + Send,
    ) -> PyResult<T> {
        self.view(py, |batch| work(py, || job(batch)))
    }

    fn map<'py>(
        &self,
        py: Python<'py>,
        job: impl FnOnce(Batch<'_>) -> Result<(Table, Vec<i32>)> + Send,
    ) -> WithMap<'py> {
        self.work(py, job).map(|found| with_map(py, found))
    }
}

fn label_lists(splits: &Ints<'_>, labels: &Ints<'_>) -> PyResult<Ragged<Label>> {
    ragged(splits, integers("labels", labels)?)
}

fn with_map(py: Python<'_>, (table, map): (Table, Vec<i32>)) -> (Arrays<'_>, Ints<'_>) {
    (arrays(py, table), map.into_pyarray(py))
}

fn with_two(
    py: Python<'_>,
    (table, (first, second)): (Table, Lists),
) -> (Arrays<'_>, (Ints<'_>, Ints<'_>)) {
    (arrays(py, table), (first.into_pyarray(py), second.into_pyarray(py)))
}

/// glibc keeps what each pool thread has freed for that thread. Over the steps that compile a decoding
/// graph, that adds a fifth to the peak memory.
fn release_scratch_memory(arcs: usize) {
    const MIN_ARCS: usize = 1 << 19;
    if arcs >= MIN_ARCS {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: it only hands free pages back to the system.
        unsafe {
            libc::malloc_trim(0);
        }
    }
}

pub(super) fn arrays(py: Python<'_>, table: Table) -> Arrays<'_> {
    release_scratch_memory(table.rows.len());
    let array = |values| PyArray1::from_vec(py, values);
    (array(table.state_splits), array(table.arc_splits), array(table.rows.into_flattened()))
}

#[pyfunction]
pub(crate) fn k2_digest(rows: PyReadonlyArray1<'_, i32>) -> PyResult<u64> {
    Ok(ctcgraph::k2::arcs::digest(rows.as_slice()?))
}
