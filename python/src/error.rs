//! The library's errors as the exceptions and warnings of `ctcgraph.errors`.

use std::fmt::Display;
use std::io;

use ctcgraph::corpus::CorpusError;
use ctcgraph::pipeline::PipelineError;
use ctcgraph::{Error, ErrorKind, Place};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

pub(crate) const ERRORS: &str = "ctcgraph.errors";

/// The error keeps the exception, which is raised again if the call came from Python.
pub(crate) fn raised(exception: PyErr) -> Error {
    io::Error::other(exception).into()
}

/// Catches only the class `E`. Any Python code may also raise for a signal handler, as on Ctrl-C.
pub(crate) fn none_on<E: pyo3::PyTypeInfo, T>(
    py: Python<'_>,
    result: PyResult<T>,
) -> PyResult<Option<T>> {
    match result {
        Err(error) if error.is_instance_of::<E>(py) => Ok(None),
        other => other.map(Some),
    }
}

pub(crate) fn exception(py: Python<'_>, error: &Error) -> PyErr {
    if let ErrorKind::Io(cause) = error.kind()
        && let Some(raised) = cause.get_ref().and_then(|it| it.downcast_ref::<PyErr>())
    {
        return raised.clone_ref(py);
    }
    let make = || {
        let class = py.import(ERRORS)?.getattr(class_name(error.kind()))?;
        let exception = class.call1((error.to_string(),))?;
        if let Some(Place::File(path) | Place::Line(path, _)) = error.place() {
            exception.setattr("path", path.as_os_str())?;
        }
        if let Some(Place::Line(_, line)) = error.place() {
            exception.setattr("line", line)?;
        }
        Ok(PyErr::from_value(exception))
    };
    make().unwrap_or_else(|failure| failure)
}

fn class_name(kind: &ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Io(cause) if cause.kind() == io::ErrorKind::NotFound => "MissingFileError",
        ErrorKind::Io(_) | ErrorKind::Pipeline(PipelineError::ChangedModel) => "FileError",
        ErrorKind::Pipeline(PipelineError::ForeignFile | PipelineError::EditedFile) => {
            "ExistingFileError"
        }
        ErrorKind::Corpus(CorpusError::UnreadableFeatures { cause, .. }) => match cause.kind() {
            io::ErrorKind::NotFound => "_MissingFeaturesError",
            _ => "_UnreadableFeaturesError",
        },
        ErrorKind::Cuda(_) => "CudaError",
        ErrorKind::Text(_) | ErrorKind::Words(_) => "TextError",
        ErrorKind::Fsa(_) | ErrorKind::Grammar(_) => "GraphError",
        ErrorKind::Score(_) | ErrorKind::Decode(_) => "ScoreError",
        ErrorKind::Corpus(_) | ErrorKind::Pipeline(_) => "CorpusError",
        ErrorKind::Format(_) => "FormatError",
        _ => "DataError",
    }
}

/// For calls that are too small to be [`work`](crate::work::work).
pub(crate) trait OrRaise<T> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T>;
}

impl<T, E: Into<Error>> OrRaise<T> for Result<T, E> {
    fn or_raise(self, py: Python<'_>) -> PyResult<T> {
        self.map_err(|error| exception(py, &error.into()))
    }
}

/// Issues a `DataWarning` for each message, attributed to the first caller outside the package.
pub(crate) fn warn(
    py: Python<'_>,
    messages: impl IntoIterator<Item = impl Display>,
) -> PyResult<()> {
    static WARN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    for message in messages {
        WARN.import(py, ERRORS, "_warn")?.call1((message.to_string(),))?;
    }
    Ok(())
}

pub(crate) fn messages(warnings: impl IntoIterator<Item = impl Display>) -> Vec<String> {
    warnings.into_iter().map(|warning| warning.to_string()).collect()
}
