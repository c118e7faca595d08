//! An acoustic model's output in a NumPy array, and everything that is computed from it.

use ctcgraph::formats::AlignmentView;
use ctcgraph::pipeline::Recognizer;
use ctcgraph::{
    AlignOptions, Emissions, Float, Label, Layout, ModelOutput, Recognition, SegmentOptions,
    TokenizerOptions,
};
use numpy::{Element, PyArray1};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::alignment::Alignment;
use super::criterion::Criterion;
use super::gradient;
use super::source::Source;
use crate::convert::{Array, floats, integers, texts, whole};
use crate::error::{OrRaise, warn};
use crate::fsa::batch::FsaVec;
use crate::graph::GraphCompiler;
use crate::lexicon::symbols::model_units;
use crate::lexicon::tokenizer::Tokenizer;
use crate::lexicon::vocabulary::table_options;
use crate::search::lattice::Lattice;
use crate::search::lattice::{warn_of, warnings_of};
use crate::search::ngram::LmDecoder;
use crate::search::options::graph_options;
use crate::search::wfst::Decoder;
use crate::search::{hypothesis, segments};
use crate::work::work;

/// Something that exists in both precisions.
pub(crate) enum Precision<Single, Double> {
    Single(Single),
    Double(Double),
}

/// Evaluates an expression, which is compiled for each precision, on what `$value` holds.
macro_rules! either {
    ($value:expr, |$inner:ident| $body:expr) => {
        match $value {
            Precision::Single($inner) => $body,
            Precision::Double($inner) => $body,
        }
    };
}

/// As [`either`], and keeps the precision.
macro_rules! map {
    ($value:expr, |$inner:ident| $body:expr) => {
        match $value {
            Precision::Single($inner) => Precision::Single($body),
            Precision::Double($inner) => Precision::Double($body),
        }
    };
}

pub(crate) use {either, map};

pub(crate) fn layout(time_first: bool) -> Layout {
    if time_first { Layout::TimeFirst } else { Layout::BatchFirst }
}

pub(crate) fn other_precision() -> PyErr {
    PyTypeError::new_err("the scores and the loss differ in precision")
}

/// An array of utterances, frames and classes, with the number of frames of each utterance.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct Scores {
    pub(crate) array: Precision<Source<f32>, Source<f64>>,
    lengths: Option<Vec<usize>>,
}

/// The losses of a batch, and what their gradient needs.
#[pyclass(module = "ctcgraph._native", frozen)]
pub(crate) struct Loss(Precision<ctcgraph::Loss<f32>, ctcgraph::Loss<f64>>);

#[pymethods]
impl Loss {
    #[getter]
    fn values<'py>(&self, py: Python<'py>) -> Array<'py, f64> {
        PyArray1::from_slice(py, either!(&self.0, |loss| loss.values()))
    }
}

