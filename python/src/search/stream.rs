//! `Stream`.

use std::mem::{Discriminant, discriminant};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ctcgraph::{DecodeOptions, Decoder, Emissions, Float, LmDecoder, LmStream, SearchWarning};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::{MutexExt, PyOnceLock};

use super::hypothesis::Found;
use crate::error::warn;
use crate::score::precision::Precision;
use crate::score::precision::either;
use crate::score::scores::Scores;
use crate::work::{brief, work};

/// One utterance that is decoded as its frames come, from a decoder's `stream`.
///
/// Any chunking gives the offline result, and memory grows only with the result. Threads that share
/// a stream take turns.
#[pyclass(module = "ctcgraph", frozen)]
pub(crate) struct Stream(Mutex<State>);

struct State {
    /// `None` once it has finished.
    search: Option<Search>,
    warned: Vec<Discriminant<SearchWarning>>,
}

enum Search {
    Graph(Box<ctcgraph::Stream>, Decoder),
    Lm(Box<LmStream>),
}

impl Search {
    fn feed<F: Float>(&mut self, chunk: &Emissions<'_, F>) -> ctcgraph::Result<Vec<SearchWarning>> {
        match self {
            Self::Graph(stream, _) => stream.feed(chunk).map(|()| Vec::new()),
            Self::Lm(stream) => stream.feed(chunk).map(|()| stream.input_warnings(chunk)),
        }
    }

    fn frames(&self) -> usize {
        match self {
            Self::Graph(stream, _) => stream.frames(),
            Self::Lm(stream) => stream.frames(),
        }
    }
}

fn finished() -> PyErr {
    PyValueError::new_err("this stream has finished; start another with the decoder's stream()")
}

impl Stream {
    pub(crate) fn with_graph(
        py: Python<'_>,
        decoder: &Decoder,
        options: &DecodeOptions,
    ) -> PyResult<Self> {
        let stream = brief(py, || decoder.stream(options))?;
        Ok(Self::of(Search::Graph(stream.into(), decoder.clone())))
    }

    pub(crate) fn with_lm(decoder: LmDecoder) -> Self {
        Self::of(Search::Lm(decoder.stream().into()))
    }

    fn of(search: Search) -> Self {
        Self(State { search: Some(search), warned: Vec::new() }.into())
    }

    fn state(&self, py: Python<'_>) -> MutexGuard<'_, State> {
        self.0.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Stream {
    /// Consumes the next frames, [T, V]. Of a chunk that is refused, nothing is consumed.
    fn feed(&self, chunk: &Bound<'_, PyAny>) -> PyResult<()> {
        static AS_SCORES: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let py = chunk.py();
        let scores =
            AS_SCORES.import(py, "ctcgraph.scoring", "_scores")?.call1((chunk, py.None()))?;
        let (scores, mut state) = (scores.cast::<Scores>()?.get(), self.state(py));
        let search = state.search.as_mut().ok_or_else(finished)?;
        let mut warnings =
            either!(&scores.array, |array| scores.work(py, array, |chunk| search.feed(chunk)))?;
        warnings.retain(|warning| !state.warned.contains(&discriminant(warning)));
        state.warned.extend(warnings.iter().map(discriminant));
        drop(state);
        warn(py, warnings)
    }

    /// The number of frames that have been consumed.
    #[getter]
    fn frames(&self, py: Python<'_>) -> PyResult<usize> {
        self.state(py).search.as_ref().map(Search::frames).ok_or_else(finished)
    }

    /// The best hypothesis so far. Later frames may change any of its words.
    fn partial<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        match self.state(py).search.as_ref().ok_or_else(finished)? {
            Search::Graph(stream, decoder) => {
                Found::of_graph(decoder, false).convert(py, &stream.partial())
            }
            Search::Lm(stream) => Found::SPELLED.convert(py, &stream.partial()),
        }
    }

    /// Ends the utterance, and gives the result.
    fn finish<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        warn(
            py,
            (self.frames(py)? == 0)
                .then(|| SearchWarning::NoFrames { utterance: "the stream".into() }),
        )?;
        let search = self.state(py).search.take();
        match search.ok_or_else(finished)? {
            Search::Graph(stream, decoder) => {
                let source = Found::of_graph(&decoder, stream.makes_lattice());
                let found = work(py, || stream.finish())?;
                warn(py, &found.warnings)?;
                source.convert(py, &found)
            }
            Search::Lm(stream) => Found::SPELLED.convert(py, &brief(py, || Ok(stream.finish()))?),
        }
    }
}
