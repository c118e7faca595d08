//! Punctuation, case and normal forms, and the lists of what stays unknown.

use ctcgraph::{Case, Punctuation, SymbolTable, Tokenizer, TokenizerOptions};

use crate::LETTERS;
use crate::common::{Scratch, fixture};

#[test]
fn dropping_punctuation_neither_glues_nor_changes_words() {
    let table = SymbolTable::read(fixture("speech/tokens.txt")).unwrap();
    let options = TokenizerOptions::default().case(Case::Upper).punctuation(Punctuation::Drop);
    let tokenizer = Tokenizer::new(table, &options.delimiter("|")).unwrap();
    for (written, spoken) in [
        (
            "ill-disposed man—he and/or yes,sir so…what end.Start",
            "ILL DISPOSED MAN HE AND OR YES SIR SO WHAT END START",
        ),
        ("well--known -a- (b) — c", "WELL KNOWN A B C"),
        ("U.S.A. e.g., Ph.D. I.Then", "USA EG PHD I THEN"),
        ("we´ll we`ll we′ll we＇ll", "WE'LL WE'LL WE'LL WE'LL"),
        ("we’ll weʼll we‘ll ’tis dogs’ we'll", "WE'LL WE'LL WE'LL 'TIS DOGS' WE'LL"),
        ("dogs’ ‘hello’ ‘we’ll go,’ ‘goin’ home’", "DOGS' HELLO WE'LL GO GOIN HOME"),
    ] {
        let (ids, unknowns) = tokenizer.encode(&[written, spoken]).unwrap();
        assert!(ids[0] == ids[1] && unknowns.is_empty(), "{written}");
        assert!(ids.words(0).map(|word| word.text).eq(written.split(' ')));
    }
}

#[test]
fn pieces_and_lexicons_get_the_same_words() {
    let dir = Scratch::new();
    dir.write(
        "lexicon",
        "ILL I\nDISPOSED D\nWELL W\nWE'RE R\nOFF O\nWELL-OFF F\nEMAIL E\n<UNK> U\n",
    );
    let drop = "--case upper --punctuation drop";
    let lexicon = format!("--tokens @/speech/tokens.txt --lexicon lexicon {drop}");
    for units in [&lexicon, &format!("--bpe @/pieces/unigram.model {drop}")] {
        assert_eq!(
            dir.ids(units, "“ill—disposed,”").clean(),
            dir.ids(units, "ILL DISPOSED").clean()
        );
    }
    for (written, listed) in [("well-off, we’re e-mail", "WELL-OFF WE'RE EMAIL"), ("'ill'", "ILL")]
    {
        assert_eq!(dir.ids(&lexicon, written).clean(), dir.ids(&lexicon, listed).clean());
    }
    dir.ids(&lexicon, "we’ll").warns(&["`WE'LL`"]);

    dir.write("text", "u off ill-disposed\n");
    dir.write_scores(32, &[8, 0, 10, 0, 14, 0]);
    let ctm = dir
        .ctcgraph(&format!("align {lexicon} text --emissions u.npy --format ctm --frame-shift 1"));
    assert_eq!(ctm.clean(), "u 1 0 1 off 1.000\nu 1 2 3 ill-disposed 1.000\n");
}

#[test]
fn text_and_tables_meet_in_a_normal_form() {
    let dir = Scratch::new();
    dir.write("composed", "<blk>\n<unk>\n\u{e9}\nt\n한\n");
    dir.write("decomposed", "<blk>\n<unk>\ne\n\u{301}\nt\n");
    dir.write("nukta", "<blk>\n<unk>\n\u{95b}\n\u{93e}\n");
    dir.write("graphemes", "<blk>\n<unk>\ne\u{301}\nt\n");
    for (table, text, flag, expected) in [
        ("composed", "\u{ff54}", "--normalize nfkc", "u 3\n"),
        ("decomposed", "\u{e9}t", "--normalize nfd", "u 2 3 4\n"),
        ("graphemes", "\u{e9}t", "--normalize nfc", "u 2 3\n"),
        ("nukta", "\u{91c}\u{93c}\u{93e}", "--normalize nfc", "u 2 3\n"),
    ] {
        dir.ids(&format!("--tokens {table}"), text).warns(&[&format!("{flag} would")]);
        dir.ids(&format!("--tokens {table} --on-oov error"), text).fails(&[flag]);
        assert_eq!(dir.ids(&format!("--tokens {table} {flag}"), text).clean(), expected);
    }
    assert_eq!(
        dir.ids("--tokens graphemes --normalize nfc --case lower", "\u{c9}t").clean(),
        "u 2 3\n"
    );
    let decomposed = "\u{c9}T e\u{301}t \u{1112}\u{1161}\u{11ab}";
    assert_eq!(dir.ids("--tokens composed", decomposed).clean(), "u 2 3 2 3 4\n");
    let unmendable = dir.ids("--tokens composed --case keep", "xyzT").stderr;
    assert!(unmendable.contains("lacks 4") && !unmendable.contains("would"), "{unmendable}");
}

