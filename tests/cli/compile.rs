use std::io::{BufRead, BufReader, Cursor};
use std::process::Stdio;

use ctcgraph::formats::{Format, GraphFormat, Numbering};
use ctcgraph::{Device, Input, TokenIds, Topology, ctc_graphs};

use crate::common::Ran;
use crate::{PROGRAM, scratch};

const COMPILE: &str = "compile --tokens tokens.txt text";

fn long_text() -> String {
    (0..4000).map(|i| format!("u{i} {}\n", "ABBA你".repeat(i % 9))).collect()
}

#[test]
fn each_graph_is_its_key_its_text_and_an_empty_line() {
    let dir = scratch();
    dir.write("text", "a A\nb\n");
    let compile = |flags| {
        dir.ctcgraph(&format!("{COMPILE} --topology minimal {flags}"))
            .warns(&["1 of 2 targets are empty"])
    };
    assert_eq!(
        compile("--labels ids"),
        "a\n0\t0\t0\t0\n0\t1\t2\t2\n1\t1\t0\t0\n1\n\nb\n0\t0\t0\t0\n0\n\n"
    );
    assert!(compile("--format k2").ends_with("\nb\n0 0 0 0 0\n0 1 -1 -1 0\n1\n\n"));
    assert!(compile("--labels shifted").starts_with("a\n0\t0\t1\t0\n0\t1\t3\t3\n"));
    assert_eq!(compile(""), compile("--labels shifted"));
    assert!(compile("--labels symbols").starts_with("a\n0\t0\t<blk>\t<eps>\n0\t1\tA\tA\n"));
    assert!(
        compile("--json").ends_with(
            "{\"key\":\"b\",\"states\":1,\"arcs\":1,\"graph\":\"0\\t0\\t1\\t0\\n0\\n\"}\n"
        )
    );
}

#[test]
fn a_long_stream_reads_back_in_order_at_any_thread_count() {
    let dir = scratch();
    dir.write("text", long_text());
    let args = format!("{COMPILE} --labels shifted --topology compact");
    let on = |threads| {
        Ran::from(dir.command(PROGRAM, &args).env("RAYON_NUM_THREADS", threads).output().unwrap())
            .warns(&["targets are empty"])
    };
    let printed = on("1");
    assert!(printed == on("5"));

    let format = GraphFormat::new(Format::OpenFst).labels(Numbering::Shifted);
    let graphs = format.read_keyed(Input::new("out", Cursor::new(printed))).unwrap();
    let targets: Vec<_> = (0..4000).map(|i| [2, 3, 3, 2, 5].repeat(i % 9)).collect();
    let ids = TokenIds::from_lists(&targets, 0).unwrap();
    let expected = ctc_graphs(&ids, Topology::Compact, Device::Cpu).unwrap().to_fsas().unwrap();
    assert!(graphs.into_iter().eq((0..).map(|i| format!("u{i}")).zip(expected)));
}

#[test]
fn ids_that_hide_epsilon_must_be_asked_for() {
    let dir = scratch();
    dir.write("text", "a A\n");
    dir.ctcgraph(&format!("{COMPILE} --topology compact --labels ids"))
        .warns(&["--labels shifted"]);
    dir.ctcgraph(&format!("{COMPILE} --topology compact --format k2")).fails(&["shifted", "ids"]);
    dir.write("tokens.txt", "A 0\n<blk> 1\n");
    dir.ctcgraph(&format!("{COMPILE} --format k2")).fails(&["output 0", "shifted"]);
}

#[test]
fn no_key_leaves_the_directory_or_takes_anothers_file() {
    let dir = scratch();
    dir.write("text", "../up A\n/tmp/root A\na/b A\na%2Fb B\na\\b A\n.. A\n你 你\n");
    dir.ctcgraph(&format!("{COMPILE} --format fst -o new/out")).clean();
    let names = ["%2E.%2Fup", "%2E.", "%2Ftmp%2Froot", "a%252Fb", "a%2Fb", "a%5Cb", "你"];
    assert_eq!(dir.list("new/out"), names.map(|name| format!("{name}.fst")));
    assert_eq!(dir.list("new"), ["out"]);
    assert_eq!(dir.list(""), ["new", "text", "tokens.txt"]);
}

