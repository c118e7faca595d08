//! The loss on a GPU. step.cuh explains the launches and the structs.

mod chains;
mod graph_job;
mod graph_plans;
mod graphs;
mod scratch;
mod shared_graph;
mod shared_graph_plan;
mod staging;
mod uploaded;

use std::fmt;
use std::marker::PhantomData;

pub(super) use uploaded::Uploaded;

use super::criterion::Supervision;
use super::{Criterion, LossOptions, Reduction};
use crate::Result;
use crate::cuda::WARP;
use crate::cuda::{Address, DeviceRepr, Grid, Kernel, Module, module};
use crate::score::ScoreError;
use crate::score::score_type::ScoreType;
use crate::score::trellis::cuda::{CudaEmissions, Part, ScoresJob, Workspace};
use crate::score::trellis::emissions::Layout;
use crate::simd::float::Float;
use chains::Chains;
use graphs::Graphs;
use staging::{Located, Staging};

static PREPARE: Module = module!("score_ctc_prepare");
static FINISH: Module = module!("score_ctc_finish");
static GRADIENT: Module = module!("score_ctc_gradient");
/// By [`ScoreType`].
const GRADIENTS: [Kernel; 4] = [
    GRADIENT.kernel("gradient_f32"),
    GRADIENT.kernel("gradient_f16"),
    GRADIENT.kernel("gradient_bf16"),
    GRADIENT.kernel("gradient_f64"),
];
const GRADIENT_WARPS: usize = 4;
const PREPARE_THREADS: u32 = 256;
/// `FRAMES_PER_BLOCK` of prepare.cu.
const PREPARE_FRAMES: usize = 32;
/// `ClassMask::STRIDE`.
const CLASSES_PER_MASK: usize = 16;

// The host only reserves space for these structs.
type Utterance = [u64; 7];
type ClassMask = [u32; 2];
type Summary<F> = [F; 3];

/// `Step` of step.cuh.
#[derive(Clone, Copy)]
#[repr(C)]
struct StepJob {
    scores: ScoresJob,
    utterances: Address<Utterance>,
    summaries: Address<u8>,
    masks: Address<ClassMask>,
    totals: Address<f64>,
    finished: Address<u32>,
    work: Address<u8>,
    losses: Address<u8>,
    masks_per_utterance: u32,
    reduction: u32,
    logits: u32,
    gradient: u32,
    zero_infinity: u32,
    shared_bytes: u32,
}

/// `GradientJob` of gradient.cu.
#[repr(C)]
struct GradientJob {
    step: StepJob,
    weights: Address<u8>,
    weight_stride: u64,
    gradient: Address<u8>,
    strides: [u64; 2],
}

// SAFETY: it is `repr(C)` plain data.
unsafe impl DeviceRepr for GradientJob {}

/// The forward and the backward pass of a [`Criterion`] on a GPU, in a workspace that the caller
/// supplies.
///
/// Neither pass allocates or waits, so a CUDA graph can capture them. Targets and lengths on the GPU
/// are then read again at each replay, and those from the host are fixed.
pub struct CudaStep<F> {
    dimensions: [usize; 3],
    stored: ScoreType,
    options: LossOptions,
    reduction: Reduction,
    zero_infinity: bool,
    /// The host-side input, and its destination in the workspace.
    staged: (Vec<u32>, Part<u32>),
    lengths: Located,
    kind: Kind,
    parts: Parts,
    bytes: usize,
    score: PhantomData<F>,
}

impl<F> fmt::Debug for CudaStep<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CudaStep")
            .field("shape", &self.dimensions)
            .field("options", &self.options)
            .field("reduction", &self.reduction)
            .field("workspace_bytes", &self.bytes)
            .finish_non_exhaustive()
    }
}

enum Kind {
    Chains(Chains),
    Graphs(Graphs),
}

struct Parts {
    utterances: Part<Utterance>,
    summaries: Part<u8>,
    masks: Part<ClassMask>,
    masks_per_utterance: usize,
    totals: Part<f64>,
    finished: Part<u32>,
    work: Part<u8>,
}

/// What the kernels of one kind of graph need to launch the forward pass.
struct Forward<'a, F> {
    emissions: &'a CudaEmissions<F>,
    workspace: Address<u8>,
    staged: Address<u32>,
    lengths: Located,
    prepare_grid: Grid,
}

impl<F: Float> CudaStep<F> {
    /// The counts of `criterion` must have been checked.
    pub(super) fn new(criterion: &Criterion<'_>, emissions: &CudaEmissions<F>) -> Result<Self> {
        emissions.check_size()?;
        let dimensions @ [utterances, frames, classes] = emissions.shape.dimensions();
        let (mut workspace, mut staging) = (Workspace::default(), Staging::default());
        let kind = match criterion.supervision {
            Supervision::Graphs(graphs) if graphs.token_chains().is_none() => Kind::Graphs(
                Graphs::new(graphs, criterion, emissions, &mut staging, &mut workspace)?,
            ),
            _ => Kind::Chains(Chains::new(criterion, emissions, &mut staging, &mut workspace)?),
        };
        let lengths = staging.lengths(criterion.lengths, &emissions.shape);
        let masks_per_utterance =
            if criterion.options.gradient { classes.div_ceil(CLASSES_PER_MASK) } else { 0 };
        let parts = Parts {
            utterances: workspace.reserve(utterances),
            summaries: workspace.reserve(utterances * frames * size_of::<Summary<F>>()),
            masks: workspace.reserve(utterances * masks_per_utterance),
            masks_per_utterance,
            totals: workspace.reserve(utterances),
            finished: workspace.reserve(1),
            work: workspace.reserve(match &kind {
                Kind::Chains(chains) => chains.work_bytes,
                Kind::Graphs(graphs) => graphs.work_bytes,
            }),
        };
        let words = staging.into_words();
        let part = workspace.reserve(words.len());
        Ok(Self {
            dimensions,
            stored: emissions.stored,
            options: criterion.options,
            reduction: criterion.reduction,
            zero_infinity: criterion.zero_infinity,
            staged: (words, part),
            lengths,
            kind,
            parts,
            bytes: workspace.bytes(),
            score: PhantomData,
        })
    }

