//! Inputs that do not fit each other.

use crate::{BIGRAM, HLG, scratch};

#[test]
fn a_graph_is_never_empty_or_half_written() {
    let dir = scratch();
    let fails = |options: &str, parts| dir.ctcgraph(&format!("{HLG} {options}")).fails(parts);
    dir.write("lower.arpa", BIGRAM.to_lowercase());
    fails(
        "--arpa lower.arpa --case keep",
        &["lower.arpa: none of the model's words", "`a`", "`A`"],
    );
    dir.write("endless.arpa", BIGRAM.replace("</s>", "C"));
    fails("--arpa endless.arpa", &["endless.arpa: the model has no </s>"]);
    dir.write("cut.arpa", &BIGRAM[..60]);
    fails("--arpa cut.arpa", &["cut.arpa:8", "truncated"]);
    fails("--arpa lm.arpa --lm-scale 3e38", &["not a finite number"]);
    dir.ctcgraph("hlg --tokens tokens.txt -o graph").fails(&["there are no words"]);
    dir.ctcgraph("hlg --tokens tokens.txt --arpa lm.arpa --case keep -o graph")
        .fails(&["lm.arpa: no sentence of the model can be spelled"]);

    for (grammar, message) in [
        ("0 1 A\n\n1 2 C\n2\n", "g.txt:3: `C` is not in the lexicon"),
        ("0 1 A A\n1 2 C B\n2\n", "g.txt:2: `C` is not in the lexicon"),
        ("0 1 1 1\n1 2 9 9\n2\n", "g.txt:1: `1` is not in"),
        ("0 1 A\nx 2 B\n", "g.txt:2: expected a state"),
        ("0 1 A\n1 2 B\n", "g.txt: no sentence"),
        ("0 1 A\n1 1 <eps> -1\n1\n", "g.txt: the grammar has a cycle"),
        ("\n", "g.txt: the file holds no grammar"),
    ] {
        dir.write("g.txt", grammar);
        dir.ctcgraph(&format!("{HLG} --grammar g.txt")).fails(&[message]);
    }
    for (lexicon, what) in [("#0 a", "#0"), ("B", "`B`"), ("B c", "`c`")] {
        dir.write("lexicon.txt", format!("A a\n{lexicon}\n"));
        dir.ctcgraph(HLG).fails(&["lexicon.txt:2", what]);
    }
    assert!(!dir.path("graph").exists());
    assert_eq!(dir.ctcgraph(&format!("{HLG} --max-order 2")).status, Some(2));
}

#[test]
fn a_lang_directory_keeps_its_word_table() {
    let dir = scratch();
    dir.write("text", "ab ba\n");
    dir.write("g.txt", "0 1 ba\n1\n");
    dir.ctcgraph("lang char --text text -o lang").clean();
    let before = (dir.list("lang"), dir.read("lang/words.txt"));
    let hlg = |units: &str| dir.ctcgraph(&format!("hlg {units} --grammar g.txt -o lang"));
    hlg("--tokens lang/tokens.txt").fails(&["words.txt: ", "lexicon.txt", "--lang or --words"]);
    assert_eq!((dir.list("lang"), dir.read("lang/words.txt")), before);
    hlg("--lang lang").warns(&[]);
    hlg("--tokens lang/tokens.txt --words lang/words.txt").warns(&[]);
    std::fs::remove_file(dir.path("lang/lexicon.txt")).unwrap();
    hlg("--tokens lang/tokens.txt").fails(&["L.fst.txt"]);
    assert_eq!(dir.read("lang/words.txt"), before.1);
}

#[test]
fn greedy_scores_may_be_wider_until_an_unlisted_class_wins() {
    let dir = scratch();
    dir.write("tokens.txt", "<blk> 0\na 1\n#0 2\n");
    let decode = |path: &[u32]| {
        dir.write_scores("wide.ark", 5, &[("u", path)]);
        dir.ctcgraph("decode --tokens tokens.txt --emissions wide.ark")
    };
    assert_eq!(decode(&[1, 0, 1]).clean(), "u a a\n");
    decode(&[1, 2]).fails(&["wide.ark", "is 2, which the token table lacks"]);
    decode(&[1, 4]).fails(&["wide.ark", "is 4, which the token table lacks"]);
}

#[test]
fn a_probability_above_1_gets_a_warning_and_a_back_off_does_not() {
    let dir = scratch();
    dir.write("lm.arpa", BIGRAM.replace("A\t-0.25", "A\t0.25"));
    dir.ctcgraph(&format!("{HLG} --arpa lm.arpa")).clean();
    dir.write("lm.arpa", BIGRAM.replace("-0.5\tA", "3\tA"));
    dir.ctcgraph(&format!("{HLG} --arpa lm.arpa")).warns(&["lm.arpa:8: ", "above 0", "lines: 2"]);
}

#[test]
fn tables_and_scores_must_fit_the_graph() {
    let dir = scratch();
    dir.ctcgraph(HLG).clean();
    let decode =
        |options: &str| dir.ctcgraph(&format!("decode --graph graph --emissions {options}"));
    for (name, classes) in [("narrow.ark", 2), ("right.ark", 4), ("wide.ark", 5)] {
        dir.write_scores(name, classes, &[("u", &[1])]);
    }
    dir.write("swapped", "<eps> 0\nB 1\nA 2\n#0 3\n<s> 4\n</s> 5\n");
    dir.write("short", "<eps> 0\nA 1\n");
    dir.write("marked", "<eps> 0\nA 1\n#0 2\n");
    assert_eq!(decode("wide.ark").clean(), "u A\n");
    decode("narrow.ark").fails(&["narrow.ark", "2 classes", "has 4"]);
    decode("right.ark --words swapped").fails(&["swapped: this is not the word table"]);
    decode("right.ark --reference short").fails(&["short: ", "`u`", "`<eps>`"]);
    dir.ctcgraph("decode --tokens tokens.txt --emissions narrow.ark").fails(&["2 classes"]);
    assert_eq!(decode("right.ark --tokens tokens.txt").status, Some(2));

    dir.write("graph/HLG.json", dir.read("graph/HLG.json").replace("\"arcs\":", "\"arcs\":1"));
    decode("right.ark").fails(&["HLG.json: this file describes another graph"]);

    // Without that file, as on another program's graph.
    std::fs::remove_file(dir.path("graph/HLG.json")).unwrap();
    assert_eq!(decode("right.ark").clean(), "u A\n");
    decode("narrow.ark").fails(&["2 classes, but the graph reads the class 2"]);
    decode("right.ark --words short").fails(&["short: ", "the word id 2"]);
    decode("right.ark --words marked").fails(&["marked: ", "`#0`"]);
}
