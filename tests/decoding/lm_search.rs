//! `LmDecoder`, against the enumeration of every alignment.

use std::collections::BTreeMap;

use ctcgraph::{
    Hotword, Hypothesis, LmDecoder, LmOptions, LmUnit, LmVocabulary, NgramLm, SymbolTable,
    Tokenizer, TokenizerOptions,
};

use crate::common::fixture;
use crate::ngram_models::{RandomModel, read_lm};
use crate::{emissions, peaked};

const FRAMES: usize = 5;

fn tokenizer(tokens: &[&str]) -> Tokenizer {
    let table = SymbolTable::from_symbols(["<blk>"].iter().chain(tokens).copied()).unwrap();
    Tokenizer::new(table, &TokenizerOptions::default()).unwrap()
}

pub(crate) fn random_scores(rng: &mut fastrand::Rng, frames: usize, classes: usize) -> Vec<f32> {
    (0..frames * classes).map(|_| -4.0 * rng.f32()).collect()
}

fn decode(decoder: &LmDecoder, options: LmOptions, scores: &[f32], classes: usize) -> Hypothesis {
    decoder.with_options(options).unwrap().decode(&emissions(scores, classes)).unwrap().remove(0)
}

fn unpruned() -> LmOptions {
    LmOptions::default().beam(f32::INFINITY).max_active(usize::MAX).nbest(usize::MAX)
}

/// The probability of each sequence of tokens.
fn enumerate<'a>(tokens: &[&'a str], scores: &[f32]) -> BTreeMap<Vec<&'a str>, f64> {
    let (classes, mut sums) = (tokens.len() + 1, BTreeMap::new());
    for number in 0..classes.pow(FRAMES as u32) {
        let mut path: Vec<_> =
            (0..FRAMES as u32).map(|t| number / classes.pow(t) % classes).collect();
        let score: f64 = scores.chunks(classes).zip(&path).map(|(row, &c)| f64::from(row[c])).sum();
        path.dedup();
        let spoken = path.iter().filter(|&&class| class > 0).map(|&class| tokens[class - 1]);
        *sums.entry(spoken.collect()).or_default() += score.exp();
    }
    sums
}