#[pymethods]
impl Scores {
    #[new]
    fn new(array: Bound<'_, PyAny>, lengths: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let array = match Source::new(&array) {
            Ok(single) => Precision::Single(single),
            Err(_) => Precision::Double(Source::new(&array)?),
        };
        Ok(Self {
            array,
            lengths: lengths.map(|lengths| integers("lengths", lengths)).transpose()?,
        })
    }

    fn loss(&self, py: Python<'_>, criterion: &Criterion) -> PyResult<Loss> {
        Ok(Loss(map!(&self.array, |array| {
            self.work(py, array, |scores| criterion.inner().loss(scores))?
        })))
    }

    /// The gradient of the weighted sum of the losses, in a flat array that NumPy takes over.
    fn gradient<'py>(
        &self,
        loss: &Loss,
        weights: &Bound<'py, PyAny>,
        time_first: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        match (&self.array, &loss.0) {
            (Precision::Single(array), Precision::Single(loss)) => {
                self.weighted_gradient(array, loss, weights, layout(time_first))
            }
            (Precision::Double(array), Precision::Double(loss)) => {
                self.weighted_gradient(array, loss, weights, layout(time_first))
            }
            _ => Err(other_precision()),
        }
    }

    fn align(
        &self,
        py: Python<'_>,
        graphs: &FsaVec,
        logits: Option<bool>,
        open_ends: bool,
        #[pyo3(from_py_with = whole)] blank: Label,
        frame_shift: Option<f64>,
    ) -> PyResult<Vec<Alignment>> {
        let options = AlignOptions::default().open_ends(open_ends).blank(blank);
        let output = ModelOutput::with_blank(graphs.inner.blank().unwrap_or(blank)).logits(logits);
        let found = either!(&self.array, |array| {
            self.work(py, array, |scores| {
                output.read(scores, |scores, logits| {
                    ctcgraph::align(&graphs.inner, scores, options.logits(logits))
                })
            })?
        });
        Alignment::all(py, found, graphs, frame_shift)
    }

    fn segment<'py>(
        &self,
        units: &Bound<'py, PyAny>,
        sentences: &Bound<'py, PyAny>,
        logits: Option<bool>,
        #[pyo3(from_py_with = whole)] padding: usize,
        min_confidence: Option<f64>,
        frame_shift: Option<f64>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (py, sentences) = (units.py(), texts(sentences)?);
        let tokenizer = match units.cast::<GraphCompiler>() {
            Ok(compiler) => compiler.get().inner.tokenizer(),
            Err(_) => units.cast::<Tokenizer>()?.get().inner(py)?,
        };
        let frame_shift = frame_shift.or(tokenizer.frame_shift());
        warn(py, tokenizer.warning())?;
        let empty = ctcgraph::Alignment::default();
        frame_shift
            .map(|it| AlignmentView::new(&empty).frame_shift(it))
            .transpose()
            .or_raise(py)?;
        let options = SegmentOptions::default().logits(logits).padding(padding);
        let options = min_confidence.into_iter().fold(options, SegmentOptions::min_confidence);
        let found = either!(&self.array, |array| {
            self.work(py, array, |scores| {
                ctcgraph::segment(tokenizer, &sentences, scores, options)
            })?
        });
        warn(py, found.unknowns.as_ref())?;
        warn(py, &found.warnings)?;
        segments::to_python(py, &found.segments, frame_shift)
    }

    fn decode<'py>(
        &self,
        decoder: &Decoder,
        options: &Bound<'py, PyDict>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (py, options) = (options.py(), graph_options(options)?);
        let found = either!(&self.array, |array| {
            self.work(py, array, |scores| ctcgraph::decode(&decoder.inner, scores, &options))?
        });
        warn_of(py, warnings_of(found.iter().flat_map(|found| &found.lattice)))?;
        found
            .into_iter()
            .map(|found| hypothesis::of_path(py, found, decoder.inner.words()))
            .collect()
    }

    fn lattices(&self, decoder: &Decoder, options: &Bound<'_, PyDict>) -> PyResult<Vec<Lattice>> {
        let (py, options) = (options.py(), graph_options(options)?);
        let found = either!(&self.array, |array| {
            self.work(py, array, |scores| ctcgraph::lattices(&decoder.inner, scores, &options))?
        });
        warn_of(py, warnings_of(found.iter()))?;
        Ok(found.into_iter().map(Lattice).collect())
    }

    fn decode_with_lm<'py>(
        &self,
        decoder: &LmDecoder,
        options: &Bound<'py, PyDict>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let found = self.recognize(decoder, options)?;
        found.iter().map(|found| hypothesis::of_text(options.py(), found)).collect()
    }

    /// Each utterance's n-best list in pyctcdecode's shape, which costs far less to make than a list
    /// of `Hypothesis`.
    fn decode_beams<'py>(
        &self,
        decoder: &LmDecoder,
        options: &Bound<'py, PyDict>,
    ) -> PyResult<Vec<Vec<Bound<'py, PyAny>>>> {
        let found = self.recognize(decoder, options)?;
        found.iter().map(|found| hypothesis::beams(options.py(), found)).collect()
    }

    fn decode_greedy<'py>(
        &self,
        py: Python<'py>,
        #[pyo3(from_py_with = whole)] blank: Label,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let found = either!(&self.array, |array| {
            self.work(py, array, |scores| ctcgraph::decode_greedy(scores, blank))?
        });
        found.into_iter().map(|found| hypothesis::of_path(py, found, None)).collect()
    }

    fn transcribe(
        &self,
        py: Python<'_>,
        tokens: &Bound<'_, PyAny>,
        blank: Option<String>,
        #[pyo3(from_py_with = whole)] blank_id: Option<Label>,
        language: Option<String>,
        delimiter: Option<String>,
    ) -> PyResult<Vec<String>> {
        let has_options =
            blank.is_some() || blank_id.is_some() || language.is_some() || delimiter.is_some();
        let options = table_options(blank, blank_id, language)?;
        let options = delimiter.into_iter().fold(options, TokenizerOptions::delimiter);
        let recognizer = match tokens.cast::<Tokenizer>() {
            Ok(_) if has_options => {
                return Err(PyTypeError::new_err("a Tokenizer has its own options"));
            }
            Ok(tokenizer) => Recognizer::greedy(tokenizer.get().inner(py)?),
            Err(_) => {
                let columns = either!(&self.array, |array| array.view(py)?.shape()[2]);
                let units = model_units(tokens, &options)?.with_columns(Some(columns));
                Recognizer::greedy(&ctcgraph::Tokenizer::new(units, &options).or_raise(py)?)
            }
        };
        let found = either!(&self.array, |array| {
            self.work(py, array, |scores| recognizer.recognize(scores))?
        });
        Ok(found.iter().map(|found| found.text()).collect())
    }
}

