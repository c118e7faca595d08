//! `Stream`.

use std::mem::{Discriminant, discriminant};

use ctcgraph::{DecodeOptions, Decoder, Emissions, Float, LmDecoder, LmStream, SearchWarning};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::error::warn;
use crate::hypothesis;
use crate::scores::{Precision, Scores, either};
use crate::work::{brief, work};

/// One utterance that is decoded as its frames come, from a decoder's `stream`.
///
/// Any chunking gives the offline result, and memory grows only with the result. One thread at a
/// time may use a stream.
#[pyclass(module = "ctcgraph")]
pub(crate) struct Stream {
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
            Self::Graph(stream, _) => stream.feed(chunk).map(|()| stream.input_warnings(chunk)),
            Self::Lm(stream) => stream.feed(chunk).map(|()| stream.input_warnings(chunk)),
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
        Ok(Self { search: Some(Search::Graph(stream.into(), decoder.clone())), warned: Vec::new() })
    }

    pub(crate) fn with_lm(decoder: LmDecoder) -> Self {
        Self { search: Some(Search::Lm(decoder.stream().into())), warned: Vec::new() }
    }
}

#[pymethods]
impl Stream {
    /// Consumes the next frames, [T, V]. After an error, the frames before the bad one have been
    /// consumed.
    fn feed(&mut self, chunk: &Bound<'_, PyAny>) -> PyResult<()> {
        static AS_SCORES: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let (py, search) = (chunk.py(), self.search.as_mut().ok_or_else(finished)?);
        let scores =
            AS_SCORES.import(py, "ctcgraph.scoring", "_scores")?.call1((chunk, py.None()))?;
        let scores = scores.cast::<Scores>()?.get();
        let mut warnings =
            either!(&scores.array, |array| scores.work(py, array, |chunk| search.feed(chunk)))?;
        warnings.retain(|warning| !self.warned.contains(&discriminant(warning)));
        self.warned.extend(warnings.iter().map(discriminant));
        warn(py, warnings)
    }

    /// The number of frames that have been consumed.
    #[getter]
    fn frames(&self) -> PyResult<usize> {
        Ok(match self.search.as_ref().ok_or_else(finished)? {
            Search::Graph(stream, _) => stream.frames(),
            Search::Lm(stream) => stream.frames(),
        })
    }

    /// The best hypothesis so far. Later frames may change any of its words.
    fn partial<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        match self.search.as_ref().ok_or_else(finished)? {
            Search::Graph(stream, decoder) => {
                hypothesis::of_path(py, stream.partial(), decoder.words())
            }
            Search::Lm(stream) => hypothesis::of_text(py, &stream.partial()),
        }
    }

    /// Ends the utterance, and gives the result.
    fn finish<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        warn(
            py,
            (self.frames()? == 0)
                .then(|| SearchWarning::NoFrames { utterance: "the stream".into() }),
        )?;
        match self.search.take().ok_or_else(finished)? {
            Search::Graph(stream, decoder) => {
                let found = work(py, || stream.finish())?;
                warn(py, found.lattice.iter().flat_map(ctcgraph::Lattice::warnings))?;
                hypothesis::of_path(py, found, decoder.words())
            }
            Search::Lm(stream) => hypothesis::of_text(py, &brief(py, || Ok(stream.finish()))?),
        }
    }
}
