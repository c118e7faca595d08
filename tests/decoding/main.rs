//! Language models, decoding graphs and the search.

#[path = "../common/mod.rs"]
mod common;

mod arpa;
mod audio;
#[cfg(feature = "cli")]
mod bad_input;
#[cfg(feature = "cli")]
mod commands;
mod estimate;
#[cfg(feature = "cli")]
mod estimate_commands;
#[cfg(feature = "cli")]
mod flags;
mod graphs;
mod labels;
mod lattices;
#[cfg(feature = "cli")]
mod lm_commands;
mod lm_search;
mod models;
mod ngram_models;
#[cfg(feature = "cli")]
mod prose;
#[cfg(feature = "cli")]
mod real_model;
#[cfg(feature = "cli")]
mod rescoring;
mod search;
mod segments;
mod streams;
#[cfg(feature = "cli")]
mod subtitles;

use std::io::Cursor;

use ctcgraph::{
    ArpaOptions, DecodeOptions, Decoder, Dropped, EPSILON, Emissions, Fsa, Grammar, Hypothesis,
    Input, Label, Result, decode,
};

/// kaldilm's result for this model is known.
const BIGRAM: &str = "\\data\\\nngram 1=4\nngram 2=3\n\n\\1-grams:\n-1\t</s>\n-99\t<s>\t-0.5\n\
                      -0.5\tA\t-0.25\n-1\tB\n\n\\2-grams:\n-0.25\t<s> A\n-0.5\tA B\n-0.75\tB </s>\n\n\\end\\\n";

fn read_arpa(text: &str, options: &ArpaOptions) -> Result<(Grammar, Vec<Dropped>)> {
    Grammar::read_arpa_from(Input::new("lm", Cursor::new(text.to_owned())), options, |_| ())
}

/// The best score with which `fsa` reads `labels`, by plain relaxation with no beam.
fn best_score(fsa: &Fsa, labels: &[Label]) -> f64 {
    best_total(fsa, labels.len(), |frame, label| if labels[frame] == label { 0.0 } else { NEVER })
}

const NEVER: f64 = f64::NEG_INFINITY;

fn best_total(fsa: &Fsa, frames: usize, emission: impl Fn(usize, Label) -> f64) -> f64 {
    use std::collections::BTreeMap;
    let mut best = BTreeMap::from_iter(fsa.states().take(1).map(|start| (start, 0.0)));
    let improve = |best: &mut BTreeMap<u32, f64>, state, score: f64| {
        let gains = score > best.get(&state).map_or(NEVER, |old| old + 1e-9);
        gains.then(|| best.insert(state, score)).is_some()
    };
    for frame in 0..=frames {
        let mut pending: Vec<_> = best.keys().copied().collect();
        while let Some(state) = pending.pop() {
            for arc in fsa.arcs_from(state).iter().filter(|arc| arc.input == EPSILON) {
                let score = best[&state] + f64::from(arc.score);
                pending.extend(improve(&mut best, arc.next, score).then_some(arc.next));
            }
        }
        if frame < frames {
            for (state, score) in std::mem::take(&mut best) {
                for arc in fsa.arcs_from(state).iter().filter(|arc| arc.input != EPSILON) {
                    let score = score + f64::from(arc.score) + emission(frame, arc.input);
                    improve(&mut best, arc.next, score);
                }
            }
        }
    }
    let total = |(state, score): (u32, f64)| score + f64::from(fsa.final_scores()[state as usize]);
    best.into_iter().map(total).fold(NEVER, f64::max)
}

#[track_caller]
fn assert_close(found: f64, expected: f64, what: impl std::fmt::Debug) {
    assert!(
        found == expected || (found - expected).abs() < 2e-3,
        "{found} != {expected}: {what:?}"
    );
}

fn exact() -> DecodeOptions {
    DecodeOptions::default().beam(f32::INFINITY).max_active(usize::MAX)
}

/// Scores of 0 along `path`, and `other` elsewhere.
fn peaked(path: &[Label], classes: usize, other: f32) -> Vec<f32> {
    let row = |&class| (0..classes).map(move |c| if c as Label == class { 0.0 } else { other });
    path.iter().flat_map(row).collect()
}

fn emissions(scores: &[f32], classes: usize) -> Emissions<'_, f32> {
    Emissions::new(scores, [1, scores.len() / classes, classes]).unwrap()
}

fn decode_one(
    decoder: &Decoder,
    scores: &[f32],
    classes: usize,
    options: &DecodeOptions,
) -> Hypothesis {
    decode(decoder, &emissions(scores, classes), options).unwrap().remove(0)
}

#[cfg(feature = "cli")]
impl common::Scratch {
    fn ctcgraph(&self, args: &str) -> common::Ran {
        self.run(env!("CARGO_BIN_EXE_ctcgraph"), args)
    }

    /// Writes a Kaldi archive in text, whose scores are peaked along each path.
    fn write_scores(&self, name: &str, classes: usize, paths: &[(&str, &[Label])]) {
        let matrix = |(key, path): &(&str, &[Label])| {
            let scores: Vec<_> = peaked(path, classes, -30.0).iter().map(f32::to_string).collect();
            let rows: Vec<_> = scores.chunks(classes).map(|row| row.join(" ")).collect();
            format!("{key} [\n{} ]\n", rows.join("\n"))
        };
        self.write(name, paths.iter().map(matrix).collect::<String>());
    }
}

/// A directory with tokens, a lexicon and [`BIGRAM`].
#[cfg(feature = "cli")]
fn scratch() -> common::Scratch {
    let dir = common::Scratch::new();
    dir.write("tokens.txt", "<blk> 0\na 1\nb 2\nsil 3\n");
    dir.write("lexicon.txt", "A a\nB b a b\n");
    dir.write("lm.arpa", BIGRAM);
    dir
}

#[cfg(feature = "cli")]
const HLG: &str = "hlg --tokens tokens.txt --lexicon lexicon.txt -o graph";
