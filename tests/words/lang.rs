//! `ctcgraph lang`, held against icefall's scripts.

use ctcgraph::formats::{Format, GraphFormat, Numbering};

use crate::common::{Scratch, fixture};
use crate::reference::assert_close;

const FILES: [&str; 6] = [
    "L.fst.txt",
    "L_disambig.fst.txt",
    "lexicon.txt",
    "lexicon_disambig.txt",
    "tokens.txt",
    "words.txt",
];

fn assert_equals_icefalls(dir: &Scratch, reference: &str) {
    assert_eq!(dir.list("lang"), FILES);
    for name in &FILES[2..] {
        let expected = std::fs::read_to_string(fixture(reference).join(name)).unwrap();
        assert_eq!(dir.read(&format!("lang/{name}")), expected, "{name}");
    }
    for name in ["L", "L_disambig"] {
        let format = |format| GraphFormat::new(format).labels(Numbering::EpsilonZero);
        let ours = format(Format::OpenFst).read(dir.path(&format!("lang/{name}.fst.txt"))).unwrap();
        let theirs =
            format(Format::K2).read(fixture(&format!("{reference}/{name}.k2.txt"))).unwrap();
        assert_eq!(
            (ours.final_scores(), ours.num_arcs()),
            (theirs.final_scores(), theirs.num_arcs())
        );
        for (ours, theirs) in ours.arcs_with_sources().zip(theirs.arcs_with_sources()) {
            assert_eq!((ours.0, ours.1.with_score(0.0)), (theirs.0, theirs.1.with_score(0.0)));
            assert_close(ours.1.score.into(), theirs.1.score.into());
        }
        dir.run("fstcompile", &format!("lang/{name}.fst.txt {name}.fst")).clean();
    }
}

#[test]
fn phones_equal_prepare_lang() {
    let dir = Scratch::new();
    dir.ctcgraph("lang phone --lexicon @/k2/lang_phone/lexicon.txt -o lang").clean();
    assert_equals_icefalls(&dir, "k2/lang_phone");
}

#[test]
fn characters_equal_prepare_char() {
    let dir = Scratch::new();
    dir.ctcgraph("lang char --text @/k2/lang_char/text --words @/k2/lang_char/words.txt -o lang")
        .warns(&["`上海` is dropped, as the token table lacks `上`"]);
    assert_equals_icefalls(&dir, "k2/lang_char");
    // It is in the table still, and has no pronunciation.
    dir.write("text", "a 上海 中国 <s>\n");
    assert_eq!(dir.ctcgraph("ids --lang lang text").warns(&["lacks 2 of 3 words"]), "a 3 5 3\n");
}

#[test]
fn characters_and_words_may_come_from_transcripts() {
    let dir = Scratch::new();
    dir.write("text", "key1 ba\u{3000}C#\nkey2 a\u{1f}ba\n");
    dir.ctcgraph("lang char --transcripts text -o lang").clean();
    let tokens = "<blk> 0\n<sos/eos> 1\n<unk> 2\nb 3\na 4\nC 5\n# 6\n#0 7\n";
    let words =
        "<eps> 0\n!SIL 1\n<SPOKEN_NOISE> 2\n<UNK> 3\nC# 4\na 5\nba 6\n#0 7\n<s> 8\n</s> 9\n";
    assert_eq!([dir.read("lang/tokens.txt"), dir.read("lang/words.txt")], [tokens, words]);
    assert_eq!(dir.read("lang/lexicon.txt"), "C# C #\na a\nba b a\n<UNK> <unk>\n");
    assert_eq!(dir.ctcgraph("ids --lang lang text").warns(&["1 of 3"]), "key1 6 4\nkey2 3\n");
}

#[test]
fn pieces_keep_words_with_unknown_units() {
    let dir = Scratch::new();
    dir.write("list", "WAS\nHEÉ\nHE\n</s>\n");
    dir.write("table", "WAS 5\n");
    let lang = "lang bpe --bpe @/pieces/unigram.model -o lang --words";
    dir.ctcgraph(&format!("{lang} list")).warns(&["`HEÉ` holds the unknown unit `É`"]);
    assert_eq!(
        dir.read("lang/lexicon_disambig.txt"),
        "HE ▁HE #1\nHEÉ ▁HE <unk>\nWAS ▁WAS\n<UNK> ▁ <unk>\n"
    );
    assert!(dir.read("lang/tokens.txt").ends_with(" 59\n#0 60\n#1 61\n"));
    dir.ctcgraph(&format!("{lang} table")).clean();
    assert_eq!(dir.read("lang/words.txt"), "<eps> 0\nWAS 5\n#0 6\n<s> 7\n</s> 8\n");
}

