//! The searches, as methods of `Scores`.

use crate::convert::whole;
use crate::error::{OrRaise, warn};
use crate::graph::{GraphCompiler, compiler, table_options};
use crate::lexicon::symbols::model_units;
use crate::lexicon::tokenizer::Tokenizer;
use crate::score::alignment::Alignment;
use crate::score::precision::Precision;
use crate::score::precision::either;
use crate::score::scores::Scores;
use crate::search::lattice::Lattice;
use crate::search::lattice::warn_of;
use crate::search::ngram::LmDecoder;
use crate::search::options::graph_options;
use crate::search::wfst::Decoder;
use crate::search::{hypothesis, segments};
use ctcgraph::formats::AlignmentView;
use ctcgraph::pipeline::{Recognizer, align_text};
use ctcgraph::{AlignOptions, Hypothesis, Label, SegmentOptions, TokenizerOptions};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::hypothesis::Found;

#[pymethods]
impl Scores {
    fn segment<'py>(
        &self,
        units: &Bound<'py, PyAny>,
        sentences: &Bound<'py, PyAny>,
        logits: Option<bool>,
        #[pyo3(from_py_with = whole)] padding: usize,
        min_confidence: Option<f64>,
        frame_shift: Option<f64>,
        split: Option<&str>,
        readings: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (py, text) = (
            units.py(),
            segments::prose(sentences, split)?.readings(segments::readings(readings)?),
        );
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
                ctcgraph::segment_text(tokenizer, &text, scores, options)
            })?
        });
        warn(py, found.unknowns.as_ref())?;
        warn(py, &found.warnings)?;
        segments::to_python(py, &found.segments, frame_shift)
    }

    fn align_text(
        &self,
        units: &Bound<'_, PyAny>,
        text: &str,
        readings: Option<&Bound<'_, PyAny>>,
        open_ends: bool,
        frame_shift: Option<f64>,
    ) -> PyResult<Alignment> {
        let (py, compiler, readings) =
            (units.py(), compiler(units)?, segments::readings(readings)?);
        let options = AlignOptions::default().open_ends(open_ends);
        let (found, unknowns) = either!(&self.array, |array| {
            self.work(py, array, |scores| align_text(&compiler, text, &readings, scores, options))?
        });
        warn(py, compiler.tokenizer().warning())?;
        warn(py, Some(unknowns).filter(|it| !it.is_empty()))?;
        Alignment::of_text(py, found, &compiler, frame_shift)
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
        warn_of(py, found.iter().map(|found| &found.warnings[..]))?;
        let source = Found::of_graph(&decoder.inner, options.makes_lattice());
        found.iter().map(|found| source.convert(py, found)).collect()
    }

    fn lattices(&self, decoder: &Decoder, options: &Bound<'_, PyDict>) -> PyResult<Vec<Lattice>> {
        let (py, options) = (options.py(), graph_options(options)?);
        let found = either!(&self.array, |array| {
            self.work(py, array, |scores| ctcgraph::lattices(&decoder.inner, scores, &options))?
        });
        warn_of(py, found.iter().map(ctcgraph::Lattice::warnings))?;
        Ok(found.into_iter().map(Lattice).collect())
    }

    fn decode_with_lm<'py>(
        &self,
        decoder: &LmDecoder,
        options: &Bound<'py, PyDict>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let found = self.recognize(decoder, options)?;
        found.iter().map(|found| Found::SPELLED.convert(options.py(), found)).collect()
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
        found.iter().map(|found| Found::TOKENS.convert(py, found)).collect()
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
            Ok(tokenizer) => Recognizer::from(tokenizer.get().inner(py)?.clone()),
            Err(_) => {
                let columns = either!(&self.array, |array| array.view(py)?.shape()[2]);
                let units = model_units(tokens, &options)?.with_columns(Some(columns));
                ctcgraph::Tokenizer::new(units, &options).or_raise(py)?.into()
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
    ) -> PyResult<Vec<Hypothesis>> {
        let (py, decoder) = (options.py(), decoder.configured(options)?);
        let name = |utterance| format!("utterance {utterance}");
        let (found, warnings) = either!(&self.array, |array| {
            self.work(py, array, |scores| {
                Ok((decoder.decode(scores)?, decoder.input_warnings(scores, name)))
            })?
        });
        warn(py, warnings).map(|()| found)
    }
}
