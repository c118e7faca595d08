use ctcgraph::{EPSILON, ErrorKind, Fsa, FsaError, Label, MAX_ID, NOT_FINAL, Topology, ctc_topo};

use crate::common::{TOPOLOGIES, fixture, random_target, read_json, rustfst_compose};
use crate::{compile, paths};

/// The arcs as k2 holds them: source, next state, input and output.
fn k2_arcs(fsa: &Fsa) -> Vec<[i64; 4]> {
    let number = |label| if label == EPSILON { 0 } else { i64::from(label) };
    let mut arcs = Vec::new();
    for (state, &final_score) in fsa.states().zip(fsa.final_scores()) {
        for arc in fsa.arcs_from(state) {
            assert_eq!(arc.score, 0.0);
            arcs.push([state.into(), arc.next.into(), number(arc.input), number(arc.output)]);
        }
        if final_score != NOT_FINAL {
            assert_eq!(final_score, 0.0);
            arcs.push([state.into(), fsa.num_states() as i64, -1, -1]);
        }
    }
    arcs
}

fn k2_topology(modified: bool) -> Topology {
    if modified { Topology::Modified } else { Topology::Standard }
}

#[test]
fn graphs_equal_k2s_arc_for_arc() {
    #[derive(serde::Deserialize)]
    struct Recorded {
        ids: Vec<Vec<Label>>,
        modified: bool,
        row_splits1: Vec<usize>,
        arcs: Vec<[i64; 4]>,
    }
    let recorded: Vec<Recorded> = read_json(fixture("k2/ctc_graph.json"));
    assert!(recorded.len() > 2);
    for Recorded { ids, modified, row_splits1, arcs } in recorded {
        let targets: Vec<&[Label]> = ids.iter().map(Vec::as_slice).collect();
        let fsas = compile(&targets, k2_topology(modified), 0).to_fsas().unwrap();
        assert_eq!(fsas.iter().flat_map(k2_arcs).collect::<Vec<_>>(), arcs, "{ids:?}");
        let k2_states = row_splits1.windows(2).map(|pair| pair[1] - pair[0]);
        assert!(fsas.iter().map(|fsa| fsa.num_states() + 1).eq(k2_states));
    }
}

#[test]
fn topologies_equal_k2s_arc_for_arc() {
    #[derive(serde::Deserialize)]
    struct Recorded {
        max_token: usize,
        modified: bool,
        arcs: Vec<[i64; 4]>,
    }
    let recorded: Vec<Recorded> = read_json(fixture("k2/ctc_topo.json"));
    assert!(recorded.len() > 2);
    for Recorded { max_token, modified, arcs } in recorded {
        assert_eq!(k2_arcs(&ctc_topo(k2_topology(modified), max_token + 1, 0).unwrap()), arcs);
    }
}

#[test]
fn a_graph_has_the_paths_of_the_topology_composed_with_its_target() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..100 {
        let classes = rng.u32(2..5);
        let (blank, len) = (rng.u32(..classes), rng.usize(..4));
        let target = random_target(&mut rng, len, classes, blank);
        for topology in TOPOLOGIES {
            let built = compile(&[&target], topology, blank).get(0).unwrap();
            let machine = ctc_topo(topology, classes as usize, blank).unwrap();
            let composed = rustfst_compose(&machine, &Fsa::linear(&target).unwrap());
            let found = paths(&built, 7);
            assert_eq!(found, paths(&composed, 7), "{topology:?} {target:?}, blank {blank}");
            let shortest = found.keys().map(|(frames, _)| frames.len()).min();
            assert_eq!(shortest, Some(topology.min_frames(&target)));
        }
    }
}

#[test]
fn standard_paths_are_the_frame_strings_that_collapse_to_the_target() {
    let (blank, target) = (1, [2, 2, 0]);
    let built = compile(&[&target], Topology::Standard, blank).get(0).unwrap();
    let found = paths(&built, 6);
    for code in 0..3_u32.pow(6) {
        let frames: Vec<Label> = (0..6).map(|place| code / 3_u32.pow(place) % 3).collect();
        let collapsed = frames.chunk_by(|a, b| a == b).map(|run| run[0]).filter(|&c| c != blank);
        let expected = usize::from(collapsed.eq(target));
        assert_eq!(found.get(&(frames, target.to_vec())).map_or(0, Vec::len), expected);
    }
}

#[test]
fn path_and_arc_counts_are_the_enumerated_ones() {
    let cases: [(&[Label], usize); 4] = [(&[1, 2], 4), (&[1, 1], 4), (&[1, 1], 2), (&[], 3)];
    let counts = [[15, 5, 0, 1], [15, 15, 1, 1], [15, 15, 1, 1], [6, 6, 1, 1]];
    let v = 7;
    let arcs = [v * (v + 1), 4 * v - 2, 3 * v - 1, v + 1];
    for ((topology, counts), arcs) in TOPOLOGIES.into_iter().zip(counts).zip(arcs) {
        let count = |(target, frames): (&[Label], usize)| {
            let all = paths(&compile(&[target], topology, 0).get(0).unwrap(), frames);
            all.iter().filter(|(key, _)| key.0.len() == frames).map(|(_, p)| p.len()).sum::<usize>()
        };
        assert_eq!(cases.map(count), counts, "{topology:?}");
        assert_eq!(k2_arcs(&ctc_topo(topology, v, 0).unwrap()).len(), arcs, "{topology:?}");
    }
}

#[test]
fn a_batch_built_on_threads_equals_its_graphs_built_singly() {
    let mut rng = fastrand::Rng::with_seed(3);
    let targets: Vec<_> = (0..3000).map(|i| random_target(&mut rng, i % 120, 4, 2)).collect();
    let targets: Vec<&[Label]> = targets.iter().map(Vec::as_slice).collect();
    for topology in TOPOLOGIES {
        let singles = targets.iter().map(|target| compile(&[target], topology, 2).get(0).unwrap());
        assert!(compile(&targets, topology, 2).to_fsas().unwrap().into_iter().eq(singles));
        assert!(compile(&[], topology, 2).is_empty());
    }
}

#[test]
fn the_number_of_classes_costs_nothing() {
    assert_eq!(compile(&[&[MAX_ID - 1, 0]], Topology::Standard, MAX_ID).num_arcs(), 10);
}

#[test]
fn a_topology_that_cannot_fit_is_refused() {
    for classes in [46_341, 1 << 32, usize::MAX] {
        let error = ctc_topo(Topology::Standard, classes, 0).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Fsa(FsaError::TooLarge { .. })), "{error}");
    }
    for topology in TOPOLOGIES {
        assert!(ctc_topo(topology, usize::MAX, 0).is_err());
        assert!(ctc_topo(topology, 3, 3).unwrap_err().to_string().contains("blank id 3"));
    }
}
