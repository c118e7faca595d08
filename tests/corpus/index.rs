//! The MLF index.

use std::fs;
use std::path::{Path, PathBuf};

use ctcgraph::Encoding;
use ctcgraph::corpus::{IndexOptions, MlfIndex, MlfItem, MlfReader, StateList};

use crate::common::{Scratch, fixture, outside_data};
use crate::{assert_fails, json_lines, options};

fn index(path: impl AsRef<Path>) -> MlfIndex {
    MlfIndex::build(path, &IndexOptions::default()).unwrap()
}

#[test]
fn an4_has_the_lengths_of_its_script() {
    let Some(cntk) = outside_data("htk/cntk") else { return };
    let index = index(cntk.join("glob_0000.mlf"));
    let states = StateList::read(cntk.join("state.list"), &options()).unwrap();
    assert_eq!((index.entries().len(), states.names().len()), (948, 132));
    assert_eq!(index.entries().iter().filter_map(|entry| entry.frames()).sum::<usize>(), 252_734);
    for line in fs::read_to_string(cntk.join("glob_0000.scp")).unwrap().lines() {
        let [name, _, first, last, _] = line.split(['=', '[', ',', ']']).collect::<Vec<_>>()[..]
        else {
            panic!()
        };
        let frames = last.parse::<usize>().unwrap() + 1 - first.parse::<usize>().unwrap();
        let entry = index.find(name.trim_end_matches(".mfc")).unwrap();
        assert_eq!(entry.frames(), Some(frames));
        assert_eq!(index.frame_labels(entry, Some(&states)).unwrap().classes().count(), frames);
    }
}

fn mlfs_below(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    let found = paths.flat_map(|path| if path.is_dir() { mlfs_below(&path) } else { vec![path] });
    found.filter(|path| path.extension().is_some_and(|extension| extension == "mlf")).collect()
}

#[test]
fn every_real_mlf_indexes_to_what_the_reader_streams() {
    let mut files = mlfs_below(&fixture(""));
    files.extend(outside_data("htk").iter().flat_map(|root| mlfs_below(root)));
    assert!(files.len() >= 10);
    for path in files {
        let encoding = if path.ends_with("words.gbk.octal.mlf") { "gbk" } else { "utf-8" };
        let options = options().encoding(Encoding::for_label(encoding.as_bytes()).unwrap());
        let index = MlfIndex::build(&path, &IndexOptions::new(&options)).unwrap();
        let streamed: Vec<_> =
            MlfReader::open(&path, &options).unwrap().map(Result::unwrap).collect();
        assert!(index.skipped().is_empty() && index.entries().len() == streamed.len(), "{path:?}");
        for (entry, item) in index.entries().iter().zip(streamed) {
            let labels = index.labels(entry).unwrap();
            let end = labels.best().last().and_then(|label| label.end);
            assert_eq!(entry.frames(), end.map(|end| (end / 1e5).round() as usize));
            assert_eq!(MlfItem::Entry(labels), item);
        }
    }
}

const AWKWARD: &str = "\u{feff}#!MLF!#

\"*/a.lab\"
0 140000 A
140000 140000 sp
149999 123456789012 B
.
\"*/open.lab\"
0 100000 A
\"C:\\d\\untimed.lab\"
'EM
 .
#!MLF!#
*/unquoted.lab
0 100000 A
.
\"*/backward.lab\"
200000 100000 A
.
\"*/best.lab\"
0\t2.5e5 A
///
0 900000 B
.\u{feff}#!MLF!#
\"*/a.rec\"
.
\"*/frames.lab\"
0 3 A 7
3 5 B 2
.
\"*/empty.lab\"
.";

