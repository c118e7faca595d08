//! Launches the kernels of table.cu and align.cu, which explain the structs.

mod plans;

use std::fmt;

use super::incoming::Incoming;
use super::path::{BestPath, Visit};
use super::{AlignOptions, Alignment, WILDCARD_PENALTY};
use crate::cuda::WARP;
use crate::cuda::{Address, DeviceRepr, Grid, Kernel, Module, module};
use crate::score::trellis::batch::{Batch, Columns, Plan};
use crate::score::trellis::checkpointing::segment_len;
use crate::score::trellis::cuda::{
    CudaEmissions, Part, ScoresJob, Workspace, shared_bytes_for_rows, utterance_threads,
};
use crate::simd::float::Float;
use crate::{Fsa, FsaVec, Result};
use plans::{PackedPlans, PlanSummary};

static TABLE: Module = module!("score_align_table");
static ALIGN: Module = module!("score_align_align");
const FILL: Kernel = TABLE.kernel("table_fill");
const CHAINS: Kernel = ALIGN.kernel("align_chains");
const GRAPHS: Kernel = ALIGN.kernel("align_graphs");
const FILL_WARPS: usize = 8;

#[repr(C)]
struct Utterance {
    first_value: u64,
    first_frame: u64,
    first_work: u64,
    plan: u64,
    frames: u32,
    segment_len: u32,
    columns: u32,
    invalid: u32,
}

#[repr(C)]
struct TableJob {
    scores: ScoresJob,
    utterances: Address<Utterance>,
    words: Address<u32>,
    values: Address<f64>,
    wildcard_penalty: f64,
    logits: u64,
}

#[repr(C)]
struct AlignJob {
    table: TableJob,
    work: Address<u8>,
    totals: Address<f64>,
    visits: Address<Visit>,
    open_ends: u32,
    shared_bytes: u32,
}

// SAFETY: this and the next three are `repr(C)` plain data.
unsafe impl DeviceRepr for Utterance {}
// SAFETY: as above.
unsafe impl DeviceRepr for TableJob {}
// SAFETY: as above.
unsafe impl DeviceRepr for AlignJob {}
// SAFETY: as above.
unsafe impl DeviceRepr for Visit {}

/// [`CudaEmissions::align`] with a workspace that the caller supplies.
#[doc(hidden)]
pub struct CudaAligner<F> {
    graphs: FsaVec,
    emissions: CudaEmissions<F>,
    options: AlignOptions,
    plans: Vec<Plan<Incoming>>,
    summaries: Vec<PlanSummary>,
    words: (PackedPlans, Part<u32>),
    utterances: (Vec<Utterance>, Part<Utterance>),
    values: Part<f64>,
    work: Part<u8>,
    totals: Part<f64>,
    visits: Part<Visit>,
    bytes: usize,
}

impl<F> fmt::Debug for CudaAligner<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CudaAligner")
            .field("graphs", &self.graphs)
            .field("emissions", &self.emissions)
            .field("options", &self.options)
            .field("workspace_bytes", &self.bytes)
            .finish_non_exhaustive()
    }
}

impl<F: Float> CudaAligner<F> {
    /// Plans the alignment on the host.
    ///
    /// # Errors
    /// Fails if there is neither one graph nor one for each utterance, or if a graph reads a class
    /// that the scores lack or has an ε cycle. Also fails if there are more than 2³¹-1 frames in
    /// all or as many classes, or if copying the graphs from a GPU fails.
    pub fn new(
        graphs: &FsaVec,
        emissions: &CudaEmissions<F>,
        options: AlignOptions,
    ) -> Result<Self> {
        emissions.check_size()?;
        let options = options.for_graphs(graphs);
        let batch = Batch::new(graphs, &emissions.shape)?;
        let planner = |fsa: &Fsa, columns: &Columns| Incoming::new(fsa, columns, options);
        let plans = batch.plans(&options.extra_labels(), planner)?;
        let mut words = PackedPlans::default();
        let summaries: Vec<_> = plans.iter().map(|plan| words.push_plan(plan)).collect();

        let (mut values, mut all_frames, mut work_bytes) = (0, 0, 0);
        let mut utterances = Vec::with_capacity(emissions.shape.lengths.len());
        for (utterance, &frames) in emissions.shape.lengths.iter().enumerate() {
            let PlanSummary { first_word, columns, states, backpointer_bytes } =
                summaries[batch.graph_of(utterance)];
            let (row, record) = (states * size_of::<f64>(), states * backpointer_bytes);
            let segment_len = segment_len(frames, row, record);
            utterances.push(Utterance {
                first_value: values as u64,
                first_frame: all_frames as u64,
                first_work: work_bytes as u64,
                plan: first_word as u64,
                frames: frames as u32,
                segment_len: segment_len as u32,
                columns: columns as u32,
                invalid: 0,
            });
            // A checkpoint before each segment and after the last, the backpointers, and two rows.
            let arrays = [(frames.div_ceil(segment_len) + 1) * row, segment_len * record, 2 * row];
            work_bytes += arrays.map(Workspace::aligned).iter().sum::<usize>();
            values += frames * columns;
            all_frames += frames;
        }

        let mut workspace = Workspace::default();
        let (word_part, utterance_part) =
            (workspace.reserve(words.0.len()), workspace.reserve(utterances.len()));
        Ok(Self {
            graphs: graphs.clone(),
            emissions: emissions.clone(),
            options,
            plans,
            summaries,
            values: workspace.reserve(values),
            work: workspace.reserve(work_bytes),
            totals: workspace.reserve(utterances.len()),
            visits: workspace.reserve(all_frames),
            words: (words, word_part),
            utterances: (utterances, utterance_part),
            bytes: workspace.bytes(),
        })
    }

