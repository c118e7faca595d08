//! The search of `ctcgraph.torch.TransducerDecoder`.
//!
//! It runs on the caller's thread, so the networks see that thread's modes and CUDA stream.

use ctcgraph::pipeline::align_text_by_transducer;
use ctcgraph::{
    JoinerInput, ModelKind, Prediction, Result, TransducerDecoder, TransducerNetwork,
    TransducerSteps, TransducerStream, WordScorer,
};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::{PyException, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use super::hypothesis::Found;
use super::ngram::{configured, scorer};
use super::segments::readings;
use crate::convert::{durations, made, texts, whole};
use crate::error::{OrRaise, none_on, raised, warn};
use crate::graph::ids;
use crate::score::alignment::Alignment;
use crate::work::brief;

/// A `Networks` of `ctcgraph.torch._networks`.
pub(crate) struct Network {
    object: Py<PyAny>,
    logits: Vec<f32>,
}

impl Network {
    pub(crate) fn new(object: Py<PyAny>) -> Self {
        Self { object, logits: Vec::new() }
    }
}

/// The first of each triple, then the second of each, and then the third.
fn columns<'py, T>(
    py: Python<'py>,
    items: &[T],
    triple: fn(&T) -> [usize; 3],
) -> Bound<'py, PyArray1<i64>> {
    PyArray1::from_iter(py, (0..3).flat_map(|at| items.iter().map(move |it| triple(it)[at] as i64)))
}

impl TransducerNetwork for Network {
    fn predict(&mut self, steps: &[Prediction]) -> Result<()> {
        Python::attach(|py| {
            let steps = columns(py, steps, |it| [it.from, it.token as usize, it.to]);
            self.object.call_method1(py, intern!(py, "predict"), (steps,)).map(drop).map_err(raised)
        })
    }

    fn join(&mut self, inputs: &[JoinerInput]) -> Result<&[f32]> {
        let call = |py: Python<'_>| {
            let inputs = columns(py, inputs, |it| [it.utterance, it.frame, it.state]);
            let logits = self.object.bind(py).call_method1(intern!(py, "join"), (inputs,))?;
            logits.extract::<PyReadonlyArray1<'_, f32>>()?.as_slice()?.clone_into(&mut self.logits);
            Ok(())
        };
        Python::attach(call).map_err(raised)?;
        Ok(&self.logits)
    }
}

pub(crate) fn steps(
    frames: Option<&Bound<'_, PyAny>>,
    max_symbols: &Bound<'_, PyAny>,
) -> PyResult<TransducerSteps> {
    let steps = TransducerSteps::default().max_symbols(whole(max_symbols)?);
    Ok(frames.map(durations).transpose()?.into_iter().fold(steps, TransducerSteps::durations))
}

/// A decoder without its networks.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct TransducerSearch {
    scorer: WordScorer,
    steps: TransducerSteps,
}

#[pymethods]
impl TransducerSearch {
    #[new]
    fn new(
        tokenizer: &Bound<'_, PyAny>,
        lm: Option<&Bound<'_, PyAny>>,
        durations: Option<&Bound<'_, PyAny>>,
        max_symbols: &Bound<'_, PyAny>,
        words: Option<&Bound<'_, PyAny>>,
        lm_unit: Option<&str>,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<Self> {
        refuse_other_options(options)?;
        let arguments = (made(tokenizer)?, lm.map(made).transpose()?);
        let scorer = scorer(ModelKind::Transducer, &arguments, words, lm_unit, options)?;
        let search = Self { scorer, steps: steps(durations, max_symbols)? };
        search.decoder(&PyDict::new(options.py())).map(|_| search)
    }

    #[getter]
    fn blank(&self) -> u32 {
        self.scorer.tokenizer().blank()
    }

    fn decode<'py>(
        &self,
        network: Py<PyAny>,
        frames: Vec<usize>,
        options: &Bound<'py, PyDict>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (py, decoder) = (options.py(), self.decoder(options)?);
        let found = brief(py, || decoder.decode(&mut Network::new(network), &frames))?;
        found.iter().map(|found| Found::SPELLED.convert(py, found)).collect()
    }

