//! Each flag of `hlg` and `decode` is honoured or refused.

use crate::common::Scratch;
use crate::{BIGRAM, HLG, scratch};

/// The bytes of the graph that `args` build without a warning.
fn graph(dir: &Scratch, args: &str) -> Vec<u8> {
    dir.ctcgraph(args).clean();
    std::fs::read(dir.path("graph/HLG.fst")).unwrap()
}

/// [`BIGRAM`] with one more unigram, on line 10.
fn bigram_with(word: &str) -> String {
    BIGRAM.replace("1=4", "1=5").replace("-1\tB\n", &format!("-1\tB\n-1\t{word}\n"))
}

#[test]
fn bad_values_are_usage_errors() {
    let dir = scratch();
    let decode = "decode --graph missing --emissions missing";
    for (command, flag, value) in [
        (decode, "--beam", "0"),
        (decode, "--beam", "-1"),
        (decode, "--beam", "nan"),
        (decode, "--max-active", "0"),
        (HLG, "--lm-scale", "-1"),
        (HLG, "--lm-scale", "nan"),
        (HLG, "--word-penalty", "inf"),
        (HLG, "--on-oov", "wildcard"),
        (HLG, "--on-oov", "map"),
    ] {
        let ran = dir.ctcgraph(&format!("{command} {flag} {value}"));
        let blames_flag = ran.stderr.contains(&format!("invalid value '{value}' for '{flag}"));
        assert!(ran.status == Some(2) && blames_flag, "{ran:?}");
    }
}

#[test]
fn a_word_that_cannot_be_spelled_is_one_warning_or_an_error() {
    let dir = scratch();
    dir.write("letters.txt", "<blk> 0\nA 1\nB 2\n");
    dir.write("lm.arpa", bigram_with("AC"));
    dir.write("list", "A\nB\nAC\n");
    dir.write("g.txt", "0 1 A\n0 1 B\n0 1 AC\n1\n");
    let spelled = "hlg --tokens letters.txt -o graph";
    for (command, options, place) in [
        (HLG, "--arpa lm.arpa", "lm.arpa:10: "),
        (HLG, "--grammar g.txt --words list", "g.txt: "),
        (spelled, "--arpa lm.arpa", "lm.arpa: "),
        (spelled, "--arpa lm.arpa --words list", "list: "),
        (spelled, "--grammar g.txt", "g.txt: "),
        (spelled, "--words list", "list: "),
    ] {
        let ran = dir.ctcgraph(&format!("{command} {options}"));
        assert_eq!(ran.stderr.lines().count(), 1, "{options}: {ran:?}");
        ran.warns(&["`AC`"]);
        dir.ctcgraph(&format!("{command} {options} --on-oov error")).fails(&[
            place,
            "`AC`",
            "--on-oov is error",
        ]);
    }
    let in_bigram =
        bigram_with("<unk>").replace("2=3", "2=4").replace("A B\n", "A B\n-1\tA <unk>\n");
    dir.write("lm.arpa", in_bigram);
    for command in [HLG, spelled] {
        dir.ctcgraph(&format!("{command} --arpa lm.arpa --on-oov error")).warns(&["`<unk>`"]);
    }
    // Every estimated model has that unigram.
    dir.write("lm.arpa", bigram_with("<unk>"));
    dir.ctcgraph(&format!("{spelled} --arpa lm.arpa --on-oov error")).clean();
}

#[test]
fn case_and_punctuation_apply_to_the_words_of_a_model() {
    let dir = scratch();
    for (flag, text) in [("--arpa", BIGRAM), ("--grammar", "0 1 A 2\n1 2 <eps>\n\n2 3 B\n3\n")] {
        dir.write("model", text);
        let expected = graph(&dir, &format!("{HLG} {flag} model"));
        dir.write("model", text.to_lowercase());
        assert_eq!(graph(&dir, &format!("{HLG} {flag} model --case upper")), expected);
        dir.write("model", text.replace('B', "B,"));
        assert_eq!(graph(&dir, &format!("{HLG} {flag} model --punctuation drop")), expected);
    }
}

#[test]
fn a_model_may_have_another_encoding() {
    let dir = scratch();
    dir.write("lexicon.txt", "A a\n中 b\n");
    for (flag, text) in [("--arpa", BIGRAM), ("--grammar", "0 1 A\n1 2 B\n2\n")] {
        let (text, args) = (text.replace('B', "中"), format!("{HLG} {flag} model"));
        dir.write("model", &text);
        let expected = graph(&dir, &args);
        dir.write("model", encoding_rs::GBK.encode(&text).0);
        dir.ctcgraph(&args).fails(&["not UTF-8", "--encoding"]);
        assert_eq!(graph(&dir, &format!("{args} --encoding gbk")), expected);
    }
}

#[test]
fn a_list_of_words_is_numbered_as_lang_does() {
    let dir = scratch();
    dir.write("list", "ba\nab\n");
    dir.ctcgraph("lang char --text list --words list -o lang").clean();
    dir.ctcgraph("hlg --tokens tokens.txt --words list -o graph").clean();
    assert_eq!(dir.read("graph/words.txt"), dir.read("lang/words.txt"));
}
