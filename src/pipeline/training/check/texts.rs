//! Checks of transcripts.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{Checked, Problem, ProblemKind};
use crate::corpus::{Shape, Transcript};
use crate::pipeline::{PipelineWarning, Subsampling};
use crate::{Excerpt, GraphCompiler, Label, Place, Unknowns};

/// Twice the letter rate of the fastest speech. A text of at most this many units is never too
/// dense.
const MAX_UNITS_A_SECOND: usize = 50;
const MAX_SECONDS_A_UNIT: f64 = 10.0;
/// A quarter of an hour in letters: the limit where the duration is not known.
const MAX_UNITS: usize = 10_000;
const SHOWN_PLACES: usize = 3;

/// A transcript, with the key and shape of its features if it has any.
pub(super) struct Text<'a> {
    pub(super) key: &'a str,
    pub(super) transcript: &'a Transcript,
    pub(super) shape: Option<Shape>,
}

impl AsRef<str> for Text<'_> {
    fn as_ref(&self) -> &str {
        self.transcript.text()
    }
}

struct OovStats {
    first_key: String,
    count: u64,
    utterances: usize,
    places: Vec<String>,
}

pub(super) struct TextChecks {
    compiler: GraphCompiler,
    subsampling: Subsampling,
    frame_shift: Option<f64>,
    /// Whether the frame count of any utterance was available.
    has_frames: bool,
    unknowns: IndexMap<Box<str>, OovStats, RandomState>,
    /// The same units, for advice.
    all_unknowns: Unknowns,
}

impl TextChecks {
    pub(super) fn new(
        compiler: GraphCompiler,
        subsampling: Subsampling,
        frame_shift: Option<f64>,
    ) -> Self {
        let (has_frames, unknowns, all_unknowns) = Default::default();
        Self { compiler, subsampling, frame_shift, has_frames, unknowns, all_unknowns }
    }

    pub(super) fn check(&mut self, texts: &[Text<'_>], problems: &mut Vec<Problem>) {
        self.has_frames |= texts.iter().any(|text| self.frames_and_seconds(text).is_some());
        match (self.compiler.encode(texts), texts) {
            (Ok((ids, unknowns)), _) if unknowns.is_empty() => {
                problems.extend(
                    texts
                        .iter()
                        .zip(ids.iter())
                        .filter_map(|(text, ids)| self.check_length(text, ids)),
                );
            }
            (Ok((ids, unknowns)), [text]) => {
                for (unit, unknown) in unknowns.iter() {
                    let new = || OovStats {
                        first_key: text.key.into(),
                        count: 0,
                        utterances: 0,
                        places: vec![],
                    };
                    let stats = self.unknowns.entry(unit.into()).or_insert_with(new);
                    (stats.count, stats.utterances) =
                        (stats.count + unknown.count, stats.utterances + 1);
                    if stats.places.len() < SHOWN_PLACES {
                        stats.places.push(locate(text, Some(&unknown.first)).to_string());
                    }
                }
                self.all_unknowns.merge(unknowns, |place| place);
                problems.extend(self.check_length(text, &ids[0]));
            }
            (Err(error), [text]) => {
                let error = error.map_place(|place| locate(text, place.as_ref()));
                problems.push(Problem::of_error(Some(text.key), &error));
            }
            // A batch reports only the first occurrence of each problem, so check each text
            // separately.
            _ => texts.chunks(1).for_each(|text| self.check(text, problems)),
        }
    }

    /// The frames and the seconds of an utterance, from its features or else its manifest.
    fn frames_and_seconds(&self, text: &Text<'_>) -> Option<(usize, f64)> {
        match (text.shape, self.frame_shift) {
            (Some(Shape { frames, period: None, .. }), Some(shift)) => {
                Some((frames, frames as f64 * shift))
            }
            (Some(shape), _) => {
                Some((shape.frames, shape.frames as f64 * f64::from(shape.period_or_usual()) / 1e7))
            }
            (None, shift) => {
                let seconds = text.transcript.duration()?;
                Some(((seconds / shift?).round() as usize, seconds))
            }
        }
    }

    fn check_length(&self, text: &Text<'_>, target: &[Label]) -> Option<Problem> {
        let place = text.transcript.place();
        let problem =
            |kind, what: String| Some(Problem::new(text.key, kind, format!("{place}: {what}")));
        let (units, needed) = (target.len(), self.compiler.min_frames(target).max(1));
        let duration = self.frames_and_seconds(text);
        if let Some((frames, _)) = duration {
            let present = self.subsampling.output_frames(frames);
            if present < needed {
                let before = if present == frames {
                    String::new()
                } else {
                    format!(" ({frames} before subsampling)")
                };
                let what = format!("its graph needs {needed} frames, and it has {present}{before}");
                return problem(ProblemKind::TooFewFrames, what);
            }
        }
        let Some((_, seconds)) = duration.filter(|_| units > 0) else {
            let what = if units == 0 {
                "the text is empty".into()
            } else {
                format!("the text has {units} units")
            };
            return problem(ProblemKind::TextLength, what)
                .filter(|_| !(1..=MAX_UNITS).contains(&units));
        };
        let is_dense = units as f64 > MAX_UNITS_A_SECOND as f64 * seconds.max(1.0);
        let is_sparse = seconds > MAX_SECONDS_A_UNIT * units as f64;
        // Labels with times have been fitted to the frames, however many they are.
        let is_timed = !text.transcript.covered_frames(crate::corpus::USUAL_PERIOD).is_empty();
        let what = format!("the text has {units} units for {seconds:.2} seconds");
        problem(ProblemKind::TextLength, what).filter(|_| (is_dense || is_sparse) && !is_timed)
    }

    /// A problem for each OOV unit, the most frequent first.
    pub(super) fn finish(mut self, checked: &mut Checked) {
        if self.frame_shift.is_some() && !self.has_frames {
            checked.warn([PipelineWarning::UnusedFrameShift]);
        }
        checked.warn(self.all_unknowns.advice().map(PipelineWarning::OovAdvice));
        self.unknowns.sort_by(|_, a, _, b| b.count.cmp(&a.count));
        for (unit, OovStats { first_key, count, utterances, places }) in self.unknowns {
            let more = if utterances > places.len() {
                format!(" and in {} more utterances", utterances - places.len())
            } else {
                String::new()
            };
            let detail = format!("{} ×{count}, at {}{more}", Excerpt(&unit), places.join(", "));
            checked.problems.push(Problem::new(&first_key, ProblemKind::UnknownUnit, detail));
        }
    }
}

fn locate(text: &Text<'_>, place: Option<&Place>) -> Place {
    match place {
        Some(&Place::Text { offset, .. }) => text.transcript.place_of(offset),
        _ => text.transcript.place(),
    }
}
