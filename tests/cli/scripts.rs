//! Scripts, frame counts, and the join with transcripts.

use crate::common::{Ran, Scratch, fixture};
use crate::{PROGRAM, scratch};

/// An HTK file of one-dimensional USER features.
fn features(frames: u32) -> Vec<u8> {
    let header = [frames.to_be_bytes(), 100_000_u32.to_be_bytes(), [0, 4, 0, 9]];
    [header.concat(), vec![0; 4 * frames as usize]].concat()
}

fn corpus() -> Scratch {
    let dir = scratch();
    dir.write("f.htk", features(10));
    dir
}

fn ids(dir: &Scratch, transcripts: &str, script: &str, flags: &str) -> Ran {
    dir.write("text", transcripts);
    dir.write("scp", script);
    dir.ctcgraph(&format!("ids --tokens tokens.txt text --scp scp {flags}"))
}

#[test]
fn librivox_compiles_from_each_of_its_scripts() {
    let dir = scratch();
    let compile = "compile --tokens @/speech/tokens.txt @/librivox/words.mlf";
    let expected = dir.ctcgraph(compile).clean();
    assert_eq!(
        dir.ctcgraph(&format!("{compile} --scp @/librivox/chunk_dots.scp")).clean(),
        expected
    );
    for script in ["train.scp", "chunk.scp"] {
        let mut command = dir.command(PROGRAM, &format!("{compile} --scp {script}"));
        let output = command.current_dir(fixture("librivox")).output().unwrap();
        // A key keeps the directory that its script gives it.
        assert_eq!(Ran::from(output).clean().replace("mfcc/ss-", "ss-"), expected);
    }
    let elsewhere = dir.ctcgraph(&format!("{compile} --scp @/librivox/train.scp"));
    elsewhere.fails(&["train.scp:1:", "mfcc/ss-0870.mfc", "working directory"]);
}

#[test]
fn utterances_that_cannot_be_trained_on_are_named_and_left_out() {
    let dir = corpus();
    let (text, script) =
        ("a AA\nb AA\nc AB\nz A\n", "c=f.htk[0,1]\nx=f.htk\nb=f.htk[0,1]\na=f.htk[7,9]\n");
    let kept = ids(&dir, text, script, "").warns(&[
        "scp:2: `x` is left out: it has no transcript",
        "scp:3: `b` is left out: it has 2 frames, and its graph needs 3",
        "left out 2 of 4 utterances",
        "does not list 1 of the transcripts",
    ]);
    assert_eq!(kept, "c 2 3\na 2 2\n");
    let modified =
        dir.ctcgraph("compile --tokens tokens.txt text --scp scp --topology modified --json");
    assert_eq!(modified.warns(&["left out 1 of 4"]).lines().count(), 3);

    ids(&dir, "a AA\n", "a=f.htk[0,1]\n", "-o out")
        .fails(&["scp:", "all 1 utterances were left out"]);
    ids(&dir, "x/a A\n", "y/a=f.htk\n", "-o out").fails(&["`y/a`", "`x/a`", "--keys stem"]);
    assert!(!dir.path("out").exists());
    assert_eq!(ids(&dir, "x/a A\n", "y/a=f.htk\n", "--keys stem").clean(), "a 2\n");
}

#[test]
fn keys_join_whole_by_stem_or_by_wildcard() {
    let dir = corpus();
    let script = "x/a.mfc=f.htk\ny/a.mfc=f.htk\nC:\\d\\b.1.mfc=f.htk\n";
    assert_eq!(ids(&dir, "a A\nx/a B\nb.1 '\n", script, "").clean(), "x/a 3\ny/a 2\nC:/d/b.1 4\n");
    ids(&dir, "a A\n", script, "").fails(&["scp:2:", "`x/a` and `y/a`", "text:1"]);
    let mlf = "#!MLF!#\n\"y/*.lab\"\nB\n.\n\"*/a.lab\"\nA\n.\n\"*/d/?.1.lab\"\n'\n.\n";
    assert_eq!(ids(&dir, mlf, script, "").clean(), "x/a 2\ny/a 3\nC:/d/b.1 4\n");
}

#[test]
fn white_space_in_a_script_asks_for_the_dialect() {
    let dir = corpus();
    dir.write("my files/a.htk", features(1));
    for script in
        ["\u{feff}\r\n\"my files/a.htk\" \r\n", "a=my files/a.htk[0,0]", "a=f.htk[9,-1]{0.5}"]
    {
        assert!(ids(&dir, "a A\n", script, "--keys stem").clean() == "a 2\n", "{script}");
    }
    ids(&dir, "a A\n", "my files/a.htk\n", "").fails(&["scp:1:", "--scp-dialect"]);
    assert_eq!(
        ids(&dir, "a A\n", "my files/a.htk\n", "--scp-dialect cntk --keys stem").clean(),
        "a 2\n"
    );
    assert_eq!(
        ids(&dir, "a A\nf B\n", "f.htk a=f.htk\n", "--scp-dialect htk").clean(),
        "f 3\na 2\n"
    );
    assert_eq!(ids(&dir, "f B\n", "f=.\\f.htk\n", "--scp-dialect tnet").clean(), "f 3\n");
}

#[test]
fn bad_scripts_and_features_are_named_with_line_and_cause() {
    let dir = corpus();
    dir.write("cut.htk", &features(10)[..30]);
    dir.write("huge.htk", [&2_000_000_000_u32.to_be_bytes(), &features(1)[4..]].concat());
    for (script, cause) in [
        ("a=f.htk[0,10]", "frames 0 to 10 are not within the 10 frames"),
        ("a=f.htk[5,4]", "frames 5 to 4"),
        ("a=f.htk[0-4]", "name=path[first,last]"),
        ("a=cut.htk", "cut.htk has 30 bytes, but its header implies 52"),
        ("a=huge.htk", "header implies 8000000012"),
        ("a=tokens.txt", "not an HTK feature file"),
        ("f.mfc=f.htk", "`f` is repeated from line 1"),
    ] {
        ids(&dir, "f A\na A\n", &format!("f.htk\n{script}\n"), "").fails(&["scp:2:", cause]);
    }
}

#[test]
fn frames_are_counted_in_compressed_checksummed_and_little_endian_files() {
    let Some(variants) = crate::common::outside_data("htk/librivox/variants") else { return };
    let dir = scratch();
    for name in ["mfcc_0.le.htk", "mfcc_0_c_k.htk", "mfcc_0_c_k.le.htk", "mfcc_0_d_a_t.htk"] {
        let script = format!("a={}", variants.join(name).display());
        let ran = ids(&dir, &format!("a {}", "AB".repeat(149)), &script, "");
        assert!(ran.stderr.contains("it has 297 frames, and its graph needs 298"), "{ran:?}");
    }
}
