//! MLFs, label files and manifests.

use std::io::Cursor;

use ctcgraph::corpus::{MlfEntry, MlfItem, MlfLabel, MlfReader, MlfWriter};
use ctcgraph::{Encoding, Input};
use serde_json::json;

use crate::common::{Scratch, fixture};
use crate::{assert_fails, htk, json_lines, options, ramp};

fn parse_as(bytes: &[u8], encoding: &str) -> ctcgraph::Result<Vec<MlfEntry>> {
    let options = options().encoding(Encoding::for_label(encoding.as_bytes()).unwrap());
    let entry = |item| match item {
        MlfItem::Entry(entry) => entry,
        MlfItem::Redirection(redirection) => panic!("{redirection:?}"),
    };
    MlfReader::new(Input::new("in", Cursor::new(bytes.to_vec())), &options)?
        .map(|item| item.map(entry))
        .collect()
}

fn line(text: &str) -> ctcgraph::Result<Vec<MlfLabel>> {
    Ok(parse_as(format!("#!MLF!#\n\"*/a.lab\"\n{text}\n.\n").as_bytes(), "utf-8")?[0]
        .best()
        .to_vec())
}

#[test]
fn lines_are_read_by_htks_grammar() {
    let label = MlfLabel::new;
    let mut started = label("a");
    started.start = Some(100.0);
    assert_eq!(line("100 a").unwrap(), [started]);
    assert_eq!(line("a -3.0").unwrap(), [label("a").with_score(-3.0)]);
    assert_eq!(
        line("0.5\t1e2 \"123\" 7").unwrap(),
        [label("123").with_times(0.5, 100.0).with_score(7.0)]
    );
    for name in ["3D", "1ST", "1.", ".5", "-", "-inf", ".PERIOD", "DON'T", "'EM", "#", ";"] {
        assert_eq!(line(name).unwrap(), [label(name)]);
    }
    for (written, name) in
        [(r"\.", "."), ("\".\"", "."), (r#"'"Q'"#, "\"Q"), (r"a\040\\b", r"a \b")]
    {
        assert_eq!(line(written).unwrap(), [label(name)]);
    }
    for nameless in ["123", "0 100 7", "0 10 2020-01-02", "0 1 a 1 2"] {
        assert_fails(line(nameless), &["in:3:", "expected a label"]);
    }
    assert_fails(line("5 4 a"), &["in:3:", "do not satisfy 0 <= start <= end"]);
    assert_eq!(
        line("0 1 s2 -1 ph -2 W\n1 2 s3\n2 2 sp 0 sp\n2 3 s2 q V").unwrap()[..3],
        [
            label("s2").with_times(0.0, 1.0).with_score(-1.0),
            label("ph").with_times(0.0, 2.0).with_score(-2.0).at_level(2),
            label("W").with_times(0.0, 2.0).at_level(3),
        ]
    );
}

#[test]
fn htks_own_files_are_written_back_byte_for_byte() {
    for (name, encoding) in [
        ("librivox/align_state.mlf", "utf-8"),
        ("librivox/nbest.mlf", "utf-8"),
        ("librivox/words.mlf", "utf-8"),
        ("chinese/words.octal.mlf", "utf-8"),
        ("chinese/words.gbk.octal.mlf", "gbk"),
    ] {
        let (original, mut written) = (std::fs::read(fixture(name)).unwrap(), Vec::new());
        let writer = MlfWriter::start(&mut written).unwrap().octal(true);
        let writer = writer.encoding(Encoding::for_label(encoding.as_bytes()).unwrap());
        parse_as(&original, encoding)
            .unwrap()
            .iter()
            .for_each(|entry| writer.write(entry, &mut written).unwrap());
        assert!(written == original, "{name}");
    }
}

fn random_entry(rng: &mut fastrand::Rng, number: usize) -> MlfEntry {
    const PIECES: [&str; 19] = [
        "a", "你", "乗", ".", "///", "\"", "'", "\\", " ", "\t", "\n", "1", "-2e", "#!MLF!#", "*/",
        ".lab", "\u{3000}", "->", "040",
    ];
    let mut entry = MlfEntry::for_key(&format!("说 {number}"), "lab", Vec::new());
    entry.alternatives.resize(rng.usize(1..4), Vec::new());
    for labels in &mut entry.alternatives {
        let (levels, is_timed) = (rng.usize(1..4), rng.bool());
        for position in 0..rng.usize(..4) * levels {
            let name: String =
                (0..rng.usize(..4)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect();
            let mut label = MlfLabel::new(name).at_level(position % levels + 1);
            let start = (position / levels) as f64 * 1e5;
            (label.start, label.end) = is_timed.then_some((start, start + 1e5)).unzip();
            label.score = rng.bool().then(|| f64::from(rng.i16(..)) / 64.0);
            labels.push(label);
        }
    }
    entry
}

#[test]
fn any_label_that_is_written_reads_back() {
    let mut rng = fastrand::Rng::with_seed(4);
    for (encoding, octal) in [("utf-8", false), ("utf-8", true), ("gbk", false), ("gbk", true)] {
        let entries: Vec<_> = (0..500).map(|number| random_entry(&mut rng, number)).collect();
        let mut written = Vec::new();
        let writer = MlfWriter::start(&mut written).unwrap().octal(octal);
        let writer = writer.encoding(Encoding::for_label(encoding.as_bytes()).unwrap());
        entries.iter().for_each(|entry| writer.write(entry, &mut written).unwrap());
        let parsed = parse_as(&written, encoding).unwrap();
        assert_eq!(parsed.len(), entries.len());
        parsed.iter().zip(&entries).for_each(|(parsed, entry)| assert_eq!(parsed, entry));
    }
    let writer = MlfWriter::start(Vec::new()).unwrap();
    let write = |pattern, label| writer.write(&MlfEntry::new(pattern, vec![label]), Vec::new());
    assert_fails(write("a\"b", MlfLabel::new("a")), &["the name `a\"b`"]);
    assert_fails(write("a", MlfLabel::new("a").at_level(2)), &["level below"]);
    assert_fails(write("a", MlfLabel::new("a").with_score(f64::NAN)), &["not finite"]);
}

#[test]
fn text_prints_the_labels_of_a_level_with_their_times() {
    let dir = Scratch::new();
    let expected = std::fs::read_to_string(fixture("librivox/text")).unwrap();
    assert_eq!(dir.ctcgraph("text @/librivox/align_word.mlf").clean(), expected);
    let phones =
        json_lines(&dir.ctcgraph("text @/librivox/align_state.mlf --level 2 --json").clean());
    assert_eq!(
        phones[0]["labels"][0],
        json!({"name": "sil", "start": 0, "end": 1_000_000, "score": -684.834778})
    );
    let words = json_lines(&dir.ctcgraph("text @/librivox/text --json").clean());
    assert_eq!(
        words[0]["labels"][1],
        json!({"name": "MISTER", "start": null, "end": null, "score": null})
    );
}

#[test]
fn label_files_are_read_alone_by_folder_and_through_redirections() {
    let dir = Scratch::new();
    dir.write("flat/a.lab", "0 10 A\r\n10 20 A\r\n");
    dir.write("flat/b.lab", "B\n.\n");
    dir.write("deep/s/b.lab", "\u{feff}A B");
    dir.write("deep/t/b.lab", "B\nB");
    assert_eq!(dir.ctcgraph("text flat/a.lab").clean(), "a A A\n");
    assert_eq!(dir.ctcgraph("text deep --level all").clean(), "s/b A B\nt/b B B\n");
    dir.ctcgraph("text deep").fails(&["b.lab:1:", "--level all"]);

    dir.write("m.mlf", "#!MLF!#\n\"*/a.lab\"\nB\n.\n\"*\" => \"deep\"\n\"*/u/*.lab\" -> \"flat\"\n\"*/c.lab\"\nA\n.\n");
    assert_eq!(
        dir.ctcgraph("text m.mlf --level all").clean(),
        "a B\ns/b A B\nt/b B B\nu/a A A\nu/b B\nc A\n"
    );
    dir.write("tokens.txt", "<blk> 0\nA 1\nB 2\n");
    dir.write("f.htk", htk(&ramp(0, 9, 1)));
    dir.write("scp", "x/u/a=f.htk\nx/s/b=f.htk\nx/u/b=f.htk\nx/v/b=f.htk\nx/u/c=f.htk\n");
    let ids = dir.ctcgraph("ids --tokens tokens.txt m.mlf --scp scp --level all");
    assert_eq!(ids.warns(&["`x/v/b` is left out"]), "x/u/a 2\nx/s/b 1 2\nx/u/b 2\nx/u/c 1\n");
}

#[test]
fn lhotse_cuts_give_their_supervisions_in_order_of_time() {
    let said = |text, start| json!({"id": "s", "recording_id": "r", "start": start, "duration": 1, "text": text});
    let cut =
        |id, said: &[_]| json!({"id": id, "type": "MonoCut", "start": 9.5, "supervisions": said});
    let tracks = [
        json!({"cut": cut("x", &[said("LATE", 0.0)]), "offset": 2.0}),
        json!({"cut": cut("y", &[said("MUTED", 0.0)]), "mute": true}),
        json!({"cut": {"id": "p", "type": "PaddingCut"}}),
        json!({"cut": cut("z", &[said("EARLY", 1.0)])}),
    ];
    let lines = [
        said("你 好", 3.0),
        cut("c", &[said("B", 2.0), said("A\n", 0.5)]),
        cut("none", &[]),
        json!({"id": "m", "type": "MixedCut", "tracks": tracks}),
    ];
    let dir = Scratch::new();
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(
        &mut packed,
        lines.map(|line| format!("{line}\n")).concat().as_bytes(),
    )
    .unwrap();
    dir.write("cuts.jsonl.gz", packed.finish().unwrap());
    assert_eq!(dir.ctcgraph("text cuts.jsonl.gz").clean(), "s 你 好\nc A B\nnone\nm EARLY LATE\n");

    dir.write("bad", "{\"id\": \"a\", \"text\": \"A\"}\n{\"id\": \"b\"}\n");
    dir.ctcgraph("text bad").fails(&["bad:2:", "`b` has no text"]);
    dir.write("bad", "// exported\n{\"id\": \"a\", \"text\": \"A\"}\n");
    dir.ctcgraph("text bad").fails(&["bad:2:", "a manifest holds only JSON"]);
    dir.write("bad", "[\n {\"id\": \"a\"}\n]\n");
    dir.ctcgraph("text bad").fails(&["bad:2:", "`a` has no text"]);
}

#[test]
fn a_missing_dot_makes_no_word_of_a_key_of_any_form() {
    let dir = Scratch::new();
    for (first, next) in [
        ("/d/a", "/d/b"),
        ("./a", "./b"),
        ("v1.0/a", "v1.0/b"),
        ("19-198-0000", "19-198-0001"),
        ("001", "002"),
        ("1_a", "1_b"),
        ("a.lab", "b.LAB"),
        ("d/a.mfc", "d/b.plp"),
    ] {
        dir.write("in", format!("#!MLF!#\n\"{first}\"\nA\n\"{next}\"\nB\n.\n"));
        dir.ctcgraph("text in").fails(&["in:4:", "has not been closed"]);
        dir.ctcgraph("index in").warns(&["skipped 1 of 2"]);
    }
    dir.write("in", "#!MLF!#\n\"d/a\"\n\"</s>\"\n\"123\"\n\"///\"\n.\n\"1\"\n\"7\"\n.\n");
    assert_eq!(dir.ctcgraph("text in").clean(), "d/a </s> 123 ///\n1 7\n");

    let (entry, mut written) = (MlfEntry::new("001", vec![MlfLabel::new("100")]), Vec::new());
    MlfWriter::start(&mut written).unwrap().write(&entry, &mut written).unwrap();
    assert_eq!(parse_as(&written, "utf-8").unwrap(), [entry]);
}

#[test]
fn a_label_file_may_be_packed_or_named_in_capitals() {
    let dir = Scratch::new();
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packed, b"0 10 B\n").unwrap();
    dir.write("d/b.lab.gz", packed.finish().unwrap());
    dir.write("d/A.LAB", "0 10 A\n");
    for (path, expected) in [("d/A.LAB", "A A\n"), ("d/b.lab.gz", "b B\n"), ("d", "A A\nb B\n")] {
        assert_eq!(dir.ctcgraph(&format!("text {path}")).clean(), expected);
    }
}
