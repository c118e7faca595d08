//! `lm` and `perplexity`.

use std::fs::File;

use serde_json::Value;

use crate::common::Scratch;
use crate::estimate::ngrams;

const TEXT: &str = "@/ngram/lmplz/text.txt";
const LETTERS: &str = "--tokens @/speech/tokens.txt";
const FIXED: &str = "fixed at 0.5, 1 and 1.5";

#[test]
fn a_text_leads_to_a_graph_and_to_a_search() {
    let dir = Scratch::new();
    let lm = format!("lm @/speech/text --transcripts {LETTERS} -o lm.arpa.gz");
    dir.ctcgraph(&lm).warns(&[FIXED]);
    dir.ctcgraph(&format!("hlg {LETTERS} --arpa lm.arpa.gz -o graph")).warns(&[]);
    for search in ["--graph graph".into(), format!("{LETTERS} --lm lm.arpa.gz")] {
        let decode = format!("decode {search} --emissions @/speech --reference @/speech/text");
        dir.ctcgraph(&decode).warns(&["0 ins", "0 sub"]);
    }
    dir.ctcgraph(&format!("{lm} --lm-unit token")).warns(&[]);
    dir.ctcgraph(&format!("hlg {LETTERS} --arpa lm.arpa.gz -o graph")).fails(&["over tokens"]);
}

#[test]
fn standard_input_gzip_and_several_files_are_one_text() {
    let (dir, path) = (Scratch::new(), crate::common::fixture(&TEXT[2..]));
    let whole = dir.ctcgraph(&format!("lm {TEXT} -o -")).clean();
    let mut piped = dir.command(env!("CARGO_BIN_EXE_ctcgraph"), "lm - -o -");
    assert_eq!(piped.stdin(File::open(&path).unwrap()).output().unwrap().stdout, whole.as_bytes());
    let text = std::fs::read_to_string(path).unwrap();
    let (first, second) = text.split_at(text.find('\n').unwrap());
    dir.write("first", first);
    dir.write("second", second.replace('\n', "\r\n\r\n"));
    dir.run("gzip", "second").clean();
    assert_eq!(dir.ctcgraph("lm first second.gz -o -").clean(), whole);
}

#[test]
fn perplexity_prints_its_counts() {
    let ran =
        Scratch::new().ctcgraph(&format!("perplexity --lm @/ngram/lmplz/3.words.arpa.gz {TEXT}"));
    let found: Value = serde_json::from_str(&ran.clean()).unwrap();
    assert_eq!((found["words"].as_u64(), found["oovs"].as_u64()), (Some(859), Some(58)));
    assert!((found["perplexity"].as_f64().unwrap() - 6.918).abs() < 1e-3);
}

#[test]
fn a_text_or_a_file_is_mixed_with_any_model_that_lists_its_ngrams() {
    let dir = Scratch::new();
    dir.write("text", "the cat ran\nthe old cat ran away\n");
    dir.ctcgraph("lm text -o own.arpa").warns(&[FIXED]);
    let mix = |first, second| {
        dir.ctcgraph(&format!("lm {first} --interpolate @/ngram/{second} --weight 0.3 -o -"))
    };
    let mixed = mix("text", "tiny.arpa").warns(&[FIXED]);
    assert!(ngrams(&mixed).contains_key("cat ran away"));
    assert_eq!(mix("--interpolate own.arpa", "tiny.arpa").warns(&[]), mixed);
    assert!(ngrams(&mix("text", "tiny.trie.bin").warns(&[])).keys().eq(ngrams(&mixed).keys()));
    mix("text", "tiny.probing.bin").fails(&["tiny.probing.bin", "cannot be listed"]);
}

#[test]
fn mistakes_are_named_and_leave_no_file() {
    let dir = Scratch::new();
    dir.write("empty", "\n \n");
    dir.write("marked", "a b\n<s> a b </s>\n");
    dir.write("text", "a b\n");
    for (args, parts) in [
        ("lm empty", &["empty", "no words"][..]),
        ("lm marked", &["marked:2", "<s>"]),
        ("lm text --order 0", &["from 1 to 16"]),
        ("lm text --prune 2 1", &["--prune"]),
        ("lm text --prune 5", &["no word of the text remains"]),
        ("lm text --lm-unit token", &["--lm-unit", "--tokens"]),
        ("lm --interpolate @/ngram/tiny.arpa", &["two models"]),
        ("lm text --interpolate @/ngram/tiny.arpa --weight 1.5", &["above 0 and below 1"]),
        ("perplexity --lm text text", &["text", "`ctcgraph lm`"]),
        ("decode --tokens @/speech/tokens.txt --emissions @/speech --lm text", &["`ctcgraph lm`"]),
    ] {
        dir.ctcgraph(&format!("{args} -o out")).fails(parts);
    }
    dir.ctcgraph("lm text -o text").fails(&["text", "input"]);
    let mut spills =
        dir.command(env!("CARGO_BIN_EXE_ctcgraph"), &format!("lm {TEXT} --memory 1K -o out"));
    let ran = crate::common::Ran::from(spills.env("TMPDIR", "missing").output().unwrap());
    ran.fails(&["missing", "temporary file"]);
    assert_eq!(
        (dir.list("."), dir.read("text")),
        (["empty", "marked", "text"].map(String::from).into(), "a b\n".into())
    );
}
