//! No command writes over what it reads, or over a file that it did not write.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Scratch, scratch};

const SCORED: &str = "--tokens tokens.txt text --emissions scores.ark";

/// Each command, with `OUT` for one of its output files, and the files that it reads.
fn commands() -> Vec<(String, &'static str)> {
    let scored = "tokens.txt text scores.ark";
    let with_graph = "decode --graph graph --emissions scores.ark --reference text";
    let of_graph = "graph/HLG.fst graph/HLG.json graph/words.txt graph/tokens.txt scores.ark text";
    let words = "--tokens tokens.txt --lexicon lexicon.txt";
    vec![
        ("ids --tokens tokens.txt text -o OUT".into(), "tokens.txt text"),
        ("ids --tokens model text -o OUT".into(), "model/vocab.json model/config.json"),
        ("ids --lang lang text -o OUT".into(), "lang/tokens.txt lang/words.txt lang/lexicon.txt lang/L.fst.txt"),
        (format!("compile {words} text --write-symbols OUT"), "tokens.txt lexicon.txt text"),
        (format!("compile {words} text --write-words OUT"), "tokens.txt lexicon.txt text"),
        (format!("loss {SCORED} -o OUT"), scored),
        (format!("align {SCORED} -o OUT"), scored),
        ("segment --tokens tokens.txt one.txt --emissions scores.ark -o OUT".into(), "tokens.txt one.txt scores.ark"),
        (format!("{with_graph} -o OUT"), of_graph),
        (format!("{with_graph} --errors OUT"), of_graph),
        (format!("{with_graph} --rescore-lm lm.arpa --lattices OUT"), "graph/HLG.fst scores.ark text lm.arpa"),
        (
            "decode --tokens tokens.txt --emissions scores.ark --lm lm.arpa --words words.list --hotwords one.txt -o OUT".into(),
            "tokens.txt scores.ark lm.arpa words.list one.txt",
        ),
        ("text labels.mlf -o OUT".into(), "labels.mlf"),
        ("index labels.mlf -o OUT".into(), "labels.mlf"),
        ("oov --tokens tokens.txt text -o OUT".into(), "tokens.txt text"),
        ("check --tokens tokens.txt text --scp scores.ark -o OUT".into(), scored),
        ("feats script --config none.conf --format ark -o OUT".into(), "script feats.htk none.conf"),
        ("nbest --vocab classes.txt feats.npy -o OUT".into(), "classes.txt feats.npy"),
    ]
}

fn with_inputs() -> Scratch {
    let dir = scratch();
    let frames = |path: &[usize]| -> String {
        path.iter()
            .map(|&best| {
                (0..7).map(|class| if class == best { "0 " } else { "-9 " }).collect::<String>()
                    + "\n"
            })
            .collect()
    };
    dir.write(
        "scores.ark",
        format!("one [\n{}]\ntwo [\n{}]\n", frames(&[2, 3, 4, 5]), frames(&[6, 2])),
    );
    dir.write("one.txt", "ab é好\n");
    dir.write("script", "feats.htk\n");
    dir.write("none.conf", "SAVEWITHCRC = F\n");
    dir.write("model/vocab.json", dir.read("vocab.json"));
    dir.write("model/config.json", "{}");
    dir.ctcgraph("hlg --tokens tokens.txt --lexicon lexicon.txt -o graph").warns(&[]);
    dir.ctcgraph("lang phone --lexicon lexicon.txt -o lang").warns(&[]);
    dir
}

/// The bytes of every file below `path`.
fn contents(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let below = |path: PathBuf| match path.is_dir() && !path.is_symlink() {
        true => contents(&path),
        false => [(path.clone(), fs::read(path).unwrap_or_default())].into(),
    };
    fs::read_dir(path).unwrap().flat_map(|entry| below(entry.unwrap().path())).collect()
}

#[test]
#[cfg(unix)]
fn no_output_is_an_input_by_any_path() {
    let dir = with_inputs();
    std::os::unix::fs::symlink(".", dir.path("here")).unwrap();
    for (command, inputs) in commands() {
        dir.ctcgraph(&command.replace("OUT", "fresh")).warns(&[]);
        fs::remove_file(dir.path("fresh")).unwrap();
        for input in inputs.split(' ') {
            std::os::unix::fs::symlink(input, dir.path("soft")).unwrap();
            fs::hard_link(dir.path(input), dir.path("hard")).unwrap();
            let before = contents(&dir.path(""));
            for output in [input, "soft", "hard", &format!("here/graph/../{input}")] {
                let ran = dir.ctcgraph(&command.replace("OUT", output));
                assert!(contents(&dir.path("")) == before, "{command}: {output} is {input}");
                ran.fails(&["would replace the input"]);
            }
            ["soft", "hard"].iter().for_each(|link| fs::remove_file(dir.path(link)).unwrap());
        }
    }
}