    /// `targets` are raw texts, or else ids.
    fn align(
        &self,
        network: Py<PyAny>,
        frames: Vec<usize>,
        targets: &Bound<'_, PyAny>,
        own_readings: Option<&Bound<'_, PyAny>>,
        frame_shift: Option<f64>,
    ) -> PyResult<Vec<Alignment>> {
        let (py, mut network) = (targets.py(), Network::new(network));
        let (decoder, units) = (
            self.decoder(&PyDict::new(py))?,
            ctcgraph::GraphCompiler::new(self.scorer.tokenizer().clone()),
        );
        let first = none_on::<PyException, _>(py, targets.get_item(0))?;
        let found = if first.is_some_and(|first| first.is_instance_of::<PyString>()) {
            let (owned, readings) = (texts(targets)?, readings(own_readings)?);
            let texts: Vec<&str> = owned.iter().map(|text| &**text).collect();
            let found = brief(py, || {
                align_text_by_transducer(&decoder, &mut network, &frames, &texts, &readings)
            })?;
            warn(py, found.iter().map(|(_, unknowns)| unknowns).filter(|it| !it.is_empty()))?;
            found.into_iter().map(|(alignment, _)| alignment).collect()
        } else {
            let targets = ids(&units, targets)?;
            brief(py, || decoder.align(&mut network, &frames, &targets))?
        };
        found.into_iter().map(|found| Alignment::of_text(py, found, &units, frame_shift)).collect()
    }

    fn stream(&self, options: &Bound<'_, PyDict>) -> PyResult<TransducerSearchStream> {
        Ok(TransducerSearchStream(Some(self.decoder(options)?.stream())))
    }
}

impl TransducerSearch {
    fn decoder(&self, options: &Bound<'_, PyDict>) -> PyResult<TransducerDecoder> {
        refuse_other_options(options)?;
        TransducerDecoder::of_scorer(configured(&self.scorer, options)?, self.steps)
            .or_raise(options.py())
    }
}

/// Refuses the options that only the CTC search, or only the constructor, takes.
fn refuse_other_options(options: &Bound<'_, PyDict>) -> PyResult<()> {
    if options.contains("max_symbols")? {
        return Err(PyTypeError::new_err("max_symbols is set when a TransducerDecoder is made"));
    }
    for name in ["logits", "min_token_score"] {
        if options.get_item(name)?.is_some_and(|value| !value.is_none()) {
            return Err(PyTypeError::new_err(format!(
                "{name} is not an option of a TransducerDecoder"
            )));
        }
    }
    Ok(())
}

/// It is `None` once it has finished or failed.
#[pyclass(module = "ctcgraph._native")]
pub(crate) struct TransducerSearchStream(Option<TransducerStream>);

fn ended() -> PyErr {
    PyValueError::new_err(
        "this stream has finished or failed; start another with the decoder's stream()",
    )
}

#[pymethods]
impl TransducerSearchStream {
    fn feed(&mut self, py: Python<'_>, network: Py<PyAny>, frames: usize) -> PyResult<()> {
        let stream = self.0.take().ok_or_else(ended)?;
        self.0 = Some(brief(py, || stream.feed(&mut Network::new(network), frames))?);
        Ok(())
    }

    #[getter]
    fn frames(&self) -> PyResult<usize> {
        self.0.as_ref().map(TransducerStream::frames).ok_or_else(ended)
    }

    fn partial<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Found::SPELLED.convert(py, &self.0.as_ref().ok_or_else(ended)?.partial())
    }

    fn finish<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Found::SPELLED.convert(py, &self.0.take().ok_or_else(ended)?.finish())
    }
}
