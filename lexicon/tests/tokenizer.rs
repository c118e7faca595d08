//! Text to ids.

use ctcgraph_lexicon::{
    Case, DelimiterAt, Label, OnOov, Place, Punctuation, SymbolTable, TokenIds, Tokenizer,
    TokenizerOptions, Unit, WILDCARD, Whitespace,
};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures");
const SYMBOLS: [&str; 13] =
    ["<blk>", "<unk>", "|", "a", "b", "'", "S", "e\u{301}", "ab", "𠀀", "σ", "ς", "#0"];

/// Each character is a unit, and nothing parts words.
fn options() -> TokenizerOptions {
    TokenizerOptions::default().unit(Unit::Char).delimiter_at(DelimiterAt::Never)
}

fn delimited() -> TokenizerOptions {
    options().delimiter_at(DelimiterAt::Between)
}

fn tokenizer(options: &TokenizerOptions) -> Tokenizer {
    Tokenizer::new(SymbolTable::from_symbols(SYMBOLS).unwrap(), options).unwrap()
}

/// The tokens of `text`, by name.
fn spell(options: TokenizerOptions, text: &str) -> String {
    let (ids, _) = tokenizer(&options).encode(&[text]).unwrap();
    let name = |&id: &Label| if id == WILDCARD { "*" } else { SYMBOLS[id as usize] };
    ids[0].iter().map(name).collect::<Vec<_>>().join(" ")
}

#[test]
fn ids_equal_icefalls() {
    #[derive(serde::Deserialize)]
    struct Recorded {
        text: String,
        ids: Vec<Label>,
    }
    let json = std::fs::read(format!("{FIXTURES}/k2/lang_char/texts_to_ids.json")).unwrap();
    let recorded: Vec<Recorded> = serde_json::from_slice(&json).unwrap();
    let (texts, expected): (Vec<_>, Vec<_>) = recorded.into_iter().map(|r| (r.text, r.ids)).unzip();
    let table = SymbolTable::read(format!("{FIXTURES}/k2/lang_char/tokens.txt")).unwrap();
    let tokenizer =
        Tokenizer::new(table, &options().whitespace(Whitespace::SpaceTab).special_tokens(false))
            .unwrap();
    assert!(expected.len() > 3);
    assert_eq!(tokenizer.encode(&texts).unwrap().0.to_lists(), expected);
}

#[test]
fn units_are_code_points_graphemes_or_tokens() {
    let text = "ab e\u{301} 𠀀";
    assert_eq!(spell(options(), text), "a b <unk> <unk> 𠀀");
    assert_eq!(spell(options().unit(Unit::Grapheme), text), "a b e\u{301} 𠀀");
    assert_eq!(spell(options().unit(Unit::Token), text), "ab e\u{301} 𠀀");
}

#[test]
fn white_space_is_unicodes_or_icefalls() {
    let text = "a\tb\u{3000}a\nb";
    assert_eq!(spell(options(), text), "a b a b");
    assert_eq!(spell(options().whitespace(Whitespace::SpaceTab), text), "a b <unk> a <unk> b");
}

#[test]
fn case_changes_by_whole_words() {
    assert_eq!(spell(options().case(Case::Upper), "ßs"), "S S S");
    assert_eq!(spell(options().case(Case::Lower), "AΣΣ B"), "a σ ς b");
}

#[test]
fn listed_punctuation_stays() {
    assert_eq!(spell(options().punctuation(Punctuation::Drop), "“a'b,” +"), "a ' b <unk>");
    assert_eq!(spell(options().punctuation(Punctuation::Drop).unit(Unit::Token), "ab, …"), "ab");
}

#[test]
fn a_word_without_tokens_gets_no_delimiter() {
    let between = delimited().on_oov(OnOov::Skip);
    assert_eq!(spell(between.clone(), " ? a ? b ?"), "a | b");
    assert_eq!(spell(between.delimiter_at(DelimiterAt::After), " ? a ? b ?"), "a | b |");
}

#[test]
fn words_keep_their_spelling_and_their_tokens() {
    let options = delimited().case(Case::Lower).punctuation(Punctuation::Drop);
    let (ids, _) = tokenizer(&options).encode(&["b", " Ab, — BA "]).unwrap();
    let words: Vec<_> = ids.words(1).map(|word| (word.text, word.tokens)).collect();
    assert_eq!(words, [("Ab,", 0..2), ("—", 2..2), ("BA", 3..5)]);
}

#[test]
fn unknown_units_are_counted_with_their_first_place() {
    assert_eq!(spell(options().on_oov(OnOov::Wildcard), "a12b 3 4"), "a * b * *");
    for on_oov in [OnOov::Map, OnOov::Skip, OnOov::Wildcard] {
        let (_, unknowns) = tokenizer(&options().on_oov(on_oov)).encode(&["a", "b xyx"]).unwrap();
        let counts: Vec<_> = unknowns.iter().map(|(unit, u)| (unit, u.count, &u.first)).collect();
        let place = Place::Text { index: 1, offset: 2 };
        assert_eq!(counts, [("x", 2, &place), ("y", 1, &place)]);
        assert!(unknowns.to_string().contains("--case"), "{unknowns}");
    }
}

