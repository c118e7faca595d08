use ctcgraph::{Arc, EPSILON, Fsa, FsaVec, NOT_FINAL, TokenIds, Topology};

use crate::common::{Unmapped, fixture, read_json};
use crate::{compile, random_fsa};

fn fsas(batch: &FsaVec) -> Vec<Fsa> {
    batch.to_fsas().unwrap()
}

#[test]
fn selecting_and_joining_keep_the_graphs() {
    let mut rng = fastrand::Rng::with_seed(6);
    let [a, b, c] = [random_fsa(&mut rng), Fsa::default(), random_fsa(&mut rng)];
    let batch = FsaVec::from_fsas(&[a.clone(), b.clone(), c.clone()]).unwrap();
    assert_eq!(batch.num_arcs(), a.num_arcs() + c.num_arcs());
    let joined = FsaVec::concat(&[batch.select(&[2, 2]).unwrap(), batch.clone()]).unwrap();
    assert_eq!(fsas(&joined), [c.clone(), c.clone(), a.clone(), b, c]);
    assert_eq!(batch.try_map(Fsa::invert).unwrap().get(0).unwrap(), a.invert().unwrap());
    assert_eq!(batch.select(&[3]).unwrap_err().to_string(), "there is no graph 3 in a batch of 3");
    assert!(FsaVec::concat(&[]).unwrap().is_empty());
}

#[test]
fn a_batch_is_token_chains_only_while_that_is_true() {
    let batch = compile(&[&[1], &[2, 2]], Topology::Standard, 0);
    let joined = FsaVec::concat(&[batch.select(&[1]).unwrap(), batch.clone()]).unwrap();
    let (topology, targets) = joined.token_chains().unwrap();
    assert_eq!(
        (topology, targets.to_lists()),
        (Topology::Standard, vec![vec![2, 2], vec![1], vec![2, 2]])
    );
    for other in [compile(&[&[1]], Topology::Minimal, 0), compile(&[&[1]], Topology::Standard, 3)] {
        assert!(FsaVec::concat(&[batch.clone(), other]).unwrap().token_chains().is_none());
    }
    assert!(batch.try_map(Fsa::invert).unwrap().token_chains().is_none());
}

#[test]
fn linear_acceptors_come_in_batches_too() {
    let batch = FsaVec::linear(&TokenIds::from_lists(&[vec![4, 2], vec![]], 0).unwrap()).unwrap();
    assert_eq!(fsas(&batch), [Fsa::linear(&[4, 2]).unwrap(), Fsa::linear(&[]).unwrap()]);
}

#[test]
fn stored_graphs_open() {
    let arcs = [
        (0, Arc::new(3, EPSILON, 1).with_score(-0.25)),
        (1, Arc::new(0, 0, 1).with_score(NOT_FINAL)),
    ];
    let graphs = FsaVec::from_fsas(&[Fsa::new(vec![NOT_FINAL, -1.5], arcs).unwrap()]).unwrap();
    let chains = compile(&[&[1, 1], &[]], Topology::Compact, 2);
    for (batch, name) in [(graphs, "formats/graphs.v1.json"), (chains, "formats/chains.v1.json")] {
        let json = serde_json::to_string(&batch).unwrap();
        let binary = postcard::to_allocvec(&batch).unwrap();
        let opened: [FsaVec; 3] = [
            read_json(fixture(name)),
            serde_json::from_str(&json).unwrap(),
            postcard::from_bytes(&binary).unwrap(),
        ];
        for opened in opened {
            assert_eq!(
                (fsas(&opened), opened.token_chains()),
                (fsas(&batch), batch.token_chains())
            );
        }
    }
}

#[test]
fn a_stored_graph_is_validated() {
    let json = r#"{"ctcgraph.fsa.v1": {"final_scores": [0], "arcs": [[0, 9, 1, 1, 0]]}}"#;
    assert!(serde_json::from_str::<Fsa>(json).unwrap_err().to_string().contains("state 9"));
}
