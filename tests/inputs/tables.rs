//! Model folders, and the other forms of a token table.

use ctcgraph::SymbolTable;
use serde_json::{Value, json};

use crate::LETTERS;
use crate::common::{Scratch, fixture};

/// The tokenizer's files of facebook/wav2vec2-base-960h say this much.
fn wav2vec2() -> Scratch {
    let (dir, table) = (Scratch::new(), SymbolTable::read(fixture("speech/tokens.txt")).unwrap());
    let vocabulary: Value = table.iter().collect();
    dir.write("model/vocab.json", vocabulary.to_string());
    dir.write("model/tokenizer_config.json", r#"{"pad_token": "<pad>", "do_lower_case": false}"#);
    dir
}

#[test]
fn a_folder_serves_align_hlg_and_decode_with_no_other_flag() {
    let (dir, text) = (wav2vec2(), std::fs::read_to_string(fixture("speech/text")).unwrap());
    dir.write("lower", text.to_lowercase());
    let align = |units: &str| dir.ctcgraph(&format!("align {units} --emissions @/speech lower"));
    assert_eq!(
        align("--tokens model").clean(),
        align(&format!("{LETTERS} --delimiter-at after --case upper")).clean()
    );

    let words = text.split_whitespace().filter(|word| !word.starts_with("ss-"));
    dir.write("words", words.collect::<Vec<_>>().join("\n"));
    dir.ctcgraph("hlg --tokens model --words words -o graph").clean();
    for method in ["--graph graph", "--tokens model"] {
        let found = dir.ctcgraph(&format!("decode {method} --emissions @/speech")).clean();
        assert!(found.contains("ss-0880 HE WAS NOT AN ILL DISPOSED YOUNG MAN\n"), "{found}");
    }
}

#[test]
fn flags_override_a_folder() {
    let dir = wav2vec2();
    assert_eq!(dir.ids("--tokens model", "he <unk> a").clean(), "u 11 5 4 3 4 7 4\n");
    assert_eq!(dir.ids("--tokens model --delimiter-at between", "a a").clean(), "u 7 4 7\n");
    assert_eq!(dir.ids("--tokens model --delimiter Z", "a a").clean(), "u 7 31 7 31\n");
    assert_eq!(dir.ids("--tokens model --case keep", "a").warns(&["--case upper"]), "u 3 4\n");
    assert_eq!(dir.ids("--tokens model/vocab.json --delimiter-at after", "A").clean(), "u 7 4\n");
    dir.write("letters", "<blk>\nA\n");
    dir.ids("--tokens letters --delimiter-at after", "A").fails(&["--delimiter"]);
}

#[test]
fn a_folder_names_its_special_and_added_tokens() {
    let dir = Scratch::new();
    dir.write("model/vocab.json", r#"{"c": 0, "h": 1, "ch": 2, "_": 3, "?": 4, "-": 5}"#);
    let config = json!({
        "pad_token": {"content": "-", "lstrip": true},
        "word_delimiter_token": "_",
        "added_tokens_decoder": {"5": {"content": "-"}, "6": {"content": "[noise]"}},
    });
    dir.write("model/tokenizer_config.json", config.to_string());
    dir.write("model/special_tokens_map.json", r#"{"unk_token": "?"}"#);
    dir.write("model/added_tokens.json", r#"{"<s>": 7, "</s>": 8}"#);
    let ids = dir.ids("--tokens model", "CHC [noise] x").warns(&["`x`"]);
    assert_eq!(ids, "u 2 0 3 6 3 4\n");

    // The model may have no outputs for the last two, and only its configuration can tell.
    for (config, outputs) in [("{}", 7), (r#"{"vocab_size": 9}"#, 9), (r#"{"vocab_size": 7}"#, 7)] {
        dir.write("model/config.json", config);
        assert_eq!(SymbolTable::read(dir.path("model")).unwrap().num_classes(), outputs);
        dir.write_scores(outputs, &[2, 5, 2, 3, 1]);
        assert_eq!(dir.ctcgraph("decode --tokens model --emissions u.npy").clean(), "u chch h\n");
    }

    dir.write("model/added_tokens.json", r#"{"x": 0}"#);
    dir.ids("--tokens model", "c").fails(&["added_tokens.json", "the id 0"]);
    dir.write("model/tokenizer_config.json", "{\n\"pad_token\": 1}");
    dir.ids("--tokens model", "c").fails(&["tokenizer_config.json:2"]);
    dir.ids("--tokens .", "c").fails(&["vocab.json"]);
}

#[test]
fn a_sharp_s_does_not_hide_a_table_of_capitals() {
    let dir = Scratch::new();
    dir.write("model/vocab.json", r#"{"<pad>": 0, "A": 1, "ß": 2}"#);
    assert_eq!(dir.ids("--tokens model", "a").clean(), "u 1\n");
}

#[test]
fn a_language_picks_one_of_nested_tables() {
    let dir = Scratch::new();
    let tables = json!({"eng": {"<pad>": 0, "a": 1, "b": 2}, "deu": {"<pad>": 0, "b": 1, "a": 2}});
    dir.write("mms/vocab.json", tables.to_string());
    for tokens in ["--tokens mms", "--tokens mms/vocab.json"] {
        dir.ids(tokens, "ab").fails(&["eng, deu", "--language"]);
        dir.ids(&format!("{tokens} --language fra"), "ab").fails(&["`fra`", "eng, deu"]);
        assert_eq!(dir.ids(&format!("{tokens} --language deu"), "ab").clean(), "u 2 1\n");
    }
    let config = json!({"target_lang": "eng", "added_tokens_decoder": {"1": {"content": "a"}}});
    dir.write("mms/tokenizer_config.json", config.to_string());
    assert_eq!(dir.ids("--tokens mms", "AB").clean(), "u 1 2\n");
    assert_eq!(dir.ids("--tokens mms --language deu", "AB").clean(), "u 2 1\n");
    dir.write("mms/added_tokens.json", r#"{"[noise]": 9}"#);
    assert_eq!(SymbolTable::read(dir.path("mms")).unwrap().num_classes(), 3);
    dir.ids(&format!("{LETTERS} --language deu"), "A").fails(&["--language does not apply"]);
}

#[test]
fn an_unlisted_blank_is_given_by_its_id() {
    let dir = Scratch::new();
    dir.write("nemo", " \na\nb\n");
    dir.write("listed", "  0\na 1\nb 2\n<blk> 3\n");
    dir.ids("--tokens nemo", "ab").fails(&["--blank-id"]);
    dir.write("lexicon", "ab a b\n");
    for command in ["compile text", "compile text --lexicon lexicon"] {
        let run = |tokens: &str| dir.ctcgraph(&format!("{command} --tokens {tokens}")).clean();
        assert_eq!(run("nemo --blank-id 3"), run("listed"));
    }
    dir.write_scores(4, &[1, 3, 1, 0, 2]);
    let found = dir.ctcgraph("decode --tokens nemo --blank-id 3 --emissions u.npy");
    assert_eq!(found.clean(), "u aa b\n");
}

#[test]
fn a_bare_list_is_numbered_by_its_lines() {
    let dir = Scratch::new();
    for list in ["[PAD]\n7\na\n", "  [PAD]\r\n7\t\r\na\r\n\r\n", "[\"[PAD]\", \"7\",\n\"a\"]"] {
        dir.write("list", list);
        assert_eq!(dir.ids("--tokens list", "a7").clean(), "u 2 1\n");
    }
    for (list, line, cause) in [
        ("<blk>\n\na\n", "list:2", "an empty line"),
        ("\n<blk>\na\n", "list:1", "an empty line"),
        ("<blk>\na 1\n", "list:2", "one symbol"),
        ("<blk>\na\na\n", "list:3", "listed twice"),
    ] {
        dir.write("list", list);
        dir.ids("--tokens list", "a").fails(&[line, cause]);
    }
}

#[test]
fn listed_tags_are_matched_whole() {
    let dir = Scratch::new();
    dir.write("list", "<blank>\n<unk>\na\n<noise>\n[um-hm]\n");
    dir.ids("--tokens list --special-tokens=false", "a <noise> a")
        .warns(&["--special-tokens would"]);
    let units = "--tokens list --punctuation drop";
    assert_eq!(dir.ids(units, "a <noise> A<NOISE>a, [um-hm] [a]").clean(), "u 2 3 2 3 2 4 2\n");
    dir.ids(units, "<blank>").fails(&["is the blank"]);

    dir.write("pieces", "<blk>\n<unk>\n▁HE\n▁WAS\n<noise>\n");
    let units = "--tokens pieces --bpe @/pieces/unigram.model --special-tokens --case upper";
    assert_eq!(dir.ids(units, "he <noise> was<noise>").clean(), "u 2 4 3 4\n");
}

#[test]
fn pieces_may_have_their_mark_at_the_end() {
    let dir = Scratch::new();
    dir.write("pieces", "<blk>\na\nb▁\n▁\na▁b▁\n");
    dir.write_scores(5, &[1, 2, 1, 3, 2, 1, 4]);
    let found = dir.ctcgraph("decode --tokens pieces --emissions u.npy");
    assert_eq!(found.clean(), "u ab a b aa b\n");
}