    /// The size of the workspace, which must be aligned to 16 bytes.
    pub fn workspace_bytes(&self) -> usize {
        self.bytes
    }

    /// Waits for the stream of the scores, and copies only the paths to the host.
    ///
    /// # Safety
    /// `workspace` must be the address of a workspace on the GPU of the scores.
    ///
    /// # Errors
    /// Fails if a copy or a kernel fails on the GPU.
    pub unsafe fn align(&self, workspace: u64) -> Result<Vec<Alignment>> {
        // SAFETY: the caller guarantees that the address is valid.
        let (totals, visits) = unsafe { self.search(Address::foreign(workspace)) }?;
        let batch = Batch::new(&self.graphs, &self.emissions.shape)?;
        let mut visits = &visits[..];
        let alignment = |(utterance, (&frames, total))| {
            let own;
            (own, visits) = visits.split_at(frames);
            let index = batch.graph_of(utterance);
            let best = BestPath::new(batch.graph(index), &self.plans[index], total, own);
            Alignment::new(&self.graphs, index, self.options.blank, &best)
        };
        Ok(self.emissions.shape.lengths.iter().zip(totals).enumerate().map(alignment).collect())
    }

    /// # Safety
    /// As for [`align`](Self::align).
    unsafe fn search(&self, workspace: Address<u8>) -> Result<(Vec<f64>, Vec<Visit>)> {
        let (gpu, shape) = (&self.emissions.gpu, &self.emissions.shape);
        let states = || self.summaries.iter().map(|summary| summary.states);
        let grid = Grid {
            blocks: shape.lengths.len() as u32,
            threads: utterance_threads(states().max().unwrap_or(0)),
            shared_bytes: shared_bytes_for_rows(gpu, states().map(|row| row * size_of::<f64>())),
        };
        let job = AlignJob {
            table: TableJob {
                scores: self.emissions.job(),
                utterances: self.utterances.1.within(workspace),
                words: self.words.1.within(workspace),
                values: self.values.within(workspace),
                wildcard_penalty: WILDCARD_PENALTY,
                logits: self.options.logits.into(),
            },
            work: self.work.within(workspace),
            totals: self.totals.within(workspace),
            visits: self.visits.within(workspace),
            open_ends: self.options.open_ends.into(),
            shared_bytes: grid.shared_bytes,
        };
        let fill_blocks = (shape.lengths.len() * shape.frames).div_ceil(FILL_WARPS);
        let kernel = if self.graphs.token_chains().is_some() { &CHAINS } else { &GRAPHS };
        // SAFETY: each part was reserved for its use here, and the labels have been checked against
        // the classes. The kernels write each total and visit.
        unsafe {
            gpu.upload(&self.words.0.0, job.table.words)?;
            gpu.upload(&self.utterances.0, job.table.utterances)?;
            gpu.launch(
                &FILL,
                Grid::new(fill_blocks as u32, (FILL_WARPS * WARP) as u32),
                &job.table,
            )?;
            gpu.launch(kernel, grid, &job)?;
            let totals = gpu.download(job.totals, shape.lengths.len())?;
            Ok((totals, gpu.download(job.visits, shape.lengths.iter().sum())?))
        }
    }
}
