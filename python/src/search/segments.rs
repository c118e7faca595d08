//! The results of `segment`, to Python and back for the writers.

use std::path::PathBuf;

use crate::error::OrRaise;
use ctcgraph::formats::CueLimits;
use ctcgraph::pipeline::{Job, SegmentFormat, SegmentWriter};
use ctcgraph::{Cue, DecodedWord, Hypothesis, Prose, Readings, Segment, Segmentation, WordSpan};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use std::num::NonZeroUsize;

use crate::convert::{self, as_dict, as_path, choice, texts, whole};
use crate::score::alignment::{RESULTS, word_spans};
use crate::work::work;

/// A `ctcgraph.Segment` for each sentence.
pub(crate) fn to_python<'py>(
    py: Python<'py>,
    segments: &[Segment],
    frame_shift: Option<f64>,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let class = py.import(RESULTS)?.getattr("Segment")?;
    let seconds = |frame: Option<usize>| Some(frame? as f64 * frame_shift?);
    let convert = |Segment { index, text, span, confidence, words, cue, .. }: &Segment| {
        let (start, end) = span.as_ref().map(|span| (span.start, span.end)).unzip();
        let words = word_spans(py, words, frame_shift)?;
        let cue = cue
            .as_ref()
            .map(|it| (it.milliseconds.start, it.milliseconds.end, it.is_vtt, &it.settings));
        class.call1((index, text, start, end, confidence, words, seconds(start), seconds(end), cue))
    };
    segments.iter().map(convert).collect()
}

#[derive(FromPyObject)]
pub(crate) struct GivenSegment {
    index: usize,
    text: String,
    start: Option<usize>,
    end: Option<usize>,
    confidence: f64,
    words: Vec<GivenWord>,
    #[pyo3(attribute("_cue"), default)]
    cue: Option<(u64, u64, bool, String)>,
}

#[derive(FromPyObject)]
struct GivenWord {
    word: String,
    start: usize,
    end: usize,
    score: f64,
    wildcard: bool,
}

impl From<GivenWord> for WordSpan {
    fn from(given: GivenWord) -> Self {
        let mut word = Self::default();
        GivenWord {
            word: word.word,
            start: word.start,
            end: word.end,
            score: word.score,
            wildcard: word.wildcard,
        } = given;
        word
    }
}

impl From<GivenSegment> for Segment {
    fn from(given: GivenSegment) -> Self {
        let mut segment = Self::default();
        (segment.index, segment.text) = (given.index, given.text);
        segment.span = given.start.zip(given.end).map(|(start, end)| start..end);
        segment.confidence = given.confidence;
        segment.cue = given.cue.map(|(start, end, is_vtt, settings)| Cue {
            milliseconds: start..end,
            is_vtt,
            settings,
        });
        segment.words = given.words.into_iter().map(Into::into).collect();
        segment
    }
}

#[pyfunction]
pub(crate) fn write_segments(
    py: Python<'_>,
    path: PathBuf,
    recordings: Vec<(String, Vec<GivenSegment>)>,
    format: Option<&str>,
    frame_shift: Option<f64>,
    are_many: bool,
    overwrite: bool,
    #[pyo3(from_py_with = whole)] limits: (Option<NonZeroUsize>, Option<NonZeroUsize>, Option<f64>),
) -> PyResult<()> {
    let (chars, lines, seconds) = limits;
    let limits = chars.into_iter().fold(CueLimits::default(), CueLimits::max_line_chars);
    let limits = seconds
        .into_iter()
        .fold(lines.into_iter().fold(limits, CueLimits::max_lines), CueLimits::max_cue_seconds);
    let format = format.map_or(Ok(SegmentFormat::of_path(&path)), |name| choice("format", name))?;
    work(py, || {
        let job = Job::new("segment").overwrite(overwrite);
        let mut writer =
            SegmentWriter::new(&job, format, &path, frame_shift, are_many)?.cue_limits(limits)?;
        for (key, segments) in recordings {
            let mut segmentation = Segmentation::default();
            segmentation.segments = segments.into_iter().map(Into::into).collect();
            writer.write(&key, &segmentation)?;
        }
        writer.close().and_then(|_| job.commit())
    })
}

/// The sentences of a search's words, each of which has its span and its confidence.
#[pyfunction]
#[allow(clippy::type_complexity, reason = "it is Python's tuple")]
pub(crate) fn hypothesis_segments(
    py: Python<'_>,
    words: Vec<(String, Option<(usize, usize)>, Option<f32>)>,
    frame_shift: f64,
) -> PyResult<Vec<Bound<'_, PyAny>>> {
    let mut found = Hypothesis::default();
    for (text, span, confidence) in words {
        let mut word = DecodedWord::default();
        (word.word, word.span, word.confidence) =
            (text, span.map(|(start, end)| start..end), confidence);
        found.words.push(word);
    }
    to_python(py, &found.to_segmentation(frame_shift).or_raise(py)?.segments, Some(frame_shift))
}

/// A whole text, the `Path` of one, or its sentences.
pub(crate) fn prose(text: &Bound<'_, PyAny>, split: Option<&str>) -> PyResult<Prose> {
    let (py, how) = (text.py(), choice("split", split.unwrap_or("auto"))?);
    if let Ok(text) = text.cast::<PyString>() {
        let text = text.to_cow()?;
        work(py, || Prose::new(&text, how))
    } else if let Some(path) = as_path(text)? {
        let encoding = convert::encoding("utf-8")?;
        work(py, || Prose::read(path, encoding, how))
    } else if split.is_some() {
        Err(PyTypeError::new_err("split is for one text, and a list is taken as the sentences"))
    } else {
        Ok(Prose::of_sentences(texts(text)?))
    }
}

/// The path of a list, or a dict from each word to one reading or to several.
pub(crate) fn readings(given: Option<&Bound<'_, PyAny>>) -> PyResult<Readings> {
    let Some(given) = given else { return Ok(Readings::default()) };
    if let Some(path) = as_path(given)? {
        let encoding = convert::encoding("utf-8")?;
        return work(given.py(), || Readings::read(path, encoding));
    }
    let Some(given) = as_dict(given)? else {
        return Err(PyTypeError::new_err("readings are a dict, or the path of a list"));
    };
    let mut pairs = Vec::new();
    for (written, spoken) in given {
        let written: String = written.extract()?;
        let all = spoken.extract().map(|one: String| vec![one]).or_else(|_| spoken.extract())?;
        pairs.extend(all.into_iter().map(|spoken| (written.clone(), spoken)));
    }
    Ok(pairs.into_iter().collect())
}