#[test]
fn openfst_takes_the_files_and_the_symbols() {
    let dir = scratch();
    dir.write("text", "a AB你\n");
    dir.ctcgraph(&format!("{COMPILE} --format fst -o out")).clean();
    dir.ctcgraph(&format!("{COMPILE} --labels symbols --write-symbols symbols -o out")).clean();
    let tables = "--isymbols=symbols --osymbols=symbols";
    dir.run("fstcompile", &format!("{tables} out/a.fst.txt theirs.fst")).clean();
    dir.run("fstequal", "out/a.fst theirs.fst").clean();
}

#[test]
fn a_late_error_leaves_no_partial_output() {
    let dir = scratch();
    dir.write("text", long_text() + "u7 A\n");
    dir.write("old/u0.fst.txt", "earlier");
    dir.write("ids.txt", "earlier");
    for args in [
        "compile -o new --write-symbols symbols",
        "compile -o old",
        "ids -o ids.txt",
        "ids -o new.txt",
    ] {
        dir.ctcgraph(&format!("{args} --tokens tokens.txt text"))
            .fails(&["text:4001:", "repeated"]);
    }
    assert_eq!(dir.list(""), ["ids.txt", "old", "text", "tokens.txt"]);
    assert_eq!(dir.list("old"), ["u0.fst.txt"]);
    assert_eq!([dir.read("old/u0.fst.txt"), dir.read("ids.txt")], ["earlier", "earlier"]);
}

#[test]
fn a_bad_table_is_named() {
    let dir = scratch();
    dir.write("text", "a A\nb AC\n");
    for (table, parts) in [
        ("<blk> 0\nA 1\nA 2\n", ["tokens.txt:3:", "listed twice"]),
        ("<blk>\t0\nA\t-1.5\n", ["tokens.txt:2:", "SentencePiece"]),
        ("A 0\n", ["tokens.txt:", "--blank"]),
        ("<blk> 0\nA 1\n", ["text:2:", "no OOV symbol"]),
    ] {
        dir.write("tokens.txt", table);
        dir.ctcgraph(COMPILE).fails(&parts);
    }
    dir.ctcgraph("compile --tokens missing text").fails(&["missing: No such file"]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let dir = scratch();
    let text = std::fs::File::open(dir.write("text", long_text())).unwrap();
    let mut command = dir.command(PROGRAM, "compile --tokens tokens.txt -");
    let mut child =
        command.stdin(text).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next();
    assert_eq!(first.unwrap().unwrap(), "u0");
    Ran::from(child.wait_with_output().unwrap()).clean();
}

#[test]
fn files_are_still_written_when_the_pipe_closes() {
    let dir = scratch();
    dir.write("text", long_text());
    let mut command = dir.command(PROGRAM, &format!("{COMPILE} --json -o out"));
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
    assert_eq!(dir.list("out").len(), 4000);
}

#[test]
fn nothing_is_moved_in_if_one_file_cannot_be() {
    let dir = scratch();
    dir.write("text", "a A\nb A\nc A\n");
    dir.write("out/b.fst.txt/in-the-way", "");
    dir.ctcgraph(&format!("{COMPILE} -o out")).fails(&["b.fst.txt", "is a directory"]);
    assert_eq!(dir.list("out"), ["b.fst.txt"]);
}

#[test]
#[cfg(target_os = "linux")]
fn an_interrupt_leaves_nothing_behind() {
    use std::io::Write;
    for (args, signal) in [("compile -o out", "-INT"), ("ids -o out", "-KILL")] {
        let dir = scratch();
        let mut command = dir.command(PROGRAM, &format!("{args} --tokens tokens.txt -"));
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        // More than a pipe holds, so the command is well under way, and then waits for the rest.
        let mut input = child.stdin.take().unwrap();
        (0..300).for_each(|i| writeln!(input, "u{i} {}", "A".repeat(1000)).unwrap());
        dir.run(
            "sh",
            &format!("{} {signal} {}", dir.write("k", "kill $1 $2").display(), child.id()),
        )
        .clean();
        assert!(!child.wait().unwrap().success());
        assert_eq!(dir.list(""), ["k", "tokens.txt"]);
    }
}
