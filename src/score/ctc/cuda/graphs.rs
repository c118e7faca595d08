//! Launches the forward pass for general graphs. graph.cuh explains the structs.

use std::sync::Arc;

use super::graph_job::GraphJob;
use super::scratch::{self, DOUBLE, SINGLE, Trellis};
use super::shared_graph::SharedGraph;
use super::staging::{Located, Staging};
use super::{FINISH, Forward, PREPARE, StepJob, graph_plans};
use crate::cuda::{Grid, Kernel, Module, module};
use crate::fsa::gpu_plans::{GpuPlans, GraphSummary};
use crate::score::ctc::criterion::Criterion;
use crate::score::score_type::ScoreType;
use crate::score::trellis::cuda::{Workspace, shared_bytes_for_rows};
use crate::score::trellis::emissions::Shape;
use crate::score::{CudaEmissions, ScoreError};
use crate::{Float, FsaVec, Result};

static GRAPH: Module = module!("score_ctc_graph");
const PREPARE_GRAPHS: Kernel = PREPARE.kernel("prepare_graphs");
const RECURSION: Kernel = GRAPH.kernel("graph_loss");
const FINISH_GRAPHS: Kernel = FINISH.kernel("finish_graphs");

pub(super) struct Graphs {
    plans: Arc<GpuPlans>,
    placements: Located,
    shared: Option<SharedGraph>,
    pub(super) work_bytes: usize,
}

impl Graphs {
    /// `staging` must be empty, so that the placements are aligned.
    pub(super) fn new<F: Float>(
        graphs: &FsaVec,
        criterion: &Criterion<'_>,
        emissions: &CudaEmissions<F>,
        staging: &mut Staging,
        workspace: &mut Workspace,
    ) -> Result<Self> {
        let (plans, shape) =
            (graphs.gpu_plans(emissions.gpu.ordinal(), graph_plans::upload)?, &emissions.shape);
        if criterion.validates() {
            let mut summaries = plans.summaries.iter().enumerate();
            summaries.try_for_each(|(graph, summary)| check(summary, graph, shape))?;
        }
        let (gradient, is_single) =
            (criterion.options.gradient, emissions.stored != ScoreType::F64);
        let shared = is_single.then(|| SharedGraph::new(&plans, shape, workspace)).flatten();
        let mut work_bytes = 0_usize;
        let place = |(utterance, &frames): (usize, &usize)| {
            let frames = if criterion.lengths.is_some() { shape.frames } else { frames };
            let graph = utterance.min(plans.summaries.len() - 1);
            let summary = &plans.summaries[graph];
            let trellis = trellis(summary);
            let segment_len =
                |number_bytes, is_first_choice: bool| match gradient && is_first_choice {
                    true => trellis.segment_len(frames, number_bytes),
                    false => Trellis::shortest_segment_len(frames),
                };
            let (single, double) = (
                segment_len(SINGLE, is_single && shared.is_none()),
                segment_len(DOUBLE, !is_single),
            );
            let scratch = trellis.scratch_bytes(frames, single, SINGLE);
            let scratch = scratch.max(trellis.scratch_bytes(frames, double, DOUBLE));
            let posteriors = if gradient { frames * trellis.columns * size_of::<F>() } else { 0 };
            let data = work_bytes as u64;
            work_bytes = work_bytes.saturating_add(Workspace::aligned(posteriors) + scratch);
            let is_valid = check(summary, graph, shape).is_ok();
            // A `Placement`, whose 64-bit field is little-endian.
            [data, data >> 32, graph as u64, is_valid.into(), single as u64, double as u64]
                .map(|word| word as u32)
        };
        let placements = staging.push(shape.lengths.iter().enumerate().flat_map(place));
        Ok(Self { plans, placements, shared, work_bytes })
    }

    /// # Safety
    /// `step` and `forward` must describe the workspace that this was planned in.
    pub(super) unsafe fn queue<F: Float>(
        &self,
        step: StepJob,
        forward: &Forward<'_, F>,
    ) -> Result<()> {
        let (gpu, utterances) = (&forward.emissions.gpu, forward.emissions.shape.lengths.len());
        let cells = || self.plans.summaries.iter().map(|summary| trellis(summary).cells);
        let shared_bytes = |number| shared_bytes_for_rows(gpu, cells().map(|cells| cells * number));
        let threads = scratch::threads(cells().max().unwrap_or(0));
        let mut job = GraphJob {
            step: StepJob { shared_bytes: shared_bytes(SINGLE), ..step },
            lengths: forward.lengths.job(forward.staged),
            placements: self.placements.job(forward.staged).address,
            plans: self.plans.plans.address(),
            words: self.plans.words.address(),
            terms: self.plans.terms.address(),
            double_weights: self.plans.double_weights.address(),
        };
        gpu.follow(&self.plans.uploaded)?;
        // SAFETY: the caller guarantees that the workspace is valid, and the plans are kept alive
        // below.
        unsafe {
            gpu.launch(&PREPARE_GRAPHS, forward.prepare_grid, &job)?;
            if let Some(shared) = &self.shared {
                shared.queue(&self.plans, job, forward)?;
            }
            if forward.emissions.stored != ScoreType::F64 {
                let (blocks, shared_bytes) = (utterances as u32, job.step.shared_bytes);
                gpu.launch(&RECURSION, Grid { blocks, threads, shared_bytes }, &job)?;
            }
            job.step.shared_bytes = shared_bytes(DOUBLE);
            gpu.launch(&FINISH_GRAPHS, job.step.finish_grid(utterances, threads), &job)?;
        }
        Ok(gpu.keep_until_done(self.plans.clone())?)
    }
}

fn trellis(summary: &GraphSummary) -> Trellis {
    Trellis { cells: summary.vertices + 1, emitters: summary.nodes, columns: summary.columns }
}

fn check(summary: &GraphSummary, utterance: usize, shape: &Shape) -> Result<(), ScoreError> {
    shape.check_class(utterance, summary.highest_class)?;
    summary.cycle.map_or(Ok(()), |state| Err(ScoreError::EpsilonCycle { utterance, state }))
}
