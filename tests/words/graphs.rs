//! Word graphs, held against k2's results and rustfst's composition.

use ctcgraph::formats::{Format, GraphFormat, Numbering};
use ctcgraph::{
    Device, EPSILON, Fsa, GraphCompiler, Label, Side, SymbolTable, TokenIds, TokenizerOptions,
    Topology, Vocabulary, ctc_graphs, ctc_topo, lexicon_fsa, vocabulary_from_fsa, word_graphs,
};

use crate::common::{TOPOLOGIES, Unmapped, fixture, random_target, read_json, rustfst_compose};
use crate::lang_phone;
use crate::reference::*;

#[derive(serde::Deserialize)]
pub(crate) struct Loss {
    pub(crate) text: String,
    pub(crate) frames: usize,
    word_ids: Vec<Label>,
    pub(crate) loss: Option<f64>,
    pub(crate) best_path_score: Option<f64>,
}

fn assert_gives_k2s_losses(compiler: &GraphCompiler) {
    let rows: Vec<Loss> = read_json(fixture("k2/lang_phone/losses.json"));
    let ids = compiler.encode(&rows.iter().map(|row| &row.text).collect::<Vec<_>>()).unwrap().0;
    let graphs = compiler.compile(&ids).unwrap().to_fsas().unwrap();
    for (index, (row, graph)) in rows.iter().zip(&graphs).enumerate() {
        let frames = log_probs(index, row.frames);
        assert_eq!(ids[index], row.word_ids);
        assert_close(-total(graph, &frames, log_add), row.loss.unwrap_or(f64::INFINITY));
        let best = row.best_path_score.unwrap_or(f64::NEG_INFINITY);
        assert_close(total(graph, &frames, f64::max), best);
    }
}

#[test]
fn losses_and_best_paths_equal_k2s() {
    assert_gives_k2s_losses(&lang_phone());
}

#[test]
fn two_tables_and_l_are_enough() {
    let format = GraphFormat::new(Format::K2).labels(Numbering::EpsilonZero);
    let l = format.read(fixture("k2/lang_phone/L.k2.txt")).unwrap();
    let [tokens, words] = ["tokens", "words"]
        .map(|name| SymbolTable::read(fixture(&format!("k2/lang_phone/{name}.txt"))).unwrap());
    let read = |l: &Fsa| vocabulary_from_fsa(l, tokens.clone(), 0, words.clone());
    for l in [&l, &l.arc_sort(Side::Input).unwrap()] {
        let options = TokenizerOptions::default();
        assert_gives_k2s_losses(&GraphCompiler::for_words(read(l).unwrap(), &options).unwrap());
    }
    let disambig = format.read(fixture("k2/lang_phone/L_disambig.k2.txt")).unwrap();
    assert!(read(&disambig).unwrap_err().to_string().contains("`#1` is reserved"));
    for not_l in
        [Fsa::default(), Fsa::linear(&[1]).unwrap(), ctc_topo(Topology::Standard, 3, 0).unwrap()]
    {
        assert!(read(&not_l).unwrap_err().to_string().contains("this is not L"));
    }
}

#[test]
fn l_gives_its_vocabulary_back() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..50 {
        let vocabulary = random_vocabulary(&mut rng);
        let (tokens, words) = (vocabulary.tokens().clone(), vocabulary.words().clone());
        let l = lexicon_fsa(&vocabulary).unwrap();
        let read = vocabulary_from_fsa(&l, tokens, vocabulary.blank(), words).unwrap();
        assert_eq!(
            (read.silence(), read.iter().len()),
            (vocabulary.silence(), vocabulary.iter().len())
        );
        for ((word, found), (expected_word, expected)) in read.iter().zip(vocabulary.iter()) {
            assert_eq!((word, found.tokens), (expected_word, expected.tokens));
            assert_close(found.score.into(), expected.score.into());
        }
    }
}

#[test]
fn path_sums_equal_those_of_plain_composition() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..150 {
        let (vocabulary, words) = (random_vocabulary(&mut rng), random_words(&mut rng));
        let spelled =
            rustfst_compose(&lexicon_fsa(&vocabulary).unwrap(), &Fsa::linear(&words).unwrap());
        let spelled = without_epsilon(&spelled);
        let targets = TokenIds::from_lists(&[&words], 0).unwrap();
        let compiler = GraphCompiler::for_words(vocabulary.clone(), &Default::default()).unwrap();
        for topology in TOPOLOGIES {
            let compiler = compiler.clone().topology(topology);
            let graph = compiler.compile(&targets).unwrap().get(0).unwrap();
            let h = ctc_topo(topology, CLASSES as usize, vocabulary.blank()).unwrap();
            let composed = rustfst_compose(&h, &spelled);

            let least = compiler.min_frames(&words);
            for count in [least.saturating_sub(1), least, least + 1, least + 5] {
                let frames = random_frames(&mut rng, count);
                let sum = total(&graph, &frames, log_add);
                assert_close(sum, total(&composed, &frames, log_add));
                assert_eq!(sum.is_finite(), count >= least);
            }
            // Every path writes the words, and no state is wasted.
            let written = rustfst_compose(&graph, &Fsa::linear(&words).unwrap());
            let frames = random_frames(&mut rng, least + 3);
            assert_close(total(&written, &frames, log_add), total(&graph, &frames, log_add));
            assert_eq!(graph.connect().unwrap().num_states(), graph.num_states());
        }
    }
}

#[test]
fn words_of_one_token_give_the_graphs_of_token_chains() {
    let mut rng = fastrand::Rng::with_seed(3);
    let table = SymbolTable::from_symbols(["<eps>", "a", "b", "c"]).unwrap();
    let spellings = (1..4).map(|id| (id, [id], 0.0));
    let vocabulary = Vocabulary::from_ids(spellings, table.clone(), 0, table).unwrap();
    // Enough to be shared among threads.
    let lists: Vec<_> = (0..1100).map(|len| random_target(&mut rng, len % 9, 4, 0)).collect();
    let targets = TokenIds::from_lists(&lists, 0).unwrap();
    for topology in TOPOLOGIES {
        let words = word_graphs(&vocabulary, &targets, topology, Device::Cpu).unwrap();
        let chains = ctc_graphs(&targets, topology, Device::Cpu).unwrap();
        assert_eq!(words.to_fsas().unwrap(), chains.to_fsas().unwrap());
    }
}

#[test]
fn equal_tokens_across_words_need_a_blank() {
    let compiler = lang_phone();
    let ids = compiler.encode(&["CAT TOO", "CAT READ", "THE A"]).unwrap().0;
    assert_eq!(ids.iter().map(|words| compiler.min_frames(words)).collect::<Vec<_>>(), [6, 6, 3]);
    assert!(
        compiler.compile(&ids).unwrap().get(0).unwrap().arcs().iter().all(|a| a.input != EPSILON)
    );
}

#[test]
fn a_word_id_with_no_pronunciation_is_refused() {
    let targets = TokenIds::from_lists(&[[4, 4], [4, 17]], 0).unwrap();
    let error = lang_phone().compile(&targets).unwrap_err().to_string();
    assert_eq!(error, "target 1 holds the word id 17, which has no pronunciation");
}
