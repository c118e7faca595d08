//! `Lattice`.

use ctcgraph::formats::LatticeView;
use ctcgraph::pipeline::PipelineError;
use ctcgraph::{Compare, ErrorRate, ErrorUnit, SearchWarning};
use numpy::PyArray1;
use pyo3::prelude::*;

use super::hypothesis::Found;
use crate::convert::{Array, choice, int32s, whole};
use crate::error::warn;
use crate::fsa::single::Fsa;
use crate::fsa::single::MOST_ARCS_SHOWN;
use crate::lexicon::names::Names;
use crate::lm::model;
use crate::metrics::to_word_errors;
use crate::work::work;

/// The paths of one utterance that came close to the best, from `lattices`.
///
/// `fsa` is an acyclic WFST from classes to words, to which all WFST operations apply. The arrays
/// have an entry for each of its arcs.
#[pyclass(module = "ctcgraph", frozen)]
pub(crate) struct Lattice(pub(crate) ctcgraph::Lattice);

/// Issues the warnings of a batch's lattices. That of unknown words comes once.
pub(crate) fn warn_of<'a>(
    py: Python<'_>,
    of_each: impl Iterator<Item = &'a [SearchWarning]>,
) -> PyResult<()> {
    let mut has_met_unknown_words = false;
    let warnings = of_each.enumerate().flat_map(|(at, all)| all.iter().map(move |it| (at, it)));
    let warnings = warnings.filter(|(_, warning)| {
        !matches!(warning, SearchWarning::UnknownToRescoringLm { .. })
            || !std::mem::replace(&mut has_met_unknown_words, true)
    });
    warn(py, warnings.map(|(utterance, warning)| format!("utterance {utterance}: {warning}")))
}

#[pymethods]
impl Lattice {
    /// The lattice as a graph. Its states are sorted topologically and by frame.
    #[getter]
    fn fsa(&self) -> Fsa {
        Fsa::named(self.0.fsa().clone(), Names { words: self.words(), ..Names::default() })
    }

