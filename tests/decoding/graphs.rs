//! HLG, against rustfst's composition of H, L and G.

use ctcgraph::{
    Arc, ArpaOptions, Decoder, EPSILON, Fsa, Grammar, HlgOptions, Label, Lexicon, NOT_FINAL,
    SymbolTable, Topology, Vocabulary, ctc_topo, hlg, lexicon_fsa,
};
use fastrand::Rng;

use crate::common::{TOPOLOGIES, Unmapped, rustfst_compose};
use crate::models::{Ngrams, random_grammar, random_vocabulary};
use crate::{NEVER, assert_close, best_score, decode_one, exact, peaked, read_arpa};

/// G with the vocabulary's ids, scaled and with a penalty.
fn weighted(grammar: &Grammar, vocabulary: &Vocabulary, scale: f32, penalty: f32) -> Fsa {
    let arcs = grammar.fsa().arcs_with_sources().filter_map(|(source, arc)| {
        let (id, penalty) = match grammar.words().symbol(arc.input) {
            Some(word) => (vocabulary.words().id(word)?, penalty),
            None => (EPSILON, 0.0),
        };
        Some((source, Arc::new(id, id, arc.next).with_score(arc.score * scale - penalty)))
    });
    Fsa::new(grammar.fsa().final_scores().iter().map(|s| s * scale).collect(), arcs).unwrap()
}

/// The classes of a random walk, which ends in a final state if it finds one in time.
fn walk(rng: &mut Rng, fsa: &Fsa) -> Vec<Label> {
    let (mut state, mut frames) = (0, Vec::new());
    while frames.len() < 14 && (fsa.final_scores()[state] == NOT_FINAL || rng.u8(..5) > 0) {
        let Some(arc) = rng.choice(fsa.arcs_from(state as u32)) else { break };
        frames.extend((arc.input != EPSILON).then_some(arc.input));
        state = arc.next as usize;
    }
    frames
}

/// sherpa-onnx keeps a label only where a token starts that is neither the blank nor a repeat.
fn read_as_sherpa_onnx(path: impl Iterator<Item = Arc>, blank: Label) -> Vec<Label> {
    let mut last = EPSILON;
    let starts = path.filter(|arc| std::mem::replace(&mut last, arc.input) != arc.input);
    let starts = starts.filter(|arc| ![EPSILON, blank].contains(&arc.input));
    starts.map(|arc| arc.output).filter(|&word| word != EPSILON).collect()
}

/// Gives the graph, and how many of the strings that were tried have a path.
fn check(
    rng: &mut Rng,
    vocabulary: &Vocabulary,
    grammar: &Grammar,
    topology: Topology,
) -> (Fsa, usize) {
    let (scale, penalty) = (0.5 + rng.f32(), rng.f32() - 0.5);
    let options = HlgOptions::default().topology(topology).lm_scale(scale).word_penalty(penalty);
    let ours = hlg(vocabulary, grammar, &options).unwrap();
    let (classes, blank) = (vocabulary.tokens().num_classes(), vocabulary.blank());
    let lg = rustfst_compose(
        &lexicon_fsa(vocabulary).unwrap(),
        &weighted(grammar, vocabulary, scale, penalty),
    );
    let plain = rustfst_compose(&ctc_topo(topology, classes, blank).unwrap(), &lg);
    let decoder = Decoder::new(ours.clone(), Some(vocabulary.words().clone())).unwrap();
    let (inverse, mut accepted) = (plain.invert().unwrap(), 0);
    for turn in 0..30 {
        let mut frames = walk(rng, [&ours, &plain][turn % 2]);
        if turn % 3 == 0 {
            frames.retain(|&class| class != blank);
        }
        let expected = best_score(&plain, &frames);
        assert_close(best_score(&ours, &frames), expected, (topology, &frames));
        if expected == NEVER {
            continue;
        }
        accepted += 1;
        let found = decode_one(&decoder, &peaked(&frames, classes, NOT_FINAL), classes, &exact());
        assert_close(found.score, expected, (topology, &frames));
        let words: Vec<_> = found.words.iter().map(|word| word.id).collect();
        if turn < 3 {
            let of_words =
                rustfst_compose(&Fsa::linear(&words).unwrap(), &inverse).invert().unwrap();
            assert_close(best_score(&of_words, &frames), expected, (topology, &words));
        }
        if matches!(topology, Topology::Standard | Topology::Compact) {
            let path = found.arcs.iter().map(|&arc| ours.arcs()[arc as usize]);
            assert_eq!(read_as_sherpa_onnx(path, blank), words);
        }
    }
    (ours, accepted)
}

