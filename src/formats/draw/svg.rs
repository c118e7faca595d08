//! An arc diagram: the states lie on a line in order, loops and arcs back go above it, and arcs
//! that skip ahead go below. That suits training graphs, and needs no search for a layout.

use std::collections::BTreeMap;

use unicode_width::UnicodeWidthStr;

use super::{Captions, escape_xml};
use crate::formats::Symbols;
use crate::{Fsa, Result, StateId};

const RADIUS: f64 = 17.0;
const LINE_HEIGHT: f64 = 15.0;
/// The width of a narrow character in the 12 px monospace font.
const COLUMN: f64 = 7.3;
const LOOP_HEIGHT: f64 = 44.0;
const MARGIN: f64 = 10.0;

const PREAMBLE: &str = r##"<defs><marker id="head" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto"><path d="M0 0L8 4L0 8z" fill="#57606a"/></marker></defs>"##;

/// Draws `fsa` as SVG, without Graphviz. A side without symbols shows its ids.
///
/// # Errors
/// Fails if a label is missing from the symbols given for its side.
pub fn to_svg(fsa: &Fsa, inputs: Option<&Symbols>, outputs: Option<&Symbols>) -> Result<String> {
    svg(Captions::new(fsa, inputs, outputs))
}

pub(in crate::formats) fn svg(captions: Captions<'_>) -> Result<String> {
    let fsa = captions.fsa;
    // Arcs between the same two states share one curve.
    let mut curves: BTreeMap<(StateId, StateId), Vec<String>> = BTreeMap::new();
    for (source, arc) in fsa.arcs_with_sources() {
        curves.entry((source, arc.next)).or_default().push(captions.of_arc(&arc)?);
    }
    let widest = curves.values().flatten().map(|caption| caption.width()).max().unwrap_or(0);
    let loops = curves.iter().filter(|((source, next), _)| source == next);
    let loop_lines = loops.map(|(_, lines)| lines.len()).max().unwrap_or(0);
    let mut canvas = Canvas {
        spacing: 2.0 * RADIUS + widest as f64 * COLUMN + 18.0,
        above_loops: LOOP_HEIGHT + loop_lines as f64 * LINE_HEIGHT,
        top: -RADIUS,
        bottom: RADIUS,
        body: String::new(),
    };
    for (&(source, next), lines) in &curves {
        canvas.curve(source, next, lines);
    }
    for state in fsa.states() {
        canvas.state(state, &captions.of_state(state), captions.is_final(state));
    }
    let title_width =
        captions.title.map_or(0.0, |title| title.width() as f64 * COLUMN + 2.0 * MARGIN);
    let width = (fsa.num_states().max(1) as f64 * canvas.spacing).max(title_width).ceil();
    if let Some(title) = captions.title {
        canvas.bottom += 1.5 * LINE_HEIGHT;
        canvas.text(width / 2.0, canvas.bottom, title);
    }
    Ok(canvas.finish(width))
}

/// The states lie at y = 0.
struct Canvas {
    spacing: f64,
    /// The height that clears every loop and its caption.
    above_loops: f64,
    top: f64,
    bottom: f64,
    body: String,
}

impl Canvas {
    fn x(&self, state: StateId) -> f64 {
        (f64::from(state) + 0.5) * self.spacing
    }

    fn state(&mut self, state: StateId, caption: &str, is_final: bool) {
        let x = self.x(state);
        let width = if state == 0 { 2.5 } else { 1.2 };
        for radius in [RADIUS, RADIUS - 3.5].into_iter().take(1 + usize::from(is_final)) {
            self.body += &format!(
                "<circle cx=\"{x:.1}\" r=\"{radius}\" fill=\"#ddf4ff\" stroke=\"#0969da\" \
                 stroke-width=\"{width}\"/>\n"
            );
        }
        self.text(x, 4.0, caption);
    }

    fn curve(&mut self, source: StateId, next: StateId, lines: &[String]) {
        let (from, to) = (self.x(source), self.x(next));
        let block = lines.len() as f64 * LINE_HEIGHT;
        let rise = 14.0 * f64::from(source.abs_diff(next)).sqrt();
        // The horizontal and vertical offsets of the ends from their states, the extra horizontal
        // offset of the control points, the height of the apex, and the top of the caption.
        let (side, end, spread, apex, caption_top) = match i64::from(next) - i64::from(source) {
            0 => (-8.0, -15.0, -12.0, -LOOP_HEIGHT, -LOOP_HEIGHT - block),
            1 => (RADIUS, 0.0, 0.0, 0.0, -block - 1.0),
            2.. => (8.0, 15.0, 18.0, 22.0 + rise, 22.0 + rise),
            _ => (-15.0, -8.0, -12.0, -self.above_loops - rise, -self.above_loops - rise - block),
        };
        // A cubic curve gets three quarters of the way to its control points.
        let control = end + (apex - end) / 0.75;
        let (start, stop) = (from + side, to - side);
        self.body += &format!(
            "<path d=\"M{start:.1} {end}C{:.1} {control:.1} {:.1} {control:.1} {stop:.1} {end}\" \
             fill=\"none\" stroke=\"#57606a\" marker-end=\"url(#head)\"/>\n",
            start + spread,
            stop - spread,
        );
        for (row, line) in (1..).zip(lines) {
            self.text(from.midpoint(to), caption_top + f64::from(row) * LINE_HEIGHT - 4.0, line);
        }
        self.top = self.top.min(caption_top);
        self.bottom = self.bottom.max(caption_top + block);
    }

    fn text(&mut self, x: f64, y: f64, text: &str) {
        self.body += &format!("<text x=\"{x:.1}\" y=\"{y:.1}\">{}</text>\n", escape_xml(text));
    }

    fn finish(self, width: f64) -> String {
        let top = (self.top - MARGIN).floor();
        let height = (self.bottom + MARGIN - top).ceil();
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 {top} {width} {height}\" font-family=\"monospace\" font-size=\"12\" \
             text-anchor=\"middle\">\n{PREAMBLE}\n\
             <rect y=\"{top}\" width=\"{width}\" height=\"{height}\" fill=\"white\"/>\n{}</svg>\n",
            self.body
        )
    }
}
