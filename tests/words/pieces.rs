//! SentencePiece units, held against the ids that its own program gives.

use std::path::Path;

use ctcgraph::pipeline::Units;
use ctcgraph::{
    Case, DelimiterAt, Label, Lexicon, OnOov, Punctuation, SentencePiece, SymbolTable, Tokenizer,
    TokenizerOptions, Vocabulary, WILDCARD,
};

use crate::common::{fixture, outside_data, read_json};

#[derive(serde::Deserialize)]
struct Encoding {
    text: String,
    ids: Vec<Label>,
}

fn assert_ids_equal(model: &Path, expected: &Path) {
    let literal =
        ctcgraph::TokenizerOptions::default().case(ctcgraph::Case::Keep).special_tokens(false);
    let compiler = Units::default().bpe(model).options(literal).compiler().unwrap();
    let pieces = ctcgraph::SentencePiece::read(model).unwrap();
    for Encoding { text, ids } in read_json::<Vec<Encoding>>(expected) {
        assert_eq!(pieces.encode(&text).unwrap(), ids);
        match compiler.encode(&[&text]) {
            Ok((targets, _)) => assert_eq!(targets[0], ids, "{text}"),
            Err(error) => assert!(ids.contains(&0) && error.to_string().contains("is the blank")),
        }
    }
}

#[test]
fn ids_equal_sentencepieces() {
    for name in ["unigram", "spanning", "suffix"] {
        let path = fixture(&format!("pieces/{name}.model"));
        assert_ids_equal(&path, &path.with_extension("json"));
    }
}

#[test]
fn ids_equal_sentencepieces_with_its_normaliser() {
    let Some(lm) = outside_data("lm") else { return };
    assert_ids_equal(&lm.join("bpe.model"), &lm.join("bpe_ids.json"));
}

/// Each word as it was written, and its pieces.
fn words(name: &str, options: TokenizerOptions, text: &str) -> Vec<String> {
    let units = Units::default().bpe(fixture(&format!("pieces/{name}.model"))).options(options);
    let compiler = units.compiler().unwrap();
    let ids = compiler.encode(&[text]).unwrap().0;
    let name =
        |&id: &Label| if id == WILDCARD { "*" } else { compiler.tokens().symbol(id).unwrap() };
    let pieces = |tokens: &[Label]| tokens.iter().map(name).collect::<Vec<_>>().join(" ");
    ids.words(0).map(|word| format!("{}={}", word.text, pieces(&ids[0][word.tokens]))).collect()
}

#[test]
fn each_piece_belongs_to_the_word_in_which_it_starts() {
    let options = TokenizerOptions::default().case(Case::Upper).punctuation(Punctuation::Drop);
    assert_eq!(
        words("unigram", options.clone().on_oov(OnOov::Wildcard), "He — é0 was!"),
        ["He=▁HE", "—=", "é0=▁ *", "was!=▁WAS"]
    );
    assert_eq!(
        words("spanning", options, "he é to be ill"),
        ["he=HE", "é=▁ <0xC3> <0x89>", "to=▁TO▁BE", "be=", "ill=▁ILL"]
    );
    let suffixed = words("suffix", TokenizerOptions::default(), "HE B A");
    assert!(
        suffixed.iter().all(|word| word.ends_with('▁') && word.matches('▁').count() == 1),
        "{suffixed:?}"
    );
}

#[test]
fn a_table_may_give_the_pieces_other_ids() {
    let model = SentencePiece::read(fixture("pieces/unigram.model")).unwrap();
    let table = SymbolTable::from_symbols(["<unk>", "▁WAS", "▁HE", "<blk>"]).unwrap();
    let tokenizer = Tokenizer::for_pieces(model, table, &Default::default()).unwrap();
    let (ids, unknowns) = tokenizer.encode(&["HE WAS AN"]).unwrap();
    assert_eq!((&ids[0], ids.blank(), unknowns.count()), (&[2, 1, 0][..], 3, 1));
}

#[test]
fn spelled_words_equal_the_reference_lexicons() {
    let Some(lm) = outside_data("lm") else { return };
    let letters = TokenizerOptions::default().delimiter("|").delimiter_at(DelimiterAt::After);
    for (name, units) in [
        ("lexicon.bpe.txt", Units::default().bpe(lm.join("bpe.model"))),
        (
            "lexicon.letters.txt",
            Units::default().tokens(fixture("speech/tokens.txt")).options(letters),
        ),
    ] {
        let (lexicon, compiler) =
            (Lexicon::read(lm.join(name)).unwrap(), units.compiler().unwrap());
        let words = SymbolTable::of_words(lexicon.words()).unwrap();
        let (spelled, problems) = Lexicon::spell(compiler.tokenizer(), &words).unwrap();
        assert!(spelled == lexicon && problems.is_empty(), "{name}");
    }
}

#[test]
fn a_spelled_vocabulary_keeps_ids_and_lists_what_it_drops() {
    let tokens = SymbolTable::from_symbols(["<blk>", "<unk>", "a", "b", "|"]).unwrap();
    let tokenizer = Tokenizer::new(tokens, &TokenizerOptions::default().delimiter("|")).unwrap();
    let words = SymbolTable::from_pairs([("<s>", 1), ("ba", 7), ("cab", 8), ("a", 9)]).unwrap();
    let (vocabulary, problems) = Vocabulary::spell(&tokenizer, words).unwrap();
    let list = |v: &Vocabulary| v.iter().map(|(id, s)| (id, s.tokens.to_vec())).collect::<Vec<_>>();
    assert_eq!(list(&vocabulary), [(7, vec![3, 2]), (9, vec![2])]);
    assert_eq!(problems.to_string(), "`cab` is dropped, as the token table lacks `c`");

    let (renumbered, problems) =
        vocabulary.renumber(SymbolTable::of_words(["a"]).unwrap()).unwrap();
    assert_eq!((list(&renumbered), renumbered.silence().unwrap().token()), (vec![(1, vec![2])], 4));
    assert_eq!(problems.to_string(), "`ba` is dropped, as the word table lacks it");
}
