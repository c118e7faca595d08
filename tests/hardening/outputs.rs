//! An earlier output outlives a failed write, and users' text stays text in what is written.

use ctcgraph::corpus::{Matrix, ReadOptions, Transcripts};
use serde_json::{Value, json};

use crate::common::Scratch;
use crate::scratch;

/// Words that mean something in one format or another.
const WORDS: [&str; 9] =
    ["</text><b>&amp;", "\"];x[\"", "\\N\\101\\", ".", "///", "#!MLF!#", "42", "\"*/b.lab\"", "'"];

/// Tokens that are those words, and the scores of one utterance `key` that says them all.
fn corpus(key: &str) -> Scratch {
    let dir = scratch();
    let ids = WORDS.iter().zip(1..).map(|(word, id)| format!("{word} {id}\n"));
    dir.write("tokens.txt", format!("<blk> 0\n{}", ids.collect::<String>()));
    dir.write("text", json!({"id": key, "text": WORDS.join(" ")}).to_string());
    let (frames, classes) = (WORDS.len(), WORDS.len() + 1);
    let score = |at| if at % classes == at / classes + 1 { 0.0 } else { -30.0_f32 };
    let scores = Matrix::new(frames, classes, (0..frames * classes).map(score).collect());
    let mut archive = Vec::new();
    scores.unwrap().write_kaldi("key", &mut archive).unwrap();
    dir.write("scores.ark", [key.as_bytes(), &archive["key".len()..]].concat());
    dir
}

fn svg_texts(svg: &str) -> Vec<String> {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let document = roxmltree::Document::parse_with_options(svg, options).unwrap();
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    texts.map(|node| node.text().unwrap().into()).collect()
}

#[test]
fn words_stay_text_in_every_format() {
    let dir = corpus("a");
    let align = |flags: &str| {
        let inputs = "--tokens tokens.txt --unit token text --emissions scores.ark";
        dir.ctcgraph(&format!("align {inputs} --frame-shift 0.01 {flags}")).clean()
    };

    let row: Value = serde_json::from_str(&align("--plot plot.svg")).unwrap();
    assert!(row["words"].as_array().unwrap().iter().map(|word| &word["word"]).eq(&WORDS), "{row}");

    align("--format mlf -o out.mlf");
    let entries = Transcripts::open(dir.path("out.mlf"), &ReadOptions::default()).unwrap();
    let texts: Vec<String> = entries.map(|entry| entry.unwrap().text().into()).collect();
    assert_eq!(texts, [WORDS.join(" ")]);

    let grid = align("--format textgrid");
    let texts = grid.lines().filter_map(|line| line.trim().strip_prefix("text = "));
    let quoted = WORDS.map(|word| format!("\"{}\"", word.replace('"', "\"\"")));
    assert!(texts.eq(quoted.iter().chain(&quoted)), "{grid}");

    for picture in ["graph.svg", "graph.dot"] {
        let mut draw = dir.command(crate::PROGRAM, "draw --tokens tokens.txt --unit token -o");
        assert!(draw.args([picture, &WORDS.join(" ")]).status().unwrap().success());
    }
    let plot = svg_texts(&dir.read("plot.svg"));
    let graphs = [dir.read("graph.svg"), dir.run("dot", "-Tsvg graph.dot").warns(&[])];
    for word in WORDS {
        assert!(plot.contains(&word.into()), "{word}");
        assert!(graphs.iter().all(|svg| svg_texts(svg).contains(&format!("{word}:{word}"))));
    }
}

#[test]
fn a_key_comes_back_from_the_name_of_its_file() {
    for key in ["../up", "./a", ".hidden", "/root", "a%2Fb%41", "a:b|c?", "-好.1", "a\x7f"] {
        let dir = corpus(key);
        dir.ctcgraph("feats scores.ark -o out").warns(&[]);
        let row: Value = serde_json::from_str(&dir.ctcgraph("feats out --json").clean()).unwrap();
        assert_eq!((row["key"].as_str(), dir.list("out").len()), (Some(key), 1));
    }
}

#[test]
fn a_key_never_adds_a_line_or_leaves_one_without_a_key() {
    let dir = corpus("a\nb");
    for command in
        ["compile --tokens tokens.txt --unit token", "ids --tokens tokens.txt --unit token"]
    {
        dir.ctcgraph(&format!("{command} text")).fails(&["`a\\nb`", "--json"]);
        let json = dir.ctcgraph(&format!("{command} text --json")).clean();
        assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["key"], "a\nb");
    }
    let problems = dir.ctcgraph("check --tokens vocab.json text --on-oov error").stdout;
    assert!(problems.starts_with("`a\\nb`: ") && problems.lines().count() == 2, "{problems}");
    corpus("").ctcgraph("text text").fails(&["text:1:", "expected a key"]);
}

/// A cap on the size of files stands in for the disk. Passing it kills the process in mid-write,
/// unless the signal is ignored: then the write fails.
#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_or_a_kill_leaves_the_earlier_output_whole() {
    let dir = scratch();
    let words: Vec<String> = (0..500).map(|i| format!("{i:b}").replace('0', "a")).collect();
    let words = words.join(" ").replace('1', "b");
    dir.write("text", format!("one ab\ntwo {words}\n"));
    dir.write("words", words.replace(' ', "\n"));
    dir.write("long.ark", format!("one [ 1 ]\ntwo [ {} ]\n", "1 ".repeat(2000)));
    for (command, earlier) in [
        ("ids --tokens tokens.txt text -o file", "file"),
        ("feats long.ark -o file.ark", "file.ark"),
        ("feats long.ark -o folder", "folder/one.npy"),
        ("compile --tokens tokens.txt text -o graphs", "graphs/one.fst.txt"),
        ("lang char --text words -o lang", "lang/tokens.txt"),
        ("hlg --tokens tokens.txt --words words -o hlg", "hlg/words.txt"),
    ] {
        dir.write(earlier, "earlier");
        let folder = earlier.split_once('/').map_or("", |(folder, _)| folder);
        let before = dir.list(folder);
        dir.ctcgraph_after("trap '' XFSZ; ulimit -f 8", command).fails(&["File too large"]);
        assert_eq!((dir.read(earlier).as_str(), dir.list(folder)), ("earlier", before));
        let killed = dir.ctcgraph_after("ulimit -c 0; ulimit -f 8", command);
        assert_eq!((killed.status, dir.read(earlier).as_str()), (None, "earlier"), "{command}");
    }
    dir.ctcgraph("ids --tokens tokens.txt text -o /dev/full").fails(&["No space left"]);
    dir.ctcgraph_after("exec >/dev/full", "text text").fails(&["standard output", "No space left"]);
}
