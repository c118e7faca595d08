//! Kaldi text and MLFs, through `ids`.

use crate::common::{Ran, outside_data};
use crate::scratch;

fn ids(transcripts: impl AsRef<[u8]>, flags: &str) -> Ran {
    let dir = scratch();
    dir.write("in", transcripts);
    dir.ctcgraph(&format!("ids --tokens tokens.txt in {flags}"))
}

#[test]
fn librivox_gives_the_same_ids_from_text_and_every_mlf() {
    let ids =
        |args| scratch().ctcgraph(&format!("ids --tokens @/speech/tokens.txt {args}")).clean();
    let expected = ids("@/librivox/text");
    assert!(expected.contains("\nss-0880 11 5 4 18 7 12 4 9 8 6 4 7 9 4 10 "), "{expected}");
    assert_eq!(ids("@/librivox/words.mlf"), expected);
    assert_eq!(ids("@/librivox/align_word.mlf"), expected);
    assert_eq!(
        ids("@/librivox/align_state.mlf --level 3"),
        ids("@/librivox/align_phone.mlf --level 2")
    );
    assert_eq!(ids("@/librivox/nbest.mlf").lines().count(), 5);
}

#[test]
fn the_way_transcripts_were_saved_changes_nothing() {
    let utf16: Vec<u8> =
        "\u{feff}a AB 你\r\nb\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(ids(utf16, "").warns(&["1 of 2 targets are empty"]), "a 2 3 5\nb\n");
    assert_eq!(
        ids(b"a AB \xc4\xe3\nb\n", "--encoding gbk").warns(&["1 of 2 targets are empty"]),
        "a 2 3 5\nb\n"
    );
    for saved in [
        "\u{feff}a\tAB  你 \r\n\r\n b",
        "#!MLF!#\n\"*/a.lab\"\nAB\n你\n.\n\"*/b.lab\"\n.\n",
        "\u{feff}\r\n#!MLF!# \r\n\"*\\a.rec\"\r\n\r\n0 1e5 AB -1.5 \r\n\t\"你\"\r\n. \r\n\"b.lab\"\r\n.",
        "#!MLF!#\n\"*/a.lab\"\nA\\B\n\\344\\275\\240\n///\nB\n.#!MLF!#\n#!MLF!#\n\"*/b.lab\"\n.\n",
    ] {
        assert_eq!(
            ids(saved, "").warns(&["1 of 2 targets are empty"]),
            "a 2 3 5\nb\n",
            "{saved:?}"
        );
        assert_eq!(
            ids(saved, "--json").warns(&["1 of 2 targets are empty"]).lines().next(),
            Some(r#"{"key":"a","ids":[2,3,5]}"#)
        );
    }
}

#[test]
fn octal_escapes_are_bytes_of_the_encoding() {
    let ids = |args| {
        scratch().ctcgraph(&format!("ids --tokens @/k2/lang_char/tokens.txt --on-oov skip {args}"))
    };
    let expected = ids("@/chinese/words.utf8.mlf").warns(&[]);
    assert!(expected.contains(" 3 4"), "{expected}");
    assert_eq!(ids("@/chinese/words.octal.mlf").warns(&[]), expected);
    assert_eq!(ids("@/chinese/words.gbk.octal.mlf --encoding gbk").warns(&[]), expected);
    ids("@/chinese/words.gbk.octal.mlf").fails(&["gbk.octal.mlf:3:", "not UTF-8", "--encoding"]);
}

#[test]
fn apostrophes_are_text_however_they_are_written() {
    let mlf = "#!MLF!#\n\"a.lab\"\n'A\nB'\n\\'A\n\"'A\"\n'A'\n.\n";
    assert_eq!(ids(mlf, "").clean(), "a 4 2 3 4 4 2 4 2 4 2 4\n");
}

#[test]
fn untimed_lines_with_several_labels_ask_for_the_level() {
    let mlf = "#!MLF!#\n\"a.lab\"\nB\nA B\n.\n";
    ids(mlf, "").fails(&["in:4:", "--level all"]);
    assert_eq!(ids(mlf, "--level all").clean(), "a 3 2 3\n");
    assert_eq!(ids(mlf, "--level 1").clean(), "a 3 2\n");
    assert_eq!(ids(mlf, "--level 2").clean(), "a 3\n");
    ids(mlf, "--level 3").fails(&["in:2:", "no labels at level 3"]);
}

#[test]
fn unknown_units_are_summed_up_with_their_lines() {
    let mlf = "#!MLF!#\n\"a.lab\"\nA\nBx\nxy\n.\n";
    let warning =
        ["lacks 3 of 5 units", "`x` ×2 (first at in:4)", "`y` ×1 (first at in:5)", "--case"];
    assert_eq!(ids(mlf, "--case keep").warns(&warning), "a 2 3 1 1 1\n");
    ids(mlf, "--on-oov error").fails(&["in:4:", "`X` in `Bx`"]);
}

#[test]
fn bad_transcripts_are_named_with_line_and_cause() {
    ids("a A\n\nb B\na B\n", "").fails(&["in:4:", "`a` is repeated from line 1"]);
    ids("x/a A\ny/a B\n", "--keys stem").fails(&["in:2:", "`a` is repeated"]);
    ids(b"a A\nb \xc4\xe3\n", "").fails(&["in:2:", "not UTF-8", "--encoding"]);
    ids("a A\nb A <blk>\n", "--unit token").fails(&["in:2:", "is the blank"]);
    ids("\n", "").fails(&["in:", "holds no transcripts"]);
    ids("#!MLF!#\n", "").fails(&["in:", "holds no transcripts"]);
    ids("\"*/a.lab\"\nA\n.\n", "").fails(&["in:1:", "#!MLF!#"]);
    for (body, line, cause) in [
        ("\"*/a.lab\"\nA\n\"*/b.lab\"\nB\n.\n", "in:4:", "from line 2 has not been closed"),
        ("\"a\"\nA\n\"b\"\nB\n.\n", "in:4:", "not been closed"),
        ("\"a.lab\"\nA\n", "in:3:", "not been closed"),
        ("\"a.lab\"\n.\nA\n", "in:4:", "a file name in double quotes"),
        ("\"a.lab\"\n0 100 7\n.\n", "in:3:", "expected a label"),
        ("\"a.lab\"\n.\n\"*/a.rec\"\n.\n", "in:4:", "repeated from line 2"),
    ] {
        ids(format!("#!MLF!#\n{body}"), "").fails(&[line, cause]);
    }
    ids("#!MLF!#\n\"a b.lab\"\n.\n", "").fails(&["`a b`", "--json"]);
}

#[test]
fn a_number_that_may_be_a_word_is_never_lost_in_silence() {
    let mlf = |line| format!("#!MLF!#\n\"a.lab\"\nB\n{line}\n.\n");
    ids(mlf("20 A B"), "").fails(&["in:4:", "--level all"]);
    ids(mlf("A 2 B"), "--level all").fails(&["in:4:", "whole number", "double quotes"]);
    for line in ["A 101", "100 A"] {
        assert_eq!(ids(mlf(line), "").warns(&["in:4:", "whole number", "line: 1"]), "a 3 2\n");
    }
    for line in ["A -3.5", "0 100 A 7"] {
        assert_eq!(ids(mlf(line), "--level all").clean(), "a 3 2\n");
    }
}

#[test]
fn the_wrong_kind_of_file_does_not_pass_for_text() {
    ids("a.mfc\nb.mfc\n", "").warns(&["2 of 2 targets are empty; is this a file of transcripts"]);
    ids("a x\nb A\n", "--on-oov skip").warns(&["1 of 2 targets are empty"]);
    ids("#!mlf!#\n\"a.lab\"\nA\n.\n", "").fails(&["in:1:", "#!MLF!#"]);
    ids("#!MLF!#\n\"*/\"\nA\n.\n", "").fails(&["in:2:", "a file name"]);
    ids("a A\n", "--level 2").fails(&["in:", "only label files have levels"]);
}

#[test]
fn a_stray_cr_does_not_invent_a_line() {
    ids("a A\nb A\rB A\n", "").fails(&["in:2:", "a CR without an LF"]);
    ids("a A\rB A\nb A\n", "").fails(&["in:1:", "a CR without an LF"]);
    for saved in ["a A\r\r\rb B\r", "a A\r\r\nb B\r\r\n", "a A\r\nb B\n\r", "a A\nb B\r"] {
        assert_eq!(ids(saved, "").clean(), "a 2\nb 3\n", "{saved:?}");
    }
}

#[test]
fn other_peoples_mlfs_read_whole() {
    let Some(htk) = outside_data("htk") else { return };
    for (name, entries) in [
        ("cntk/glob_0000.mlf", 948),
        ("tnet/test_3s.mlf", 100),
        ("no-licence/nbest_recout.mlf", 600),
        ("no-licence/mandarin_align.octal.mlf", 1),
    ] {
        let ran = ids(std::fs::read(htk.join(name)).unwrap(), "--json");
        assert_eq!(ran.warns(&[]).lines().count(), entries, "{name}");
    }
}