/// Each command that writes a directory, a file that it writes there, and a flag that changes that file.
const DIRECTORIES: [(&str, &str, &str); 7] = [
    ("compile --tokens tokens.txt text -o", "one.fst.txt", "--topology minimal"),
    ("hlg --tokens tokens.txt --lexicon lexicon.txt -o", "HLG.fst", "--word-penalty 1"),
    ("lang phone --lexicon lexicon.txt -o", "L.fst.txt", "--silence none"),
    ("feats scores.ark -o", "one.npy", "--context 1"),
    (
        "align --tokens tokens.txt text --emissions scores.ark --format textgrid --frame-shift 1 -o",
        "one.TextGrid",
        "--on-oov skip --case upper",
    ),
    (
        "segment --tokens tokens.txt one.txt --emissions scores.ark --format kaldi --frame-shift 1 -o",
        "segments",
        "--on-oov skip --case upper",
    ),
    (
        "decode --graph graph --emissions scores.ark --lattice-format dot --lattices",
        "one.dot",
        "--lattice-beam 30",
    ),
];

#[test]
fn a_directory_loses_only_what_the_same_command_wrote() {
    let dir = with_inputs();
    for (number, (command, file, change)) in DIRECTORIES.into_iter().enumerate() {
        let (run, file) = (
            |more: &str| dir.ctcgraph(&format!("{command} out{number} {more}")),
            format!("out{number}/{file}"),
        );
        dir.write(&file, "mine");
        dir.write(&format!("out{number}/notes"), "mine");
        let before = contents(&dir.path(""));
        run("").fails(&[&file, "--overwrite"]);
        assert!(contents(&dir.path("")) == before, "{command}");

        run("--overwrite").warns(&[]);
        let first = fs::read(dir.path(&file)).unwrap();
        run(change).warns(&[]);
        assert!(fs::read(dir.path(&file)).unwrap() != first, "{command} {change}");
        dir.write(&file, "edited");
        run("").fails(&["has been changed", "--overwrite"]);
        assert_eq!([dir.read(&file), dir.read(&format!("out{number}/notes"))], ["edited", "mine"]);
    }
}

#[test]
fn a_directory_with_just_the_commands_files_is_its_own() {
    let dir = with_inputs();
    fs::remove_file(dir.path("graph/.ctcgraph.json")).unwrap();
    dir.ctcgraph("hlg --tokens tokens.txt --lexicon lexicon.txt --word-penalty 1 -o graph")
        .warns(&[]);
}

#[test]
fn a_stored_record_vouches_for_its_files() {
    let dir = with_inputs();
    dir.write("out/.ctcgraph.json", fs::read(super::fixture("formats/written.v1.json")).unwrap());
    dir.write("out/one.fst.txt", "0\n");
    dir.ctcgraph("compile --tokens tokens.txt text -o out").clean();
}

#[test]
fn overwrite_never_replaces_an_input() {
    let dir = with_inputs();
    dir.write("data/text", "ab é好\n");
    dir.write("data/words.txt", "жa\nab\n");
    dir.write("data/one.npy", fs::read(dir.path("feats.npy")).unwrap());
    let before = contents(&dir.path(""));
    for command in [
        "segment --tokens tokens.txt data/text --emissions data/one.npy --format kaldi --frame-shift 1 -o data",
        "hlg --tokens tokens.txt --words data/words.txt -o data",
        "lang char --text one.txt --words data/words.txt -o data",
        "feats data --context 1 -o data",
    ] {
        let ran = dir.ctcgraph(&format!("{command} --overwrite"));
        assert!(ran.status == Some(1) && contents(&dir.path("")) == before, "{ran:?}");
    }
}

#[test]
fn the_files_of_one_command_land_together_or_not_at_all() {
    let dir = with_inputs();
    dir.write("results", "old");
    dir.write("blocked/one.dot/file", "");
    dir.ctcgraph("compile --tokens tokens.txt text -o graphs --write-symbols graphs/symbols")
        .clean();
    let before = contents(&dir.path(""));
    for command in [
        "decode --graph graph --emissions scores.ark -o results --lattice-format dot --lattices blocked",
        "decode --graph graph --emissions scores.ark -o results --reference text --errors ./results",
        "compile --lang lang text -o graphs --write-symbols graphs/symbols --write-words missing/words",
        "compile --tokens tokens.txt text -o graphs --write-symbols graphs/one.fst.txt",
    ] {
        assert_eq!(dir.ctcgraph(command).status, Some(1), "{command}");
        assert!(contents(&dir.path("")) == before, "{command}");
    }
}
