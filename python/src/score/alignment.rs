//! `Alignment`.

use ctcgraph::WordSpan;
use ctcgraph::formats::AlignmentView;
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};

use crate::convert::{Array, matrix, view};
use crate::error::OrRaise;
use crate::fsa::batch::FsaVec;
use crate::lexicon::symbols::SymbolTable;
use crate::pickle::{Reduced, dump, load, restored_from};
use crate::work::work;

pub(crate) const RESULTS: &str = "ctcgraph.results";

/// A `ctcgraph.WordSpan` for each word.
pub(crate) fn word_spans<'py>(
    py: Python<'py>,
    words: &[WordSpan],
    frame_shift: Option<f64>,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let class = py.import(RESULTS)?.getattr("WordSpan")?;
    let seconds = |frame: usize| frame_shift.map(|shift| shift * frame as f64);
    let convert = |&WordSpan { ref word, start, end, score, wildcard, variant, .. }| {
        class.call1((word, start, end, score, wildcard, variant, seconds(start), seconds(end)))
    };
    words.iter().map(convert).collect()
}

/// The forced alignment of one utterance. Its arrays are read-only.
#[pyclass(module = "ctcgraph", frozen)]
pub(crate) struct Alignment {
    inner: ctcgraph::Alignment,
    /// The seconds from one frame to the next, or None.
    #[pyo3(get)]
    frame_shift: Option<f64>,
    /// If there is no path, the minimum number of frames that the graph needs. Otherwise None.
    #[pyo3(get)]
    needed_frames: Option<usize>,
    /// The token table of the graphs.
    names: Option<ctcgraph::SymbolTable>,
}

#[derive(Serialize, Deserialize)]
enum Stored {
    V1(ctcgraph::Alignment),
}

impl Alignment {
    pub(crate) fn of_text(
        py: Python<'_>,
        inner: ctcgraph::Alignment,
        units: &ctcgraph::GraphCompiler,
        frame_shift: Option<f64>,
    ) -> PyResult<Self> {
        let (frame_shift, names) =
            (frame_shift.or(units.tokenizer().frame_shift()), Some(units.tokens().clone()));
        let alignment = Self { inner, frame_shift, needed_frames: None, names };
        alignment.show(None).map(drop).or_raise(py)?;
        Ok(alignment)
    }

    pub(crate) fn all(
        py: Python<'_>,
        alignments: Vec<ctcgraph::Alignment>,
        graphs: &FsaVec,
        frame_shift: Option<f64>,
    ) -> PyResult<Vec<Self>> {
        let frame_shift = frame_shift.or(graphs.names.frame_shift);
        let is_from_text =
            graphs.inner.word_targets().or(graphs.inner.token_chains().map(|c| c.1)).is_some();
        let label_names = graphs.names.words.as_ref().filter(|_| !is_from_text);
        let wrap = |(index, mut inner): (usize, ctcgraph::Alignment)| {
            for span in &mut inner.words {
                let name = label_names.and_then(|names| names.symbol(span.word.parse().ok()?));
                name.into_iter().for_each(|name| span.word = name.into());
            }
            let graph = || graphs.inner.get(index.min(graphs.inner.len() - 1)).or_raise(py);
            let needed_frames = match inner.score {
                f64::NEG_INFINITY => graph()?.min_frames(),
                _ => None,
            };
            let names = graphs.names.tokens.clone();
            let alignment = Self { inner, frame_shift, needed_frames, names };
            alignment.show(None).map(drop).or_raise(py)?;
            Ok(alignment)
        };
        alignments.into_iter().enumerate().map(wrap).collect()
    }

    fn show<'a>(&'a self, tokens: Option<&'a SymbolTable>) -> ctcgraph::Result<AlignmentView<'a>> {
        let names = tokens.map(|table| &table.inner).or(self.names.as_ref());
        let view = names.into_iter().fold(AlignmentView::new(&self.inner), AlignmentView::tokens);
        self.frame_shift.into_iter().try_fold(view, AlignmentView::frame_shift)
    }

    fn expect_times(&self) -> PyResult<()> {
        let problem = match self.frame_shift {
            None => "times in seconds need the frame_shift of align".into(),
            Some(_) if !self.inner.score.is_finite() => {
                format!("this utterance has no path, so no times{}", self.shortfall())
            }
            Some(_) => return Ok(()),
        };
        Err(PyValueError::new_err(problem))
    }

    fn shortfall(&self) -> String {
        self.needed_frames
            .map(|frames| format!("; its graph needs {frames} frames"))
            .unwrap_or_default()
    }
}

#[pymethods]
impl Alignment {
    /// The score of the path. With no path it is `-inf`, and all else is empty.
    #[getter]
    fn score(&self) -> f64 {
        self.inner.score
    }

