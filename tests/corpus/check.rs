//! The command `check`.

use ctcgraph::corpus::{HtkFormat, Matrix};

use crate::common::Scratch;
use crate::{htk, htk_as, json_lines, ramp};

fn scratch() -> Scratch {
    let dir = Scratch::new();
    dir.write("tokens.txt", "<blk> 0\n<unk> 1\nA 2\nB 3\n");
    dir.write("f.htk", htk(&ramp(0, 1200, 2)));
    dir
}

/// Checks for exactly these keys and problems, each with that part in its detail.
#[track_caller]
fn assert_finds(dir: &Scratch, args: &str, expected: &[(&str, &str, &str)]) {
    let ran = dir.ctcgraph(&format!("check --tokens tokens.txt --json {args}"));
    let found = json_lines(&ran.stdout);
    for (key, problem, detail) in expected {
        let is_it = |found: &serde_json::Value| {
            found["key"].as_str().unwrap_or("-") == *key
                && found["problem"] == *problem
                && found["detail"].as_str().unwrap().contains(detail)
        };
        assert!(
            found.iter().any(is_it),
            "no {key}, {problem}, {detail} in {}{}",
            ran.stdout,
            ran.stderr
        );
    }
    assert_eq!(found.len(), expected.len(), "{}", ran.stdout);
    ran.fails(&["the corpus has problems"]);
}

#[test]
fn librivox_is_clean_with_any_of_its_transcripts() {
    let dir = Scratch::new();
    let check =
        |args| dir.ctcgraph(&format!("check --tokens @/speech/tokens.txt @/librivox/{args}"));
    for transcripts in
        ["text --subsampling 4", "words.mlf", "align_word.mlf", "align_state.mlf --level 3"]
    {
        let ran = check(format!("{transcripts} --scp @/librivox/chunk_dots.scp"));
        let summary = match transcripts {
            "align_word.mlf" => ran.warns(&["5 of 5 timed entries", "start at frame 10"]),
            _ => ran.clean(),
        };
        assert_eq!(summary, "utterances: 5, frames: 2463, problems: 0\n");
    }
    assert_eq!(check("text --json".into()).clean(), "");
}

#[test]
fn one_pass_finds_every_fault_of_the_features() {
    let dir = scratch();
    dir.write("cut.htk", &htk(&ramp(0, 9, 2))[..40]);
    dir.write("wide.htk", htk(&ramp(0, 9, 3)));
    dir.write("nan.htk", htk(&Matrix::new(2, 2, vec![0.0, 0.0, 0.0, f32::NAN]).unwrap()));
    let mut damaged = htk_as(HtkFormat::new("USER_K".parse().unwrap()), &ramp(0, 9, 2));
    damaged[70] ^= 1;
    dir.write("sum.htk", damaged);
    dir.write(
        "scp",
        "wide.htk\nok=f.htk[0,39]\ncut.htk\nnan.htk\ngone.htk\nsum=sum.htk[0,3]\nrange=f.htk[0,1200]\nok=f.htk\nextra=f.htk\nshort=f.htk[0,5]\nx=f.htk[0-1]\ny cat y |\n",
    );
    dir.write(
        "text",
        "ok AB\nwide A\ncut A\nnan A\ngone A\nsum A\nrange A\nshort AAB\nunlisted A\ncut B\n",
    );
    assert_finds(
        &dir,
        "text --scp scp --subsampling 2",
        &[
            ("wide", "mismatched-features", "3 values of USER every 10 ms, but `ok` has 2 values"),
            ("cut", "bad-features", "scp:3: cut.htk has 40 bytes"),
            ("cut", "repeated-key", "text:10: the key `cut` is repeated from line 3"),
            ("nan", "not-finite", "NaN in frame 1, column 1"),
            ("gone", "missing-features", "cannot read gone.htk"),
            ("sum", "bad-features", "checksum"),
            ("range", "bad-features", "frames 0 to 1200"),
            ("ok", "repeated-key", "scp:8:"),
            ("extra", "missing-transcript", "scp:9:"),
            ("short", "too-few-frames", "needs 4 frames, and it has 3 (6 before subsampling)"),
            ("unlisted", "missing-features", "text:9:"),
            ("-", "malformed", "scp:11:"),
            ("-", "malformed", "never run"),
        ],
    );
}

#[test]
fn an_archive_that_is_cut_is_checked_up_to_there() {
    let dir = scratch();
    dir.write("text", "a A\nbb A\n");
    dir.write("ark", "a [ inf ]\nbb [ 1");
    let infinite = ("a", "not-finite", "inf in frame 0");
    assert_finds(&dir, "text --scp ark", &[infinite, ("bb", "bad-features", "no closing `]`")]);
    dir.write("ark", "a [ inf ]\nb");
    let cut =
        [infinite, ("-", "bad-features", "expected a key"), ("bb", "missing-features", "text:2")];
    assert_finds(&dir, "text --scp ark", &cut);
}