    /// The size of the workspace, which must be aligned to 16 bytes.
    pub fn workspace_bytes(&self) -> usize {
        self.bytes
    }

    /// Queues the losses on the stream of `emissions`, which must have the planned shape and type.
    ///
    /// # Safety
    /// On the GPU that this was planned for, `workspace` must be the address of a workspace, and
    /// `losses` that of a buffer with an `F` for each loss. If `losses` is 0, they are not written.
    ///
    /// # Errors
    /// Fails if `emissions` do not have the planned shape and type, or if a copy or a launch fails.
    pub unsafe fn forward(
        &self,
        emissions: &CudaEmissions<F>,
        workspace: u64,
        losses: u64,
    ) -> Result<()> {
        self.check(emissions)?;
        let [utterances, frames, _] = self.dimensions;
        let blocks = utterances * (1 + frames.div_ceil(PREPARE_FRAMES));
        // SAFETY: the caller guarantees that the addresses are valid, and the parts were reserved
        // for these jobs.
        unsafe {
            let (workspace, (words, part)) = (Address::foreign(workspace), &self.staged);
            let forward = Forward {
                emissions,
                workspace,
                staged: part.within(workspace),
                lengths: self.lengths,
                prepare_grid: Grid::new(blocks as u32, PREPARE_THREADS),
            };
            emissions.gpu.upload(words, forward.staged)?;
            let step =
                StepJob { losses: Address::foreign(losses), ..self.job(emissions, workspace) };
            match &self.kind {
                Kind::Chains(chains) => chains.queue(step, &forward),
                Kind::Graphs(graphs) => graphs.queue(step, &forward),
            }
        }
    }

    /// Queues the gradient of the sum of each loss times its weight.
    ///
    /// # Safety
    /// `emissions` and the workspace must hold what the forward pass left, and their stream must
    /// follow that pass. On their GPU, `weights` must be the address of an `F` for each loss,
    /// `weight_stride` apart, and `gradient` that of a buffer for a dense array of the type and the
    /// shape of the scores.
    ///
    /// # Errors
    /// Fails if the step was planned without a gradient, if `emissions` do not have the planned
    /// shape and type, or if the launch fails.
    pub unsafe fn backward(
        &self,
        emissions: &CudaEmissions<F>,
        workspace: u64,
        (weights, weight_stride): (u64, usize),
        layout: Layout,
        gradient: u64,
    ) -> Result<()> {
        if !self.options.gradient {
            return Err(ScoreError::NoGradient.into());
        }
        self.check(emissions)?;
        let [utterances, frames, classes] = self.dimensions;
        let strides = match layout {
            Layout::BatchFirst => [frames * classes, classes],
            Layout::TimeFirst => [classes, utterances * classes],
        };
        let occupancies = match &self.kind {
            Kind::Chains(chains) => chains.recorded_slots,
            Kind::Graphs(_) => 0,
        };
        let grid = Grid {
            blocks: (utterances * frames).div_ceil(GRADIENT_WARPS) as u32,
            threads: (GRADIENT_WARPS * WARP) as u32,
            shared_bytes: (GRADIENT_WARPS * occupancies * size_of::<f32>()) as u32,
        };
        // SAFETY: the caller guarantees that the addresses are valid.
        unsafe {
            let step = self.job(emissions, Address::foreign(workspace));
            let job = GradientJob {
                step: StepJob { shared_bytes: grid.shared_bytes, ..step },
                weights: Address::foreign(weights),
                weight_stride: if self.reduction == Reduction::None {
                    weight_stride as u64
                } else {
                    0
                },
                gradient: Address::foreign(gradient),
                strides: strides.map(|stride| stride as u64),
            };
            Ok(emissions.gpu.launch(&GRADIENTS[self.stored as usize], grid, &job)?)
        }
    }

    fn check(&self, emissions: &CudaEmissions<F>) -> Result<(), ScoreError> {
        match (emissions.shape.dimensions(), emissions.stored) == (self.dimensions, self.stored) {
            true => Ok(()),
            false => Err(ScoreError::OtherScores),
        }
    }

    fn job(&self, emissions: &CudaEmissions<F>, workspace: Address<u8>) -> StepJob {
        let parts = &self.parts;
        StepJob {
            scores: emissions.job(),
            utterances: parts.utterances.within(workspace),
            summaries: parts.summaries.within(workspace),
            masks: parts.masks.within(workspace),
            totals: parts.totals.within(workspace),
            finished: parts.finished.within(workspace),
            work: parts.work.within(workspace),
            losses: Address::default(),
            masks_per_utterance: parts.masks_per_utterance as u32,
            reduction: self.reduction as u32,
            logits: self.options.logits.into(),
            gradient: self.options.gradient.into(),
            zero_infinity: self.zero_infinity.into(),
            shared_bytes: 0,
        }
    }
}

impl StepJob {
    /// The grid of finish.cu, which reduces even an empty batch.
    fn finish_grid(&self, utterances: usize, threads: u32) -> Grid {
        let blocks = utterances.max((self.reduction != Reduction::None as u32).into());
        Grid { blocks: blocks as u32, threads, shared_bytes: self.shared_bytes }
    }
}
