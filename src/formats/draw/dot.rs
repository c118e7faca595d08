use super::Captions;
use crate::formats::Symbols;
use crate::{Fsa, Result};

/// Describes `fsa` in Graphviz's DOT language. A side without symbols shows its ids.
///
/// # Errors
/// Fails if a label is missing from the symbols given for its side.
pub fn to_dot(fsa: &Fsa, inputs: Option<&Symbols>, outputs: Option<&Symbols>) -> Result<String> {
    dot(Captions::new(fsa, inputs, outputs))
}

pub(in crate::formats) fn dot(captions: Captions<'_>) -> Result<String> {
    let fsa = captions.fsa;
    let mut dot = String::from("digraph {\n  rankdir=LR\n");
    dot.extend(captions.title.map(|title| format!("  label={}\n", quote(title))));
    for state in fsa.states() {
        let shape = if captions.is_final(state) { "doublecircle" } else { "circle" };
        let style = if state == 0 { "bold" } else { "solid" };
        let label = quote(&captions.of_state(state));
        dot += &format!("  {state} [label={label}, shape={shape}, style={style}]\n");
    }
    for (source, arc) in fsa.arcs_with_sources() {
        dot += &format!("  {source} -> {} [label={}]\n", arc.next, quote(&captions.of_arc(&arc)?));
    }
    Ok(dot + "}\n")
}

/// Graphviz expands both backslash sequences and entities in a label.
fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}
