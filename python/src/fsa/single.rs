//! `Fsa`.

use std::io::Cursor;
use std::mem::offset_of;
use std::path::PathBuf;

use ctcgraph::formats::{GraphFormat, Symbols, to_dot, to_svg};
use ctcgraph::{Arc, Input, Side};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::arcs::arcs;
use super::graph_format::{Labels, graph_format};
use crate::convert::{Array, floats, int32s, labels, view};
use crate::files::write_file;
use crate::lexicon::names::Names;
use crate::lexicon::symbols::SymbolTable;
use crate::pickle::{Reduced, dump, load, restored_from};
use crate::work::work;

/// A notebook shows a larger graph as text.
pub(crate) const MOST_ARCS_SHOWN: usize = 2000;

/// An immutable weighted finite-state transducer (WFST).
///
/// State 0 is the start. There is a state for each of `final_scores`, which is `-inf` where no path
/// ends, and an arc for each element of the other arrays. `outputs` default to `inputs`, and
/// `scores` to 0. Scores are natural logs, and the label `EPSILON` stands for no symbol. Arcs are
/// kept in order of their sources. The arrays that a graph gives are read-only, and share its
/// memory.
#[pyclass(module = "ctcgraph", frozen)]
pub(crate) struct Fsa {
    pub(crate) inner: ctcgraph::Fsa,
    pub(crate) names: Names,
    pub(super) batch: PyOnceLock<Py<PyAny>>,
}

impl From<ctcgraph::Fsa> for Fsa {
    fn from(inner: ctcgraph::Fsa) -> Self {
        Self::named(inner, Names::default())
    }
}

pub(crate) fn side(name: &str) -> PyResult<Side> {
    match name {
        "input" => Ok(Side::Input),
        "output" => Ok(Side::Output),
        _ => Err(PyValueError::new_err(format!("side is {name:?}, not input or output"))),
    }
}

#[pymethods]
impl Fsa {
    #[new]
    #[pyo3(signature = (final_scores, sources, destinations, inputs, outputs = None, scores = None))]
    fn new(
        py: Python<'_>,
        final_scores: &Bound<'_, PyAny>,
        sources: &Bound<'_, PyAny>,
        destinations: &Bound<'_, PyAny>,
        inputs: &Bound<'_, PyAny>,
        outputs: Option<&Bound<'_, PyAny>>,
        scores: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let arcs = arcs(sources, destinations, inputs, outputs, scores)?;
        let final_scores = floats("final_scores", final_scores)?;
        work(py, || ctcgraph::Fsa::new(final_scores, arcs)).map(Self::from)
    }

    /// The acceptor of exactly one string.
    #[staticmethod]
    fn linear(py: Python<'_>, labels: &Bound<'_, PyAny>) -> PyResult<Self> {
        let labels = self::labels("labels", labels)?;
        work(py, || ctcgraph::Fsa::linear(&labels)).map(Self::from)
    }

