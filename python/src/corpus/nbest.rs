//! The best words of a language model's scores.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use ctcgraph::formats;
use ctcgraph::pipeline::OutputFile;
use pyo3::prelude::*;

use super::features::AnyMatrix;
use crate::convert::{self, whole};
use crate::lexicon::symbols::SymbolTable;
use crate::score::precision::Precision;
use crate::score::precision::either;
use crate::work::work;

#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct ClassVocabulary(formats::ClassVocabulary);

#[pymethods]
impl ClassVocabulary {
    #[new]
    fn new(py: Python<'_>, path: PathBuf, encoding: &str) -> PyResult<Self> {
        let encoding = convert::encoding(encoding)?;
        work(py, || formats::ClassVocabulary::read(path, encoding)).map(Self)
    }

    fn words(&self) -> SymbolTable {
        self.0.words().into()
    }

    fn best(
        &self,
        py: Python<'_>,
        scores: AnyMatrix,
        #[pyo3(from_py_with = whole)] n: NonZeroUsize,
    ) -> PyResult<Vec<Vec<&str>>> {
        work(py, || either!(scores, |m| m.iter_rows().map(|step| self.0.best(step, n)).collect()))
    }

    fn write(
        &self,
        path: PathBuf,
        matrices: &Bound<'_, PyAny>,
        #[pyo3(from_py_with = whole)] n: NonZeroUsize,
    ) -> PyResult<()> {
        let py = matrices.py();
        let mut file = work(py, || OutputFile::create(path))?;
        for scores in matrices.try_iter()? {
            let scores: AnyMatrix = scores?.extract()?;
            work(py, || {
                file.write_with(|out| either!(scores, |m| self.0.write_best(m.iter_rows(), n, out)))
            })?;
        }
        work(py, || file.commit())
    }
}
