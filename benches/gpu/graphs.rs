//! Building graphs on the GPU, beside building them on the CPU and uploading them.

use ctcgraph::{Device, Result, TokenIds, Topology, ctc_graphs};

use crate::{GPU, median_times};

/// Utterances, tokens in each, and classes.
const BATCHES: [(&str, usize, usize, u32); 4] = [
    ("chars", 128, 15, 4336),
    ("bpe", 64, 80, 500),
    ("letters", 16, 200, 32),
    ("120,000 chars", 120_000, 15, 4336),
];

pub(crate) fn run() -> Result<()> {
    println!("\n| Ids to graphs | CPU, then upload | CUDA |\n| --- | --- | --- |");
    let mut rng = fastrand::Rng::with_seed(0);
    for (name, count, length, classes) in BATCHES {
        let mut target = |_| (0..length).map(|_| rng.u32(1..classes)).collect::<Vec<_>>();
        let ids = TokenIds::from_lists(&(0..count).map(&mut target).collect::<Vec<_>>(), 0)?;
        let build = |device| ctc_graphs(&ids, Topology::Standard, device)?.to(GPU);
        assert!(build(GPU)?.to_fsas()? == build(Device::Cpu)?.to_fsas()?, "{name}: wrong graphs");
        // Building does not wait for the GPU, but reading a graph back waits for all before it.
        let marker = ctc_graphs(&ids.select(&[0])?, Topology::Standard, GPU)?;
        let time = |device| build(device).and_then(|_| marker.get(0)).map(drop);
        let [cpu, gpu] = median_times([&mut || time(Device::Cpu), &mut || time(GPU)])?;
        println!("| {name} | {cpu:.1?} | {gpu:.1?}, **{:.1}x** |", cpu.div_duration_f64(gpu));
    }
    Ok(())
}
