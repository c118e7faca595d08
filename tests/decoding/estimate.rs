//! Estimating n-gram models: against lmplz, and by the laws of probability.

use std::collections::BTreeMap;
use std::io::Read;

use ctcgraph::{
    EstimateOptions, GraphCompiler, Input, LmText, LmWarning, MmiCompiler, NgramLm, Split,
    SymbolTable, Tokenizer,
};

use crate::common::fixture;
use crate::{assert_close, best_score};

pub(crate) fn arpa(lm: &NgramLm) -> String {
    let mut text = Vec::new();
    lm.write_arpa(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// The log-probability and the backoff weight of each n-gram.
pub(crate) fn ngrams(arpa: &str) -> BTreeMap<&str, [f64; 2]> {
    let entries = arpa.lines().filter_map(|line| {
        let mut fields = line.split('\t');
        let (score, words) = (fields.next()?.parse().ok()?, fields.next()?);
        Some((words, [score, fields.next().map_or(0.0, |backoff| backoff.parse().unwrap())]))
    });
    entries.collect()
}

fn read(name: &str) -> String {
    let mut text = String::new();
    Input::open(fixture("ngram/lmplz").join(name)).unwrap().read_to_string(&mut text).unwrap();
    text
}

fn random_text(rng: &mut fastrand::Rng, sentences: usize, words: &[&str]) -> Vec<String> {
    let mut sentence = || {
        let picks = (0..rng.usize(1..9))
            .map(|_| words[rng.usize(..words.len()).min(rng.usize(..words.len()))]);
        picks.collect::<Vec<_>>().join(" ")
    };
    (0..sentences).map(|_| sentence()).collect()
}

fn probability(lm: &NgramLm, history: &[&str], word: &str) -> f64 {
    f64::from(lm.word_scores(history.iter().copied().chain([word])).last().unwrap().score).exp()
}

#[track_caller]
fn assert_normalized(lm: &NgramLm) {
    let text = arpa(lm);
    let listed = ngrams(&text).into_keys().filter(|ngram| !ngram.ends_with("</s>"));
    for history in listed.chain([""]).map(|it| Vec::from_iter(it.split_whitespace())) {
        let words = lm.words().filter(|&word| word != "<s>");
        let sum: f64 = words.map(|word| probability(lm, &history, word)).sum();
        assert!((sum - 1.0).abs() < 1e-4, "{history:?} sums to {sum} in\n{text}");
    }
}

#[test]
fn the_models_are_those_of_lmplz() {
    let (text, words, options) = (read("text.txt"), read("words.txt"), EstimateOptions::default);
    for (name, options) in [
        ("4.arpa.gz", options().order(4)),
        ("3.pruned.arpa.gz", options().prune([0, 1, 2])),
        ("3.words.arpa.gz", options().words(words.lines())),
    ] {
        let (lm, theirs) = (NgramLm::estimate(text.lines(), options).unwrap(), read(name));
        let ours = arpa(&lm);
        let (ours, theirs) = (ngrams(&ours), ngrams(&theirs));
        assert!(ours.keys().eq(theirs.keys()) && lm.warnings().is_empty(), "{name}");
        for ((ngram, ours), theirs) in ours.iter().zip(theirs.values()) {
            let is_close = ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() < 1e-5);
            assert!(is_close, "{name}: {ngram} has {ours:?}, not {theirs:?}");
        }
    }
}

#[test]
fn perplexity_is_that_of_kenlms_query() {
    let lm = NgramLm::read(fixture("ngram/lmplz/3.words.arpa.gz")).unwrap();
    let found = lm.perplexity(read("text.txt").lines(), LmText::default()).unwrap();
    assert_eq!((found.words, found.oovs), (859, 58));
    assert!(
        (found.value() - 6.918_055).abs() < 1e-4 && (found.without_oovs() - 5.388_457).abs() < 1e-4
    );
}

#[test]
fn every_history_sums_to_one_after_pruning_and_interpolation() {
    let (mut rng, words) =
        (fastrand::Rng::with_seed(24), ["a", "b", "c", "d", "<unk>", "e", "f", "g"]);
    for _ in 0..40 {
        let [first, second] = [&words[..6], &words[2..]].map(|words| {
            let (order, sentences) = (rng.usize(1..=7), rng.usize(12..40));
            let mut counts: Vec<_> = (0..order).map(|_| rng.u64(..2) * rng.u64(..3)).collect();
            counts.sort_unstable();
            let options = EstimateOptions::default().order(order).prune(counts);
            let options =
                if rng.bool() { options.words(words[..4].iter().copied()) } else { options };
            NgramLm::estimate(random_text(&mut rng, sentences, words), options).unwrap()
        });
        let weight = 0.05 + 0.9 * rng.f64();
        let mixed = first.interpolate(&second, weight).unwrap();
        [&first, &second, &mixed].into_iter().for_each(assert_normalized);

        let text = arpa(&mixed);
        for ngram in ngrams(&text).into_keys().filter(|&ngram| ngram != "<s>") {
            let words: Vec<_> = ngram.split(' ').collect();
            let (&word, history) = words.split_last().unwrap();
            let own = |lm: &NgramLm| {
                if lm.words().any(|it| it == word) { probability(lm, history, word) } else { 0.0 }
            };
            let mean = weight * own(&first) + (1.0 - weight) * own(&second);
            assert!((probability(&mixed, history, word) - mean).abs() < 1e-5, "{ngram}");
        }
    }
}

#[test]
fn the_bytes_depend_on_neither_threads_nor_memory() {
    let words: Vec<_> = (0..300).map(|number| format!("w{number:060}")).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    // This is several blocks of text.
    let text = random_text(&mut fastrand::Rng::with_seed(1), 3000, &words);
    let [first, others @ ..] =
        [(1, 1 << 30), (3, 1 << 30), (2, 20_000)].map(|(threads, memory)| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let options = EstimateOptions::default().order(4).prune([0, 0, 0, 1]).memory(memory);
            pool.install(|| arpa(&NgramLm::estimate(&text, options).unwrap()))
        });
    assert!(others.iter().all(|other| *other == first));
}

