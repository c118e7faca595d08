//! Lattices as Kaldi's text archives, HTK's Standard Lattice Format (SLF), and pictures.

use std::fmt::Write as _;
use std::io::Write;

use super::draw::{Captions, dot, svg};
use super::error::check_field;
use super::{AlignmentView, FormatError, Symbols};
use crate::search::WordLattice;
use crate::{EPSILON, Label, Lattice, NOT_FINAL, Result};

/// A [`Lattice`], to be written.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct LatticeView<'a> {
    lattice: &'a Lattice,
}

impl<'a> LatticeView<'a> {
    /// Views `lattice`.
    pub fn new(lattice: &'a Lattice) -> Self {
        Self { lattice }
    }

    /// Writes an entry of a Kaldi text archive, with an arc for each frame. As in `HLG.fst`, an input
    /// label is a class plus one. A weight is the graph cost and the acoustic cost.
    ///
    /// # Errors
    /// Fails if `key` is empty or has white space, a word has the id 0, or writing to `out` fails.
    pub fn write_kaldi(&self, key: &str, mut out: impl Write) -> Result<()> {
        check_field(key, FormatError::UnfitForKaldi)?;
        let (fsa, cost) = (self.lattice.fsa(), |score: f32| 0.0 - score);
        if fsa.arcs().iter().any(|arc| arc.output == 0) {
            return Err(FormatError::WordIdZero.into());
        }
        writeln!(out, "{key} ")?;
        for state in fsa.states() {
            for (position, arc) in fsa.numbered_arcs_from(state) {
                let (input, origin) =
                    (arc.input.wrapping_add(1), self.lattice.arcs()[position as usize]);
                let word = if arc.output == EPSILON { 0 } else { arc.output };
                let (graph, acoustic) = (cost(origin.graph_score), cost(origin.acoustic_score));
                writeln!(out, "{state}\t{}\t{input}\t{word}\t{graph},{acoustic}", arc.next)?;
            }
            if fsa.final_score(state) != NOT_FINAL {
                writeln!(out, "{state}\t{},0", cost(fsa.final_score(state)))?;
            }
        }
        Ok(writeln!(out)?)
    }

    /// Writes SLF, with a link for each word. `a` is its acoustic score and `l` its graph score, as
    /// natural logs. A node's time is the end of the frame that writes the word's label, and what
    /// follows the last word is a `!NULL` link. Such links also join the nodes of words that end alike,
    /// since HTK allows one word for each node. `frame_shift` is in seconds.
    ///
    /// # Errors
    /// Fails unless the frame shift is between 1e-7 and 1e4, if there would be more than 4 million
    /// word links, or if writing to `out` fails.
    pub fn write_slf(&self, key: &str, frame_shift: f64, mut out: impl Write) -> Result<()> {
        AlignmentView::check_frame_shift(frame_shift)?;
        let WordLattice { frames, links } = self.lattice.word_lattice()?.with_one_word_per_node();
        writeln!(out, "VERSION=1.0\nUTTERANCE={}\nlmscale=1.0 wdpenalty=0.0", htk_string(key))?;
        writeln!(out, "N={} L={}", frames.len(), links.len())?;
        for (node, frame) in frames.into_iter().enumerate() {
            writeln!(out, "I={node} t={}", AlignmentView::time_of(frame, frame_shift))?;
        }
        for (number, link) in links.iter().enumerate() {
            let (word, a, l) = (self.slf_word(link.word), link.scores.acoustic, link.scores.graph);
            writeln!(out, "J={number} S={} E={} W={word} a={a:.4} l={l:.4}", link.from, link.to)?;
        }
        Ok(())
    }

    /// Draws the [word graph](Lattice::word_graph) as SVG.
    ///
    /// # Errors
    /// Fails if that graph is too large to draw.
    pub fn to_svg(&self) -> Result<String> {
        self.draw(svg)
    }

    /// Describes the [word graph](Lattice::word_graph) in Graphviz's DOT language.
    ///
    /// # Errors
    /// Fails if that graph is too large to draw.
    pub fn to_dot(&self) -> Result<String> {
        self.draw(dot)
    }

    fn draw(&self, draw: fn(Captions<'_>) -> Result<String>) -> Result<String> {
        let words = self.lattice.decoder().words().map(Symbols::of_words);
        // This allows some 20,000 arcs, which is already more than anyone can read.
        let graph = self.lattice.word_graph_within(Some(200_000))?;
        draw(Captions::of_acceptor(&graph, words.as_ref()))
    }

    fn slf_word(&self, word: Label) -> String {
        match self.lattice.decoder().words().and_then(|words| words.symbol(word)) {
            Some(name) => htk_string(name),
            None if word == EPSILON => "!NULL".into(),
            None => word.to_string(),
        }
    }
}

/// Escapes what HTK would take for a quote, an escape or the end of a field.
fn htk_string(text: &str) -> String {
    let mut escaped = String::new();
    for (position, character) in text.char_indices() {
        if character.is_whitespace() || character.is_control() {
            let bytes = &text.as_bytes()[position..][..character.len_utf8()];
            bytes.iter().for_each(|byte| _ = write!(escaped, "\\{byte:03o}"));
        } else {
            let needs_escape =
                character == '\\' || position == 0 && matches!(character, '"' | '\'');
            escaped.extend(needs_escape.then_some('\\').into_iter().chain([character]));
        }
    }
    escaped
}
