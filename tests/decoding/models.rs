//! Small random lexicons and language models.

use std::collections::BTreeMap;
use std::f64::consts::LN_10;

use ctcgraph::{
    Arc, EPSILON, Fsa, Grammar, Label, Lexicon, NOT_FINAL, Silence, SymbolTable, Vocabulary,
};
use fastrand::Rng;

use crate::NEVER;
use crate::common::random_target;

/// Few classes make homophones and prefixes. Half of the lexicons have optional silence.
pub(crate) fn random_vocabulary(rng: &mut Rng, classes: Label, words: usize) -> Vocabulary {
    let blank = rng.u32(0..classes);
    let names: Vec<_> = (0..classes).map(|class| format!("t{class}")).collect();
    let mut entries = Vec::new();
    for word in (0..words).map(|word| format!("w{word}")) {
        for variant in 0..rng.usize(1..=2) {
            let len = rng.usize(1..=3);
            let tokens = random_target(rng, len, classes, blank);
            let units: Vec<_> =
                tokens.iter().map(|&token| names[token as usize].as_str()).collect();
            entries.push((word.clone(), units, if variant == 0 { 1.0 } else { 0.25 }));
        }
    }
    let entries = entries.iter().map(|(word, units, p)| (word.as_str(), units.clone(), *p));
    let lexicon = Lexicon::from_entries(entries).unwrap();
    let tokens = SymbolTable::from_symbols(names.clone()).unwrap();
    let silence = Silence::new(random_target(rng, 1, classes, blank)[0], 0.3).unwrap();
    let vocabulary = Vocabulary::new(&lexicon, tokens, blank, None).unwrap();
    vocabulary.with_silence(rng.bool().then_some(silence)).unwrap()
}

/// N-grams with their log10 probabilities and back-offs.
pub(crate) struct Ngrams {
    order: usize,
    entries: BTreeMap<Vec<String>, (f64, f64)>,
}

impl Ngrams {
    /// An n-gram may lack its suffix, as after pruning. Few scores make equal states.
    pub(crate) fn random(rng: &mut Rng, words: usize, order: usize) -> Self {
        let names = (0..words).map(|word| format!("w{word}")).chain(["</s>".into()]);
        let scores =
            |rng: &mut Rng| (-0.5 * f64::from(rng.u8(1..4)), 0.25 * f64::from(rng.i8(-2..2)));
        let unigrams = names.clone().chain(["<s>".into()]);
        let mut entries: BTreeMap<_, _> = unigrams.map(|word| (vec![word], scores(rng))).collect();
        for len in 1..order {
            let histories = entries.keys().filter(|h| h.len() == len && h[len - 1] != "</s>");
            for history in histories.cloned().collect::<Vec<_>>() {
                for word in names.clone() {
                    if rng.usize(0..=words) < 2 {
                        entries.insert([&history[..], &[word]].concat(), scores(rng));
                    }
                }
            }
        }
        Self { order, entries }
    }

    pub(crate) fn to_arpa(&self, rng: &mut Rng) -> String {
        let (mut header, mut body) = (String::from("\\data\\\n"), String::new());
        for len in 1..=self.order {
            let ngrams = self.entries.iter().filter(|(words, _)| words.len() == len);
            let line = |(words, (score, backoff)): (&Vec<String>, &(f64, f64))| {
                let backoff = if len < self.order { format!("\t{backoff}") } else { String::new() };
                format!("{score}\t{}{backoff}\n", words.join(" "))
            };
            let mut lines: Vec<_> = ngrams.map(line).collect();
            rng.shuffle(&mut lines);
            header += &format!("ngram {len}={}\n", lines.len());
            body += &format!("\n\\{len}-grams:\n{}", lines.concat());
        }
        header + &body + "\n\\end\\\n"
    }

    /// The best score of `rest` after `history`, where one may always back off.
    pub(crate) fn score(&self, history: &[String], rest: &[String]) -> f64 {
        let Some((word, later)) = rest.split_first() else { return 0.0 };
        let history = &history[history.len().saturating_sub(self.order - 1)..];
        let ngram = [history, std::slice::from_ref(word)].concat();
        let direct =
            self.entries.get(&ngram).map_or(NEVER, |e| e.0 * LN_10 + self.score(&ngram, later));
        let backoff = self.entries.get(history).map_or(0.0, |entry| entry.1 * LN_10);
        if history.is_empty() {
            direct
        } else {
            direct.max(backoff + self.score(&history[1..], rest))
        }
    }
}

/// An acceptor with ε cycles, parallel arcs and dead ends.
pub(crate) fn random_grammar(rng: &mut Rng, words: usize) -> Grammar {
    let names = (0..words).map(|word| format!("w{word}"));
    let table = SymbolTable::from_symbols(["<eps>".to_owned()].into_iter().chain(names)).unwrap();
    let states = rng.u32(2..6);
    let final_score = |state| if state == 1 || rng.u8(..4) == 0 { -rng.f32() } else { NOT_FINAL };
    let final_scores = (0..states).map(final_score).collect();
    let arcs = (0..3 * states).map(|_| {
        let label = if rng.u8(..3) == 0 { EPSILON } else { rng.u32(1..=words as u32) };
        let arc = Arc::new(label, label, rng.u32(..states)).with_score(-f32::from(rng.u8(..3)));
        (rng.u32(..states), arc)
    });
    let fsa = Fsa::new(final_scores, arcs.chain([(0, Arc::new(1, 1, 1))])).unwrap();
    Grammar::new(&fsa, table).unwrap()
}
