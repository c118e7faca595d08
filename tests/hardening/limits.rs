//! Past a limit the answer is a refusal, and the commands give it within 1 GB of address space.
#![cfg(target_os = "linux")]

use std::io::{Cursor, Write};

use ctcgraph::Input;
use ctcgraph::corpus::ReaderConfig;
use ctcgraph::formats::{Format, GraphFormat};
use flate2::{Compression, write::GzEncoder};

use crate::common::{Ran, Scratch};
use crate::scratch;

const MIB: usize = 1 << 20;

/// A command for each way in, with `IN` for the file.
const COMMANDS: [&str; 14] = [
    "ids --tokens IN text",
    "ids --bpe IN text",
    "ids --tokens tokens.txt IN",
    "ids --tokens tokens.txt --lexicon IN --lexicon-format cmudict text",
    "check --tokens tokens.txt IN",
    "index IN",
    "feats IN",
    "feats feats.htk --config IN",
    "nbest --vocab IN feats.npy",
    "lang char --text IN -o out",
    "hlg --tokens tokens.txt --arpa IN -o out",
    "hlg --tokens tokens.txt --grammar IN -o out",
    "hlg --tokens tokens.txt --words IN -o out",
    "loss --tokens tokens.txt text --emissions IN",
];

fn capped(dir: &Scratch, args: &str) -> Ran {
    dir.ctcgraph_after("ulimit -v 1000000", args)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

#[test]
fn a_gzip_bomb_is_refused_by_every_reader() {
    let dir = scratch();
    // Joined streams are one file, here of 4 GiB.
    dir.write("bomb.gz", gzip(&vec![b'a'; MIB]).repeat(4096));
    for command in COMMANDS {
        capped(&dir, &command.replace("IN", "bomb.gz")).fails(&["bomb.gz", "200 times its size"]);
    }
    // Well-formed lines cost more memory than their bytes.
    dir.write("words.gz", gzip("abcdefg a b\n".repeat(100_000).as_bytes()).repeat(4096));
    capped(&dir, "lang phone --lexicon words.gz -o out").fails(&["words.gz", "unpack it first"]);
}

#[test]
fn an_ordinary_packed_file_has_no_limit_and_earns_no_bomb() {
    let (dir, mut rng) = (scratch(), fastrand::Rng::with_seed(0));
    let block: Vec<u8> = (0..MIB / 8).flat_map(|_| [rng.u8(..); 8]).collect();
    let ordinary = gzip(&block).repeat(12);
    let unpack = |bytes: &[u8]| {
        std::io::copy(&mut Input::open(dir.write("in.gz", bytes)).unwrap(), &mut std::io::sink())
    };
    assert_eq!(unpack(&ordinary).unwrap(), 12 * MIB as u64);
    let zeros = gzip(&vec![0; MIB]);
    assert_eq!(unpack(&zeros.repeat(8)).unwrap(), 8 * MIB as u64);
    let refusal = unpack(&[ordinary, zeros.repeat(12)].concat()).unwrap_err();
    assert!(refusal.to_string().contains("200 times its size"), "{refusal}");
}

#[test]
fn a_file_without_line_ends_is_refused_by_every_reader() {
    let dir = scratch();
    // The rest of its 4 GiB is a hole, which takes no room.
    let file = std::fs::File::options().write(true).open(dir.write("long", vec![b'a'; 33 * MIB]));
    file.unwrap().set_len(4 << 30).unwrap();
    for command in COMMANDS {
        let cause = match command.contains("--bpe") {
            true => "long: the model has more than 67108864 bytes",
            false => "long:1: the line has more than 33554432 bytes",
        };
        capped(&dir, &command.replace("IN", "long")).fails(&[cause]);
    }
}

#[test]
fn each_size_and_nesting_has_its_refusal() {
    let entry = |labels: String| format!("#!MLF!#\n\"a.lab\"\n{labels}.\n").into_bytes();
    let npy = |header: &str| {
        [b"\x93NUMPY\x02\0", &(header.len() as u32).to_le_bytes()[..], header.as_bytes()].concat()
    };
    let huge_npy = "{'descr': '<f4', 'fortran_order': False, 'shape': (2000000000, 2000000000)}";
    let nested = r#"{"id": "a", "tracks": [{"cut": "#.repeat(10_000);
    let config = "feats feats.htk --config in";
    let cases: [(&str, Vec<u8>, &str); 16] = [
        ("text in", format!("a {}b", "b ".repeat(2 * MIB)).into(), "more than 4194304 bytes"),
        ("text in", entry("b\n".repeat(1_000_001)), "in:1000003: the utterance has more than"),
        ("text in", entry("///\n".repeat(1_000_001)), "more than 1000000 labels"),
        ("text in", nested.into(), "recursion limit"),
        ("ids --tokens in text", b"a 2147483646".into(), "from 0 to 2147483645"),
        ("lang phone --lexicon in -o out", "a ".repeat(15 * MIB).into(), "in:1: a word with its"),
        ("feats in", format!("{} [ 1 ]", "k".repeat(4096)).into(), "more than 4095 bytes"),
        ("feats in", npy(&" ".repeat(MIB)), "more than 65536 bytes"),
        ("feats in", npy(huge_npy), "its header implies"),
        ("feats in", b"a \0BFM \x04\xff\xff\xff\x7f\x04\xff\xff\xff\x7f".into(), "header implies"),
        ("feats feats.htk --context 1000000", Vec::new(), "too wide"),
        (config, "#include \"htk.conf\"\n".repeat(65).into(), "in:65: expected at most 64"),
        (config, format!("DERIVWINDOWS = 2{}", "_2".repeat(10)).into(), "up to 10 windows"),
        (config, b"DELTAWINDOW = 1001".into(), "from 1 to 1000"),
        (config, b"ENDFRMEXT = 10001".into(), "0 to 10000 frames"),
        ("hlg --tokens tokens.txt --grammar in -o out", b"0 4000000000 ab".into(), "too large"),
    ];
    let dir = scratch();
    for (command, bytes, cause) in cases {
        dir.write("in", bytes);
        capped(&dir, command).fails(&[cause]);
    }
}

#[test]
fn a_text_matrix_that_never_ends_is_refused() {
    let dir = scratch();
    let file = std::fs::File::options().write(true).open(dir.write("in", "key [\n1 2 3\n"));
    file.unwrap().set_len(4 << 30).unwrap();
    capped(&dir, "feats in").fails(&["no closing `]` within 268435456 bytes"]);
}

#[test]
fn the_longest_key_is_read() {
    let (dir, key) = (scratch(), "k".repeat(4094));
    dir.write("in", format!("{key}a [ 1 ]\n{key}b [ 2 ]\n"));
    assert_eq!(capped(&dir, "feats in").clean(), format!("{key}a\t1\t1\t-\n{key}b\t1\t1\t-\n"));
}

#[test]
fn tokens_beyond_the_frames_cost_no_memory_in_a_loss() {
    let dir = scratch();
    dir.write("text", format!("one {}", "ab".repeat(500_000)));
    dir.write("scores.ark", format!("one [\n{}]", "0 0 0 0 0 0 0\n".repeat(60)));
    let ran = capped(&dir, "loss --tokens tokens.txt text --emissions scores.ark");
    assert!(ran.warns(&["one"]).contains(r#""loss":null"#));
}

#[test]
fn the_largest_id_costs_no_memory() {
    let dir = scratch();
    dir.write("tokens.txt", dir.read("tokens.txt").replace("ж 6", "ж 2147483645"));
    let graphs = capped(&dir, "compile --tokens tokens.txt text").clean();
    assert!(graphs.contains("\t2147483646\t"), "{graphs}");
    capped(&dir, "hlg --tokens tokens.txt --lexicon lexicon.txt -o out").clean();
    assert_eq!(dir.list("out"), ["HLG.fst", "HLG.json", "tokens.txt", "words.txt"]);
}

#[test]
fn the_configurations_of_readers_are_bounded() {
    let dir = scratch();
    let cntk = |text: String| ReaderConfig::read_cntk(dir.write("in", text), None, &[]);
    let nested = |depth| format!("{}reader = []{}", "a = [".repeat(depth), "]".repeat(depth));
    assert_eq!(cntk(nested(15)).unwrap().streams, []);
    let doubling: String = (0..40).map(|i| format!("v{i} = $v{0}$$v{0}$\n", i + 1)).collect();
    for (refused, cause) in [
        (cntk(nested(16)), "within 16 levels"),
        (cntk(nested(100_000)), "within 16 levels"),
        (cntk(doubling + "v40 = 1\nreader = [ randomize = $v0$ ]"), "256 uses"),
        (cntk("a = 1\n".repeat(MIB / 5)), "more than 1048576 bytes"),
        (ReaderConfig::read(dir.write("in", "a = ".to_owned() + &"[".repeat(100_000))), "recurs"),
    ] {
        let message = refused.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn the_graphs_of_a_file_share_its_unused_states() {
    let read = |graphs| {
        let text = "key\n0 400000 1 1\n\n".repeat(graphs);
        GraphFormat::new(Format::OpenFst).read_keyed(Input::new("in", Cursor::new(text)))
    };
    assert_eq!(read(2).unwrap().len(), 2);
    assert!(read(1000).unwrap_err().to_string().starts_with("in:8: the state id 400000"));
}
