//! The `loss` and `align` commands.

use serde_json::{Value, json};

use crate::common::{Ran, Scratch, fixture, read_json};

const SPEECH: &str =
    "--tokens @/speech/tokens.txt --delimiter | @/speech/text --emissions @/speech";

fn ctcgraph(dir: &Scratch, args: &str) -> Ran {
    dir.run(env!("CARGO_BIN_EXE_ctcgraph"), args)
}

fn rows(output: &str) -> Vec<Value> {
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Classes `_ A " <`, and a Kaldi text archive in which each frame is sure of one.
fn small_corpus(text: &str, heard: &[(&str, &str)]) -> Scratch {
    let dir = Scratch::new();
    dir.write("tokens", "<blk> 0\nA 1\n\" 2\n< 3\n");
    dir.write("text", text);
    let frame = |heard| {
        let score = |class| {
            if heard == '?' {
                " nan"
            } else if class == heard {
                " 0"
            } else {
                " -9"
            }
        };
        "_A\"<".chars().map(score).collect::<String>()
    };
    let matrix = |(key, heard): &(&str, &str)| {
        format!("{key} [\n{} ]\n", heard.chars().map(frame).collect::<Vec<_>>().join("\n"))
    };
    dir.write("scores.ark", heard.iter().map(matrix).collect::<String>());
    dir
}

const SMALL: &str = "--tokens tokens text --emissions scores.ark";

#[test]
fn real_speech_gives_the_recorded_losses_and_words() {
    let (dir, expected) = (Scratch::new(), read_json::<Value>(fixture("speech/expected.json")));
    let losses = rows(&ctcgraph(&dir, &format!("loss {SPEECH} --delimiter-at after")).clean());
    let alignments = rows(&ctcgraph(&dir, &format!("align {SPEECH}")).clean());
    assert_eq!((losses.len(), alignments.len()), (5, 5));
    for (loss, alignment) in losses.iter().zip(alignments) {
        let expected = &expected[loss["key"].as_str().unwrap()];
        let error = loss["loss"].as_f64().unwrap()
            - expected["loss_with_final_delimiter"].as_f64().unwrap();
        assert!(error.abs() < 1e-4 && loss["frames"] == expected["frames"]);
        assert_eq!(alignment["path"], expected["best_path"]);
        let words = alignment["words"].as_array().unwrap().iter();
        assert_eq!(
            words.map(|w| json!([w["word"], w["start"], w["end"]])).collect::<Value>(),
            expected["words"]
        );
    }
}

#[test]
fn each_format_has_the_words_in_seconds() {
    let dir = Scratch::new();
    let align =
        |flags| ctcgraph(&dir, &format!("align {SPEECH} --frame-shift 0.02 {flags}")).clean();
    let first = &rows(&align(""))[0]["words"][0];
    assert_eq!(
        [&first["word"], &first["start"], &first["end"]],
        [&json!("AND"), &json!(0.28), &json!(0.34)]
    );
    assert!(align("--format ctm").starts_with("ss-0870 1 0.28 0.06 AND "));
    align("--format textgrid -o grids");
    assert_eq!(dir.list("grids").len(), 5);
    assert!(dir.read("grids/ss-0870.TextGrid").contains("xmax = 0.34\n            text = \"AND\""));
    align("--format mlf -o words.mlf");
    assert!(dir.read("words.mlf").contains("\"*/ss-0870.rec\"\n2800000 3400000 AND -"));
    assert_eq!(
        ctcgraph(&dir, "ids --tokens @/speech/tokens.txt words.mlf").clean(),
        ctcgraph(&dir, "ids --tokens @/speech/tokens.txt @/speech/text").clean()
    );

    ctcgraph(&dir, &format!("align {SPEECH} --format ctm")).fails(&["--frame-shift"]);
    ctcgraph(&dir, &format!("align {SPEECH} --format textgrid --frame-shift 1")).fails(&["-o DIR"]);
    assert_eq!(ctcgraph(&dir, &format!("align {SPEECH} --frame-shift 0")).status, Some(2));
}

#[test]
fn text_stays_text_in_textgrids_and_plots() {
    let dir = small_corpus("a A\nb — \"A<\n", &[("a", "A"), ("b", "<_\"A<_")]);
    let flags = "--punctuation drop --open-ends --frame-shift 1 --format textgrid -o grids";
    ctcgraph(&dir, &format!("align {SMALL} {flags} --plot b.svg --plot-key b")).clean();
    let grid = dir.read("grids/b.TextGrid");
    let texts: Vec<_> =
        grid.lines().filter_map(|line| line.trim().strip_prefix("text = ")).collect();
    assert_eq!(texts[..4], ["\"* —\"", "\"\"", "\"\"\"A<\"", "\"\""]);
    let svg = dir.read("b.svg");
    let plot = roxmltree::Document::parse(&svg).unwrap();
    assert!(plot.descendants().any(|node| node.is_text() && node.text() == Some("\"A<")));
    ctcgraph(&dir, &format!("align {SMALL} {flags} --plot c.svg --plot-key c")).fails(&["`c`"]);
}

#[test]
fn utterances_without_a_result_are_named() {
    let dir = small_corpus("a AA\nb A\nc A\nd A\n", &[("a", "AA"), ("b", "A?"), ("c", "A")]);
    let warnings = ["`a` has no path in its 2 frames", "`b` hold NaN", "`d` is left out"];
    let losses = rows(&ctcgraph(&dir, &format!("loss {SMALL}")).warns(&warnings));
    assert_eq!(
        losses.iter().map(|row| row["loss"].as_f64()).collect::<Vec<_>>(),
        [None, None, Some(0.0)]
    );
    assert_eq!(
        rows(&ctcgraph(&dir, &format!("align {SMALL}")).warns(&warnings))[0]["score"],
        Value::Null
    );
    let ctm = ctcgraph(&dir, &format!("align {SMALL} --format ctm --frame-shift 1"));
    assert_eq!(ctm.warns(&warnings), "c 1 0 1 A 1.000\n");

    dir.write("tokens", "<blk> 0\nA 4\n");
    ctcgraph(&dir, &format!("loss {SMALL} -o out")).fails(&[
        "scores.ark",
        "`a` has the token 4",
        "4 classes",
    ]);
    assert!(!dir.path("out").exists());
}

#[test]
fn a_word_with_a_wildcard_has_no_confidence() {
    let dir = small_corpus("a A7\n", &[("a", "A<")]);
    let wild = format!("align {SMALL} --on-oov wildcard --frame-shift 1 --format");
    assert_eq!(ctcgraph(&dir, &format!("{wild} ctm")).warns(&["`7`"]), "a 1 0 2 A7 0.000\n");
    assert!(ctcgraph(&dir, &format!("{wild} mlf")).warns(&["`7`"]).contains("0 20000000 A7\n"));
}
