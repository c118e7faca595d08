//! Words and pieces in the commands that take units.

use crate::common::{Scratch, fixture, read_json};
use crate::graphs::Loss;
use crate::reference::{assert_close, log_probs};

const LANG: &str = "--lang @/k2/lang_phone";

#[test]
fn unknown_words_follow_on_oov() {
    let dir = Scratch::new();
    dir.write("text", "a THE CAT\nb THE DOG <eps> #0\n");
    let ids = |more: &str| dir.ctcgraph(&format!("ids {LANG} text {more}"));
    let warning = ["the lexicon lacks 3 of 6 words: `DOG` ×1 (first at text:2)"];
    assert_eq!(ids("").warns(&warning), "a 12 9\nb 12 3 3 3\n");
    assert_eq!(ids("--oov <SPOKEN_NOISE>").warns(&warning), "a 12 9\nb 12 2 2 2\n");
    assert_eq!(ids("--on-oov skip").warns(&warning), "a 12 9\nb 12\n");
    ids("--on-oov error").fails(&["text:2: `DOG` has no pronunciation"]);
    ids("--oov <s>").fails(&["words.txt: `<s>` has no pronunciation"]);
    let graphs = dir.ctcgraph(&format!("compile {LANG} text --on-oov wildcard --labels symbols"));
    assert!(graphs.warns(&warning).contains("\t<wildcard>\t<wildcard>\n"));
}

#[test]
fn as_little_punctuation_is_dropped_as_will_do() {
    let dir = Scratch::new();
    dir.write("tokens", "<blk> 0\na 1\n");
    dir.write("dict", "'TIS a\nDON'T a\nDONT a\nTIS a\nUS a\n");
    dir.write("text", "a “Don't, — 'tis! 'tis' U.S.\n");
    let ids = "ids --tokens tokens --lexicon dict text";
    let clean = dir.ctcgraph(&format!("{ids} --case upper --punctuation drop")).clean();
    assert_eq!(clean, "a 2 1 4 5\n");
    dir.ctcgraph(ids).fails(&["text:1:", "--punctuation drop would"]);
}

#[test]
fn the_output_side_is_named_by_the_words() {
    let dir = Scratch::new();
    dir.write("text", "a CAT\n");
    let compile = |more: &str| dir.ctcgraph(&format!("compile {LANG} text {more}")).clean();
    assert!(compile("--labels ids --silence none").contains("0\t1\t9\t9\n"));
    assert!(compile("--silence none").contains("0\t1\t10\t9\n"));
    compile("--labels symbols -o g --write-symbols g/in --write-words g/out");
    assert!(dir.read("g/a.fst.txt").contains("0\t3\tK\tCAT\t0.69"));
    dir.run(
        "fstcompile",
        "--keep_state_numbering --isymbols=g/in --osymbols=g/out g/a.fst.txt a.fst",
    )
    .clean();
    compile("--format fst -o g");
    dir.run("fstequal", "a.fst g/a.fst").clean();

    dir.ctcgraph(&format!("draw {LANG} CAT -o a.dot")).clean();
    assert!(dir.read("a.dot").contains("\"K:CAT\""));
}

#[test]
fn a_written_table_always_fits_the_labels() {
    let dir = Scratch::new();
    dir.write("text", "a HE\n");
    let compile =
        |more: &str| dir.ctcgraph(&format!("compile --bpe @/pieces/unigram.model text {more}"));
    assert_eq!(compile("--write-symbols table").clean(), compile("--labels shifted").clean());
    let ran = compile("--write-symbols table --labels ids");
    assert!(ran.status == Some(2) && ran.stderr.contains("excludes --labels ids"), "{ran:?}");
}

#[test]
fn a_lexicon_that_does_not_fit_the_tokens_is_named_with_its_line() {
    let dir = Scratch::new();
    dir.write("tokens", "<blk> 0\na 1\n");
    dir.write("text", "a A\n");
    for (lexicon, more, cause) in [
        ("A a\nB a b\n", "", "dict:2: the token table lacks `b`, a unit of `B`"),
        ("A a\nB <blk>\n", "", "dict:2: `<blk>` is the blank"),
        ("A a\n", "--silence SIL", "tokens: the silence `SIL` is not in the table"),
        ("A a\n", "--silence <blk>", "cannot be the silence"),
    ] {
        dir.write("dict", lexicon);
        dir.ctcgraph(&format!("ids --tokens tokens --lexicon dict text {more}")).fails(&[cause]);
    }
}

#[test]
fn units_that_exclude_each_other_are_bad_usage() {
    for units in [
        "--lexicon dict",
        "--lang lang --tokens tokens",
        "--lang lang --lexicon dict",
        "--lang lang --lexicon-format htk",
        "--bpe model --tokens tokens --lexicon dict",
        "--bpe model --delimiter |",
        "--lang lang --unit token",
        "--tokens tokens --silence SIL",
        "--bpe model --silence SIL",
    ] {
        assert_eq!(
            Scratch::new().ctcgraph(&format!("ids text {units}")).status,
            Some(2),
            "{units}"
        );
    }
}

#[test]
fn messages_name_what_cannot_be_seen() {
    let dir = Scratch::new();
    dir.write("text", "a e\u{301}\n");
    dir.write("tokens", "<blk> 0\n<unk> 1\n\u{e9} 2\n\u{300} 3\n");
    dir.ctcgraph("ids --tokens tokens text").warns(&["Unicode normalisation"]);
    dir.ctcgraph("ids --tokens tokens text --on-oov error").fails(&["Unicode normalisation"]);
    dir.write("vocab.json", "{\n\"eng\": {\"<pad>\": 0}}");
    dir.ctcgraph("ids --tokens vocab.json text")
        .fails(&[":2: the file has a table for each language"]);
}

#[test]
fn check_loss_and_align_take_words() {
    let dir = Scratch::new();
    dir.write("text", "a READ A BOOK\n");
    let rows =
        log_probs(1, 24).into_iter().map(|row| format!("{row:?}").replace(['[', ',', ']'], ""));
    dir.write("scores.ark", format!("a [\n{} ]\n", rows.collect::<Vec<_>>().join("\n")));
    let json = |command: &str| -> serde_json::Value {
        let args = format!("{command} {LANG} --silence SIL text --emissions scores.ark --json");
        serde_json::from_str(&dir.ctcgraph(&args).clean()).unwrap()
    };
    let expected = &read_json::<Vec<Loss>>(fixture("k2/lang_phone/losses.json"))[1];
    assert_close(json("loss")["loss"].as_f64().unwrap(), expected.loss.unwrap());
    let path = json("align");
    assert_close(path["score"].as_f64().unwrap(), expected.best_path_score.unwrap());
    let vowel = &path["tokens"]
        .as_array()
        .unwrap()
        .iter()
        .find(|t| t["start"] == path["words"][1]["start"])
        .unwrap()["token"];
    assert_eq!(vowel, ["AH", "EY"][path["words"][1]["variant"].as_u64().unwrap() as usize]);

    dir.write("text", "a THE DOG\n");
    dir.ctcgraph(&format!("check {LANG} text")).fails(&["1 unknown-unit"]);
}
