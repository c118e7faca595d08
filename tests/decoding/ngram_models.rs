//! `NgramLm`, against KenLM's recorded scores and the definition of backoff.

use std::collections::BTreeMap;
use std::f64::consts::LN_10;
use std::io::{Cursor, Write};

use ctcgraph::{ArpaOptions, Encoding, Grammar, Input, NgramLm, Result};
use serde_json::Value;

use crate::common::{Scratch, fixture, read_json};
use crate::{BIGRAM, assert_close, best_score};

pub(crate) fn read_lm(bytes: impl AsRef<[u8]>) -> Result<NgramLm> {
    let input = Input::new("lm", Cursor::new(bytes.as_ref().to_vec()));
    NgramLm::read_from(input, Encoding::for_label(b"utf-8").unwrap(), |_| ())
}

fn binary(name: &str) -> Vec<u8> {
    std::fs::read(fixture(&format!("ngram/{name}.bin"))).unwrap()
}

fn recorded() -> (Vec<String>, BTreeMap<String, Vec<f64>>) {
    let mut all: BTreeMap<String, Value> = read_json(fixture("ngram/scores.json"));
    let sentences = serde_json::from_value(all.remove("sentences").unwrap()).unwrap();
    (sentences, all.into_iter().map(|(k, v)| (k, serde_json::from_value(v).unwrap())).collect())
}

/// N-grams with log10 weights. Any n-gram may lack its history or its suffix.
pub(crate) struct RandomModel(BTreeMap<Vec<String>, (f64, f64)>, usize);

impl RandomModel {
    pub(crate) fn new(
        rng: &mut fastrand::Rng,
        words: &[&str],
        order: usize,
        is_closed: bool,
    ) -> Self {
        let mut ngrams: Vec<Vec<&str>> =
            words.iter().chain(&["<s>", "</s>", "<unk>"]).map(|&word| vec![word]).collect();
        for _ in 0..12 * (order - 1) {
            let mut ngram: Vec<_> =
                (0..rng.usize(2..=order)).map(|_| words[rng.usize(..words.len())]).collect();
            match rng.usize(..4) {
                0 => ngram[0] = "<s>",
                1 => *ngram.last_mut().unwrap() = "</s>",
                _ => {}
            }
            let shortest = if is_closed { 1 } else { ngram.len() };
            ngrams.extend((shortest..=ngram.len()).map(|len| ngram[..len].to_vec()));
        }
        let mut weight = || -f64::from(rng.u32(..128)) / 64.0;
        let entry = |ngram: Vec<&str>| {
            let weights = (weight(), if ngram.len() < order { weight() } else { 0.0 });
            (ngram.into_iter().map(String::from).collect(), weights)
        };
        Self(ngrams.into_iter().map(entry).collect(), order)
    }

    pub(crate) fn read(&self) -> NgramLm {
        let of_order = |n| self.0.iter().filter(move |(ngram, _)| ngram.len() == n);
        let mut text = b"\\data\\\n".to_vec();
        (1..=self.1).for_each(|n| writeln!(text, "ngram {n}={}", of_order(n).count()).unwrap());
        for n in 1..=self.1 {
            writeln!(text, "\\{n}-grams:").unwrap();
            for (ngram, (score, backoff)) in of_order(n) {
                writeln!(text, "{score} {} {backoff}", ngram.join(" ")).unwrap();
            }
        }
        read_lm([text, b"\\end\\\n".into()].concat()).unwrap()
    }

    fn backoff_score(&self, ngram: &[String]) -> f64 {
        self.0.get(ngram).map(|weights| weights.0).unwrap_or_else(|| {
            let backoff = self.0.get(&ngram[..ngram.len() - 1]).map_or(0.0, |weights| weights.1);
            backoff + self.backoff_score(&ngram[1..])
        })
    }

    pub(crate) fn score(&self, sentence: &str) -> f64 {
        let known = |word: &str| {
            if self.0.contains_key(&vec![word.into()]) { word.into() } else { "<unk>".into() }
        };
        let words: Vec<String> =
            format!("<s> {sentence} </s>").split_whitespace().map(known).collect();
        let ngram = |end: usize| &words[end.saturating_sub(self.1)..end];
        LN_10 * (2..=words.len()).map(|end| self.backoff_score(ngram(end))).sum::<f64>()
    }
}

#[test]
fn every_kind_of_file_gives_kenlms_scores() {
    let (sentences, files) = recorded();
    assert_eq!(files.len(), 10);
    for (name, scores) in files {
        let lm = NgramLm::read(fixture(&format!("ngram/{name}"))).unwrap();
        assert!(lm.warnings().is_empty() && lm.contains("café") && !lm.contains("<unk>"));
        assert_eq!(
            (lm.words().len(), lm.order()),
            (24, if name.starts_with("tiny") { 4 } else { 2 })
        );
        for (sentence, expected) in sentences.iter().zip(scores) {
            let found = lm.score(sentence);
            assert!((found - expected * LN_10).abs() < 1e-4, "{name}: {sentence}: {found}");
        }
    }
}

#[test]
fn backoff_is_exact_at_any_order() {
    let mut rng = fastrand::Rng::with_seed(1);
    for order in (1..=9).cycle().take(90) {
        let is_closed = rng.bool();
        let model = RandomModel::new(&mut rng, &["a", "b"], order, is_closed);
        let lm = model.read();
        for _ in 0..20 {
            let words = (0..rng.usize(..14)).map(|_| ["a", "b", "a", "b", "z"][rng.usize(..5)]);
            let sentence = words.collect::<Vec<_>>().join(" ");
            assert!((lm.score(&sentence) - model.score(&sentence)).abs() < 1e-4, "{sentence}");
        }
    }
}