    /// How well the text fits the audio, from 0 to 1. Below 0.5, a word is probably missing or wrong.
    #[getter]
    fn confidence(&self) -> f64 {
        self.inner.confidence()
    }

    /// The label of each frame.
    #[getter]
    fn path<'py>(this: &Bound<'py, Self>) -> Array<'py, i32> {
        // SAFETY: a label has the size of an `i32`, and the class is frozen.
        unsafe { view(this, &this.get().inner.path, 0) }
    }

    /// The log-probability of each frame's label.
    #[getter]
    fn frame_scores<'py>(this: &Bound<'py, Self>) -> Array<'py, f64> {
        // SAFETY: the class is frozen.
        unsafe { view(this, &this.get().inner.frame_scores, 0) }
    }

    /// The paths and the frame scores of a batch, flat, each padded to `frames` with `blank` and 0.
    #[staticmethod]
    fn _padded<'py>(
        py: Python<'py>,
        batch: Vec<PyRef<'py, Self>>,
        frames: usize,
        blank: i64,
    ) -> (Array<'py, i64>, Array<'py, f64>) {
        let mut paths = Vec::with_capacity(batch.len() * frames);
        let mut scores = Vec::with_capacity(paths.capacity());
        for (rows, alignment) in (1..).zip(&batch) {
            paths.extend(alignment.inner.path.iter().map(|&label| i64::from(label.cast_signed())));
            paths.resize(rows * frames, blank);
            scores.extend(&alignment.inner.frame_scores);
            scores.resize(rows * frames, 0.0);
        }
        (PyArray1::from_vec(py, paths), PyArray1::from_vec(py, scores))
    }

    /// A `TokenSpan` for each token.
    #[getter]
    fn tokens<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let class = py.import(RESULTS)?.getattr("TokenSpan")?;
        let spans = self.inner.tokens.iter();
        spans.map(|span| class.call1((span.token, span.start, span.end, span.score))).collect()
    }

    /// A `WordSpan` for each word or, on a graph of your own, for each output label.
    #[getter]
    fn words<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        word_spans(py, &self.inner.words, self.frame_shift)
    }

    /// Praat's TextGrid, with the tiers `words` and `tokens`. `tokens` names the tokens, and
    /// defaults to the table that the graphs were compiled with.
    #[pyo3(signature = (tokens = None))]
    fn to_textgrid(&self, py: Python<'_>, tokens: Option<&SymbolTable>) -> PyResult<String> {
        self.expect_times()?;
        work(py, || Ok(self.show(tokens)?.to_textgrid()))
    }

    /// NIST's CTM: a line `key 1 start duration word confidence` for each word.
    fn to_ctm(&self, py: Python<'_>, key: &str) -> PyResult<String> {
        self.expect_times()?;
        work(py, || self.show(None)?.to_ctm(key))
    }

    /// Plots the path over `log_probs`, the utterance's own matrix of frames by classes.
    #[pyo3(signature = (log_probs, tokens = None))]
    fn to_svg(
        &self,
        py: Python<'_>,
        log_probs: &Bound<'_, PyAny>,
        tokens: Option<&SymbolTable>,
    ) -> PyResult<String> {
        let matrix = matrix("log_probs", log_probs)?;
        let matrix: PyReadonlyArray2<'_, f32> =
            matrix.call_method1("astype", ("f4",))?.extract()?;
        let (matrix, frames) = (matrix.as_array(), self.inner.path.len());
        let scores: Vec<_> = matrix.rows().into_iter().take(frames).flatten().copied().collect();
        work(py, || self.show(tokens)?.to_svg(&scores, matrix.ncols()))
    }

    fn __repr__(&self) -> String {
        format!(
            "<Alignment of {} frames, score {}{}>",
            self.inner.path.len(),
            self.inner.score,
            self.shortfall()
        )
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        let stored = dump(py, &Stored::V1(self.inner.clone()))?;
        let names = self.names.as_ref().map(SymbolTable::from);
        restored_from::<Self>(py, (stored, self.frame_shift, names, self.needed_frames))
    }

    #[staticmethod]
    #[pyo3(signature = (stored, frame_shift, names, needed_frames = None))]
    fn _restore(
        py: Python<'_>,
        stored: &[u8],
        frame_shift: Option<f64>,
        names: Option<&SymbolTable>,
        needed_frames: Option<usize>,
    ) -> PyResult<Self> {
        let Stored::V1(inner) = load(py, stored)?;
        Ok(Self {
            inner,
            frame_shift,
            needed_frames,
            names: names.map(|names| names.inner.clone()),
        })
    }
}
