//! A trigram model of 570,792 n-grams, against kaldilm's costs and kaldi-decoder's paths.

use ctcgraph::{ArpaOptions, Grammar};
use serde_json::Value;

use crate::common::{Ran, Scratch, outside_data, read_json};
use crate::{assert_close, best_score};

#[test]
fn sentences_cost_what_they_do_in_kaldilm() {
    let Some(lm) = outside_data("lm") else { return };
    let (grammar, _) = Grammar::read_arpa(lm.join("kjv.arpa.gz"), &ArpaOptions::default()).unwrap();
    let sentences: Vec<Value> = read_json(lm.join("sentences.json"));
    assert!(!sentences.is_empty());
    for sentence in sentences {
        let words = sentence["text"].as_str().unwrap().split(' ');
        let ids: Vec<_> = words.map(|word| grammar.words().id(word).unwrap()).collect();
        assert_close(
            -best_score(grammar.fsa(), &ids),
            sentence["cost"].as_f64().unwrap(),
            &sentence,
        );
    }
}

#[test]
fn speech_decodes_as_on_icefalls_graph() {
    let Some((lm, speech)) = outside_data("lm").zip(outside_data("speech")) else { return };
    let dir = Scratch::new();
    let run = |args: &str, paths: &[(&str, &std::path::Path)]| -> Ran {
        let mut command = dir.command(env!("CARGO_BIN_EXE_ctcgraph"), args);
        for (flag, path) in paths {
            command.arg(flag).arg(path);
        }
        command.output().unwrap().into()
    };
    let inputs = [
        ("--tokens", &*speech.join("tokens.txt")),
        ("--lexicon", &lm.join("lexicon.letters.txt")),
        ("--arpa", &lm.join("kjv.arpa.gz")),
    ];
    run("hlg -o graph", &inputs)
        .warns(&["first `<unk>`", "3 n-grams with <s> or </s> out of place"]);
    let info = dir.run("fstinfo", "--fst_verify_properties graph/HLG.fst").clean();
    let count = |name| info.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
    assert!(count("# of arcs").is_some_and(|arcs: u32| arcs < 4_968_686), "{info}");
    assert_eq!(count("# of connected states"), count("# of states"));

    let found = run("decode --graph graph --beam 40 --json", &[("--emissions", &speech)]).clean();
    let expected: Vec<Value> = read_json(lm.join("speech_decoded.json"));
    assert_eq!(found.lines().count(), expected.len());
    for (found, expected) in found.lines().zip(expected) {
        let found: Value = serde_json::from_str(found).unwrap();
        assert_eq!((&found["key"], &found["text"]), (&expected["key"], &expected["words"]));
        let numbers = [&found["score"], &expected["graph_cost"], &expected["acoustic_cost"]];
        assert!(numbers.map(|n| n.as_f64().unwrap()).iter().sum::<f64>().abs() < 0.02, "{found}");
    }
}
