//! `decode --lm`, run as users run it.

use serde_json::Value;

use crate::common::Scratch;
use crate::{HLG, assert_close, scratch};

const DECODE: &str = "decode --tokens letters.txt --lm lm.arpa --emissions scores.ark";

/// The scores say `a bb`, or less likely `a b`. The model knows only the words A and B.
fn doubtful() -> Scratch {
    let dir = scratch();
    dir.write("letters.txt", "<blk>\n|\na\nb\n");
    let frames =
        ["-30 -30 0 -30", "-30 0 -30 -30", "-30 -30 -30 0", "0 -30 -30 -30", "-2 -30 -30 -0.2"];
    dir.write("scores.ark", format!("u [\n{} ]\n", frames.join("\n")));
    dir.write("text", "u a b\n");
    dir
}

#[test]
fn the_model_its_weights_and_its_words_decide() {
    let dir = doubtful();
    dir.write("hotwords.txt", "A BB\t20\n\nb9\n");
    dir.write("list", "a\nbb\n");
    let decode = |options: &str| dir.ctcgraph(&format!("{DECODE} {options}"));
    assert_eq!(decode("--delimiter | --beam 12 --max-active 9").clean(), "u a b\n");
    assert_eq!(decode("--alpha 0 --beta -1").clean(), "u a bb\n");
    assert_eq!(decode("--alpha 0 --closed-vocabulary").clean(), "u a b\n");
    assert_eq!(decode("--words list --closed-vocabulary").clean(), "u a bb\n");
    assert_eq!(decode("--hotwords hotwords.txt").warns(&["`b9` is ignored"]), "u a bb\n");
    decode("--reference text").warns(&["%WER 0.00"]);
}

#[test]
fn json_has_the_nbest_list_and_confidences() {
    let found =
        doubtful().ctcgraph(&format!("{DECODE} --json --nbest 2 --alpha 0.25 --beta 2")).clean();
    let found: Value = serde_json::from_str(&found).unwrap();
    let [first, second] = &found["nbest"].as_array().unwrap()[..] else { panic!("{found}") };
    assert_eq!([&found["text"], &first["text"], &second["text"]], ["a b", "a b", "a bb"]);
    let [score, acoustic, language] =
        ["score", "am_score", "lm_score"].map(|key| first[key].as_f64().unwrap());
    assert_close(acoustic, -2.0, "acoustic");
    assert_close(language, 0.25 * -1.5 * 10_f64.ln() + 4.0, "language");
    assert_close(score, acoustic + language, "sum");
    assert_eq!(found["words"][1].to_string(), r#"{"word":"b","start":2,"end":3,"confidence":1.0}"#);
    assert_eq!(second["words"][1]["confidence"], 0.8187);
}

#[test]
fn lists_of_weights_give_a_table_of_error_rates() {
    let dir = doubtful();
    let sweep = format!("{DECODE} --alpha 0,0.3 --beta -1,0.5");
    let table = dir
        .ctcgraph(&format!("{sweep} --reference text"))
        .warns(&["best: --alpha 0.3 --beta -1: %WER 0.00"]);
    let rows: Vec<_> = table
        .lines()
        .map(|row| row.split_whitespace().take(4).collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(
        rows[1..],
        ["0 -1 %WER 50.00", "0 0.5 %WER 50.00", "0.3 -1 %WER 0.00", "0.3 0.5 %WER 0.00"]
    );
    let json = dir.ctcgraph(&format!("{sweep} --reference text --json")).stdout;
    assert!(
        json.ends_with(
            "{\"alpha\":0.3,\"beta\":0.5,\"errors\":0,\"reference_length\":2,\"rate\":0.0}\n"
        ),
        "{json}"
    );
    dir.ctcgraph(&sweep).fails(&["need --reference"]);
}

#[test]
fn bad_files_and_flags_are_refused() {
    let dir = doubtful();
    dir.write("weights.txt", "a\nb\tmuch\n");
    dir.write("empty.txt", "\n");
    let decode = |options: &str| dir.ctcgraph(&format!("{DECODE} {options}"));
    decode("--hotwords weights.txt").fails(&["weights.txt:2:", "its weight"]);
    decode("--hotwords empty.txt").fails(&["empty.txt", "hotwords"]);
    decode("--alpha -1").fails(&["alpha is -1"]);
    for misplaced in ["--min-active 3", "--graph graph", "--nbest 2", "--hotword-weight 1"] {
        assert_eq!(decode(misplaced).status, Some(2), "{misplaced}");
    }
    for without_lm in ["--alpha 1", "--closed-vocabulary", "--words list"] {
        let ran = dir
            .ctcgraph(&format!("decode --tokens letters.txt --emissions scores.ark {without_lm}"));
        assert_eq!(ran.status, Some(2), "{without_lm}");
    }
    dir.ctcgraph(&format!("{HLG} --arpa @/ngram/tiny.probing.bin"))
        .fails(&["tiny.probing.bin", "cannot be listed"]);
}

#[test]
fn pieces_are_decoded_from_their_model_alone() {
    let dir = scratch();
    let model =
        ctcgraph::SentencePiece::read(crate::common::fixture("pieces/unigram.model")).unwrap();
    let tokenizer =
        ctcgraph::Tokenizer::for_pieces(model.clone(), model.table().clone(), &Default::default())
            .unwrap();
    let (ids, _) = tokenizer.encode(&["THE OLD CAT"]).unwrap();
    let path: Vec<_> = ids.iter().flatten().flat_map(|&id| [id, tokenizer.blank()]).collect();
    dir.write_scores("scores.ark", model.table().num_classes(), &[("u", &path)]);
    for lm in ["", "--lm @/ngram/tiny.probing.bin"] {
        let ran = dir
            .ctcgraph(&format!("decode --bpe @/pieces/unigram.model --emissions scores.ark {lm}"));
        assert_eq!(ran.warns(&[]), "u THE OLD CAT\n");
    }
}
