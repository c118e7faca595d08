//! `TokenIds`.

use std::ops::Range;

use ctcgraph::{Label, Unknowns};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyIterator, PyList, PyString};

use super::names::Names;
use crate::convert::{Array, int64s, integers, position, positions, view, whole};
use crate::error::OrRaise;
use crate::pickle::{Reduced, dump, load, restored_from};

/// A batch of targets: ids that hold no blank, and the words that they spell.
///
/// `Tokenizer.encode` gives one. It can also be made from lists of ids, which have no words.
#[pyclass(module = "ctcgraph", frozen, sequence)]
pub(crate) struct TokenIds {
    pub(crate) inner: ctcgraph::TokenIds,
    /// What its graphs inherit from the tokenizer.
    pub(crate) names: Names,
    pub(crate) unknowns: UnknownCounts,
}

/// The count of each out-of-vocabulary unit that `encode` found.
pub(crate) enum UnknownCounts {
    /// Not converted yet, since few callers ask for it.
    Tallied(Unknowns),
    Listed(Vec<(String, u64)>),
}

impl UnknownCounts {
    fn to_vec(&self) -> Vec<(&str, u64)> {
        match self {
            Self::Tallied(tally) => {
                tally.iter().map(|(unit, unknown)| (unit, unknown.count)).collect()
            }
            Self::Listed(list) => list.iter().map(|(unit, count)| (&**unit, *count)).collect(),
        }
    }
}

impl From<ctcgraph::TokenIds> for TokenIds {
    fn from(inner: ctcgraph::TokenIds) -> Self {
        Self { inner, names: Names::default(), unknowns: UnknownCounts::Listed(Vec::new()) }
    }
}

#[pymethods]
impl TokenIds {
    #[new]
    #[pyo3(signature = (lists, blank = 0))]
    pub(crate) fn new(
        lists: &Bound<'_, PyAny>,
        #[pyo3(from_py_with = whole)] blank: Label,
    ) -> PyResult<Self> {
        let (mut ids, mut spans) = (Vec::with_capacity(4096), Vec::with_capacity(128));
        for list in lists.try_iter()? {
            let (list, start) = (list?, ids.len());
            if list.is_instance_of::<PyString>() {
                return Err(PyTypeError::new_err("these are texts; encode them with a Tokenizer"));
            } else if !push_plain_ints(&list, &mut ids) {
                ids.truncate(start);
                ids.extend(integers::<Label>("the ids of a target", &list)?);
            }
            spans.push(start..ids.len());
        }
        Self::from_spans(lists.py(), &ids, spans, blank)
    }

    /// Splits `ids`, which are concatenated targets, by `lengths`.
    #[staticmethod]
    #[pyo3(signature = (ids, lengths, blank = 0))]
    fn from_array(
        ids: &Bound<'_, PyAny>,
        lengths: &Bound<'_, PyAny>,
        #[pyo3(from_py_with = whole)] blank: Label,
    ) -> PyResult<Self> {
        let (py, ids, mut end) = (ids.py(), integers("ids", ids)?, 0_usize);
        let span = |length: usize| {
            let start = end;
            end = start.saturating_add(length);
            start..end
        };
        let spans = integers("lengths", lengths)?.into_iter().map(span).collect();
        if end != ids.len() {
            let message = format!("the lengths sum to {end}, but there are {} ids", ids.len());
            return Err(PyValueError::new_err(message));
        }
        Self::from_spans(py, &ids, spans, blank)
    }

    /// Joins batches that have the same blank.
    #[staticmethod]
    fn concat(py: Python<'_>, batches: Vec<Py<Self>>) -> PyResult<Self> {
        let batches = batches.iter().map(|batch| &batch.get().inner);
        ctcgraph::TokenIds::concat(batches).map(Self::from).or_raise(py)
    }

