//! `hlg` and `decode`, run as users run them.

use serde_json::{Value, json};

use crate::common::Scratch;
use crate::{BIGRAM, HLG, assert_close, scratch};

const DECODE: &str = "decode --graph graph --emissions scores.ark";
/// Silence, A, silence, B.
const A_B: &[u32] = &[3, 0, 1, 1, 0, 3, 2, 2, 1, 0, 2, 2, 0];

fn object(line: &str) -> Value {
    serde_json::from_str(line).unwrap()
}

#[test]
fn a_graph_is_built_and_searched_with_times() {
    let dir = scratch();
    dir.write_scores("scores.ark", 4, &[("u", A_B)]);
    for topology in ["standard", "compact", "modified"] {
        let options = "--arpa lm.arpa --silence sil --lm-scale 2 --word-penalty 1.5";
        let built = dir.ctcgraph(&format!("{HLG} {options} --topology {topology}"));
        assert_eq!(built.stderr.contains("sherpa-onnx"), topology == "modified", "{built:?}");
        assert_eq!(dir.read("graph/words.txt"), "<eps> 0\nA 1\nB 2\n#0 3\n<s> 4\n</s> 5\n");
        dir.run("fstinfo", "--fst_verify_properties graph/HLG.fst").clean();

        assert_eq!(dir.ctcgraph(DECODE).clean(), "u A B\n");
        let found = object(&dir.ctcgraph(&format!("{DECODE} --json")).clean());
        let expected = 2.0 * -1.5 * 10_f64.ln() - 2.0 * 1.5 + 3.0 * 0.5_f64.ln();
        assert_close(found["score"].as_f64().unwrap(), expected, topology);
        assert_eq!(
            found["words"],
            json!([{"word": "A", "start": 2, "end": 4}, {"word": "B", "start": 6, "end": 12}])
        );
    }
}

#[test]
fn the_stored_form_of_version_1_opens() {
    let dir = scratch();
    dir.write_scores("scores.ark", 4, &[("u", A_B)]);
    let found =
        dir.ctcgraph("decode --graph @/formats/hlg.v1 --emissions scores.ark --json").clean();
    assert_eq!(object(&found)["words"][1], json!({"word": "B", "start": 6, "end": 12}));
}

#[test]
fn another_programs_graph_gives_words_without_times() {
    let dir = scratch();
    dir.write("g.txt", "0 0 1 0\n0 1 0 7 0.5\n1 0 2 0\n0\n");
    dir.write("table", "<eps> 0\nyes 7\n");
    dir.run("fstcompile", "g.txt TLG.fst").clean();
    dir.write_scores("scores.ark", 4, &[("u", &[0, 1, 1])]);
    let found = dir.ctcgraph("decode --graph TLG.fst --words table --emissions scores.ark --json");
    let expected = json!({"key": "u", "text": "yes yes", "score": -1.0, "partial": false});
    assert_eq!(object(&found.clean()), expected);
}

#[test]
fn audio_that_ends_inside_a_word_is_marked() {
    let dir = scratch();
    dir.ctcgraph(HLG).clean();
    dir.write_scores("scores.ark", 4, &[("cut", &[1, 0, 2, 1])]);
    let found = object(&dir.ctcgraph(&format!("{DECODE} --json")).warns(&["`cut` is partial"]));
    assert_eq!((&found["text"], &found["partial"]), (&json!("A"), &json!(true)));
}

#[test]
fn references_give_the_word_error_rate() {
    let dir = scratch();
    dir.ctcgraph(HLG).clean();
    dir.write_scores("scores.ark", 4, &[("u", &[1, 2, 1, 2]), ("v", &[0]), ("w", &[1])]);
    dir.write("text", "v A\nu B B\nx A\n");
    let ran = dir.ctcgraph(&format!("{DECODE} --reference text -o found"));
    ran.warns(&[
        "`w`, which has no reference",
        "`x`, which has no scores",
        "\n%WER 66.67 [ 2 / 3, 0 ins, 1 del, 1 sub ]\n",
    ]);
    assert_eq!(dir.read("found"), "u A B\nv\nw A\n");
}

#[test]
fn references_are_joined_as_other_transcripts_are() {
    let dir = scratch();
    dir.ctcgraph(HLG).clean();
    dir.write_scores("scores.ark", 4, &[("d/u1", &[1]), ("u2", &[0]), ("v", &[1]), ("w", &[1])]);
    dir.write("words.mlf", "#!MLF!#\n\"*/u*.lab\"\nA\n.\n");
    dir.ctcgraph(&format!("{DECODE} --reference words.mlf"))
        .warns(&["2 utterances that have no reference, first `v`", "%WER 50.00 [ 1 / 2,"]);
}

#[test]
fn a_grammar_may_have_words_or_ids_and_one_label_or_two() {
    let dir = scratch();
    dir.write_scores("scores.ark", 4, &[("u", &[1, 2, 1, 2])]);
    dir.write("ids", "<eps> 0\nA 1\nB 2\n#0 3\n");
    for grammar in [
        "0 1 A 2\n1 2 <eps>\n2 3 B\n3 0.5\n",
        "7\t1\t<s>\t<s>\r\n\r\n1\t2\tA\tA\t2\r\n2\t3\tB\tB\t0.5\r\n3\r\n",
        "1 0 1 1 2\n0 2 3 0 0.5\n2 3 2 2\n3\n",
        "0 1 1 2\n1 2 2 0.5\n2\n",
    ] {
        dir.write("g.txt", grammar);
        let built = dir.ctcgraph(&format!("{HLG} --grammar g.txt --words ids"));
        match grammar.contains('A') {
            true => built.clean(),
            false => built.warns(&["g.txt: the labels are read as ids"]),
        };
        let found = object(&dir.ctcgraph(&format!("{DECODE} --json")).clean());
        assert_eq!((&found["text"], &found["score"]), (&json!("A B"), &json!(-2.5)), "{grammar}");
    }
}

