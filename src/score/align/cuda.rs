//! Launches the kernels of align.cu, which explains the job.

use cudarc::driver::DeviceRepr;

use super::general::Incoming;
use super::path::{BestPath, Visit};
use super::{AlignOptions, Alignment, WILDCARD_PENALTY};
use crate::cuda::{Address, Buffer, Kernel};
use crate::score::batch::{Batch, Columns, Kind, Plan};
use crate::score::gpu::{Needs, Table, TableJob, UploadedPlans, Words};
use crate::score::{CudaEmissions, Float};
use crate::{Fsa, FsaVec, Result};

const PTX: &str = include_str!("align.ptx");
const CHAINS: Kernel = Kernel { ptx: PTX, name: "align_chains" };
const GRAPHS: Kernel = Kernel { ptx: PTX, name: "align_graphs" };

#[repr(C)]
struct AlignJob {
    table: TableJob,
    work: Address<u8>,
    totals: Address<f64>,
    visits: Address<Visit>,
    open_ends: u64,
}

// SAFETY: both are `repr(C)` plain data.
unsafe impl DeviceRepr for AlignJob {}
// SAFETY: as above.
unsafe impl DeviceRepr for Visit {}

pub(in crate::score) fn run<F: Float>(
    graphs: &FsaVec,
    emissions: &CudaEmissions<F>,
    options: AlignOptions,
) -> Result<Vec<Alignment>> {
    let options = options.for_graphs(graphs);
    let batch = Batch::new(graphs, &emissions.shape)?;
    let planner = |fsa: &Fsa, columns: &Columns| Incoming::new(fsa, columns, options);
    let plans = batch.plans(&options.extra_labels(), planner)?;
    let uploaded = UploadedPlans::new(&emissions.gpu, &plans, describe)?.into();
    let table = Table::queue(&batch, uploaded, emissions, options.logits, WILDCARD_PENALTY)?;

    let (gpu, lengths) = (&emissions.gpu, &emissions.shape.lengths);
    let kernel = if graphs.token_chains().is_some() { &CHAINS } else { &GRAPHS };
    // SAFETY: the kernel writes each total and visit, and writes its work area before reading it. That
    // has the size that `describe` announced.
    let (totals, visits) = unsafe {
        let work = Buffer::uninit(gpu, table.work_bytes)?;
        let totals = Buffer::uninit(gpu, lengths.len())?;
        let visits = Buffer::uninit(gpu, lengths.iter().sum())?;
        let job = AlignJob {
            table: table.job(emissions),
            work: work.address(),
            totals: totals.address(),
            visits: visits.address(),
            open_ends: options.open_ends.into(),
        };
        gpu.launch(kernel, job.table.utterance_blocks(), table.threads, &job)?;
        (totals.download(0..totals.len())?, visits.download(0..visits.len())?)
    };

    let mut visits = &visits[..];
    let alignment = |(utterance, (&frames, total))| {
        let own;
        (own, visits) = visits.split_at(frames);
        let index = batch.graph_of(utterance);
        let best = BestPath::new(batch.graph(index), &plans[index], total, own);
        Alignment::new(graphs, index, options.blank, &best)
    };
    Ok(lengths.iter().zip(totals).enumerate().map(alignment).collect())
}

/// Pushes the arrays that a search reads.
fn describe(plan: &Plan<Incoming>, words: &mut Words) -> Needs {
    let (states, choice) = match &plan.kind {
        Kind::Chain(chain) => (words.push_chain(chain).len(), size_of::<u8>()),
        Kind::General(Incoming { arcs, level_starts, finals }) => {
            words.push(level_starts.iter().copied());
            words.push(arcs.starts.iter().copied());
            words.push(arcs.values.iter().map(|entry| entry.source));
            words.push(arcs.values.iter().map(|entry| entry.column));
            words.push(arcs.values.iter().map(|entry| entry.score.to_bits()));
            words.push(finals.iter().map(|&(state, _)| state));
            words.push(finals.iter().map(|&(_, score)| score.to_bits()));
            (arcs.len(), size_of::<u32>())
        }
    };
    Needs { threads: states, row: states * size_of::<f64>(), record: states * choice }
}
