//! Rescoring against brute force with exact n-gram scores, and the lattice flags of `decode`.

use std::collections::BTreeMap;

use ctcgraph::pipeline::DecodingGraph;
use ctcgraph::{Decoder, NgramLm, SearchWarning};
use fastrand::Rng;
use serde_json::Value;

use crate::common::Scratch;
use crate::lattices::{Walk, all_walks, lattice_of, noise, ranked, words_of};
use crate::{HLG, assert_close, exact, scratch};

/// Where an n-gram is listed, backing off would score better, so a G with ε arcs would be wrong.
const TRIGRAM: &str = "\\data\\\nngram 1=4\nngram 2=3\nngram 3=2\n\n\\1-grams:\n-0.7\t</s>\n\
    -99\t<s>\t-0.1\n-0.4\tA\t-0.2\n-0.5\tB\t-0.3\n\n\\2-grams:\n-1.5\t<s> A\t-0.1\n-0.1\tA A\t-0.4\n\
    -0.9\tB A\n\n\\3-grams:\n-2\t<s> A A\n-0.05\tA A B\n\n\\end\\\n";
/// Two pronunciations end alike, and one has the silence token.
const LEXICON: &str = "A 0.7 a\nA 0.2 b a\nA 0.6 sil a\nB 1.0 b\nB 0.4 a\n";
const DECODE: &str = "decode --graph graph --emissions scores.ark";

fn with_models() -> Scratch {
    let dir = scratch();
    dir.write("lexiconp.txt", LEXICON);
    dir.write("trigram.arpa", TRIGRAM);
    let scores = noise(&mut Rng::with_seed(2), 4 * 9);
    let rows: Vec<_> =
        scores.chunks(4).map(|row| format!("{row:?}").replace(['[', ']', ','], "")).collect();
    dir.write(
        "scores.ark",
        format!("u [\n{} ]\nv [\n{} ]\n", rows.join("\n"), rows[..4].join("\n")),
    );
    dir
}

fn build(dir: &Scratch, flags: &str) -> Decoder {
    dir.ctcgraph(&format!(
        "hlg --tokens tokens.txt --lexicon lexiconp.txt --lexicon-format prob -o graph {flags}"
    ))
    .warns(&[]);
    DecodingGraph::read(dir.path("graph"), None).unwrap().decoder().unwrap()
}

