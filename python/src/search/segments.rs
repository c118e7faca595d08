//! The results of `segment`, to Python and back for the writers.

use std::path::PathBuf;

use ctcgraph::pipeline::{Job, SegmentFormat, SegmentWriter};
use ctcgraph::{Segment, Segmentation, WordSpan};
use pyo3::prelude::*;

use crate::convert::choice;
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
    let convert = |Segment { index, text, span, confidence, words, .. }: &Segment| {
        let (start, end) = span.as_ref().map(|span| (span.start, span.end)).unzip();
        let words = word_spans(py, words, frame_shift)?;
        class.call1((index, text, start, end, confidence, words, seconds(start), seconds(end)))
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
) -> PyResult<()> {
    let format = format.map_or(Ok(SegmentFormat::of_path(&path)), |name| choice("format", name))?;
    work(py, || {
        let job = Job::new("segment").overwrite(overwrite);
        let mut writer = SegmentWriter::new(&job, format, &path, frame_shift, are_many)?;
        for (key, segments) in recordings {
            let mut segmentation = Segmentation::default();
            segmentation.segments = segments.into_iter().map(Into::into).collect();
            writer.write(&key, &segmentation)?;
        }
        writer.close().and_then(|_| job.commit())
    })
}