    /// The targets at `indices`, in that order.
    fn select(&self, indices: &Bound<'_, PyAny>) -> PyResult<Self> {
        let selected = self.inner.select(&positions(indices, self.inner.len())?);
        Ok(Self { names: self.names.clone(), ..selected.or_raise(indices.py())?.into() })
    }

    /// The targets as lists.
    fn tolist(&self) -> Vec<&[Label]> {
        self.inner.iter().collect()
    }

    /// Each word of a target as it was written, with the start and the end of its ids.
    fn words(
        &self,
        #[pyo3(from_py_with = whole)] index: isize,
    ) -> PyResult<Vec<(&str, usize, usize)>> {
        let words = self.inner.words(position(index, self.inner.len())?);
        Ok(words.map(|word| (word.text, word.tokens.start, word.tokens.end)).collect())
    }

    /// The id of the blank.
    #[getter]
    fn blank(&self) -> Label {
        self.inner.blank()
    }

    /// The ids of all targets, one after another, as a read-only view.
    #[getter]
    fn flat<'py>(this: &Bound<'py, Self>) -> Array<'py, i32> {
        // SAFETY: a label has the size of an `i32`, and the class is frozen.
        unsafe { view(this, this.get().inner.flat(), 0) }
    }

    /// The number of ids in each target.
    #[getter]
    fn lengths<'py>(&self, py: Python<'py>) -> Array<'py, i64> {
        int64s(py, self.inner.iter().map(<[_]>::len))
    }

    /// The count of each out-of-vocabulary unit that `encode` found.
    #[getter]
    fn unknowns<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.unknowns.to_vec().into_py_dict(py)
    }

    fn __getitem__(&self, #[pyo3(from_py_with = whole)] index: isize) -> PyResult<&[Label]> {
        Ok(&self.inner[position(index, self.inner.len())?])
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        PyList::new(py, self.inner.iter())?.try_iter()
    }

    fn __len__(&self) -> usize {
        self.inner.len()
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.inner == other.inner
    }

    fn __repr__(&self) -> String {
        format!("<TokenIds of {} targets, {} ids>", self.inner.len(), self.inner.flat().len())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        restored_from::<Self>(py, (dump(py, &self.inner)?, self.unknowns.to_vec()))
    }

    #[staticmethod]
    fn _restore(py: Python<'_>, stored: &[u8], unknowns: Vec<(String, u64)>) -> PyResult<Self> {
        Ok(Self {
            inner: load(py, stored)?,
            names: Names::default(),
            unknowns: UnknownCounts::Listed(unknowns),
        })
    }
}

impl TokenIds {
    fn from_spans(
        py: Python<'_>,
        ids: &[Label],
        spans: Vec<Range<usize>>,
        blank: Label,
    ) -> PyResult<Self> {
        let lists: Vec<_> = spans.into_iter().map(|span| &ids[span]).collect();
        ctcgraph::TokenIds::from_lists(&lists, blank).map(Self::from).or_raise(py)
    }
}

/// Pushes a list of plain integers, and says whether it was one.
///
/// Reading them takes longer than building their graphs, so this avoids reference counting.
fn push_plain_ints(list: &Bound<'_, PyAny>, ids: &mut Vec<Label>) -> bool {
    let Ok(list) = list.cast_exact::<PyList>() else { return false };
    let (start, mut bits) = (ids.len(), 0);
    ids.resize(start + list.len(), 0);
    for (index, id) in (0..).zip(&mut ids[start..]) {
        // SAFETY: the index is in range and the item stays in the list, since the GIL is held and
        // neither call runs Python code. An overflow gives -1 and sets no exception.
        let value = unsafe {
            let item = ffi::PyList_GetItem(list.as_ptr(), index);
            if ffi::PyLong_CheckExact(item) == 0 {
                return false;
            }
            ffi::PyLong_AsLongAndOverflow(item, &mut 0)
        };
        (*id, bits) = (value as Label, bits | value);
    }
    Label::try_from(bits).is_ok()
}