#[test]
fn a_grammars_words_may_look_like_numbers() {
    let dir = scratch();
    dir.write("lexicon.txt", "2 a\n3 b\ninfinity a b\n");
    dir.write_scores("scores.ark", 4, &[("u", &[1, 2])]);
    for (grammar, words) in [("0 1 2\n1 2 3\n2", "2 3"), ("0 1 infinity infinity\n1", "infinity")] {
        dir.write("g.txt", grammar);
        dir.ctcgraph(&format!("{HLG} --grammar g.txt")).warns(&["the language model lacks them"]);
        assert_eq!(dir.ctcgraph(DECODE).clean(), format!("u {words}\n"));
    }
    dir.write("g.txt", "0 1 2\n1 2 3\n1 2 1\n2");
    dir.ctcgraph(&format!("{HLG} --grammar g.txt")).fails(&["g.txt:3: `1` is not in"]);
}

#[test]
fn labels_are_ids_only_of_a_table_that_the_user_gave() {
    let dir = scratch();
    dir.write("lexicon.txt", "1 a\nAND a b\nBE b\n");
    dir.write("list", "1\nAND\nBE\n");
    dir.write("g.txt", "0 1 1\n0 1 2\n0 1 3\n1\n");
    for words in ["", "--words list"] {
        dir.ctcgraph(&format!("{HLG} --grammar g.txt {words}"))
            .fails(&["g.txt:2: `2` is not in", "--words or --lang"]);
    }
    dir.write("lang/words.txt", "<eps> 0\nBE 1\nAND 2\n1 3\n");
    for name in ["tokens.txt", "lexicon.txt"] {
        dir.write(&format!("lang/{name}"), dir.read(name));
    }
    dir.ctcgraph("hlg --lang lang --grammar g.txt -o graph").warns(&["read as ids"]);
}

#[test]
fn word_times_leave_out_the_named_delimiter_and_nothing_else() {
    let dir = Scratch::new();
    dir.write("tokens.txt", "<blk> 0\nA 1\n' 2\nSP 3\n");
    dir.write("list", "A'\n");
    for (options, path) in [("--delimiter SP --delimiter-at after", &[1, 2, 3]), ("", &[1, 2, 0])] {
        dir.write_scores("scores.ark", 4, &[("u", path)]);
        dir.ctcgraph(&format!("hlg --tokens tokens.txt --words list -o graph {options}")).clean();
        let found = object(&dir.ctcgraph(&format!("{DECODE} --json")).clean());
        assert_eq!(found["words"], json!([{"word": "A'", "start": 0, "end": 2}]), "{options}");
    }
}

#[test]
fn with_no_lexicon_the_models_words_are_spelled() {
    let dir = Scratch::new();
    dir.write("tokens.txt", "A 0\nB 1\n| 2\n<blk> 3\n");
    dir.write("lm.arpa", BIGRAM.replace("1=4", "1=5").replace("-1\tB\n", "-1\tB\n-1\tC\n"));
    dir.write("ids", "<eps> 0\nB 5\nA 9\n");
    dir.write_scores("scores.ark", 4, &[("u", &[0, 2, 3, 1, 1, 2])]);
    let hlg = "hlg --tokens tokens.txt --delimiter | --delimiter-at after -o graph";
    for options in ["--arpa lm.arpa", "--arpa lm.arpa --words ids"] {
        dir.ctcgraph(&format!("{hlg} {options}"))
            .warns(&["`C`", "assumes that the blank is token 0"]);
        assert_eq!(
            object(&dir.ctcgraph(&format!("{DECODE} --json")).clean())["words"],
            json!([{"word": "A", "start": 0, "end": 1}, {"word": "B", "start": 3, "end": 5}])
        );
    }
    assert_eq!(dir.read("graph/words.txt"), dir.read("ids"));
}

#[test]
fn greedy_decoding_joins_tokens_into_words() {
    let dir = Scratch::new();
    dir.write_scores("scores.ark", 5, &[("u", &[1, 1, 2, 0, 2, 3, 4, 1])]);
    for (tokens, options, expected) in [
        ("<blk> a b | c", "--delimiter |", "u abb ca\n"),
        ("<blk> a b | c", "", "u abb ca\n"),
        ("<blk> a b d c", "", "u a b b d c a\n"),
        ("_ a b | c", "--blank b", "u a_ ca\n"),
        ("<blk> ▁a b <0xC3> <0xA9>", "", "u abbé a\n"),
        ("<blk> a b ▁ c", "", "u abb ca\n"),
    ] {
        let rows = tokens.split(' ').zip(0..).map(|(token, id)| format!("{token} {id}\n"));
        dir.write("tokens.txt", rows.collect::<String>());
        let args = format!("decode --tokens tokens.txt --emissions scores.ark {options}");
        assert_eq!(dir.ctcgraph(&args).clean(), expected);
    }
}
