//! The traps between a model's scores and its words.

use ctcgraph::{AlignOptions, Arc, EPSILON, Emissions, Fsa, FsaVec, NOT_FINAL, WordErrors, align};

use crate::LETTERS;
use crate::common::Scratch;

#[test]
fn the_graph_reads_the_delimiter_with_no_flag() {
    let dir = Scratch::new();
    dir.write("words", "HE\n");
    dir.write("bare", "HE H E\n");
    dir.write("ended", "HE H E |\n");
    dir.write_scores(32, &[11, 5, 4, 11, 5, 4, 0]);
    for options in ["--words words", "--lexicon bare", "--lexicon ended"] {
        dir.ctcgraph(&format!("hlg --tokens @/speech/tokens.txt -o graph {options}")).clean();
        let found = dir.ctcgraph("decode --graph graph --emissions u.npy --json").clean();
        let found: serde_json::Value = serde_json::from_str(&found).unwrap();
        assert_eq!(found["text"], "HE HE", "{options}");
        // A frame that the graph cannot read costs 20.
        assert!(
            found["score"].as_f64().unwrap()
                > if options.contains("lexicon") { -5.0 } else { -25.0 }
        );
    }
}

#[test]
fn a_graph_that_can_write_a_word_twice_for_one_is_a_warning() {
    let dir = Scratch::new();
    dir.write("tokens", "<blk>\nA\nB\n");
    dir.write("words", "A\nAB\n");
    dir.write("once", "0 1 A\n1 1 AB\n1\n");
    let hlg = |options| dir.ctcgraph(&format!("hlg --tokens tokens -o graph {options}"));
    hlg("--words words --topology compact --word-penalty -1").warns(&["`A` twice", "--topology"]);
    dir.write_scores(3, &[1, 1]);
    assert_eq!(dir.ctcgraph("decode --graph graph --emissions u.npy").clean(), "u A A\n");
    hlg("--words words --word-penalty -1").clean();
    hlg("--grammar once --topology compact").clean();
}

#[test]
fn hlg_writes_tokens_for_sherpa_onnx_and_keeps_a_users() {
    let dir = Scratch::new();
    dir.write("words", "a\n");
    let hlg = |tokens| {
        dir.write("tokens", tokens);
        dir.ctcgraph("hlg --tokens tokens --words words -o graph")
    };
    hlg("<pad>\na\n#0\n").clean();
    assert_eq!(dir.read("graph/tokens.txt"), "<blk> 0\na 1\n");
    hlg("<blank>\nb\na\n").clean();
    assert_eq!(dir.read("graph/tokens.txt"), "<blank> 0\nb 1\na 2\n");

    dir.write("graph/tokens.txt", "<blk>\t0\r\na\t1\r\n#0\t2\r\n");
    hlg("<pad>\na\n").clean();
    hlg("<pad>\nb\na\n").warns(&["tokens.txt is kept"]);
    assert_eq!(dir.read("graph/tokens.txt"), "<blk>\t0\r\na\t1\r\n#0\t2\r\n");
}

#[test]
fn a_graph_takes_the_wider_scores_that_greedy_decoding_takes() {
    let dir = Scratch::new();
    dir.write("words", "HE\n");
    dir.ctcgraph(&format!("hlg {LETTERS} --words words -o graph")).clean();
    for method in [LETTERS, "--graph graph"] {
        let decode = || dir.ctcgraph(&format!("decode {method} --emissions u.npy"));
        dir.write_scores(34, &[11, 5, 4, 0]);
        assert_eq!(decode().clean(), "u HE\n");
        dir.write_scores(34, &[11, 5, 33, 0]);
        decode().fails(&["u.npy", "is 33, which the token table lacks"]);
    }
}

#[test]
fn characters_can_be_counted() {
    let dir = Scratch::new();
    dir.write("tokens", "<blk>\n山\n水\n人\n");
    dir.write_scores(4, &[1, 2, 3]);
    dir.write("text", "u 山人人\n");
    let decode = "decode --tokens tokens --emissions u.npy --reference text";
    dir.ctcgraph(&format!("{decode} --error-unit word")).warns(&["--error-unit char", "%WER"]);
    let ran = dir.ctcgraph(decode);
    assert_eq!(ran.stderr, "%CER 33.33 [ 1 / 3, 0 ins, 0 del, 1 sub ]\n");
}

#[test]
fn banded_word_errors_equal_the_full_table() {
    let mut rng = fastrand::Rng::with_seed(11);
    for _ in 0..300 {
        let symbols = rng.u8(2..20);
        let said: Vec<u8> = (0..rng.usize(..150)).map(|_| rng.u8(..symbols)).collect();
        let mut found = said.clone();
        for _ in 0..rng.usize(..5) {
            let start = rng.usize(..=found.len());
            let end = found.len().min(start + rng.usize(..60));
            found.splice(start..end, (0..rng.usize(..60)).map(|_| rng.u8(..symbols)));
        }
        // The errors, and then the insertions.
        let mut row: Vec<_> = (0..=found.len() as u64).map(|n| (n, n)).collect();
        for word in &said {
            let mut next = vec![(row[0].0 + 1, 0)];
            for (at, other) in found.iter().enumerate() {
                let paired = (row[at].0 + u64::from(word != other), row[at].1);
                let (deleted, inserted) =
                    ((row[at + 1].0 + 1, row[at + 1].1), (next[at].0 + 1, next[at].1 + 1));
                next.push(paired.min(deleted).min(inserted));
            }
            row = next;
        }
        let errors = WordErrors::between(&said, &found);
        assert_eq!((errors.errors(), errors.insertions), row[found.len()]);
    }
}

/// The full table would have 10¹¹ cells.
#[test]
fn word_errors_of_a_long_recording_need_no_full_table() {
    let said: Vec<u32> = (0..300_000).collect();
    let found: Vec<u32> = said.iter().copied().filter(|word| word % 30_000 != 7).collect();
    let errors = WordErrors::between(&said, &found);
    assert_eq!((errors.errors(), errors.deletions), (10, 10));
}

#[test]
fn aligning_on_any_graph_gives_its_output_labels() {
    let arcs = [
        (0, Arc::new(0, EPSILON, 0)),
        (0, Arc::new(1, 70, 1)),
        (1, Arc::new(2, EPSILON, 2)),
        (2, Arc::new(EPSILON, 71, 3).with_score(-2.0)),
        (2, Arc::new(EPSILON, 72, 3).with_score(-1.0)),
        (3, Arc::new(1, EPSILON, 4)),
        (4, Arc::new(EPSILON, 73, 5)),
    ];
    let fsa = Fsa::new([vec![NOT_FINAL; 5], vec![0.0]].concat(), arcs).unwrap();
    assert_eq!(fsa.min_frames(), Some(3));
    let graphs = FsaVec::from_fsas(&[fsa]).unwrap();
    let emissions = Emissions::new(&[0.0_f32; 12], [1, 4, 3]).unwrap();
    let found = align(&graphs, &emissions, AlignOptions::default()).unwrap();
    let words: Vec<_> = found[0].words.iter().map(|w| (&*w.word, w.start, w.end)).collect();
    assert_eq!(words, [("70", 1, 3), ("72", 3, 4), ("73", 4, 4)]);
}
