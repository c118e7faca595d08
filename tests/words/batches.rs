//! What a batch of word graphs remembers.

use ctcgraph::{Device, FsaVec, Part, TokenIds, Topology, word_graphs};

use crate::common::{TOPOLOGIES, Unmapped, fixture, read_json};
use crate::lang_phone;
use crate::reference::{random_vocabulary, random_words};

fn compile(texts: &[&str]) -> FsaVec {
    let compiler = lang_phone();
    compiler.compile(&compiler.encode(texts).unwrap().0).unwrap()
}

#[track_caller]
fn assert_same(found: &FsaVec, expected: &FsaVec) {
    assert_eq!(found.to_fsas().unwrap(), expected.to_fsas().unwrap());
    assert_eq!(found.word_targets().unwrap(), expected.word_targets().unwrap());
    for index in 0..=found.len() {
        assert_eq!(found.word_parts(index), expected.word_parts(index));
    }
}

#[test]
fn the_parts_along_any_path_are_pronunciations_of_the_words() {
    let mut rng = fastrand::Rng::with_seed(6);
    for _ in 0..300 {
        let (vocabulary, words) = (random_vocabulary(&mut rng), random_words(&mut rng));
        let (targets, topology) = (TokenIds::from_lists(&[&words], 0), rng.choice(TOPOLOGIES));
        let graphs = word_graphs(&vocabulary, &targets.unwrap(), topology.unwrap(), Device::Cpu);
        let graphs = graphs.unwrap();
        let (graph, parts) = (graphs.get(0).unwrap(), graphs.word_parts(0).unwrap());
        let arcs: Vec<_> = graph.arcs_with_sources().zip(parts).collect();

        let (mut state, mut started) = (0, Vec::new());
        while graph.final_scores()[state as usize].is_infinite() || rng.bool() {
            let onward: Vec<_> = arcs.iter().filter(|((source, _), _)| *source == state).collect();
            let ((_, arc), part) = *rng.choice(onward).unwrap();
            started.extend(part.map(|part| (part, arc.input)));
            state = arc.next;
        }
        let mut spoken = Vec::new();
        for run in started.chunk_by(|a, b| a.0 == b.0) {
            let tokens: Vec<_> = run.iter().map(|&(_, token)| token).collect();
            let Part::Word { position, variant } = run[0].0 else {
                assert_eq!(tokens, [vocabulary.silence().unwrap().token()]);
                continue;
            };
            let spelling = vocabulary.spellings(words[position as usize]).nth(variant as usize);
            assert_eq!(tokens, spelling.unwrap().tokens);
            spoken.push(position as usize);
        }
        assert_eq!(spoken, Vec::from_iter(0..words.len()));
    }
}

#[test]
fn select_and_concat_keep_the_words() {
    let graphs = compile(&["READ A BOOK", "", "THE dog"]);
    let joined = FsaVec::concat(&[graphs.select(&[2, 0]).unwrap(), compile(&["A"])]).unwrap();
    assert_same(&joined, &compile(&["THE dog", "READ A BOOK", "A"]));
    assert_eq!(joined.word_targets().unwrap().words(0).last().unwrap().text, "dog");

    let other = lang_phone().topology(Topology::Minimal).compile(graphs.word_targets().unwrap());
    assert!(FsaVec::concat(&[graphs.clone(), other.unwrap()]).unwrap().word_targets().is_none());
    assert!(graphs.try_map(|fsa| fsa.invert()).unwrap().word_parts(0).is_none());
}

#[test]
fn stored_word_graphs_open_and_are_validated() {
    let graphs = compile(&["A dog", ""]);
    let json = serde_json::to_string(&graphs).unwrap();
    assert_same(&read_json(fixture("formats/words.v1.json")), &graphs);
    assert_same(&serde_json::from_str(&json).unwrap(), &graphs);
    assert_same(&postcard::from_bytes(&postcard::to_allocvec(&graphs).unwrap()).unwrap(), &graphs);
    for (sound, damaged) in [
        ("\"position\":1", "\"position\":2"),
        ("[\"silence\",", "["),
        ("\"blank\":0,\"targets\":{", "\"blank\":13,\"targets\":{"),
    ] {
        let error = serde_json::from_str::<FsaVec>(&json.replace(sound, damaged)).unwrap_err();
        assert!(error.to_string().contains("does not fit its words"), "{error}");
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn word_graphs_are_uploaded_with_their_words() {
    let (cpu, gpu) = (compile(&["READ A BOOK", "THE dog"]), Device::Cuda(0));
    let uploaded = lang_phone().device(gpu).compile(cpu.word_targets().unwrap()).unwrap();
    assert_eq!((uploaded.device(), uploaded.num_arcs()), (gpu, cpu.num_arcs()));
    assert_same(&uploaded.select(&[0, 1]).unwrap(), &cpu);
    // The host's arrays are kept, not downloaded again.
    let first_arc = |graphs: &FsaVec| graphs.get(0).unwrap().arcs().as_ptr();
    assert_eq!(first_arc(&cpu.to(gpu).unwrap().to(Device::Cpu).unwrap()), first_arc(&cpu));
}