#[test]
fn an_htk_dictionary_keeps_its_silence_and_probabilities() {
    let dir = Scratch::new();
    dir.write("dict", "A [A] 0.25 ah sp\nA ey sp\nPAUSE [] sp\nSENT-END [] sil\n");
    dir.write("text", "a A A\n");
    let htk = "--lexicon dict --lexicon-format htk --drop sp";
    dir.ctcgraph(&format!("lang phone {htk} -o lang")).fails(&["`SIL`", "`sil`", "--silence"]);
    dir.ctcgraph(&format!("lang phone {htk} --silence sil -o lang"))
        .warns(&["dict:3: `PAUSE` is dropped"]);
    assert_eq!(dir.read("lang/lexicon.txt"), "A ah\nA ey\nSENT-END sil\n");

    let compile = |units: &str| {
        let ran = dir.ctcgraph(&format!("compile text {units}"));
        if units.contains(htk) { ran.warns(&["`PAUSE` is dropped"]) } else { ran.clean() }
    };
    let direct = format!("--tokens lang/tokens.txt {htk}");
    assert_eq!(compile("--lang lang"), compile(&format!("{direct} --silence sil")));
    assert!(compile("--lang lang --silence none").contains("\t2\t1\t1.38629"));
    assert!(!compile("--lang lang --silence none --labels symbols").contains("sil"));

    dir.write("lang/lexicon.txt", "A ah\nSENT-END sil\n");
    dir.ctcgraph("compile text --lang lang").fails(&["lexicon.txt: L.fst.txt was not made", "`A`"]);
    std::fs::remove_file(dir.path("lang/lexicon.txt")).unwrap();
    assert_eq!(compile("--lang lang"), compile(&format!("{direct} --silence sil")));
}

#[test]
fn a_dictionary_in_another_encoding_is_written_as_utf8() {
    let dir = Scratch::new();
    dir.write("dict", b"\xc4\xe3 n i\n");
    dir.ctcgraph("lang phone --lexicon dict --encoding gbk --silence none -o lang").clean();
    assert_eq!(dir.read("lang/lexicon.txt"), "你 n i\n");
}

#[test]
fn a_silence_that_no_word_has_is_added() {
    let dir = Scratch::new();
    dir.write("dict", "A Z A\n");
    dir.ctcgraph("lang phone --lexicon dict -o lang").warns(&["`SIL`, so it is added"]);
    assert_eq!(dir.read("lang/tokens.txt"), "<eps> 0\nA 1\nSIL 2\nZ 3\n#0 4\n");
    dir.ctcgraph("lang phone --lexicon dict --silence none -o lang").clean();
    assert_eq!(dir.read("lang/L.fst.txt"), "0\t1\t2\t1\n0\n1\t0\t1\t0\n");
}

#[test]
fn bad_input_writes_nothing() {
    let dir = Scratch::new();
    dir.write("dict", "A SIL\n");
    dir.write("text", "a b\nc #0\n");
    dir.write("list", "a\n<eps>\n");
    dir.write("zero", "A 0\n");
    dir.write("others", "x\ny\n");
    dir.write("empty", "\n");
    for (args, cause) in [
        ("phone --lexicon text", "text:2: `#0` is reserved"),
        ("phone --lexicon dict --silence #1", "`#1` is reserved"),
        ("phone --lexicon dict --silence-prob 1", "between 0 and 1"),
        ("char --text text", "text:2: `#0` is reserved"),
        ("char --text empty", "empty: the file holds no words"),
        ("char --text dict --words list", "list:2: `<eps>` is reserved"),
        ("char --text dict --words zero", "`A` the id 0"),
        ("char --text dict --words others", "none of the words can be spelled: `x`"),
        ("bpe --bpe dict --words others", "dict: not a usable SentencePiece model"),
    ] {
        dir.ctcgraph(&format!("lang {args} -o lang")).fails(&[cause]);
        assert!(!dir.path("lang").exists());
    }
}

#[test]
fn a_dictionary_in_the_directory_stays_as_it_is() {
    let dir = Scratch::new();
    let lang = |flags| {
        dir.ctcgraph(&format!("lang phone --lexicon d/lexicon.txt -o d --silence none {flags}"))
    };
    dir.write("d/lexicon.txt", "A 0.4 a\nA 0.6 b\n");
    lang("--lexicon-format prob").fails(&["would replace the input d/lexicon.txt"]);
    assert_eq!(dir.list("d"), ["lexicon.txt"]);
    dir.write("d/lexicon.txt", "A\ta\r\nB b\r\n");
    lang("").clean();
    assert_eq!(dir.read("d/lexicon.txt"), "A\ta\r\nB b\r\n");
}

#[test]
fn a_phone_that_would_pass_for_the_blank_is_refused() {
    let dir = Scratch::new();
    dir.write("dict", "A a\nB <blk>\n");
    dir.ctcgraph("lang phone --lexicon dict -o lang").fails(&["dict:2:", "`<blk>` is reserved"]);
}