#[test]
fn malformed_entries_are_skipped_alike_at_any_buffer_size() {
    let dir = Scratch::new();
    for line_end in ["\n", "\r\n", "\r", "\r\r\n"] {
        let text = AWKWARD.replace('\n', line_end);
        let path = dir.write("in", &text);
        let whole = index(&path);
        let frames: Vec<_> =
            whole.entries().iter().map(|entry| (entry.key(), entry.frames())).collect();
        let expected = [
            ("a", Some(1_234_568)),
            ("C:/d/untimed", None),
            ("best", Some(3)),
            ("frames", Some(5)),
            ("empty", None),
        ];
        assert_eq!(frames, expected);
        for entry in whole.entries() {
            let span = &text[entry.span().start as usize..entry.span().end as usize];
            assert!(span.starts_with('"') && span.trim_end().ends_with('.'), "{span:?}");
            assert!(whole.labels(entry).is_ok());
        }
        let warnings =
            |index: &MlfIndex| index.skipped().iter().map(ToString::to_string).collect::<Vec<_>>();
        let skipped = [
            ("in:10: the entry `*/open.lab` from line 8 has not been closed", "open", "\"*/open"),
            ("in:14: expected a file name in double quotes", "unquoted", "*/unquoted"),
            ("in:18: the times 200000 and 100000", "backward", "\"*/backward"),
            ("in:25: the key `a` is repeated from line 3", "a", "\"*/a.rec"),
        ];
        assert_eq!(whole.skipped().len(), skipped.len());
        for (warning, (cause, key, start)) in warnings(&whole).into_iter().zip(skipped) {
            assert_fails(
                Err::<(), _>(warning),
                &[cause, &format!("`{key}` at byte {}", text.find(start).unwrap())],
            );
        }
        for bytes in 1..50 {
            let small =
                MlfIndex::build(&path, &IndexOptions::default().buffer_bytes(bytes)).unwrap();
            assert_eq!((small.entries(), warnings(&small)), (whole.entries(), warnings(&whole)));
        }
    }
}

#[test]
fn times_of_any_width_are_read_exactly() {
    let (dir, mut rng) = (Scratch::new(), fastrand::Rng::with_seed(5));
    let ends: Vec<u64> = (0..2000).map(|at| rng.u64(..10_u64.pow(at % 16))).collect();
    let mut text = String::from("#!MLF!#\n");
    for (at, &end) in ends.iter().enumerate() {
        text += &format!("\"{at}.lab\"\n{} {end} {}\n.\n", rng.u64(..=end), "é".repeat(at % 7 + 1));
    }
    let index = MlfIndex::build(dir.write("in", text), &IndexOptions::default().period(1)).unwrap();
    assert!(index.entries().iter().map(|entry| entry.frames().unwrap() as u64).eq(ends));
}

#[test]
fn a_file_that_is_cut_inside_an_entry_says_so() {
    let (dir, text) = (
        Scratch::new(),
        "#!MLF!#\n\"*/a.lab\"\n0 100000 A\n.\n\"*/b.lab\"\n0 100000 A\n100000 300000 B\n.\n",
    );
    for length in text.find("\"*/b").unwrap() + 1..text.len() - 1 {
        let path = dir.write("in", &text[..length]);
        let index = index(&path);
        assert_eq!((index.entries().len(), index.skipped().len()), (1, 1), "{length}");
        assert!(MlfReader::open(path, &options()).unwrap().nth(1).unwrap().is_err(), "{length}");
    }
    let build = |bytes: &[u8]| MlfIndex::build(dir.write("in", bytes), &IndexOptions::default());
    assert_fails(build(b""), &["in:", "holds no labels"]);
    assert_fails(build(b"\n\"a.lab\"\n.\n"), &["in:2:", "expected #!MLF!#"]);
    assert_fails(build(b"\xff\xfe#\0!\0"), &["UTF-16"]);
    let whole = build(text.as_bytes()).unwrap();
    dir.write("in", &text[..40]);
    assert_fails(whole.labels(&whole.entries()[1]), &["has changed"]);
}

