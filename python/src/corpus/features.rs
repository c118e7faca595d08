//! Matrices in and out.

use std::path::PathBuf;

use ctcgraph::corpus::{FeatureConfig, HtkFormat, Matrices, Matrix, MatrixEntry, ParameterKind};
use ctcgraph::pipeline::{Converter, OutputFile};
use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;

use super::{Read, Splice, feature_config, to_array, to_matrix};
use crate::convert::{self, whole};
use crate::files::write_file;
use crate::score::precision::Precision;
use crate::score::precision::either;
use crate::work::{brief, work};

/// A copy of an array of either precision.
pub(crate) type AnyMatrix = Precision<Matrix<f32>, Matrix<f64>>;

impl<'py> FromPyObject<'_, 'py> for AnyMatrix {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array = convert::matrix("the matrix", &array)?;
        match array.extract() {
            Ok(single) => to_matrix(&single).map(Self::Single),
            Err(_) => to_matrix(&array.extract()?).map(Self::Double),
        }
    }
}

#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct Features {
    matrices: Matrices,
    config: FeatureConfig,
    splice: ctcgraph::corpus::Splice,
    converter: Converter,
}

#[pymethods]
impl Features {
    #[new]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        config: Option<PathBuf>,
        splice: Splice,
        read: Read,
    ) -> PyResult<Self> {
        work(py, || {
            let (config, splice) = (feature_config(config)?, splice.0);
            let converter = Converter::default().config(config.clone());
            let converter = converter.splice(splice, ctcgraph::Device::Cpu);
            Ok(Self { matrices: Matrices::open(path, &read.0)?, config, splice, converter })
        })
    }

    fn warnings(&self) -> Vec<String> {
        crate::error::messages(self.config.warnings())
    }

    fn keys(&self) -> Vec<&str> {
        self.matrices.entries().iter().map(MatrixEntry::key).collect()
    }

    fn read<'py>(&self, py: Python<'py>, key: &str, double: bool) -> PyResult<Bound<'py, PyAny>> {
        let entry = self.entry(key)?;
        match double {
            false => to_array(py, brief(py, || self.converter.convert::<f32>(entry))?.matrix),
            true => to_array(py, brief(py, || self.converter.convert::<f64>(entry))?.matrix),
        }
    }

    /// The frames, the dimension, the kind and the period.
    fn header(
        &self,
        py: Python<'_>,
        key: &str,
    ) -> PyResult<(usize, usize, Option<String>, Option<u32>)> {
        let entry = self.entry(key)?;
        work(py, || {
            let shape = self.config.shape(entry)?;
            let (frames, dim) = self.splice.output_shape(shape.frames, shape.dim)?;
            Ok((frames, dim, shape.kind.map(|kind| kind.to_string()), shape.period))
        })
    }

    fn __contains__(&self, key: &str) -> bool {
        self.matrices.get(key).is_some()
    }

    fn __len__(&self) -> usize {
        self.matrices.len()
    }
}

impl Features {
    fn entry(&self, key: &str) -> PyResult<&MatrixEntry> {
        self.matrices.get(key).ok_or_else(|| PyKeyError::new_err(key.to_owned()))
    }
}

#[pyfunction]
pub(crate) fn splice<'py>(
    py: Python<'py>,
    matrix: AnyMatrix,
    splice: Splice,
    device: Option<&Bound<'_, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (splice, device) = (splice.0, convert::device(device)?);
    either!(matrix, |matrix| to_array(py, work(py, || splice.apply_on(matrix, device))?))
}

#[pyfunction]
pub(crate) fn write_htk(
    py: Python<'_>,
    path: PathBuf,
    matrix: AnyMatrix,
    kind: &str,
    #[pyo3(from_py_with = whole)] period: u32,
    little_endian: bool,
) -> PyResult<()> {
    let kind: ParameterKind = kind.parse().map_err(|e| PyValueError::new_err(format!("{e}")))?;
    let format = HtkFormat::new(kind).period(period).little_endian(little_endian);
    either!(matrix, |matrix| write_file(py, &path, |out| format.write(&matrix, out)))
}

#[pyfunction]
pub(crate) fn write_kaldi(path: PathBuf, items: &Bound<'_, PyAny>, text: bool) -> PyResult<()> {
    let py = items.py();
    let mut file = work(py, || OutputFile::create(path))?;
    for item in items.try_iter()? {
        let (key, matrix): (String, AnyMatrix) = item?.extract()?;
        work(py, || {
            file.write_with(|out| match text {
                true => either!(matrix, |matrix| matrix.write_kaldi_text(&key, out)),
                false => either!(matrix, |matrix| matrix.write_kaldi(&key, out)),
            })
        })?;
    }
    work(py, || file.commit())
}
