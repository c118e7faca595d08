//! ARPA to G.

use ctcgraph::{ArpaOptions, DropCause, Grammar, SymbolTable};

use crate::models::Ngrams;
use crate::{BIGRAM, assert_close, best_score, read_arpa};

fn score(grammar: &Grammar, sentence: &str) -> f64 {
    let ids = sentence.split_whitespace().map(|word| grammar.words().id(word).unwrap());
    best_score(grammar.fsa(), &ids.collect::<Vec<_>>())
}

#[test]
fn the_graph_is_kaldilms() {
    let words = SymbolTable::of_words(["A", "B"]).unwrap();
    let (grammar, dropped) = read_arpa(BIGRAM, &ArpaOptions::default().words(words)).unwrap();
    let fsa = grammar.fsa();
    let arcs = fsa.arcs_with_sources().map(|(source, arc)| {
        format!("{source} {} {} {:.4}", arc.next, arc.input as i32, 0.0 - arc.score)
    });
    // kaldilm's states 0 and 1 have traded numbers.
    assert_eq!(
        arcs.collect::<Vec<_>>().join("; "),
        "0 2 1 0.5756; 0 1 -1 1.1513; 1 2 1 1.1513; 1 3 2 2.3026; 2 3 2 1.1513; 2 1 -1 0.5756; \
         3 1 -1 0.0000"
    );
    assert_eq!(format!("{:.4?}", fsa.final_scores()), "[-inf, -2.3026, -inf, -1.7269]");
    assert!(dropped.is_empty());
}

#[test]
fn sentences_score_as_the_ngrams_say() {
    for seed in 0..100 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let ngrams = Ngrams::random(rng, 3, 1 + seed as usize % 5);
        let (grammar, dropped) = read_arpa(&ngrams.to_arpa(rng), &ArpaOptions::default()).unwrap();
        assert!(dropped.is_empty());
        for len in (0..6).cycle().take(18) {
            let mut words: Vec<_> = (0..len).map(|_| format!("w{}", rng.u8(..3))).collect();
            let found = score(&grammar, &words.join(" "));
            words.push("</s>".into());
            assert_close(found, ngrams.score(&["<s>".into()], &words), (seed, &words));
        }
    }
}

#[test]
fn max_order_drops_longer_ngrams_and_keeps_the_back_offs() {
    let options = ArpaOptions::default().max_order(1.try_into().unwrap());
    let (grammar, _) = read_arpa(BIGRAM, &options).unwrap();
    assert_close(score(&grammar, "A B"), -3.25 * std::f64::consts::LN_10, "A B");
}

#[test]
fn dropped_ngrams_are_summed_up_by_cause() {
    let more = "\\3-grams:\n-1 A C B\n-1 <s> A C\n-1 A <s> B\n-1 B </s> A\n-1 <s> A <s>\n\
                -1 B A B\n-1 <s> A B\n-0.125 <s> A B\n\\end\\";
    let text = BIGRAM.replace("2=3", "2=3\nngram 3=8").replace("\\end\\", more);
    let words = SymbolTable::of_words(["A", "B"]).unwrap();
    let (grammar, dropped) = read_arpa(&text, &ArpaOptions::default().words(words)).unwrap();
    use DropCause::*;
    assert_eq!(
        dropped.iter().map(|dropped| (dropped.cause, dropped.count)).collect::<Vec<_>>(),
        [(UnknownWord, 2), (MisplacedMarker, 3), (NoHistory, 1), (Repeated, 1)]
    );
    assert!(dropped[0].to_string().ends_with("first `A C B` at lm:18"), "{}", dropped[0]);
    assert_close(score(&grammar, "A B"), -1.125 * std::f64::consts::LN_10, "the better repeat");
}

#[test]
fn the_forms_of_other_toolkits_read_alike() {
    let read = |text: &str| read_arpa(text, &ArpaOptions::default()).unwrap().0.fsa().clone();
    for text in [
        format!("\u{feff}A comment\n\n{BIGRAM}\n").replace('\n', "\r\n"),
        BIGRAM.replace('\t', "  ").replace("ngram 1=", "ngram  1 =   "),
        BIGRAM.replace("-99", "-inf").replace("-0.25", "-2.5E-1").replace("\tB\n", "\tB\t0\n"),
        BIGRAM.replace('B', "C#").replace('A', "\u{3000}"),
    ] {
        assert_eq!(read(&text), read(BIGRAM), "{text}");
    }
}

#[test]
fn a_file_that_is_cut_anywhere_is_an_error() {
    for end in 0..BIGRAM.len() - 1 {
        let error = read_arpa(&BIGRAM[..end], &ArpaOptions::default()).unwrap_err().to_string();
        let last_line = BIGRAM[..end].lines().last().unwrap_or_default();
        let in_header = last_line.starts_with(['\\', 'n']) || end == 0;
        assert!(in_header || error.contains("truncated"), "{end}: {error}");
    }
}

#[test]
fn faults_are_named_with_their_lines() {
    for (from, to, message) in [
        ("2=3", "2=4", "lm:16: the header announces 4 2-grams, but 3 come before"),
        ("1=4", "1=3", "lm:11: the header announces 3 1-grams, but 4 come before"),
        ("2=3", "2=99999999999999999999", "lm:3: expected ngram 2=COUNT"),
        ("\\2-", "\\3-", "lm:11: expected \\2-grams:"),
        ("-1\tB", "-1\t#0", "lm:9: `#0` is reserved"),
        ("A B", "<eps> B", "lm:13: `<eps>` is reserved"),
        ("A B", "A", "lm:13: expected a log probability, a 2-gram"),
        ("A B", "A B C", "lm:13: expected a log probability"),
        ("-0.5\tA B", "nan\tA B", "lm:13: expected a log probability"),
        ("-0.5\tA B", "-0,5\tA B", "lm:13: expected a log probability"),
        ("</s>", "C", "lm: the model has no </s>"),
        ("<s>", "C", "lm: the model has no unigram <s>"),
        ("\\data\\", "", "lm: this is not an ARPA model"),
        ("\\end\\", "\\end\\\n\\data\\", "lm:17: expected nothing after"),
    ] {
        let error = read_arpa(&BIGRAM.replace(from, to), &ArpaOptions::default()).unwrap_err();
        assert!(error.to_string().starts_with(message), "{error}");
    }
}
