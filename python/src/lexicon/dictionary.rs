//! `Lexicon`.

use std::path::PathBuf;

use ctcgraph::{LexiconOptions, WordProblems};
use pyo3::prelude::*;

use crate::convert::{self, as_path, choice};
use crate::error::warn;
use crate::files::write_file;
use crate::pickle::{Reduced, made_from};
use crate::work::work;

/// A pronouncing dictionary, from a path or from entries: a word, its units, and an optional
/// probability.
#[pyclass(module = "ctcgraph", frozen, eq)]
#[derive(PartialEq)]
pub(crate) struct Lexicon {
    pub(crate) inner: ctcgraph::Lexicon,
}

pub(crate) fn warn_of(py: Python<'_>, problems: &WordProblems) -> PyResult<()> {
    warn(py, Some(problems).filter(|problems| !problems.is_empty()))
}

#[pymethods]
impl Lexicon {
    #[new]
    pub(crate) fn new(entries: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Some(path) = as_path(entries)? {
            return Self::read(entries.py(), path, None, None, Vec::new(), false);
        }
        let entry = |entry: PyResult<Bound<'_, PyAny>>| -> PyResult<(String, Vec<String>, f64)> {
            let entry = entry?;
            let probability = if entry.len()? > 2 { entry.get_item(2)?.extract()? } else { 1.0 };
            Ok((entry.get_item(0)?.extract()?, entry.get_item(1)?.extract()?, probability))
        };
        let listed = entries.try_iter()?.map(entry).collect::<PyResult<Vec<_>>>()?;
        let inner = work(entries.py(), || Ok(ctcgraph::Lexicon::from_entries(listed)?))?;
        warn_of(entries.py(), inner.problems())?;
        Ok(Self { inner })
    }

    /// Reads a dictionary whose `format` is `plain`, `prob`, `cmudict`, `mfa` or `htk`. The units
    /// of `drop` are taken out of every pronunciation, and `strip_stress` makes `AH0` into `AH`.
    #[staticmethod]
    #[pyo3(signature = (
        path, *, format = None, encoding = None, drop = Vec::new(), strip_stress = false
    ))]
    fn read(
        py: Python<'_>,
        path: PathBuf,
        format: Option<&str>,
        encoding: Option<&str>,
        drop: Vec<String>,
        strip_stress: bool,
    ) -> PyResult<Self> {
        let options = LexiconOptions::default().strip_stress(strip_stress);
        let mut options = drop.into_iter().fold(options, LexiconOptions::drop_unit);
        if let Some(format) = format {
            options = options.format(choice("format", format)?);
        }
        if let Some(encoding) = encoding {
            options = options.encoding(convert::encoding(encoding)?);
        }
        let inner = work(py, || Ok(ctcgraph::Lexicon::read_with(path, &options)?))?;
        warn_of(py, inner.problems())?;
        Ok(Self { inner })
    }

    /// Writes icefall's `lexicon.txt`, which has no probabilities.
    fn write(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        write_file(py, &path, |out| self.inner.write(out))
    }

    /// The word, the units and the probability of each pronunciation, in file order.
    fn tolist(&self) -> Vec<(&str, Vec<&str>, f64)> {
        let entries = self.inner.iter();
        entries.map(|entry| (entry.word(), entry.units().collect(), entry.probability())).collect()
    }

    /// The units of each pronunciation of `word`.
    fn pronunciations(&self, word: &str) -> Vec<Vec<String>> {
        let entries = self.inner.pronunciations(word);
        entries.map(|entry| entry.units().map(Into::into).collect()).collect()
    }

    /// For each pronunciation, the `k` of the disambiguation symbol `#k` that must follow it, or
    /// None.
    fn disambiguation(&self) -> Vec<Option<u32>> {
        self.inner.disambiguation()
    }

    /// The distinct words, in the order in which they first appear.
    #[getter]
    fn words(&self) -> Vec<&str> {
        self.inner.words().collect()
    }

    /// The distinct units, in the order in which they first appear.
    #[getter]
    fn units(&self) -> Vec<&str> {
        self.inner.units().collect()
    }

    fn __len__(&self) -> usize {
        self.inner.len()
    }

    fn __repr__(&self) -> String {
        format!("<Lexicon of {} pronunciations>", self.inner.len())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        made_from::<Self>(py, (self.tolist(),))
    }
}