#[test]
fn only_labels_for_each_frame_must_be_contiguous() {
    let dir = Scratch::new();
    let states = StateList::read(dir.write("states", "A\n\nB 12\n"), &options()).unwrap();
    let classes = |lines: &str, states| {
        let index = index(dir.write("in", format!("#!MLF!#\n\"a.lab\"\n{lines}\n.\n")));
        assert!(index.skipped().is_empty());
        index
            .frame_labels(&index.entries()[0], states)
            .map(|labels| labels.classes().collect::<Vec<_>>())
    };
    let rounded = "0 199999 B -1.5 W\n200001 200001 sp\n# a comment\n200001 300000 12";
    assert_eq!(classes(rounded, Some(&states)).unwrap(), [1, 1, 2]);
    assert_eq!(classes("0 1 A 7\n1 3 B 2", None).unwrap(), [7, 2, 2]);
    assert_fails(
        classes("0 100000 A\n200000 300000 B", Some(&states)),
        &["in:4:", "starts at frame 2", "end at 1"],
    );
    assert_fails(classes("100000 200000 A", Some(&states)), &["in:3:", "starts at frame 1"]);
    assert_fails(classes("0 100000 C", Some(&states)), &["in:3:", "`C` is not in the state list"]);
    assert_fails(classes("0 100000 A", None), &["start end name id"]);
    assert_fails(classes("A", Some(&states)), &["a start, an end and a label"]);
    assert_fails(classes("0 1e18 A", Some(&states)), &["more than 30000000 frames"]);
    assert_fails(StateList::read(dir.write("states", "A\nA"), &options()), &["states:2:", "twice"]);
}

#[test]
fn chunks_hold_whole_utterances_within_their_size() {
    let path = fixture("librivox/align_word.mlf");
    for limit in [1, 600, 900, 1 << 20] {
        let index = MlfIndex::build(&path, &IndexOptions::default().chunk_bytes(limit)).unwrap();
        let (mut chunk, mut bytes) = (0, 0);
        for entry in index.entries() {
            let size = entry.span().end - entry.span().start;
            (chunk, bytes) = if bytes > 0 && bytes + size > limit {
                (chunk + 1, size)
            } else {
                (chunk, bytes + size)
            };
            assert_eq!(entry.chunk(), chunk);
        }
        assert_eq!((index.chunks().count(), index.chunks().flatten().count()), (chunk + 1, 5));
    }
}

#[test]
fn the_command_prints_entries_and_warns_of_skips() {
    let dir = Scratch::new();
    dir.write("in", "#!MLF!#\n\"*/a.lab\"\n0 300000 A\n.\n\"*/b.lab\"\nB\n.\n\"*/c.lab\"\nC\n");
    let warnings = ["`c` at byte 45 is skipped", "skipped 1 of 3"];
    assert_eq!(
        dir.ctcgraph("index in --chunk-bytes 30").warns(&warnings),
        "a\t3\t8\t23\t0\nb\t-\t31\t14\t1\n"
    );
    let second = &json_lines(&dir.ctcgraph("index in --json --buffer-bytes 3").warns(&warnings))[1];
    assert_eq!(second.to_string(), r#"{"key":"b","frames":null,"offset":31,"bytes":14,"chunk":0}"#);
}

#[test]
fn ids_and_comments_do_not_pass_for_states() {
    let dir = Scratch::new();
    let read = |text| StateList::read(dir.write("states", text), &options());
    for text in ["sil 0\na 1\n", "0\tsil\n1\ta\n", "sil\n# vowels\na\n"] {
        assert_fails(read(text), &["states:2:", "without ids or comments"]);
    }
    assert!(read("#\n0\n1 2\n3 4\n").unwrap().names().eq(["#", "0", "1", "2", "3", "4"]));
}

#[test]
fn seconds_do_not_pass_for_frames() {
    let dir = Scratch::new();
    dir.write("in", "#!MLF!#\n\"a.lab\"\n0.0 0.35 A\n0.35 2.97 B\n.\n");
    let index = index(dir.path("in"));
    assert!(index.entries().is_empty());
    assert_fails(Err::<(), _>(&index.skipped()[0]), &["in:2:", "2.97, which looks like seconds"]);
}