    /// Reads a graph whose `format` is `openfst` or `k2` text, or the binary `fst`.
    ///
    /// `labels` say what the file's labels mean: `ids`, `epsilon-zero` (ids, but 0 is ε), `shifted`
    /// (ids plus one), or the names of a `SymbolTable`. `output_labels` overrides that on the output
    /// side. By default text has `ids` in and `epsilon-zero` out, and `fst` is `shifted`. An
    /// `acceptor` has one label on each line.
    #[staticmethod]
    #[pyo3(signature = (
        path, format = "openfst", *, labels = None, output_labels = None, acceptor = false
    ))]
    fn read(
        py: Python<'_>,
        path: PathBuf,
        format: &str,
        labels: Option<Labels>,
        output_labels: Option<Labels>,
        acceptor: bool,
    ) -> PyResult<Self> {
        let format = graph_format(format, &labels, &output_labels, acceptor)?;
        work(py, || format.read(path)).map(Self::from)
    }

    /// As `read`, from a string or from bytes.
    #[staticmethod]
    #[pyo3(signature = (
        data, format = "openfst", *, labels = None, output_labels = None, acceptor = false
    ))]
    fn parse(
        data: &Bound<'_, PyAny>,
        format: &str,
        labels: Option<Labels>,
        output_labels: Option<Labels>,
        acceptor: bool,
    ) -> PyResult<Self> {
        let format = graph_format(format, &labels, &output_labels, acceptor)?;
        let bytes = match data.extract::<&[u8]>() {
            Ok(bytes) => bytes.to_vec(),
            Err(_) => data.extract::<String>()?.into_bytes(),
        };
        let read = || format.read_from(Input::new("<string>", Cursor::new(bytes)));
        work(data.py(), read).map(Self::from)
    }

    /// The minimum number of frames on any accepting path, or None if there is no such path.
    fn min_frames(&self, py: Python<'_>) -> PyResult<Option<usize>> {
        work(py, || Ok(self.inner.min_frames()))
    }

    /// Writes the graph to a file. The options are those of `read`.
    #[pyo3(signature = (
        path, format = "openfst", *, labels = None, output_labels = None, acceptor = false
    ))]
    fn write(
        &self,
        py: Python<'_>,
        path: PathBuf,
        format: &str,
        labels: Option<Labels>,
        output_labels: Option<Labels>,
        acceptor: bool,
    ) -> PyResult<()> {
        let format = graph_format(format, &labels, &output_labels, acceptor)?;
        write_file(py, &path, |out| format.write(&self.inner, out))
    }

    /// The graph as OpenFst's text, which has costs. The options are those of `read`.
    #[pyo3(signature = (*, labels = None, output_labels = None, acceptor = false))]
    fn to_openfst(
        &self,
        py: Python<'_>,
        labels: Option<Labels>,
        output_labels: Option<Labels>,
        acceptor: bool,
    ) -> PyResult<String> {
        self.text(py, graph_format("openfst", &labels, &output_labels, acceptor)?)
    }

    /// The graph as k2's text, which has a single final state. The options are those of `read`.
    #[pyo3(signature = (*, labels = None, output_labels = None, acceptor = false))]
    fn to_k2(
        &self,
        py: Python<'_>,
        labels: Option<Labels>,
        output_labels: Option<Labels>,
        acceptor: bool,
    ) -> PyResult<String> {
        self.text(py, graph_format("k2", &labels, &output_labels, acceptor)?)
    }

    /// Draws the graph as SVG. `tokens` name the labels, and `words` those of the output side. They
    /// default to the tables that the graph was compiled with.
    #[pyo3(signature = (tokens = None, words = None))]
    fn to_svg(
        &self,
        py: Python<'_>,
        tokens: Option<&SymbolTable>,
        words: Option<&SymbolTable>,
    ) -> PyResult<String> {
        self.draw(py, tokens, words, to_svg)
    }

    /// As `to_svg`, in Graphviz's DOT language.
    #[pyo3(signature = (tokens = None, words = None))]
    fn to_dot(
        &self,
        py: Python<'_>,
        tokens: Option<&SymbolTable>,
        words: Option<&SymbolTable>,
    ) -> PyResult<String> {
        self.draw(py, tokens, words, to_dot)
    }

    pub(crate) fn _repr_svg_(&self, py: Python<'_>) -> PyResult<Option<String>> {
        let fits = self.num_arcs().max(self.num_states()) <= MOST_ARCS_SHOWN;
        fits.then(|| self.to_svg(py, None, None)).transpose()
    }

    /// The number of states.
    #[getter]
    fn num_states(&self) -> usize {
        self.inner.num_states()
    }

    /// The number of arcs.
    #[getter]
    fn num_arcs(&self) -> usize {
        self.inner.num_arcs()
    }

    /// The score for ending at each state.
    #[getter]
    fn final_scores<'py>(this: &Bound<'py, Self>) -> Array<'py, f32> {
        // SAFETY: the class is frozen.
        unsafe { view(this, this.get().inner.final_scores(), 0) }
    }

    /// The state that each arc leaves.
    #[getter]
    fn sources<'py>(&self, py: Python<'py>) -> Array<'py, i32> {
        int32s(py, self.inner.arcs_with_sources().map(|(source, _)| source))
    }

    /// The state that each arc enters.
    #[getter]
    fn destinations<'py>(this: &Bound<'py, Self>) -> Array<'py, i32> {
        // SAFETY: the field has the size of an `i32`, and the class is frozen.
        unsafe { view(this, this.get().inner.arcs(), offset_of!(Arc, next)) }
    }

    /// The label that each arc reads.
    #[getter]
    fn inputs<'py>(this: &Bound<'py, Self>) -> Array<'py, i32> {
        // SAFETY: as for the destinations.
        unsafe { view(this, this.get().inner.arcs(), offset_of!(Arc, input)) }
    }

    /// The label that each arc writes.
    #[getter]
    fn outputs<'py>(this: &Bound<'py, Self>) -> Array<'py, i32> {
        // SAFETY: as for the destinations.
        unsafe { view(this, this.get().inner.arcs(), offset_of!(Arc, output)) }
    }

    /// The score of each arc.
    #[getter]
    fn scores<'py>(this: &Bound<'py, Self>) -> Array<'py, f32> {
        // SAFETY: the field is an `f32`, and the class is frozen.
        unsafe { view(this, this.get().inner.arcs(), offset_of!(Arc, score)) }
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.inner == other.inner
    }

    fn __repr__(&self) -> String {
        format!("<Fsa of {} states, {} arcs>", self.num_states(), self.num_arcs())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        restored_from::<Self>(py, (dump(py, &self.inner)?,))
    }

    #[staticmethod]
    fn _restore(py: Python<'_>, stored: &[u8]) -> PyResult<Self> {
        load::<ctcgraph::Fsa>(py, stored).map(Self::from)
    }
}

type Draw = fn(&ctcgraph::Fsa, Option<&Symbols>, Option<&Symbols>) -> ctcgraph::Result<String>;

impl Fsa {
    pub(crate) fn named(inner: ctcgraph::Fsa, names: Names) -> Self {
        Self { inner, names, batch: PyOnceLock::new() }
    }

    fn text(&self, py: Python<'_>, format: GraphFormat<'_>) -> PyResult<String> {
        let mut bytes = Vec::new();
        work(py, || format.write(&self.inner, &mut bytes))?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    fn draw(
        &self,
        py: Python<'_>,
        tokens: Option<&SymbolTable>,
        words: Option<&SymbolTable>,
        draw: Draw,
    ) -> PyResult<String> {
        let tokens = tokens.map(|table| &table.inner).or(self.names.tokens.as_ref());
        let words = words.map(|table| &table.inner).or(self.names.words.as_ref());
        work(py, || {
            let (tokens, words) = (tokens.map(Symbols::of_tokens), words.map(Symbols::of_words));
            draw(&self.inner, tokens.as_ref(), words.as_ref().or(tokens.as_ref()))
        })
    }
}