impl Scores {
    fn recognize(
        &self,
        decoder: &LmDecoder,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<Vec<Recognition>> {
        let (py, decoder) = (options.py(), decoder.configured(options)?);
        let name = |utterance| format!("utterance {utterance}");
        let (found, warnings) = either!(&self.array, |array| {
            self.work(py, array, |scores| {
                Ok((decoder.decode(scores)?, decoder.input_warnings(scores, name)))
            })?
        });
        warn(py, warnings).map(|()| found)
    }

    pub(crate) fn arc_counts(
        &self,
        py: Python<'_>,
        graphs: &ctcgraph::FsaVec,
    ) -> PyResult<Vec<ctcgraph::ArcCounts>> {
        either!(&self.array, |array| self
            .work(py, array, |scores| ctcgraph::arc_counts(graphs, scores)))
    }

    /// Runs `job` on a view of `source`, which is not copied.
    pub(crate) fn work<F: Float + Element, T: Send>(
        &self,
        py: Python<'_>,
        source: &Source<F>,
        job: impl FnOnce(&Emissions<'_, F>) -> ctcgraph::Result<T> + Send,
    ) -> PyResult<T> {
        let emissions = source.view(py)?;
        work(py, || match &self.lengths {
            Some(lengths) => job(&emissions.with_lengths(lengths)?),
            None => job(&emissions),
        })
    }

    fn weighted_gradient<'py, F: Float + Element>(
        &self,
        array: &Source<F>,
        loss: &ctcgraph::Loss<F>,
        weights: &Bound<'py, PyAny>,
        layout: Layout,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, weights) = (weights.py(), floats("weights", weights)?);
        let len = array.view(py)?.shape().iter().product();
        let spare = gradient::take_spare(py, len);
        let memory = self.work(py, array, |scores| match spare {
            Some(mut memory) => {
                loss.write_gradient(scores, &weights, layout, &mut memory[..len]).map(|()| memory)
            }
            None => loss.weighted_gradient(scores, &weights, layout),
        })?;
        gradient::lend(py, memory, len)
    }
}