fn letters() -> Tokenizer {
    let table = SymbolTable::read(fixture("speech/tokens.txt")).unwrap();
    Tokenizer::new(table, &Default::default()).unwrap()
}

fn estimate(text: &str, how: LmText) -> NgramLm {
    NgramLm::estimate([text], EstimateOptions::default().text(how)).unwrap()
}

#[test]
fn a_text_is_written_as_the_model_would_write_it() {
    let text = "\"It's late,\" said Mr. Brown, who had been waiting at the\n\
                station since the morning. Nobody answered him, and the\n\
                well-known train did not come. Was it ever going to get\n\
                there? He went home.\n\nThe End";
    let sentences = [
        "IT'S LATE SAID MR BROWN WHO HAD BEEN WAITING AT THE STATION SINCE THE MORNING",
        "NOBODY ANSWERED HIM AND THE WELL KNOWN TRAIN DID NOT COME",
        "WAS IT EVER GOING TO GET THERE",
        "HE WENT HOME",
        "THE END",
    ];
    let how = LmText::written_by(&letters());
    let plain = NgramLm::estimate(sentences, EstimateOptions::default()).unwrap();
    assert_eq!(arpa(&estimate(text, how.clone())), arpa(&plain));
    assert_eq!(plain.perplexity([text], how.clone()).unwrap().oovs, 0);
    assert!(arpa(&estimate(text, how.split(Split::Lines))).contains("\tAT THE </s>"));
}

#[test]
fn no_ngram_joins_the_neighbours_of_a_word_that_cannot_be_spelled() {
    let lm = estimate("He paid 25 pounds. He left in 1865.", LmText::written_by(&letters()));
    let text = arpa(&lm);
    let listed = ngrams(&text);
    assert!(
        ["HE PAID", "POUNDS </s>", "HE LEFT IN"].iter().all(|ngram| listed.contains_key(ngram))
    );
    assert!(
        ["PAID POUNDS", "IN </s>", "25", "PAID <unk>"].iter().all(|it| !listed.contains_key(it))
    );
    let [LmWarning::Unspelled(words), LmWarning::FixedDiscounts { .. }] = lm.warnings() else {
        panic!("{:?}", lm.warnings())
    };
    assert!(words.to_string().contains("1865"));
    assert_normalized(&lm);
}

#[test]
fn quotes_and_markup_make_no_words() {
    let text = "'Is it <i>here</i>?' he asked [laughs] the boys' friend & me. 'Tis 'so'.";
    let lm = estimate(text, LmText::written_by(&letters()));
    let words: Vec<_> = lm.words().skip(3).collect();
    assert_eq!(words.join(" "), "IS IT HERE HE ASKED THE BOYS' FRIEND ME 'TIS SO");
    assert!(!arpa(&lm).contains("FRIEND ME"));
}

#[test]
fn a_model_over_tokens_is_the_p_of_lf_mmi() {
    let (tokenizer, texts) = (letters(), ["HE WAS", "SHE SAW A QUIZ"]);
    let lm = estimate("He was. She has a hat.", LmText::written_by(&tokenizer).tokens(true));
    assert!(ngrams(&arpa(&lm)).contains_key("E | W"));
    let mmi = MmiCompiler::with_lm(GraphCompiler::new(tokenizer.clone()), &lm).unwrap();
    let denominator = mmi.denominator().unwrap().get(0).unwrap();
    for (text, ids) in texts.iter().zip(tokenizer.encode(&texts).unwrap().0.iter()) {
        let names: Vec<_> = ids.iter().map(|&id| tokenizer.table().symbol(id).unwrap()).collect();
        assert_close(best_score(&denominator, ids), lm.score(&names.join(" ")), text);
    }
    let words = estimate("He was. She has no hat.", LmText::written_by(&tokenizer));
    let error = MmiCompiler::with_lm(GraphCompiler::new(tokenizer), &words).unwrap_err();
    assert!(error.to_string().contains("--lm-unit token"));
}