#[test]
fn many_distinct_units_are_counted_in_the_order_in_which_they_appear() {
    let units: Vec<String> = ('\u{4e00}'..).take(1000).chain(['😀']).map(String::from).collect();
    let texts: Vec<String> = units.iter().map(|unit| format!("a{unit}b {unit}")).collect();
    let tally = |texts: &[String]| tokenizer(&options()).encode(texts).unwrap().1;
    let unknowns = tally(&texts);
    assert_eq!(unknowns.iter().len(), units.len());
    for (index, (unit, unknown)) in unknowns.iter().enumerate() {
        let first = Place::Text { index, offset: 0 };
        assert_eq!((unit, unknown.count, &unknown.first), (&*units[index], 2, &first));
    }
    let summary = unknowns.to_string();
    assert!(summary.starts_with("the table lacks 2002 of 4004 units: `一` ×2"), "{summary}");
    assert!(summary.ends_with(", and 996 more"), "{summary}");

    assert_eq!(tally(&["xy".into()]), tally(&["yx".into()]));
    assert_ne!(tally(&["xy".into()]), tally(&["xz".into()]));
}

#[test]
fn an_unknown_unit_is_an_error_on_request_or_without_an_oov_symbol() {
    let error = tokenizer(&options().on_oov(OnOov::Error)).encode(&["a ax"]).unwrap_err();
    assert!(error.to_string().starts_with("text 0, byte 2: `x` in `ax`"), "{error}");
    let table = SymbolTable::from_symbols(["<blk>", "a"]).unwrap();
    let error = Tokenizer::new(table, &options()).unwrap().encode(&["x"]).unwrap_err();
    assert!(error.to_string().contains("no OOV symbol"), "{error}");
}

#[test]
fn text_never_yields_the_blank_or_a_disambiguation_symbol() {
    assert_eq!(spell(options().unit(Unit::Token), "#0"), "<unk>");
    for (options, text) in [(options().unit(Unit::Token), "<blk>"), (options().blank("b"), "ab")] {
        let error = tokenizer(&options).encode(&[text]).unwrap_err();
        assert!(error.to_string().contains("is the blank"), "{error}");
    }
    for reserved in [options().oov("<blk>"), options().delimiter("#0"), options().blank("#0")] {
        let error = Tokenizer::new(SymbolTable::from_symbols(SYMBOLS).unwrap(), &reserved).err();
        assert!(error.unwrap().to_string().contains("reserved"));
    }
    let error = TokenIds::from_lists(&[vec![1], vec![2, 5]], 5).unwrap_err();
    assert_eq!(error.to_string(), "target 1 holds the blank id 5 at position 1");
}

#[test]
fn a_parallel_batch_equals_its_texts_taken_singly() {
    let mut rng = fastrand::Rng::with_seed(1);
    let alphabet = ['a', 'b', ' ', ' ', '𠀀', 'x', 'Σ', '\u{3000}'];
    let mut text = || (0..rng.usize(..60)).map(|_| rng.choice(alphabet).unwrap()).collect();
    let texts: Vec<String> = (0..12_000).map(|_| text()).collect();
    let tokenizer = tokenizer(&delimited().case(Case::Lower));
    let (batch, unknowns) = tokenizer.encode(&texts).unwrap();
    let singles: Vec<_> = texts.iter().map(|text| tokenizer.encode(&[text]).unwrap().0).collect();
    assert!(batch == TokenIds::concat(&singles).unwrap());
    assert_eq!(unknowns.count(), texts.concat().matches('x').count() as u64);
}

#[test]
fn a_batch_of_several_rounds_equals_that_of_one_thread() {
    let mut texts: Vec<String> = (0..50_000).map(|n| "ab a ".repeat(n % 40)).collect();
    texts.push("a x".into());
    let tokenizer = tokenizer(&delimited());
    let [alone, shared] = [1, 2].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| tokenizer.encode(&texts).unwrap())
    });
    assert!(alone == shared);
    assert_eq!(shared.1.count(), 1);
}

#[test]
fn stored_ids_open() {
    let (ids, _) = tokenizer(&delimited()).encode(&["ab x", ""]).unwrap();
    let stored = std::fs::read_to_string(format!("{FIXTURES}/formats/ids.v1.json")).unwrap();
    assert_eq!(serde_json::from_str::<TokenIds>(&stored).unwrap(), ids);
    assert_eq!(serde_json::to_string(&ids).unwrap(), stored.trim());
    let damaged = stored.replace("\"ab x\"", "\"a\"");
    assert!(serde_json::from_str::<TokenIds>(&damaged).is_err());
}
