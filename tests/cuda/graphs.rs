use ctcgraph::{Device, FsaVec, Label, TokenIds, Topology, ctc_graphs, gpus};

use crate::common::{TOPOLOGIES, random_target};
use crate::{GPU, last_gpu};

/// Every number in a batch, as bits.
fn bits(graphs: &FsaVec) -> Vec<u32> {
    let mut bits = Vec::new();
    for fsa in graphs.to_fsas().unwrap() {
        bits.push(fsa.num_states() as u32);
        bits.extend(fsa.final_scores().iter().map(|score| score.to_bits()));
        for (source, arc) in fsa.arcs_with_sources() {
            bits.extend([source, arc.input, arc.output, arc.next, arc.score.to_bits()]);
        }
    }
    bits
}

#[track_caller]
fn assert_same(targets: &[Vec<Label>], blank: Label, topology: Topology) {
    let ids = TokenIds::from_lists(targets, blank).unwrap();
    let [cpu, gpu] = [Device::Cpu, GPU].map(|device| ctc_graphs(&ids, topology, device).unwrap());
    assert_eq!((gpu.device(), gpu.len()), (GPU, targets.len()));
    assert_eq!((gpu.num_states(), gpu.num_arcs()), (cpu.num_states(), cpu.num_arcs()));
    assert!(bits(&gpu) == bits(&cpu), "{topology:?}, {} targets", targets.len());
}

#[test]
#[ignore = "needs a CUDA driver"]
fn random_batches_equal_the_cpus_byte_for_byte() {
    let mut rng = fastrand::Rng::with_seed(9);
    for _ in 0..25 {
        let classes = rng.u32(2..6);
        let (blank, longest) = (rng.u32(..classes), rng.choice([1, 8, 300]).unwrap());
        let lengths: Vec<_> = (0..rng.usize(1..20)).map(|_| rng.usize(..=longest)).collect();
        let targets: Vec<_> =
            lengths.iter().map(|&len| random_target(&mut rng, len, classes, blank)).collect();
        TOPOLOGIES.into_iter().for_each(|topology| assert_same(&targets, blank, topology));
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn empty_batches_empty_targets_and_block_edges_work() {
    for topology in TOPOLOGIES {
        for count in [0, 1, 255, 256, 257] {
            assert_same(&vec![vec![]; count], 0, topology);
            assert_same(&[vec![1; count]], 0, topology);
        }
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn more_blocks_than_the_scan_has_threads() {
    let mut rng = fastrand::Rng::with_seed(10);
    let targets = [70_000, 0, 66_000].map(|len| random_target(&mut rng, len, 4, 0));
    assert_same(&targets, 0, Topology::Standard);
}

#[test]
#[ignore = "needs a CUDA driver"]
fn batches_move_between_devices_and_stay_where_they_are() {
    let ids = TokenIds::from_lists(&[vec![1, 2], vec![], vec![3, 3, 1]], 0).unwrap();
    let cpu = ctc_graphs(&ids, Topology::Standard, Device::Cpu).unwrap();
    let gpu = cpu.to(GPU).unwrap().to(last_gpu()).unwrap();
    assert_eq!(bits(&gpu.to(Device::Cpu).unwrap()), bits(&cpu));
    assert_eq!(bits(&ctc_graphs(&ids, Topology::Standard, last_gpu()).unwrap()), bits(&cpu));
    assert_eq!(gpu.get(2).unwrap(), cpu.get(2).unwrap());

    let joined = FsaVec::concat(&[gpu.select(&[2]).unwrap(), gpu.clone()]).unwrap();
    assert_eq!(joined.device(), last_gpu());
    assert_eq!(bits(&joined), bits(&cpu.select(&[2, 0, 1, 2]).unwrap()));
    assert!(FsaVec::concat(&[cpu.clone(), gpu]).unwrap_err().to_string().contains("on cpu"));
    let missing = Device::Cuda(gpus().unwrap().len());
    assert!(cpu.to(missing).unwrap_err().to_string().contains(&format!("there is no {missing}")));
}