#[test]
fn ngram_models_give_the_scores_of_plain_composition() {
    let mut accepted = 0;
    for seed in 0..64 {
        let rng = &mut Rng::with_seed(seed);
        let vocabulary = random_vocabulary(rng, 4, 4);
        // One word of the model has no pronunciation.
        let arpa = Ngrams::random(rng, 5, 1 + seed as usize / 16).to_arpa(rng);
        let (grammar, _) = read_arpa(&arpa, &ArpaOptions::default()).unwrap();
        accepted += check(rng, &vocabulary, &grammar, TOPOLOGIES[seed as usize % 4]).1;
    }
    assert!(accepted > 1000, "{accepted}");
}

#[test]
fn grammars_give_the_scores_of_plain_composition() {
    let mut accepted = 0;
    for seed in 0..96 {
        let rng = &mut Rng::with_seed(seed);
        let (vocabulary, grammar) = (random_vocabulary(rng, 4, 4), random_grammar(rng, 4));
        let topology = if seed < 48 { Topology::Standard } else { TOPOLOGIES[seed as usize % 4] };
        let (graph, count) = check(rng, &vocabulary, &grammar, topology);
        assert_eq!(graph.connect().unwrap().num_states(), graph.num_states(), "{seed}");
        accepted += count;
    }
    assert!(accepted > 1500, "{accepted}");
}

#[test]
fn wide_roots_give_the_scores_of_plain_composition() {
    for seed in 0..4 {
        let rng = &mut Rng::with_seed(seed);
        let vocabulary = random_vocabulary(rng, 20, 40);
        let arpa = Ngrams::random(rng, 40, 1 + seed as usize % 2).to_arpa(rng);
        let (grammar, _) = read_arpa(&arpa, &ArpaOptions::default()).unwrap();
        let (graph, accepted) = check(rng, &vocabulary, &grammar, Topology::Standard);
        let has_loop = |&state: &u32| graph.arcs_from(state).iter().any(|arc| arc.next == state);
        let group_states = graph.states().filter(|state| !has_loop(state)).count();
        assert!(accepted > 10 && group_states > 0, "{seed}: {accepted}, {group_states}");
    }
}

#[test]
fn thousands_of_tokens_do_not_square_and_still_need_their_blanks() {
    let rng = &mut Rng::with_seed(0);
    let names: Vec<_> = (0..4336).map(|token| token.to_string()).collect();
    let words: Vec<_> = (1..=10_000).map(|word| format!("w{word:05}")).collect();
    let entries = words.iter().zip(1..).map(|(word, at)| {
        let longer = (0..rng.usize(2..5)).map(|_| &*names[rng.usize(1..4336)]).collect();
        (&**word, names.get(at).map_or(longer, |token| vec![&**token]), 1.0)
    });
    let lexicon = Lexicon::from_entries(entries).unwrap();
    let tokens = SymbolTable::from_symbols(names.clone()).unwrap();
    let vocabulary = Vocabulary::new(&lexicon, tokens, 0, None).unwrap();
    let grammar = Grammar::word_loop(vocabulary.words().clone()).unwrap();
    let graph = hlg(&vocabulary, &grammar, &HlgOptions::default().word_penalty(-1.0)).unwrap();
    assert!(graph.num_arcs() < 1_000_000, "{}", graph.num_arcs());
    // Each word gains 1.
    for token in (1..4335).step_by(97) {
        assert_eq!(best_score(&graph, &[token, token, token + 1, 4335, 4335]), 3.0);
        assert_eq!(best_score(&graph, &[token, 0, token]), 2.0);
    }
}