#[test]
fn a_gzipped_binary_is_read_into_memory() {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(&binary("tiny.trie")).unwrap();
    let dir = Scratch::new();
    let lm = NgramLm::read(dir.write("lm.bin.gz", packed.finish().unwrap())).unwrap();
    assert_eq!(lm.score("the cat"), read_lm(binary("tiny.trie")).unwrap().score("the cat"));
}

#[test]
fn odd_arpa_files_are_read_with_warnings() {
    let odd =
        BIGRAM.replace("2=3", "2=6").replace("-0.5\tA B", "-2 A B\n-0.5 A B\n-1 A C\n0.5 B A");
    let lm = read_lm(odd).unwrap();
    let warnings: Vec<_> = lm.warnings().iter().map(ToString::to_string).collect();
    assert_eq!(
        warnings[0],
        "dropped 1 n-gram with a word that has no unigram, first `A C` at lm:15"
    );
    assert_eq!(warnings[1], "dropped 1 n-gram that the model has already");
    assert!(warnings[2].starts_with("lm:16: the log-probability is above 0"));
    assert_close(lm.score("A B"), -1.5 * LN_10, "the better of two");

    let of_htk =
        BIGRAM.replace("</s>", "!EXIT").replace("<s>", "!ENTER").replace('B', r"\344\275\240");
    assert_close(read_lm(of_htk).unwrap().score("A 你"), -1.5 * LN_10, "HTK's");
    let error = |text: String| read_lm(text).unwrap_err().to_string();
    assert!(error(BIGRAM.replace("</s>", "C")).contains("no sentence can end"));
    assert!(error(BIGRAM.replace("2=3", "2=999999999999999")).contains("announces"));
}

#[test]
fn a_cut_or_foreign_binary_is_an_error_that_says_so() {
    let error = |bytes: &[u8]| read_lm(bytes).unwrap_err().to_string();
    for name in ["no_unk.probing", "tiny.compressed"] {
        let whole = binary(name);
        for len in 8..whole.len() {
            assert!(
                error(&whole[..len]).starts_with("lm: this KenLM binary is truncated"),
                "{len}"
            );
        }
        let changed =
            |at: usize, new: &[u8]| error(&[&whole[..at], new, &whole[at + new.len()..]].concat());
        assert!(changed(34, b"incomplete\n").contains("build_binary stopped"));
        assert!(changed(49, b"4").contains("format version"));
        assert!(changed(60, &1_f32.to_be_bytes()).contains("big-endian"));
        assert!(changed(96, &[9]).contains("damaged"));
        assert!(error(&[&whole[..], b"more"].concat()).contains("damaged"));
    }
    assert!(error(b"PK\x03\x04\0\0").contains("this is a binary file"));
    assert!(error(b"a few words\n").contains("not an ARPA model"));
}

#[test]
fn a_damaged_binary_causes_no_panic() {
    let mut rng = fastrand::Rng::with_seed(2);
    let (sentences, mut opened) = (recorded().0, 0);
    for name in ["no_unk.rest", "tiny.trie", "tiny.pointers", "tiny.compressed"] {
        for _ in 0..150 {
            let mut bytes = binary(name);
            for _ in 0..rng.usize(1..20) {
                let at = rng.usize(88..bytes.len());
                bytes[at] = rng.u8(..);
            }
            if let Ok(lm) = read_lm(&bytes) {
                opened += 1;
                sentences.iter().take(10).for_each(|sentence| _ = lm.score(sentence));
                _ = grammar(bytes, &ArpaOptions::default());
            }
        }
    }
    assert!(opened > 200, "{opened}");
}

fn grammar(bytes: Vec<u8>, options: &ArpaOptions) -> Result<Grammar> {
    let (grammar, dropped) =
        Grammar::read_arpa_from(Input::new("lm", Cursor::new(bytes)), options, |_| ())?;
    Ok(dropped.is_empty().then_some(grammar).ok_or(ctcgraph::GrammarError::NoWords)?)
}

#[test]
fn a_trie_gives_the_grammar_of_its_arpa_file() {
    let score = |grammar: &Grammar, sentence: &str| {
        let ids = sentence.split_whitespace().map(|word| grammar.words().id(word));
        ids.collect::<Option<Vec<_>>>().map(|ids| best_score(grammar.fsa(), &ids))
    };
    let all = ArpaOptions::default();
    let unigrams = all.clone().max_order(1.try_into().unwrap());
    for (name, arpa, options) in [
        ("tiny.trie", "tiny", &all),
        ("tiny.pointers", "tiny", &all),
        ("tiny.trie", "tiny", &unigrams),
        ("no_unk.trie", "no_unk", &all),
    ] {
        let (expected, _) =
            Grammar::read_arpa(fixture(&format!("ngram/{arpa}.arpa")), options).unwrap();
        let found = grammar(binary(name), options).unwrap();
        assert_eq!(found.words().len(), expected.words().len());
        for sentence in recorded().0 {
            let [found, expected] = [&found, &expected].map(|g| score(g, &sentence).unwrap_or(1.0));
            assert_close(found, expected, (name, sentence));
        }
    }
    let error = grammar(binary("tiny.probing"), &all).unwrap_err().to_string();
    assert!(error.starts_with("lm: a KenLM binary of the probing kind"), "{error}");
}