fn objects(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn rescoring_finds_what_brute_force_finds_with_exact_scores() {
    let dir = with_models();
    let lm = NgramLm::read(dir.path("trigram.arpa")).unwrap();
    let silences = ["", "--silence sil", "--silence sil --silence-prob 0.2"];
    for (seed, (topology, silence)) in
        (0..).zip(["standard", "compact", "modified"].iter().flat_map(|t| silences.map(|s| (t, s))))
    {
        let flags = format!("--topology {topology} {silence} --word-penalty 0.3");
        // A word loop has every score but the language model's.
        let without_lm = build(&dir, &flags);
        let decoder = build(&dir, &format!("{flags} --arpa lm.arpa --lm-scale 1.5"));
        let scores = noise(&mut Rng::with_seed(seed), 4 * 4);
        let lattice = lattice_of(&decoder, &scores, 4, &exact().lattice_beam(f32::INFINITY));
        for (scale, given) in [(1.5, None), (0.25, Some(0.25))] {
            let with_lm = |walk: Walk| {
                let words =
                    walk.words.iter().map(|&id| decoder.words().unwrap().symbol(id).unwrap());
                Walk {
                    score: walk.score + scale * lm.score(&words.collect::<Vec<_>>().join(" ")),
                    ..walk
                }
            };
            let expected =
                ranked(all_walks(without_lm.graph(), &scores, 4).into_iter().map(with_lm));
            // Rescoring twice is rescoring once.
            let rescored = lattice.rescore(&lm, Some(3.0)).unwrap().rescore(&lm, given).unwrap();
            let found = rescored.nbest(usize::MAX).unwrap();
            assert_eq!((found.len(), words_of(&found[0])), (expected.len(), expected[0].0.clone()));
            let expected = BTreeMap::from_iter(expected);
            found
                .iter()
                .for_each(|path| assert_close(path.score, expected[&words_of(path)], &flags));
        }
    }
}

#[test]
fn rescoring_keeps_to_the_limit_on_arcs() {
    let dir = with_models();
    let (decoder, lm) = (build(&dir, ""), NgramLm::read(dir.path("trigram.arpa")).unwrap());
    let scores = noise(&mut Rng::with_seed(0), 4 * 30);
    let arcs = lattice_of(&decoder, &scores, 4, &exact()).arcs().len();
    let lattice = lattice_of(&decoder, &scores, 4, &exact().max_lattice_arcs(arcs));
    let rescored = lattice.rescore(&lm, None).unwrap();
    assert!(lattice.warnings().is_empty() && rescored.arcs().len() <= arcs);
    assert!(matches!(rescored.warnings(), [SearchWarning::NarrowedLattice { beam: ..8.0, .. }]));
    let only_the_best =
        lattice_of(&decoder, &scores, 4, &exact().max_lattice_arcs(1).rescore(&lm, None));
    assert_eq!(only_the_best.nbest(9).unwrap().len(), 1);
}

#[test]
fn the_command_lists_rescores_and_gives_the_oracle() {
    let dir = with_models();
    let _ = build(&dir, "--arpa lm.arpa");
    let best = objects(&dir.ctcgraph(&format!("{DECODE} --json")).clean());
    let listed = objects(&dir.ctcgraph(&format!("{DECODE} --json --nbest 4")).clean());
    let nbest = listed[0]["nbest"].as_array().unwrap();
    assert_eq!(
        (nbest.len(), &nbest[0]["text"], &listed[0]["text"]),
        (4, &best[0]["text"], &best[0]["text"])
    );
    let number = |value: &Value| value.as_f64().unwrap();
    for entry in nbest {
        assert_close(
            number(&entry["am_score"]) + number(&entry["lm_score"]),
            number(&entry["score"]),
            entry,
        );
        assert!(
            entry["words"]
                .as_array()
                .unwrap()
                .iter()
                .all(|word| (0.0..=1.0).contains(&number(&word["confidence"])))
        );
    }
    dir.write("text", format!("u {}\n", nbest[3]["text"].as_str().unwrap()));
    dir.ctcgraph(&format!("{DECODE} --lattice-beam 8 --reference text"))
        .warns(&["\noracle %WER 0.00 ["]);

    // The graph's own model changes nothing, as none of its backoff paths wins.
    let same = objects(&dir.ctcgraph(&format!("{DECODE} --json --rescore-lm lm.arpa")).clean());
    assert_close(number(&same[0]["score"]), number(&best[0]["score"]), &same);
    let other = objects(
        &dir.ctcgraph(&format!("{DECODE} --json --rescore-lm trigram.arpa --lm-scale 0.1")).clean(),
    );
    assert!(number(&other[0]["score"]) > number(&best[0]["score"]) + 1.0);
    dir.write("lower.arpa", TRIGRAM.replace('B', "b"));
    let lower = dir.ctcgraph(&format!("{DECODE} --json --rescore-lm lower.arpa --lm-scale 0.1"));
    assert_eq!(objects(&lower.clean()), other);
    dir.write("lacking.arpa", TRIGRAM.replace('B', "C"));
    let ran = dir.ctcgraph(&format!("{DECODE} --rescore-lm lacking.arpa"));
    assert_eq!(
        ran.stderr.matches("lacks 1 of the lattice's 2 words, such as `B`").count(),
        1,
        "{ran:?}"
    );
    dir.ctcgraph(&format!("{DECODE} --lattices l.ark --max-lattice-arcs 20"))
        .warns(&["`u`: the lattice would have had more than 20 arcs"]);
}

#[test]
fn each_stored_version_decodes_and_only_a_whole_version_2_rescores() {
    let dir = with_models();
    let stored = |version, flags| {
        dir.ctcgraph(&format!(
            "decode --graph @/formats/hlg.{version} --emissions scores.ark --json {flags}"
        ))
    };
    assert!(stored("v1", "--nbest 2").clean().contains("confidence"));
    stored("v1", "--rescore-lm trigram.arpa").fails(&["rebuild it with `ctcgraph hlg`"]);

    let _ = build(
        &dir,
        "--arpa lm.arpa --silence sil --silence-prob 0.2 --lm-scale 1.5 --word-penalty 0.3",
    );
    let rescore = || dir.ctcgraph(&format!("{DECODE} --json --rescore-lm trigram.arpa"));
    assert_eq!(stored("v2", "--rescore-lm trigram.arpa").clean(), rescore().clean());
    dir.write("graph/HLG.scores", [0; 8]);
    rescore().fails(&["HLG.scores", "another graph"]);
    for name in ["HLG.scores", "HLG.json"] {
        std::fs::remove_file(dir.path("graph").join(name)).unwrap();
        rescore().fails(&["rebuild"]);
        assert!(dir.ctcgraph(&format!("{DECODE} --json --nbest 2")).clean().contains("confidence"));
    }
}

/// The best path's score and words, for links of source, destination, word and score.
fn best_of(links: Vec<(usize, usize, &str, f64)>) -> (f64, String) {
    let mut best = BTreeMap::from([(0, (0.0, String::new()))]);
    for (from, to, word, score) in links {
        let through =
            (best[&from].0 + score, format!("{} {word}", best[&from].1).trim().to_owned());
        if best.get(&to).is_none_or(|old| through.0 > old.0) {
            best.insert(to, through);
        }
    }
    best.pop_last().unwrap().1
}

#[test]
fn the_written_lattices_have_the_best_path() {
    let dir = with_models();
    let decoder = build(&dir, "--arpa lm.arpa --silence sil");
    let run = |flags| {
        objects(
            &dir.ctcgraph(&format!("{DECODE} --json --rescore-lm trigram.arpa {flags}")).clean(),
        )
    };
    let best = run("--lattices all.ark").remove(0);
    let check = |(score, text): (f64, String)| {
        assert_close(score, best["score"].as_f64().unwrap(), &text);
        assert_eq!(text, best["text"]);
    };
    let archive = dir.read("all.ark");
    let entries: Vec<_> =
        archive.split_terminator("\n\n").map(|entry| entry.split_once(" \n").unwrap()).collect();
    assert_eq!(entries.iter().map(|entry| entry.0).collect::<Vec<_>>(), ["u", "v"]);
    let link = |line: &str| {
        let fields: Vec<f64> =
            line.split(['\t', ',']).map(|field| field.parse().unwrap()).collect();
        match fields[..] {
            [from, to, _, 0.0, graph, acoustic] => {
                (from as usize, to as usize, "", -graph - acoustic)
            }
            [from, to, _, word, graph, acoustic] => (
                from as usize,
                to as usize,
                decoder.words().unwrap().symbol(word as u32).unwrap(),
                -graph - acoustic,
            ),
            _ => (fields[0] as usize, usize::MAX, "", -fields[1] - fields[2]),
        }
    };
    check(best_of(entries[0].1.lines().map(link).collect()));

    run("--lattices slf/ --lattice-format slf --frame-shift 0.02");
    let slf = dir.read("slf/u.lat");
    let values = |start| {
        let lines = slf.lines().filter(move |line| line.starts_with(start));
        lines
            .map(|line| line.split(' ').map(|field| &field[2..]).collect::<Vec<_>>())
            .collect::<Vec<_>>()
    };
    let (nodes, links, number) =
        (values("I="), values("J="), |text: &str| text.parse::<f64>().unwrap());
    assert!(
        slf.starts_with("VERSION=1.0\nUTTERANCE=u\n")
            && slf.contains(&format!("N={} L={}\n", nodes.len(), links.len()))
    );
    assert_eq!((nodes[0][1], nodes[nodes.len() - 1][1]), ("0", "0.18"));
    let links = links.iter().map(|f| {
        (
            number(f[1]) as usize,
            number(f[2]) as usize,
            f[3].trim_start_matches("!NULL"),
            number(f[4]) + number(f[5]),
        )
    });
    check(best_of(links.collect()));

    run("--lattices dot --lattice-format dot --lattice-beam 1");
    assert!(dir.run("dot", "-Tplain dot/u.dot").clean().contains("\"A/"));
    run("--lattices svg --lattice-format svg --lattice-beam 1");
    roxmltree::Document::parse(&dir.read("svg/v.svg")).unwrap();
}

#[test]
fn words_that_htk_would_misread_are_escaped() {
    let dir = scratch();
    dir.write("lexicon.txt", "'TIS a\nA\\B b\n");
    dir.write_scores("scores.ark", 4, &[("u", &[1, 2])]);
    dir.ctcgraph(HLG).warns(&[]);
    dir.ctcgraph(&format!("{DECODE} --lattices u.lat --lattice-format slf --frame-shift 1"))
        .clean();
    let slf = dir.read("u.lat");
    assert!(slf.contains(" W=\\'TIS ") && slf.contains(" W=A\\\\B "), "{slf}");
}

#[test]
fn lattice_flags_need_a_graph_and_sound_values() {
    let dir = with_models();
    let _ = build(&dir, "");
    let with_lm = "decode --tokens tokens.txt --lm lm.arpa --emissions scores.ark";
    for args in [
        format!("{with_lm} --lattices l"),
        format!("{with_lm} --lattice-beam 3"),
        format!("{with_lm} --rescore-lm lm.arpa"),
        format!("{DECODE} --nbest 2"),
        format!("{DECODE} --json --nbest 0"),
        format!("{DECODE} --lattice-beam -1"),
        format!("{DECODE} --lm-scale 2"),
        format!("{DECODE} --rescore-lm lm.arpa --alpha 2"),
    ] {
        assert_eq!(dir.ctcgraph(&args).status, Some(2), "{args}");
    }
    dir.ctcgraph(&format!("{DECODE} --rescore-lm lm.arpa --lm-scale nan"))
        .fails(&["the LM scale is NaN"]);
    dir.ctcgraph(&format!("{DECODE} --lattices same -o ./same")).fails(&["this one place"]);
}
