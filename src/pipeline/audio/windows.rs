//! Scoring a long recording window by window, in the memory of its scores.

use super::{AudioScorer, Samples};
use crate::Result;
use crate::corpus::Matrix;

/// Up to this length, the model reads a recording whole.
pub(super) const WHOLE_SECONDS: f64 = 30.0;
const WINDOW_SECONDS: f64 = 24.0;
/// Each window has at least a quarter of this as context.
const OVERLAP_SECONDS: f64 = 2.0;

impl AudioScorer {
    /// The outer error is the model's, and the inner one the audio's. `progress` gets the seconds done.
    pub(super) fn of_stream(
        &self,
        mut samples: Samples<'_>,
        mut progress: impl FnMut(f64),
    ) -> Result<Result<Matrix<f32>>> {
        let frames = |seconds| (self.samples(seconds) / self.hop).max(1);
        let (step, window) =
            (frames(WINDOW_SECONDS - OVERLAP_SECONDS), frames(WINDOW_SECONDS) * self.hop);
        let per_batch = ((self.model.batch_seconds() / WINDOW_SECONDS) as usize).max(1);
        let (whole, mut buffer) = (self.samples(WHOLE_SECONDS).max(window), Vec::new());
        let mut joined = Joined { has_features: self.transducer().is_some(), ..Joined::default() };
        loop {
            let goes_on = match self.fill(
                &mut buffer,
                &mut samples,
                whole + (per_batch - 1) * step * self.hop,
            ) {
                Ok(goes_on) => goes_on,
                Err(fault) => return Ok(Err(fault)),
            };
            let starts = (0..per_batch)
                .map(|at| at * step * self.hop)
                .take_while(|start| start + whole < buffer.len());
            let clips: Vec<_> = starts.map(|start| &buffer[start..start + window]).collect();
            let taken = clips.len() * step * self.hop;
            if !clips.is_empty() {
                self.run(&clips)?.iter().for_each(|scores| joined.append(scores, step));
            }
            buffer.drain(..taken);
            if !goes_on {
                joined.append(&self.run(&[&buffer])?[0], step);
                return Ok(Ok(Matrix::from_parts(
                    joined.scores.len() / joined.classes,
                    joined.classes,
                    joined.scores,
                )));
            }
            progress(joined.next_start as f64 * self.frame_shift());
        }
    }
}

#[derive(Default)]
struct Joined {
    scores: Vec<f32>,
    classes: usize,
    /// Whether the frames are those of a transducer's encoder, and so have no best class.
    has_features: bool,
    /// The frame at which the next window starts.
    next_start: usize,
}

impl Joined {
    /// Two windows may put a token a frame apart. So they are joined where both hold the same class for
    /// two frames, or where their features differ least, and no token can be lost or doubled.
    fn append(&mut self, window: &Matrix<f32>, step: usize) {
        let (classes, start) = (window.cols(), self.next_start);
        let overlap = (self.scores.len() / classes).saturating_sub(start).min(window.rows());
        let rows = |at: usize| [&self.scores[(start + at) * classes..][..classes], window.row(at)];
        let best = |at| rows(at).map(|row| (0..classes).max_by(|&a, &b| row[a].total_cmp(&row[b])));
        let is_calm = |&at: &usize| best(at) == best(at - 1) && best(at)[0] == best(at)[1];
        let distance = |&at: &usize| -> f32 {
            let pairs =
                [rows(at - 1), rows(at)].into_iter().flat_map(|[old, new]| old.iter().zip(new));
            pairs.map(|(old, new)| (old - new).powi(2)).sum()
        };
        let middle = (overlap / 4).max(1)..overlap * 3 / 4;
        let cut = match self.has_features {
            true => middle.min_by(|a, b| distance(a).total_cmp(&distance(b))),
            false => middle.filter(is_calm).min_by_key(|at| at.abs_diff(overlap / 2)),
        };
        let cut = cut.unwrap_or(overlap / 2);
        self.scores.resize((start + cut) * classes, 0.0);
        self.scores.extend_from_slice(&window.data()[cut * classes..]);
        (self.classes, self.next_start) = (classes, start + step);
    }
}