fn text_of(tokens: &[&str]) -> String {
    tokens.concat().replace(['|', '▁'], " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The log-probability of each text.
fn enumerate_texts(tokens: &[&str], scores: &[f32]) -> BTreeMap<String, f64> {
    let mut sums: BTreeMap<_, f64> = BTreeMap::new();
    for (spoken, probability) in enumerate(tokens, scores) {
        *sums.entry(text_of(&spoken)).or_default() += probability;
    }
    sums.into_iter().map(|(text, sum)| (text, sum.ln())).collect()
}

/// Compares a whole n-best list with the acoustic and language score of each text.
#[track_caller]
fn assert_list(
    found: &Hypothesis,
    expected: BTreeMap<String, (f64, f64)>,
    name: impl Fn(String) -> String,
) {
    assert_eq!(found.nbest.len(), expected.len());
    assert!(found.nbest.is_sorted_by(|a, b| a.score >= b.score));
    assert_eq!((found.text(), found.score), (found.nbest[0].text(), found.nbest[0].score));
    for found in &found.nbest {
        let (acoustic, language) = expected[&name(found.text())];
        let errors = [found.am_score() - acoustic, found.graph_score - language];
        assert!(errors.iter().all(|error| error.abs() < 1e-4), "{found:?} {acoustic} {language}");
    }
}

fn keep_best(best: &mut BTreeMap<String, (f64, f64)>, text: String, scores: (f64, f64)) {
    let kept = best.entry(text).or_insert(scores);
    *kept = if scores.0 + scores.1 > kept.0 + kept.1 { scores } else { *kept };
}

const SPACED: [&[&str]; 4] =
    [&["|", "a", "b"], &["▁a", "▁", "b", "a"], &["▁ab", "▁a", "b", "ba"], &["a▁", "b", "a"]];
const WORDS: [&str; 5] = ["a", "b", "ab", "aa", "bab"];

#[test]
fn a_closed_vocabulary_and_hotwords_equal_brute_force() {
    let mut rng = fastrand::Rng::with_seed(3);
    let hotwords = [("a b", 2.0), ("b", 0.5), ("a a b", 3.0), ("b a", -1.5), ("ab", 1.0)];
    for (round, tokens) in SPACED.iter().cycle().take(24).enumerate() {
        let model = RandomModel::new(&mut rng, &WORDS, 1 + round % 5, round % 3 > 0);
        let decoder = LmDecoder::new(&tokenizer(tokens), &model.read()).unwrap();
        let scores = random_scores(&mut rng, FRAMES, tokens.len() + 1);
        let (alpha, beta, hotwords) = (rng.f32(), rng.f32() - 0.5, &hotwords[..round % 6]);
        let language = |text: &str| {
            let words: Vec<_> = text.split_whitespace().collect();
            let bonus = |&(phrase, weight): &(&str, f32)| {
                let windows = words.windows(phrase.split(' ').count());
                f64::from(weight)
                    * windows.filter(|window| window.join(" ") == phrase).count() as f64
            };
            let weighted =
                f64::from(alpha) * model.score(text) + f64::from(beta) * words.len() as f64;
            let is_known = words.iter().all(|word| WORDS.contains(word));
            is_known.then(|| weighted + hotwords.iter().map(bonus).sum::<f64>())
        };
        let expected = enumerate_texts(tokens, &scores).into_iter();
        let expected =
            expected.filter_map(|(text, am)| Some((text.clone(), (am, language(&text)?))));
        let options = unpruned().alpha(alpha).beta(beta).closed_vocabulary(true);
        let options = options.hotwords(hotwords.iter().map(|&(p, w)| Hotword::new(p).weight(w)));
        assert_list(
            &decode(&decoder, options, &scores, tokens.len() + 1),
            expected.collect(),
            |t| t,
        );
    }
}

#[test]
fn an_open_vocabulary_and_no_model_give_every_text() {
    let mut rng = fastrand::Rng::with_seed(4);
    for tokens in SPACED {
        let (tokenizer, classes) = (tokenizer(tokens), tokens.len() + 1);
        let scores = random_scores(&mut rng, FRAMES, classes);
        let texts = enumerate_texts(tokens, &scores).into_iter();
        let expected: BTreeMap<_, _> = texts.map(|(text, am)| (text, (am, 0.0))).collect();
        let plain = LmDecoder::without_lm(&tokenizer).unwrap();
        assert_list(&decode(&plain, unpruned(), &scores, classes), expected.clone(), |t| t);
        let decoder =
            LmDecoder::new(&tokenizer, &RandomModel::new(&mut rng, &WORDS, 3, true).read())
                .unwrap();
        assert_list(
            &decode(&decoder, unpruned().alpha(0.0).beta(0.0), &scores, classes),
            expected,
            |t| t,
        );
    }
}

#[test]
fn a_model_over_tokens_equals_brute_force() {
    let mut rng = fastrand::Rng::with_seed(5);
    for (round, tokens) in
        SPACED.iter().chain(&[&["你", "好", "吗"][..]]).cycle().take(10).enumerate()
    {
        // NeMo's names are the characters from 100 on, and the blank is class 0.
        let names = if round % 2 == 0 { tokens } else { &["e", "f", "g", "h"][..tokens.len()] };
        let model = RandomModel::new(&mut rng, names, 3, true);
        let decoder = LmDecoder::new(&tokenizer(tokens), &model.read()).unwrap();
        let (scores, mut expected) =
            (random_scores(&mut rng, FRAMES, tokens.len() + 1), BTreeMap::new());
        for (spoken, probability) in enumerate(tokens, &scores) {
            let name = |token| names[tokens.iter().position(|t| t == token).unwrap()];
            let sentence = spoken.iter().map(name).collect::<Vec<_>>().join(" ");
            let language = 0.5 * model.score(&sentence) + 0.25 * spoken.len() as f64;
            let text = if tokens[0] == "你" { spoken.join(" ") } else { text_of(&spoken) };
            keep_best(&mut expected, text, (probability.ln(), language));
        }
        let found = decode(&decoder, unpruned().alpha(0.5).beta(0.25), &scores, tokens.len() + 1);
        assert_list(&found, expected, |t| t);
    }
}

#[test]
fn without_spaces_the_model_finds_the_words() {
    let mut rng = fastrand::Rng::with_seed(6);
    let words = ["你", "好", "你好", "好吗", "吗", "你好吗吗"];
    // Many tables of Chinese characters list a delimiter, which their models hardly use.
    for (order, tokens) in
        (1..=4).zip([&["你", "好", "吗"][..], &["你", "好", "吗", "|"]].iter().cycle())
    {
        let (model, classes) = (RandomModel::new(&mut rng, &words, order, true), tokens.len() + 1);
        let decoder = LmDecoder::new(&tokenizer(tokens), &model.read()).unwrap();
        let (mut scores, mut expected) =
            (random_scores(&mut rng, FRAMES, classes), BTreeMap::new());
        scores.chunks_mut(classes).for_each(|frame| frame[4..].fill(f32::NEG_INFINITY));
        for (spoken, probability) in
            enumerate(tokens, &scores).into_iter().filter(|(_, p)| *p > 0.0)
        {
            let text = spoken.concat();
            let bonus =
                2 * text.matches("好吗").count() as i32 - text.matches("吗你").count() as i32;
            for gaps in 0..1 << spoken.len() {
                let gap =
                    |(at, token)| format!("{token}{}", if gaps >> at & 1 == 1 { " " } else { "" });
                let sentence: String = spoken.iter().enumerate().map(gap).collect();
                if sentence.split_whitespace().all(|word| words.contains(&word)) {
                    let language = model.score(&sentence) + f64::from(bonus);
                    keep_best(&mut expected, text.clone(), (probability.ln(), language));
                }
            }
        }
        let hotwords = [Hotword::new("好吗").weight(2.0), Hotword::new("吗你").weight(-1.0)];
        let options = unpruned().alpha(1.0).beta(0.0).closed_vocabulary(true).hotwords(hotwords);
        let found = decode(&decoder, options, &scores, classes);
        assert_list(&found, expected, |text| text.replace(' ', ""));
        let decoder = LmDecoder::new(
            &tokenizer(tokens),
            &RandomModel::new(&mut rng, &["你吗"], 1, true).read(),
        )
        .unwrap();
        let unknown =
            decode(&decoder, LmOptions::default(), &peaked(&[2, 0, 2, 1], classes, -30.0), classes);
        assert_eq!(unknown.text(), if classes == 4 { "好 好 你" } else { "好好你" });
    }
}

/// A decoder of upper-case letters for the lower-case model of the fixtures.
pub(crate) struct Letters(Vec<String>, pub(crate) LmDecoder);

impl Letters {
    pub(crate) fn new(vocabulary: &LmVocabulary) -> Self {
        let tokens: Vec<_> = "|É".chars().chain('A'..='Z').map(String::from).collect();
        let lm = NgramLm::read(fixture("ngram/tiny.trie.bin")).unwrap();
        let tokenizer = tokenizer(&tokens.iter().map(String::as_str).collect::<Vec<_>>());
        Self(tokens, LmDecoder::with_vocabulary(&tokenizer, &lm, vocabulary).unwrap())
    }

    /// A frame for each character, of which `_` is the blank. `X/Y` is a frame where Y scores `gap`
    /// less than X.
    pub(crate) fn scores(&self, spoken: &str, gap: f32) -> Vec<f32> {
        let (classes, mut scores, mut is_second) = (self.0.len() + 1, Vec::new(), false);
        for c in spoken.replace(' ', "|").chars() {
            let class =
                self.0.iter().position(|token| *token == c.to_string()).map_or(0, |at| at + 1);
            match (c, is_second) {
                ('/', _) => {}
                (_, true) => *scores.iter_mut().nth_back(classes - 1 - class).unwrap() = -gap,
                _ => scores.extend(peaked(&[class as u32], classes, -60.0)),
            }
            is_second = c == '/';
        }
        scores
    }

    fn decode(&self, spoken: &str, gap: f32, options: LmOptions) -> Hypothesis {
        decode(&self.1, options, &self.scores(spoken, gap), self.0.len() + 1)
    }
}

#[test]
fn the_model_mends_words_and_unknown_ones_are_still_written() {
    let (letters, options) = (Letters::new(&LmVocabulary::default()), LmOptions::default);
    let found = letters.decode("_THEE_ K/CA_T  SAT ON CAFÉ", 1.0, options());
    assert_eq!(found.text(), "THE CAT SAT ON CAFÉ");
    let words: Vec<_> =
        found.words.iter().map(|w| (w.span.clone().unwrap(), w.confidence.unwrap())).collect();
    assert_eq!(words[..3], [(1..5, 1.0), (7..11, (-1_f32).exp()), (13..16, 1.0)]);

    assert_eq!(letters.decode("THE GNU SAT", 0.0, options()).text(), "THE GNU SAT");
    assert_eq!(
        letters.decode("THE Q/SATX/E", 0.5, options()).text(),
        "THE SATE",
        "a plausible spelling"
    );
    let closed =
        letters.decode("THE G/CN/AU/T SAT", 9.0, options().closed_vocabulary(true).beam(40.0));
    assert_eq!((closed.text().as_str(), closed.partial), ("THE CAT SAT", false));
    let cut = letters.decode("THE CA", 0.0, options().closed_vocabulary(true));
    assert_eq!((cut.text().as_str(), cut.partial), ("THE", true));

    let listed = Letters::new(&LmVocabulary::default().words(["THE", "gnu", "rat"]));
    let found = listed.decode("THE GNU C/RAT", 1.0, options().closed_vocabulary(true));
    assert_eq!(found.text(), "THE GNU RAT");
}

#[test]
fn hotwords_mend_names_and_bad_ones_are_reported() {
    let letters = Letters::new(&LmVocabulary::default());
    let with =
        |phrases: &[&str]| LmOptions::default().hotwords(phrases.iter().copied().map(Hotword::new));
    let spoken = "THE S/ZAT/QE/X RAN";
    assert_eq!(letters.decode(spoken, 2.0, with(&[])).text(), "THE SATE RAN");
    assert_eq!(letters.decode(spoken, 2.0, with(&["Zaqx"])).text(), "THE ZAQX RAN");
    assert_eq!(
        letters.decode(spoken, 2.0, with(&["zaqx ran"]).closed_vocabulary(true)).text(),
        "THE ZAQX RAN"
    );
    let [plain, begun] = [&[][..], &["cats", "the cat ate"]]
        .map(|p| letters.decode("THE CAT SAT", 0.0, with(p).hotword_weight(50.0)));
    assert_eq!(plain, begun);
    let [plain, begun] =
        [&[][..], &["zaqx kong"]].map(|p| letters.decode("THE ZAQX RAN", 0.0, with(p)));
    assert_eq!(plain, begun, "an unknown word gains nothing from the rest of its phrase");

    let decoder = letters.1.with_options(with(&[" ", "r2 d2", "cat"])).unwrap();
    let warnings: Vec<_> = decoder.warnings().iter().map(ToString::to_string).collect();
    assert_eq!(
        warnings,
        ["an empty hotword is ignored", "the hotword `r2 d2` is ignored: no token has its '2'"]
    );
}

#[test]
fn cases_tags_and_bytes_are_matched() {
    let lm = |words: &[&str]| {
        let unigrams: String = words.iter().map(|word| format!("-1 {word}\n")).collect();
        read_lm(format!(
            "\\data\\\nngram 1={}\n\\1-grams:\n-9 <s>\n-1 </s>\n{unigrams}\\end\\\n",
            words.len() + 2
        ))
        .unwrap()
    };
    let text = |tokens: &[&str], words: &[&str], path: &[u32]| {
        let decoder = LmDecoder::new(&tokenizer(tokens), &lm(words)).unwrap();
        let (classes, closed) = (tokens.len() + 1, LmOptions::default().closed_vocabulary(true));
        decode(&decoder, closed, &peaked(path, classes, -30.0), classes).text()
    };
    assert_eq!(text(&["|", "a", "b"], &["AB"], &[2, 3]), "ab");
    assert_eq!(text(&["|", "A", "B"], &["Ab", "ab"], &[2, 3]), "AB");
    assert_eq!(text(&["|", "A", "a", "b"], &["ab"], &[2, 4, 1, 3, 4]), "Ab ab");
    assert_eq!(text(&["|", "A", "<noise>"], &["aa", "<noise>"], &[3, 1, 2, 0, 2]), "<noise> AA");
    assert_eq!(text(&["▁a", "<0xC3>", "<0xA9>"], &["aé"], &[1, 2, 3]), "aé");

    let error = LmDecoder::new(&tokenizer(&["|", "a"]), &lm(&["да"])).unwrap_err();
    assert!(error.to_string().ends_with("no token has the 'д' of `да`"), "{error}");
    let decoder = LmDecoder::new(&tokenizer(&["|", "a"]), &lm(&["aa", "да"])).unwrap();
    assert!(decoder.warnings()[0].to_string().starts_with("1 of the vocabulary's 2 words"));
    let over_tokens = LmVocabulary::default().unit(LmUnit::Token);
    assert!(
        LmDecoder::with_vocabulary(&tokenizer(&["|", "a"]), &lm(&["aa"]), &over_tokens).is_err()
    );
}

#[test]
fn bad_scores_and_options_are_errors_or_warnings() {
    let decoder = LmDecoder::without_lm(&tokenizer(&["|", "a"])).unwrap();
    let error = |scores: &[f32], classes| {
        decoder.decode(&emissions(scores, classes)).unwrap_err().to_string()
    };
    assert_eq!(
        error(&[0.0, 0.0, 0.0, 0.0, f32::NAN, 0.0], 3),
        "frame 1 has a score that is NaN or plus infinity"
    );
    assert_eq!(error(&[0.0; 2], 2), "the scores have 2 classes, but the token table has 3");
    assert!(error(&[-1.0, -1.0, -1.0, 0.0], 4).contains("the best class of a frame is 3"));
    let warning = |scores: &[f32], classes| {
        decoder.input_warnings(&emissions(scores, classes), |_| "u".into())[0].to_string()
    };
    assert_eq!(warning(&[], 3), "u has no frames, so its text is empty");
    assert!(warning(&[0.0; 4], 4).contains("padding"));
    assert_eq!(decode(&decoder, LmOptions::default(), &[], 3).text(), "");
    let impossible = [&peaked(&[2], 3, f32::NEG_INFINITY)[..], &[f32::NEG_INFINITY; 3]].concat();
    let found = decode(&decoder, LmOptions::default(), &impossible, 3);
    assert_eq!((found.text().as_str(), found.partial), ("a", true));

    let options = LmOptions::default;
    let weighted = options().hotwords([Hotword::new("a").weight(f32::INFINITY)]);
    for bad in [
        options().alpha(-1.0),
        options().beta(f32::NAN),
        options().beam(0.0),
        options().nbest(0),
        weighted,
    ] {
        assert!(decoder.with_options(bad).unwrap_err().to_string().contains("but it must be"));
    }
}
