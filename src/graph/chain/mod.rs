//! CTC graphs of token sequences (token chains), built directly instead of by composition.
//!
//! Except in the minimal topology, state `2i` is the blank before token `i`, state `2i + 1` is that
//! token, and the last state is the blank after all of them. The arcs have k2's order.

mod cpu;
mod cuda;

use crate::cuda::Gpu;
use crate::fsa::{Chains, Size, Storage};
use crate::{Device, FsaVec, Label, Result, TokenIds, Topology};

/// Compiles the training graph of each target, on `device`.
///
/// Each graph has the paths of [`ctc_topo`](crate::ctc_topo) composed with the target's linear
/// acceptor: it reads a class for each frame and writes the target. The time taken depends on the
/// number of tokens alone, not on the number of classes. Standard and modified graphs equal those
/// of `k2.ctc_graph`, arc for arc.
///
/// # Errors
/// Fails if the batch would have more than 2³¹-1 states or arcs, if memory runs out, or if `device`
/// is a GPU that is not usable.
pub fn ctc_graphs(targets: &TokenIds, topology: Topology, device: Device) -> Result<FsaVec> {
    let storage = match device {
        Device::Cpu => Storage::Host(cpu::compile(targets, topology)?.into()),
        Device::Cuda(ordinal) => {
            Storage::Cuda(cuda::compile(targets, topology, Gpu::get(ordinal)?)?.into())
        }
    };
    Ok(FsaVec::of_chains(storage, Chains { topology, targets: targets.clone() }))
}

fn size(target: &[Label], topology: Topology) -> Size {
    let (tokens, rule) = (target.len() as u64, topology.rule());
    let token_states = if rule.tokens_loop { tokens } else { 0 };
    // A mandatory blank, between repeated tokens, has no skip arc.
    let forced_blanks = topology.min_frames(target) as u64 - tokens;
    let skip_arcs = if rule.has_skip_arcs() { tokens.saturating_sub(1) - forced_blanks } else { 0 };
    Size { states: tokens + 1 + token_states, arcs: 2 * tokens + 1 + 2 * token_states + skip_arcs }
}