#[test]
fn a_listed_character_stays_known_in_any_normal_form() {
    let dir = Scratch::new();
    dir.write("tokens", "<blk>\n\u{e9}\n\u{95b}\n\u{e33}\n한\ne\nf\ni\n\u{fb01}\n");
    for form in ["nfc", "nfd", "nfkc"] {
        for unit in ["char", "longest"] {
            let units = format!("--tokens tokens --normalize {form} --unit {unit}");
            assert_eq!(dir.ids(&units, "e\u{e9}\u{95b}\u{e33}한").clean(), "u 5 1 2 3 4\n");
        }
    }
    assert_eq!(dir.ids("--tokens tokens --normalize nfkc", "fi").clean(), "u 6 7\n");
}

#[test]
fn a_word_list_meets_the_model_in_a_normal_form() {
    let dir = Scratch::new();
    dir.write("tokens", "<blk>\n\u{e9}\nt\n");
    dir.write("lexicon", "\u{e9}t \u{e9} t\n");
    for (listed, modelled) in [("e\u{301}t", "\u{e9}t"), ("\u{e9}t", "e\u{301}t")] {
        dir.write("words", listed);
        dir.write_unigrams(&["<s>", "</s>", modelled]);
        for units in ["--tokens tokens", "--tokens tokens --lexicon lexicon"] {
            let flags = "--normalize nfc --words words --arpa lm.arpa -o graph";
            dir.ctcgraph(&format!("hlg {units} {flags}")).clean();
            assert_eq!(dir.graph_words("graph"), ["\u{e9}t"]);
        }
    }
}

#[test]
fn hlg_names_the_flag_that_would_keep_the_models_words() {
    let dir = Scratch::new();
    dir.write("lexicon", "A A |\nHE H E |\nWAS W A S |\n");
    dir.write_unigrams(&["<s>", "</s>", "<unk>", "he", "was", "A"]);
    for units in [LETTERS, "--tokens @/speech/tokens.txt --lexicon lexicon"] {
        let command = format!("hlg {units} --arpa lm.arpa -o graph");
        dir.ctcgraph(&format!("{command} --case keep")).warns(&["--case upper would"]);
        assert!(!dir.ctcgraph(&command).stderr.contains("would"));
    }
}

#[test]
fn lexicons_and_models_meet_in_a_normal_form() {
    let dir = Scratch::new();
    dir.write("tokens", "<blk>\n\u{e9}\nt\n");
    dir.write("lexicon", "e\u{301}t e\u{301} t\n");
    dir.write_unigrams(&["<s>", "</s>", "\u{e9}t"]);
    let units = "--tokens tokens --lexicon lexicon --normalize nfc";
    assert_eq!(dir.ids(units, "\u{e9}t e\u{301}t").clean(), "u 1 1\n");
    dir.ctcgraph(&format!("hlg {units} --arpa lm.arpa -o graph")).clean();
    assert_eq!(dir.graph_words("graph"), ["e\u{301}t"]);

    dir.write("text", "u \u{e9}t\n");
    dir.write_scores(3, &[1, 2]);
    let decode = "decode --graph graph --emissions u.npy --reference text";
    dir.ctcgraph(decode).warns(&["%WER 0.00"]);
    dir.ctcgraph(&format!("{decode} --compare exact")).warns(&["%WER 100.00"]);
    dir.ctcgraph(&format!("{decode} --compare exact --normalize nfc")).warns(&["%WER 0.00"]);
}

#[test]
fn a_turkish_capital_keeps_its_dot_only_if_the_table_has_one() {
    let dir = Scratch::new();
    for (table, expected) in [("<blk>\ni\nl\n", "u 1 2\n"), ("<blk>\ni\nl\n\u{307}\n", "u 1 3 2\n")]
    {
        dir.write("tokens", table);
        assert_eq!(dir.ids("--tokens tokens --case lower", "İl").clean(), expected);
    }
}

#[test]
fn oov_and_check_list_every_unknown() {
    let dir = Scratch::new();
    dir.write("lexicon", "DEAR D E A R\n");
    dir.write("text", "u DEAR CUSTOMER,WELCOME ABOARD\nv ALL ABOARD\n");
    let units = "--tokens @/speech/tokens.txt --lexicon lexicon text";
    let listed = dir.ctcgraph(&format!("oov {units} --on-oov error")).clean();
    assert_eq!(listed, "ABOARD\t2\tu\nCUSTOMER,WELCOME\t1\tu\nALL\t1\tv\n");
    let json = dir.ctcgraph(&format!("oov {LETTERS} text --json")).warns(&["--punctuation drop"]);
    assert_eq!(json, "{\"unit\":\",\",\"count\":1,\"key\":\"u\"}\n");

    let problems = dir.ctcgraph(&format!("check {units}")).stdout;
    let expected = "u: unknown-unit: `ABOARD` ×2, at text:1, text:2\n\
                    u: unknown-unit: `CUSTOMER,WELCOME` ×1, at text:1\n\
                    v: unknown-unit: `ALL` ×1, at text:2\nutterances: 2, problems: 3\n";
    assert_eq!(problems, expected);
}

#[test]
fn a_result_with_no_path_says_how_many_frames_it_needed() {
    let dir = Scratch::new();
    dir.write("text", "u ALL A\n");
    dir.write_scores(32, &[0; 5]);
    for command in ["align", "loss"] {
        let ran = dir.ctcgraph(&format!("{command} {LETTERS} text --emissions u.npy"));
        ran.warns(&["no path in its 5 frames: its graph needs 6"]);
    }
}