#[test]
fn unknown_units_and_absurd_texts_are_found_with_their_places() {
    let dir = scratch();
    dir.write(
        "text",
        format!("a AxxB\nb\nc y\nd x\ne {}\nf A\ng {}\n", "AB".repeat(40), "AB".repeat(6000)),
    );
    let unknown = [
        ("a", "unknown-unit", "`X` ×3, at text:1, text:4"),
        ("c", "unknown-unit", "`Y` ×1, at text:3"),
    ];
    let lengths = [("b", "text-length", "empty"), ("g", "text-length", "12000 units")];
    assert_finds(&dir, "text", &[unknown, lengths].concat());
    assert_finds(&dir, "text --on-oov error", &[unknown, lengths].concat());

    dir.write("text", format!("e {}\nf A\n", "AB".repeat(40)));
    dir.write("scp", "e=f.htk[0,99]\nf=f.htk\n");
    assert_finds(
        &dir,
        "text --scp scp",
        &[("e", "text-length", "80 units for 1.00 seconds"), ("f", "text-length", "12.00 seconds")],
    );
}

#[test]
fn a_word_that_the_lexicon_lacks_is_an_unknown_unit() {
    let dir = scratch();
    dir.write("lexicon.txt", "ABBA A B B A\n");
    dir.write("text", "a ABBA\nb ABBA QUEEN\n");
    assert_finds(&dir, "text --lexicon lexicon.txt", &[("b", "unknown-unit", "`QUEEN`")]);
}

#[test]
fn labels_must_cover_the_frames_and_a_bad_entry_spoils_no_other() {
    let dir = scratch();
    let entries = [
        ("ok", "0 499999 A\n500001 1000000 B\n."),
        ("frames", "0 10 A\n."),
        ("short", "0 800000 A\n."),
        ("long", "0 1100000 A\n."),
        ("gap", "0 300000 A\n500000 1000000 B\n."),
        ("open", "0 1000000 A"),
        ("late", "200000 1000000 A\n."),
        ("nameless", "0 1000000 7\n."),
    ];
    dir.write(
        "mlf",
        format!(
            "#!MLF!#\n{}",
            entries.map(|(key, lines)| format!("\"*/{key}.lab\"\n{lines}\n")).concat()
        ),
    );
    dir.write("scp", entries.map(|(key, _)| format!("{key}=f.htk[0,9]\n")).concat());
    assert_finds(
        &dir,
        "mlf --scp scp",
        &[
            ("short", "label-coverage", "end at frame 8, but the features have 10"),
            ("long", "label-coverage", "end at frame 11"),
            ("gap", "label-coverage", "ends at frame 3, and the next starts at 5"),
            ("late", "label-coverage", "start at frame 2"),
            ("open", "malformed", "has not been closed"),
            ("nameless", "malformed", "expected a label"),
        ],
    );
}

#[test]
fn when_no_key_joins_one_of_each_side_is_shown_with_a_remedy_that_helps() {
    let dir = scratch();
    dir.write("scp", "x/b=f.htk[0,9]\nx/a=f.htk[0,9]\n");
    for (text, remedy) in [
        ("y/a A\n", "have `x/a`, and the transcripts have `y/a`; --keys stem drops"),
        ("a.wav A\n", "`a.wav`; a file name loses its last extension"),
        ("A A\n", "keys are case-sensitive"),
        ("z A\n", "have `x/b`, and the transcripts have `z`; even --keys stem would match none"),
    ] {
        dir.write("text", text);
        assert_finds(&dir, "text --scp scp", &[("x/b", "nothing-joins", remedy)]);
    }
}

#[test]
fn one_fault_hides_no_other() {
    let dir = scratch();
    let mut damaged = htk_as(HtkFormat::new("USER_K".parse().unwrap()), &ramp(0, 9, 2));
    damaged[70] ^= 1;
    dir.write("sum.htk", damaged);
    dir.write("scp", "a=sum.htk[0,9]\nb=sum.htk[0,3]\n");
    dir.write("mlf", "#!MLF!#\n\"a.lab\"\nA\n.\n\"b.lab\"\n0 900000 A\n100000 400000 B\n.\n");
    let expected = [
        ("a", "bad-features", "checksum"),
        ("a", "bad-features", "frames 0 to 9"),
        ("b", "label-coverage", "end at frame 9, but the features have 4"),
    ];
    assert_finds(&dir, "mlf --scp scp", &expected);
}
