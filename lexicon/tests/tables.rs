//! Symbol tables, lexicons, and the line reader under them.

use std::io::{Cursor, Read, Write};
use std::path::PathBuf;

use ctcgraph_lexicon::{Encoding, Input, Lexicon, LineReader, Place, Result, SymbolTable};
use flate2::{Compression, write::GzEncoder};
use tempfile::TempDir;

fn save(name: &str, bytes: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    (dir, path)
}

fn table(bytes: impl AsRef<[u8]>) -> Result<SymbolTable> {
    SymbolTable::read(&save("tokens.txt", bytes).1)
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, line: u64, cause: &str) {
    let error = result.unwrap_err();
    assert!(matches!(error.place(), Some(Place::Line(_, at)) if *at == line), "{error}");
    assert!(error.to_string().contains(cause), "{error}");
}

#[test]
fn ids_may_come_in_any_order_and_have_gaps() {
    let table = table("b 7\n<blk> 3\n#0 9\n#1 10\n<unk> 0\nC# 4\n<sos/eos> 1\n").unwrap();
    assert_eq!(table.symbol(7), Some("b"));
    assert_eq!(table.symbol(2), None);
    assert_eq!(table.tokens().map(|(_, id)| id).collect::<Vec<_>>(), [0, 1, 3, 4, 7]);
    assert_eq!(table.num_classes(), 8);
    assert_eq!([table.blank_id(), table.oov_id()], [Some(3), Some(0)]);
}

#[test]
fn white_space_can_be_a_symbol_and_is_written_back() {
    let read = table("  0\n\u{3000} 1\n{ 2\n<blk> 3\n").unwrap();
    assert_eq!(read, SymbolTable::from_symbols([" ", "\u{3000}", "{", "<blk>"]).unwrap());
    let mut written = Vec::new();
    read.write(&mut written).unwrap();
    assert_eq!(table(written).unwrap(), read);
}

#[test]
fn a_symbol_that_would_not_read_back_is_not_written() {
    for symbol in ["a b", "\n", "", "{\"a", "{}"] {
        let error = SymbolTable::from_symbols([symbol]).unwrap().write(Vec::new()).unwrap_err();
        assert!(error.to_string().contains("cannot be written"), "{error}");
    }
}

#[test]
fn the_way_a_table_was_saved_changes_nothing() {
    let clean = table("<blk> 0\n你 1\nb 2\n").unwrap();
    let utf16: Vec<u8> =
        "\u{feff}<blk> 0\r\n你 1\r\nb 2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(table(utf16).unwrap(), clean);
    for saved in [
        "\u{feff}<blk> 0\n你 1\nb 2",
        "<blk> 0\r\n\r\n你 1\r\nb 2\r\n",
        "<blk> 0\r你 1\rb 2\r",
        "\n<blk>\t0 \n你   1\n\u{feff}b\u{a0}2\n\n",
        r#"{"你": 1, "<blk>": 0, "b": 2}"#,
        "\u{feff}{\r\n  \"\\u4f60\": 1,\r\n\r\n  \"<blk>\": 0,\r\n  \"b\": 2\r\n}",
    ] {
        assert_eq!(table(saved).unwrap(), clean, "{saved:?}");
    }

    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all("<blk> 0\n你 1\nb 2\n".as_bytes()).unwrap();
    let (_dir, path) = save("tokens.txt.gz", gzip.finish().unwrap());
    assert_eq!(SymbolTable::read(path).unwrap(), clean);
}

#[test]
fn a_bad_table_is_named_with_line_and_cause() {
    assert_fails(table("a 0\n\nb 1\na 2\n"), 4, "`a` is listed twice");
    assert_fails(table("a 0\nb 0\n"), 2, "the id 0 is given to both `a` and `b`");
    assert_fails(table("<blk>\t0\n<unk>\t0\n▁the\t-3.25\n"), 3, "SentencePiece");
    assert_fails(table("<blk>\t0\n<unk>\t0\n▁t\t-0\n"), 3, "SentencePiece");
    assert_fails(table(b"a 0\n\xc4\xe3 1\n"), 2, "not UTF-8");
    assert_fails(table("a 0\nb 1 2\n"), 2, "a symbol and its id");
    assert_fails(table("a 0\nb\n"), 2, "a symbol and its id");
    assert_fails(table("a 4294967295\n"), 1, "not an id");
    assert_fails(table("a\0 \x000\0"), 1, "UTF-16");
    assert_fails(table("{\n\"a\": 0,\n\n\"a\": 1\n}"), 4, "listed twice");
    assert_fails(table("{\n\"a\": 0,\n\"b\": [1]}"), 3, "not an id");
    assert_fails(table("{\n\n\"a\" 0}"), 3, "JSON");
    assert!(table("\n").unwrap_err().to_string().contains("holds no symbols"));
}

#[test]
fn a_lexicon_keeps_variants_in_file_order() {
    let (_dir, path) = save("lexicon.txt", "\u{feff}READ r iy d\r\n\r\nC#\ts iy\r\nREAD  r eh d");
    let lexicon = Lexicon::read(path).unwrap();
    assert_eq!(lexicon.words().collect::<Vec<_>>(), ["READ", "C#"]);
    let variants: Vec<Vec<&str>> =
        lexicon.pronunciations("READ").map(|entry| entry.units().collect()).collect();
    assert_eq!(variants, [["r", "iy", "d"], ["r", "eh", "d"]]);
    assert_eq!(lexicon.pronunciations("WRITE").len(), 0);
}

#[test]
fn a_bad_lexicon_is_named_with_line_and_cause() {
    let lexicon = |text| Lexicon::read(&save("lexicon.txt", text).1);
    assert_fails(lexicon("A a\nB\n"), 2, "a word and its pronunciation");
    assert_fails(lexicon("<eps> a\n"), 1, "reserved");
    assert_fails(lexicon("A a\n#0 a\n"), 2, "reserved");
}

/// Hands over a few bytes at a time, as a pipe may.
struct Trickle(Cursor<Vec<u8>>, fastrand::Rng);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(&mut buffer[..self.1.usize(1..4)])
    }
}

#[test]
fn lines_do_not_depend_on_how_the_bytes_arrive() {
    let gbk = Encoding::for_label(b"gbk").unwrap();
    let bytes = gbk.encode("你好\r\n\r\n a\r\nb\n\n世界").0.into_owned();
    for seed in 0..50 {
        let source = Trickle(Cursor::new(bytes.clone()), fastrand::Rng::with_seed(seed));
        let mut reader = LineReader::new(Input::new("pipe", source), gbk);
        let mut lines = Vec::new();
        while let Some(line) = reader.next_line().unwrap() {
            lines.push(format!("{}:{}", line.number, line.text));
        }
        assert_eq!(lines, ["1:你好", "3: a", "4:b", "6:世界"]);
    }
}
