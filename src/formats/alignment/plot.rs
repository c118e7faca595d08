//! The scores as a heat map, with the path and the words over them.

use std::collections::BTreeSet;

use unicode_width::UnicodeWidthStr;

use super::AlignmentView;
use crate::formats::FormatError;
use crate::formats::draw::escape_xml;
use crate::{Label, Result, WILDCARD};

const FRAME: f64 = 6.0;
const ROW: f64 = 13.0;
/// The width of a narrow character.
const COLUMN: f64 = 6.7;
const TOP: f64 = 28.0;
/// A class this far below its frame's best is left white.
const RANGE: f32 = 8.0;

impl AlignmentView<'_> {
    /// Plots the `scores` that were aligned, a row of `classes` for each frame, as SVG. It has a
    /// row for each class that is on the path or has the highest score in some frame.
    ///
    /// # Errors
    /// Fails if `scores` do not have one row for each frame of the path, or lack a class on the
    /// path.
    pub fn to_svg(&self, scores: &[f32], classes: usize) -> Result<String> {
        let path = &self.alignment.path;
        let reads_a_class = |&label: &Label| label == WILDCARD || (label as usize) < classes;
        if classes == 0 || scores.len() != path.len() * classes || !path.iter().all(reads_a_class) {
            return Err(FormatError::UnfitScores.into());
        }
        let best =
            |frame: &[f32]| (0..classes).fold(0, |a, b| if frame[b] > frame[a] { b } else { a });
        let peaks: Vec<usize> = scores.chunks_exact(classes).map(best).collect();
        let shown = path.iter().copied().chain(peaks.iter().map(|&class| class as Label));
        let rows: Vec<Label> = shown.collect::<BTreeSet<_>>().into_iter().collect();
        let names: Vec<String> = rows.iter().map(|&label| self.token_name(label)).collect();

        let left = names.iter().map(|name| name.width()).max().unwrap_or(0) as f64 * COLUMN + 14.0;
        let x = |frame: usize| left + frame as f64 * FRAME;
        let y = |row: usize| TOP + row as f64 * ROW;
        let bottom = y(rows.len());
        let text = |x: f64, y: f64, anchor: &str, text: &str| {
            format!(
                "<text x=\"{x:.1}\" y=\"{y}\" text-anchor=\"{anchor}\">{}</text>\n",
                escape_xml(text)
            )
        };
        let rect = |frames: (usize, usize), y: f64, height: f64, paint: &str| {
            let (x, width) = (x(frames.0), x(frames.1) - x(frames.0));
            format!(
                "<rect x=\"{x:.1}\" y=\"{y}\" width=\"{width:.1}\" height=\"{height}\" {paint}/>\n"
            )
        };

        let mut body = String::new();
        for word in &self.alignment.words {
            let paint = if word.wildcard { "fill=\"#ffebe9\"" } else { "fill=\"#fff8c5\"" };
            body += &rect((word.start, word.end), 6.0, bottom - 6.0, paint);
            body += &text(x(word.start).midpoint(x(word.end)), TOP - 8.0, "middle", &word.word);
        }
        for (row, (&label, name)) in rows.iter().zip(&names).enumerate() {
            body += &text(left - 5.0, y(row + 1) - 3.0, "end", name);
            for (t, (frame, &peak)) in scores.chunks_exact(classes).zip(&peaks).enumerate() {
                let shade =
                    frame.get(label as usize).map(|score| 1.0 + (score - frame[peak]) / RANGE);
                if let Some(shade) = shade.filter(|&shade| shade > 0.05) {
                    body += &rect(
                        (t, t + 1),
                        y(row),
                        ROW,
                        &format!("fill=\"#0969da\" opacity=\"{shade:.2}\""),
                    );
                }
            }
        }
        let mut start = 0;
        for run in path.chunk_by(|a, b| a == b) {
            let row = rows.partition_point(|&label| label < run[0]);
            let paint = "fill=\"none\" stroke=\"#cf222e\" stroke-width=\"1.5\"";
            body += &rect((start, start + run.len()), y(row), ROW, paint);
            start += run.len();
        }
        let unit = if self.frame_shift.is_some() { " s" } else { "" };
        for frame in (0..=path.len()).step_by(25) {
            body += &format!("<path d=\"M{:.1} {bottom}v5\" stroke=\"black\"/>\n", x(frame));
            body +=
                &text(x(frame), bottom + 17.0, "middle", &format!("{}{unit}", self.time(frame)));
        }

        let (width, height) = ((x(path.len()) + 30.0).ceil(), bottom + 26.0);
        Ok(format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" font-family=\"monospace\" font-size=\"11\">\n\
             <rect width=\"{width}\" height=\"{height}\" fill=\"white\"/>\n{body}</svg>\n"
        ))
    }
}