    /// The position of each arc's origin among the arcs of the decoding graph.
    #[getter]
    fn graph_arcs<'py>(&self, py: Python<'py>) -> Array<'py, i32> {
        int32s(py, self.0.arcs().iter().map(|arc| arc.graph_arc))
    }

    /// The number of frames before each arc. An arc consumes the next, unless it reads ε.
    #[getter]
    fn frames<'py>(&self, py: Python<'py>) -> Array<'py, i32> {
        int32s(py, self.0.arcs().iter().map(|arc| arc.frame))
    }

    /// The acoustic part of each arc's score.
    #[getter]
    fn am_scores<'py>(&self, py: Python<'py>) -> Array<'py, f32> {
        PyArray1::from_iter(py, self.0.arcs().iter().map(|arc| arc.acoustic_score))
    }

    /// The rest of each arc's score. A final score is all graph score.
    #[getter]
    fn graph_scores<'py>(&self, py: Python<'py>) -> Array<'py, f32> {
        PyArray1::from_iter(py, self.0.arcs().iter().map(|arc| arc.graph_score))
    }

    /// The number of states.
    #[getter]
    fn num_states(&self) -> usize {
        self.0.fsa().num_states()
    }

    /// The number of arcs.
    #[getter]
    fn num_arcs(&self) -> usize {
        self.0.arcs().len()
    }

    /// The number of frames on each path.
    #[getter]
    fn num_frames(&self) -> usize {
        self.0.frames()
    }

    /// Whether no path reached a final state of the graph, as when the audio ends inside a word.
    #[getter]
    fn partial(&self) -> bool {
        self.0.is_partial()
    }

    /// The lattice beam, which has been narrowed if there would have been too many arcs.
    #[getter]
    fn beam(&self) -> f32 {
        self.0.beam()
    }

    /// The best path, with word posteriors as its `confidences`.
    fn best_path<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Found::of_graph(self.0.decoder(), true).convert(py, &work(py, || self.0.best_path())?)
    }

    /// The best path of each of the `n` best word sequences, best first.
    fn nbest<'py>(
        &self,
        py: Python<'py>,
        #[pyo3(from_py_with = whole)] n: usize,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let found = work(py, || self.0.nbest(n))?.into_iter();
        found.map(|path| Found::of_graph(self.0.decoder(), true).convert(py, &path)).collect()
    }

    /// A lattice in which the exact scores of `lm`, an `NgramLm` or its path, replace those of the
    /// graph's language model. They are multiplied by `lm_scale`, or else by the graph's.
    #[pyo3(signature = (lm, lm_scale = None))]
    fn rescore(&self, lm: &Bound<'_, PyAny>, lm_scale: Option<f32>) -> PyResult<Self> {
        let (py, lm) = (lm.py(), model(lm)?);
        let rescored = work(py, || self.0.rescore(&lm, lm_scale))?;
        warn(py, rescored.warnings().iter().filter(|it| !self.0.warnings().contains(it)))?;
        Ok(Self(rescored))
    }

    /// The oracle errors: those of the path that is nearest to the text `reference`. The keywords are
    /// those of `word_errors`.
    #[pyo3(signature = (reference, *, error_unit = None, normalize = None, compare = "model"))]
    fn oracle<'py>(
        &self,
        py: Python<'py>,
        reference: &str,
        error_unit: Option<&str>,
        normalize: Option<&str>,
        compare: &str,
    ) -> PyResult<Bound<'py, PyAny>> {
        let form = normalize.map(|name| choice("normalize", name)).transpose()?;
        let unit = error_unit
            .map_or(Ok(ErrorUnit::suited_to([reference])), |it| choice("error_unit", it))?;
        let style = choice::<Compare>("compare", compare)?.style(|| self.0.decoder().text_style());
        let mut rate = ErrorRate::new(unit, form).style(style);
        work(py, || {
            rate.add_oracle(reference, &self.0);
            Ok(())
        })?;
        to_word_errors(py, &rate)
    }

    /// The deterministic acceptor of the word sequences, each with the score of its best path.
    fn word_graph(&self, py: Python<'_>) -> PyResult<Fsa> {
        let names = Names { tokens: self.words(), words: self.words(), frame_shift: None };
        Ok(Fsa::named(work(py, || self.0.word_graph())?, names))
    }

    /// An entry of a Kaldi text archive. Its input labels are classes plus one.
    fn to_kaldi(&self, py: Python<'_>, key: &str) -> PyResult<String> {
        text(py, |out| LatticeView::new(&self.0).write_kaldi(key, out))
    }

    /// HTK's Standard Lattice Format, with a link for each word. `frame_shift` is the seconds from one
    /// frame to the next, which by default is that of the graph's model.
    #[pyo3(signature = (key, frame_shift = None))]
    fn to_slf(&self, py: Python<'_>, key: &str, frame_shift: Option<f64>) -> PyResult<String> {
        let seconds =
            frame_shift.or(self.0.decoder().frame_shift()).ok_or(PipelineError::NoFrameShift);
        text(py, |out| LatticeView::new(&self.0).write_slf(key, seconds?, out))
    }

    /// Draws the word graph as SVG.
    fn to_svg(&self, py: Python<'_>) -> PyResult<String> {
        work(py, || LatticeView::new(&self.0).to_svg())
    }

    /// As `to_svg`, in Graphviz's DOT language.
    fn to_dot(&self, py: Python<'_>) -> PyResult<String> {
        work(py, || LatticeView::new(&self.0).to_dot())
    }

    fn _repr_svg_(&self, py: Python<'_>) -> PyResult<Option<String>> {
        let fits = || self.0.word_graph().is_ok_and(|graph| graph.num_arcs() <= MOST_ARCS_SHOWN);
        work(py, || Ok(LatticeView::new(&self.0).to_svg().ok().filter(|_| fits())))
    }

    fn __repr__(&self) -> String {
        format!("<Lattice of {} frames, {} arcs>", self.num_frames(), self.num_arcs())
    }
}

impl Lattice {
    fn words(&self) -> Option<ctcgraph::SymbolTable> {
        self.0.decoder().words().cloned()
    }
}

fn text(
    py: Python<'_>,
    write: impl FnOnce(&mut Vec<u8>) -> ctcgraph::Result<()> + Send,
) -> PyResult<String> {
    let mut bytes = Vec::new();
    work(py, || write(&mut bytes))?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
