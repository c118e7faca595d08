//! Dictionaries as their tools write them.

use crate::common::Scratch;

/// What `lang phone` keeps of a dictionary, with each of `warnings`.
fn lexicon_of(dictionary: &str, options: &str, warnings: &[&str]) -> String {
    let dir = Scratch::new();
    dir.write("dict", dictionary);
    let ran = dir.ctcgraph(&format!("lang phone --lexicon dict --silence none -o lang {options}"));
    assert_eq!(ran.stderr.is_empty(), warnings.is_empty(), "{ran:?}");
    ran.warns(warnings);
    dir.read("lang/lexicon.txt")
}

#[test]
fn lines_for_silence_are_left_out_with_a_warning() {
    for (format, dictionary) in [
        ("mfa", "<eps>\t1.0\t0.0\t0.0\t0.0\tsil\n!SIL\tsil\nno\tn ow\n"),
        ("htk", "</s> [] sil\n<s> [] sil\n!SIL sil\nno n ow\n"),
        ("plain", "<s> sil\n!SIL sil\nno n ow\n"),
    ] {
        let kept = lexicon_of(
            dictionary,
            &format!("--lexicon-format {format}"),
            &["dict:1", "is a reserved symbol"],
        );
        assert_eq!(kept, "!SIL sil\nno n ow\n");
    }
    let dir = Scratch::new();
    dir.write("dict", "<eps> A\nHE H E\n");
    let ids = dir.ids("--tokens @/speech/tokens.txt --lexicon dict", "HE");
    assert_eq!(ids.warns(&["dict:1: `<eps>` is dropped"]), "u 1\n");
}

#[test]
fn a_headword_with_a_space_never_turns_into_a_phone() {
    for (format, dictionary) in [
        ("plain", "NEW\tN UW\nNEW YORK\tN UW Y AO R K\n"),
        ("plain", "NEW N UW\nNEW YORK\tN UW Y AO R K\n"),
        ("cmudict", "NEW  N UW\nNEW YORK  N UW Y AO R K\n"),
        ("plain", "NEW N UW\nNEW YORK  N UW Y AO R K\n"),
        ("prob", "NEW\t1\tN UW\nNEW YORK\t0.5\tN UW Y AO R K\n"),
        ("mfa", "NEW\tN UW\nNEW YORK\tN UW Y AO R K\n"),
    ] {
        let kept =
            lexicon_of(dictionary, &format!("--lexicon-format {format}"), &["dict:2: `NEW YORK`"]);
        assert_eq!(kept, "NEW N UW\n");
    }
}

#[test]
fn unevenly_spaced_units_stay_units() {
    for dictionary in [
        "A a b\nB b\ta\nC a  b\n",
        "A\tAH\nBE\tB IY\nCAT K  AE T\nDOG D AO\tG\n",
        "A     ah\nABLE  ey b l\nABSTRACT ae b s  t r k\nBE    b iy\n",
        "A     a\nAB    a b\nABABA a b  a b a\n",
    ] {
        let single_spaced = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut expected: Vec<_> = dictionary.lines().map(single_spaced).collect();
        expected.push(String::new());
        assert_eq!(lexicon_of(dictionary, "", &[]), expected.join("\n"));
    }
}

#[test]
fn stress_can_be_stripped() {
    let dictionary = "A AH0\nA AH1\nA EY1\nMA m a1\n";
    assert_eq!(lexicon_of(dictionary, "--strip-stress", &[]), "A AH\nA EY\nMA m a1\n");
    let dir = Scratch::new();
    dir.write("tokens", "<blk>\nAH\n");
    dir.write("dict", "A AH0\n");
    dir.ids("--tokens tokens --lexicon dict", "A").fails(&["--strip-stress"]);
    assert_eq!(dir.ids("--tokens tokens --lexicon dict --strip-stress", "A").clean(), "u 1\n");
}
