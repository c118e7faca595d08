//! Against what k2 and PyTorch returned.

use std::collections::BTreeMap;

use ctcgraph::{
    AlignOptions, DelimiterAt, Device, Emissions, Label, SymbolTable, Tokenizer, TokenizerOptions,
    Topology, align, ctc_graphs,
};

use crate::checks::{assert_close, both_kernels, chains, run};
use crate::common::{fixture, read_json};
use crate::speech;

#[test]
fn losses_and_gradients_equal_k2s() {
    #[derive(serde::Deserialize)]
    struct Recorded {
        row: usize,
        ids: Vec<Label>,
        frames: usize,
        modified: bool,
        loss: Option<f64>,
        gradient: Vec<Vec<f64>>,
    }
    let npy = std::fs::read(fixture("k2/ctc_loss.npy")).unwrap();
    let (numbers, _) = npy[npy.len() - 6 * 12 * 5 * 4..].as_chunks();
    let scores: Vec<f32> = numbers.iter().copied().map(f32::from_le_bytes).collect();
    let recorded: Vec<Recorded> = read_json(fixture("k2/ctc_loss.json"));
    assert_eq!(recorded.len(), 12);
    for Recorded { row, ids, frames, modified, loss, gradient } in recorded {
        let topology = if modified { Topology::Modified } else { Topology::Standard };
        let emissions = Emissions::from_matrices([&scores[row * 60..][..frames * 5]], 5).unwrap();
        for graphs in both_kernels(chains(&[&ids], topology, 0, Device::Cpu)) {
            let found = run(&graphs, &emissions, false);
            assert_close(&found.0, &[loss.unwrap_or(f64::INFINITY)], 1e-5);
            assert_close(&found.1, &gradient.concat(), 2e-6);
        }
    }
}

#[test]
fn real_speech_has_the_recorded_losses_paths_and_words() {
    #[derive(serde::Deserialize)]
    struct Recorded {
        loss: f64,
        loss_with_final_delimiter: f64,
        best_path_score: f64,
        best_path: Vec<Label>,
        words: Vec<(String, usize, usize)>,
    }
    let recorded: BTreeMap<String, Recorded> = read_json(fixture("speech/expected.json"));
    assert_eq!(recorded.len(), 5);
    let [between, after] = [DelimiterAt::Between, DelimiterAt::After].map(|at| {
        let options = TokenizerOptions::default().delimiter("|").delimiter_at(at);
        Tokenizer::new(SymbolTable::read(fixture("speech/tokens.txt")).unwrap(), &options).unwrap()
    });
    for line in std::fs::read_to_string(fixture("speech/text")).unwrap().lines() {
        let (key, text) = line.split_once(' ').unwrap();
        let (scores, recorded) = (speech(key), &recorded[key]);
        let emissions = Emissions::from_matrices([scores.data()], scores.cols()).unwrap();
        let graphs = |tokenizer: &Tokenizer| {
            ctc_graphs(&tokenizer.encode(&[text]).unwrap().0, Topology::Standard, Device::Cpu)
                .unwrap()
        };
        for (tokenizer, loss) in
            [(&between, recorded.loss), (&after, recorded.loss_with_final_delimiter)]
        {
            for graphs in both_kernels(graphs(tokenizer)) {
                assert_close(&run(&graphs, &emissions, false).0, &[loss], 1e-5);
            }
        }
        let found =
            align(&graphs(&between), &emissions, AlignOptions::default()).unwrap().remove(0);
        assert_close(&[found.score], &[recorded.best_path_score], 1e-9);
        assert_eq!(found.path, recorded.best_path);
        let words: Vec<_> =
            found.words.into_iter().map(|word| (word.word, word.start, word.end)).collect();
        assert_eq!(words, recorded.words);
    }
}
