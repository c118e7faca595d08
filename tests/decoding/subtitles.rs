//! Subtitles that can be read, from a text and from a search.

use crate::prose::{LETTERS, SEGMENT, recording};

/// The seconds and the lines of each cue.
fn cues(file: &str) -> Vec<(f64, f64, Vec<&str>)> {
    let seconds = |time: &str| {
        time.replace(',', ".")
            .split(':')
            .fold(0.0, |sum, part| 60.0 * sum + part.parse::<f64>().unwrap())
    };
    let blocks = file.split_terminator("\n\n").map(|block| Vec::from_iter(block.lines()));
    let cue = |lines: &Vec<&str>| {
        lines[1].split_once(" --> ").map(|(start, end)| (seconds(start), seconds(end)))
    };
    blocks
        .map(|lines| cue(&lines).map(|(start, end)| (start, end, lines[2..].into())).unwrap())
        .collect()
}

#[test]
fn cues_keep_their_limits_and_all_the_text() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut word = || {
        String::from_iter((0..rng.usize(1..12)).map(|_| rng.lowercase()))
            + ["", "", "", ",", "_"][rng.usize(..5)]
    };
    let sentences: Vec<_> =
        [3, 14, 60, 1, 25].map(|words| Vec::from_iter((0..words).map(|_| word())).join(" ")).into();
    let dir = recording(LETTERS, &sentences.join("_").replace(',', ""));
    let written = sentences.join(".\n").replace('_', "") + ".";
    dir.write("text", &written);
    for (flags, chars, lines, seconds) in
        [("", 42, 2, 7.0), ("--max-line-chars 20 --max-lines 3 --max-cue-seconds 1.5", 20, 3, 1.5)]
    {
        let file =
            dir.ctcgraph(&format!("{SEGMENT} --format srt --frame-shift 0.02 {flags}")).warns(&[]);
        let cues = cues(&file);
        assert!(cues.iter().flat_map(|cue| [cue.0, cue.1]).is_sorted(), "{file}");
        for (start, end, own) in &cues {
            assert!(start < end && end - start <= seconds + 1e-9 && own.len() <= lines, "{file}");
            assert!(
                own.iter().all(|line| line.len() <= chars) && !own.join(" ").contains(". "),
                "{file}"
            );
        }
        assert!(
            cues.iter()
                .flat_map(|cue| &cue.2)
                .flat_map(|line| line.split(' '))
                .eq(written.split_whitespace())
        );
    }
    dir.ctcgraph(&format!("{SEGMENT} --max-lines 1")).fails(&["no effect without --format srt"]);
}

#[test]
fn a_cue_ends_at_punctuation_or_at_a_pause() {
    let (first, second) = (
        "when the wheel was turning again",
        "the farmers came from far away with all of their wagons and oats",
    );
    for (pause, mark) in [("", ","), ("__", "")] {
        let dir = recording(LETTERS, &format!("{first} {pause}{second}"));
        dir.write("text", format!("{first}{mark} {second}"));
        let file = dir.ctcgraph(&format!("{SEGMENT} --format srt --frame-shift 0.02")).warns(&[]);
        let shown: Vec<_> = cues(&file).iter().map(|cue| cue.2.join("|")).collect();
        assert_eq!(
            shown,
            [
                &format!("{first}{mark}"),
                "the farmers came from far away|with all of their wagons and oats"
            ]
        );
    }
}

#[test]
fn subtitles_are_retimed_cue_by_cue() {
    let dir = recording(LETTERS, "we went over____it slowly yes we did");
    let srt = "1\n00:01:00,000 --> 00:01:01,000\n<i>We went</i>\nover\n\n2\n00:01:01,000 --> 00:01:01,500\n[door slams]\n\n\
               3\n00:01:02,000 --> 00:01:04,000\nit slowly. Yes, we did.\n";
    dir.write("text", srt.replace('\n', "\r\n"));
    let retime = |format| dir.ctcgraph(&format!("{SEGMENT} --frame-shift 0.02 --format {format}"));
    let file = retime("srt").warns(&[]);
    let expected = [
        (0.0, 0.8, vec!["<i>We went</i>", "over"]),
        (1.0, 1.8, vec!["[door slams]"]),
        (2.08, 2.88, vec!["it slowly. Yes, we did."]),
    ];
    assert_eq!(cues(&file), expected);
    retime("srt --max-lines 1").fails(&["--split sentences"]);
    assert!(retime("srt --split sentences").warns(&[]).contains("\nYes, we did.\n"));
    assert!(retime("vtt").warns(&[]).contains("\nWe went\nover\n"));

    dir.write("text", "WEBVTT\n\nNOTE a remark\n\nfirst\n01:00.000 --> 01:01.000 align:start\n \n<v Ann>We went over\n");
    assert!(
        retime("vtt").warns(&[]).ends_with("00:00:00.800 align:start\n<v Ann>We went over\n\n")
    );
    dir.write("text", srt.replace("00:01:04,000", "soon"));
    retime("srt").fails(&["text:11", "the times of a subtitle"]);
}

#[test]
fn a_search_writes_times_in_each_format() {
    let dir = recording(LETTERS, "we went __over it");
    let decode = |flags: &str| {
        dir.ctcgraph(&format!("decode --tokens tokens.txt --emissions scores {flags}"))
    };
    for name in ["u.srt", "u.ctm", "u.TextGrid", "u.json"] {
        decode(&format!("--frame-shift 0.02 -o {name}")).clean();
    }
    assert_eq!(
        cues(&dir.read("u.srt")),
        [(0.0, 0.8, vec!["we went"]), (1.12, 1.92, vec!["over it"])]
    );
    assert_eq!(dir.read("u.ctm").lines().nth(2), Some("u 1 1.12 0.14 over 1.000"));
    assert!(
        dir.read("u.TextGrid").contains("xmax = 1.4\n")
            && dir.read("u.json").contains("\"start\":1.12")
    );
    decode("--format vtt").fails(&["--frame-shift"]);
    decode("--frame-shift 0.02").fails(&["--frame-shift has no effect"]);
    decode("--nbest 2 -o u.txt").fails(&["--nbest has no effect"]);
}
