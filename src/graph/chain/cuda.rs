//! Launches the kernels of chain.cu.

use super::size;
use crate::cuda::{Address, Buffer, DeviceRepr, Gpu, Grid, Kernel, Module, module};
use crate::fsa::{DeviceArrays, GraphAddresses, Size, TopologyRule};
use crate::{Label, Result, TokenIds, Topology};

static MODULE: Module = module!("graph_chain_chain");
const COUNT: Kernel = MODULE.kernel("chain_count");
const SCAN: Kernel = MODULE.kernel("chain_scan");
const FILL: Kernel = MODULE.kernel("chain_fill");
const THREADS: u32 = 256;

/// `ChainJob` of chain.cu, which explains the fields.
#[repr(C)]
struct Job {
    ids: Address<Label>,
    slot_starts: Address<u32>,
    block_arcs: Address<u32>,
    out: GraphAddresses,
    graphs: u32,
    blocks: u32,
    blank: Label,
    rule: TopologyRule,
}

// SAFETY: `Job` is `repr(C)` plain data.
unsafe impl DeviceRepr for Job {}

pub(super) fn compile(
    targets: &TokenIds,
    topology: Topology,
    gpu: &'static Gpu,
) -> Result<DeviceArrays> {
    // Sizing the arrays on the host avoids waiting for the GPU's counts between the launches.
    let (states, arcs) =
        targets.iter().map(|target| size(target, topology)).sum::<Size>().check()?;
    let mut slots = 0;
    let mut slot_starts = vec![0];
    slot_starts.extend(targets.iter().map(|target| {
        slots += target.len() as u32 + 1;
        slots
    }));
    // The thread after the last slot writes the final offsets, so even an empty batch has a block.
    let blocks = (slots + 1).div_ceil(THREADS);

    let ids = Buffer::upload(gpu, targets.flat())?;
    let slot_starts = Buffer::upload(gpu, &slot_starts)?;
    // SAFETY: the kernels write all of these buffers, whose sizes follow from the same targets
    // that they are given, and `Job` mirrors their argument.
    unsafe {
        let block_arcs = Buffer::uninit(gpu, blocks as usize)?;
        let fill = |out| {
            let job = Job {
                ids: ids.address(),
                slot_starts: slot_starts.address(),
                block_arcs: block_arcs.address(),
                out,
                graphs: targets.len() as u32,
                blocks,
                blank: targets.blank(),
                rule: topology.rule(),
            };
            gpu.launch(&COUNT, Grid::new(blocks, THREADS), &job)?;
            gpu.launch(&SCAN, Grid::new(1, THREADS), &job)?;
            gpu.launch(&FILL, Grid::new(blocks, THREADS), &job)
        };
        Ok(DeviceArrays::filled(gpu, [targets.len(), states, arcs], fill)?)
    }
}
