//! Pictures of a graph.

mod dot;
mod svg;

pub(super) use dot::dot;
pub use dot::to_dot;
pub(super) use svg::svg;
pub use svg::to_svg;

use super::{FormatError, Symbols};
use crate::{Arc, EPSILON, Fsa, Label, StateId, WILDCARD};

/// The texts on a picture. Labels are shown by name where a side has symbols.
#[derive(Clone, Copy)]
pub(super) struct Captions<'a> {
    fsa: &'a Fsa,
    inputs: Option<&'a Symbols>,
    outputs: Option<&'a Symbols>,
    shows_outputs: bool,
    /// If there are any, an arc's input label is the position of its caption here.
    texts: &'a [String],
    title: Option<&'a str>,
}

impl<'a> Captions<'a> {
    fn new(fsa: &'a Fsa, inputs: Option<&'a Symbols>, outputs: Option<&'a Symbols>) -> Self {
        Self { fsa, inputs, outputs, shows_outputs: true, texts: &[], title: None }
    }

    /// Each label is shown once.
    pub(super) fn of_acceptor(fsa: &'a Fsa, symbols: Option<&'a Symbols>) -> Self {
        Self { shows_outputs: false, ..Self::new(fsa, symbols, symbols) }
    }

    /// `input:output/score`, omitting a score of 0.
    fn of_arc(self, arc: &Arc) -> Result<String, FormatError> {
        if let Some(text) = self.texts.get(arc.input as usize) {
            return Ok(with_score(text.clone(), arc.score));
        }
        let (input, output) = (name(self.inputs, arc.input)?, name(self.outputs, arc.output)?);
        let labels = if self.shows_outputs { format!("{input}:{output}") } else { input };
        Ok(with_score(labels, arc.score))
    }

    /// `state/final score`, omitting a score of 0.
    fn of_state(self, state: StateId) -> String {
        let score = Some(self.fsa.final_score(state)).filter(|score| score.is_finite());
        with_score(state.to_string(), score.unwrap_or(0.0))
    }

    fn is_final(self, state: StateId) -> bool {
        self.fsa.final_score(state).is_finite()
    }
}

/// The DOT and the SVG of a graph whose input labels are positions in `texts`.
///
/// # Errors
/// It has none of its own.
#[doc(hidden)]
pub fn captioned(
    fsa: &Fsa,
    texts: &[String],
    title: Option<&str>,
) -> crate::Result<(String, String)> {
    let captions = Captions { texts, title, ..Captions::new(fsa, None, None) };
    Ok((dot(captions)?, svg(captions)?))
}

fn name(symbols: Option<&Symbols>, label: Label) -> Result<String, FormatError> {
    Ok(match (label, symbols) {
        (EPSILON, _) => "ε".into(),
        (_, Some(symbols)) => symbols.name(label)?.into(),
        (WILDCARD, None) => "*".into(),
        (_, None) => label.to_string(),
    })
}

fn with_score(text: String, score: f32) -> String {
    if score == 0.0 { text } else { format!("{text}/{score:.3}") }
}

/// Escapes `text` for use inside an XML element.
pub(super) fn escape_xml(text: &str) -> String {
    let escape = |c: char| match c {
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        // XML cannot hold these at all.
        '\0'..'\x20' | '\u{fffe}' | '\u{ffff}' => c.escape_unicode().to_string(),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}
