//! Launches the forward pass for token chains. chain.cuh explains the structs.

use std::sync::Arc;

use super::scratch::{self, DOUBLE, Trellis};
use super::staging::{IntegersJob, Located, Staging};
use super::{FINISH, Forward, PREPARE, StepJob};
use crate::cuda::{Address, DeviceRepr, Grid, Kernel, Module, module};
use crate::fsa::{DeviceArrays, GraphAddresses, Storage, TopologyRule};
use crate::score::CudaEmissions;
use crate::score::ctc::criterion::{Criterion, Supervision};
use crate::score::ctc::unchecked::UncheckedTargets;
use crate::score::score_type::ScoreType;
use crate::score::trellis::cuda::{MAX_THREADS, Part, Workspace, utterance_threads};
use crate::score::trellis::emissions::Shape;
use crate::{Float, Label, Result, TokenIds, Topology, WILDCARD};

static CHAIN: Module = module!("score_ctc_chain");
const PREPARE_CHAINS: Kernel = PREPARE.kernel("prepare_chains");
const FINISH_CHAINS: Kernel = FINISH.kernel("finish_chains");
/// By [`ScoreType`].
const RECURSIONS: [Kernel; 3] = [
    CHAIN.kernel("chain_loss_f32"),
    CHAIN.kernel("chain_loss_f16"),
    CHAIN.kernel("chain_loss_bf16"),
];

/// `MANY_SLOTS` of chain.cu.
const MANY_SLOTS: usize = 4;
/// The size of `Exchange` of chain.cu.
const EXCHANGE_BYTES: usize = 2 * (1 + MAX_THREADS) * scratch::SINGLE;
/// `ChainPlan::BYTES_PER_SLOT`.
const PLAN_BYTES: usize = 32;
/// The alphas and the betas of a slot at one frame.
const RECORD_BYTES: usize = 4 * scratch::SINGLE;
/// chain.cu keeps the records of all frames. If the mean utterance would need more than this, the
/// batch goes to the `f64` kernel, which keeps checkpoints.
const MAX_RECORD_BYTES: usize = 128 << 20;
/// The shared memory of the `f64` kernel where it is only the fallback, and mostly returns at once.
const FALLBACK_SHARED_BYTES: usize = 32 << 10;
const SLOT: Trellis = Trellis { cells: 2, emitters: 2, columns: 1 };

type ChainFrame = [u32; 4];

#[derive(Clone, Copy)]
#[repr(u32)]
enum Form {
    Joined,
    Padded,
    Graphs,
}

#[repr(C)]
struct TargetsJob {
    ids: IntegersJob,
    lengths: IntegersJob,
    graphs: GraphAddresses,
    size: u64,
    count: u32,
    form: Form,
    blank: Label,
    rule: TopologyRule,
}

#[repr(C)]
struct ChainJob {
    step: StepJob,
    lengths: IntegersJob,
    targets: TargetsJob,
    frames: Address<ChainFrame>,
    bytes_per_slot: u64,
    bytes_per_utterance: u64,
    segment_len: u64,
}

// SAFETY: it is `repr(C)` plain data.
unsafe impl DeviceRepr for ChainJob {}

/// The location of the targets.
struct Targets {
    ids: Located,
    lengths: Located,
    graphs: Option<Arc<DeviceArrays>>,
    size: usize,
    count: usize,
    form: Form,
    blank: Label,
    topology: Topology,
}

/// Upper bounds on the slots of a batch. A target has one more than its tokens or its frames.
struct Slots {
    most: usize,
    total: usize,
}

pub(super) struct Chains {
    targets: Targets,
    frames: Part<ChainFrame>,
    bytes_per_slot: usize,
    bytes_per_utterance: usize,
    segment_len: usize,
    pub(super) work_bytes: usize,
    most_slots: usize,
    /// The most slots that chain.cu takes in one utterance, or 0 if it does not run.
    pub(super) recorded_slots: usize,
}

impl Chains {
    pub(super) fn new<F: Float>(
        criterion: &Criterion<'_>,
        emissions: &CudaEmissions<F>,
        staging: &mut Staging,
        workspace: &mut Workspace,
    ) -> Result<Self> {
        let shape = &emissions.shape;
        let (targets, slots) = match criterion.supervision {
            Supervision::Unchecked(targets) => Targets::unchecked(&targets, shape, staging),
            Supervision::Targets(ids) => {
                (Targets::staged(ids, Topology::Standard, staging), checked(ids, criterion, shape)?)
            }
            Supervision::Graphs(graphs) => {
                let (topology, ids) = graphs.token_chains().expect("the caller found chains");
                let targets = match &graphs.storage {
                    Storage::Cuda(arrays) if graphs.device() == emissions.gpu.device() => {
                        Targets::in_graphs(arrays.clone(), ids, topology)
                    }
                    _ => Targets::staged(ids, topology, staging),
                };
                (targets, checked(ids, criterion, shape)?)
            }
        };

        let ([utterances, frames, classes], gradient) =
            (shape.dimensions(), criterion.options.gradient);
        let mean_slots = slots.total.div_ceil(utterances.max(1));
        let record_bytes = if gradient { frames * RECORD_BYTES } else { 0 };
        let is_single = emissions.stored != ScoreType::F64
            && record_bytes.saturating_mul(mean_slots) <= MAX_RECORD_BYTES;
        let segment_len = match gradient && !is_single {
            true => SLOT.segment_len(frames, DOUBLE * mean_slots),
            false => Trellis::shortest_segment_len(frames),
        };
        // A target has no more columns than slots, nor than the classes and the wildcard.
        let column_bytes = if gradient { Workspace::aligned(frames * size_of::<F>()) } else { 0 };
        let (slot_posteriors, bytes_per_utterance) = if mean_slots <= classes {
            (column_bytes, 0)
        } else {
            (0, column_bytes * (classes + 1))
        };
        // The fallback overwrites the records.
        let double_bytes = slot_posteriors + SLOT.scratch_bytes(frames, segment_len, DOUBLE);
        let bytes_per_slot =
            PLAN_BYTES + double_bytes.max(if is_single { record_bytes } else { 0 });
        Ok(Self {
            targets,
            frames: workspace.reserve(if size_of::<F>() == 4 { utterances * frames } else { 0 }),
            bytes_per_slot,
            bytes_per_utterance,
            segment_len,
            work_bytes: (slots.total.saturating_mul(bytes_per_slot))
                .saturating_add(utterances.saturating_mul(bytes_per_utterance)),
            most_slots: slots.most,
            recorded_slots: if is_single { slots.most.min(MAX_THREADS * MANY_SLOTS) } else { 0 },
        })
    }

    /// # Safety
    /// `step` and `forward` must describe the workspace that this was planned in.
    pub(super) unsafe fn queue<F: Float>(
        &self,
        step: StepJob,
        forward: &Forward<'_, F>,
    ) -> Result<()> {
        let (gpu, utterances) = (&forward.emissions.gpu, forward.emissions.shape.lengths.len());
        let max_shared =
            if self.recorded_slots > 0 { FALLBACK_SHARED_BYTES } else { gpu.max_shared_bytes() };
        let cells = SLOT.cells * self.most_slots;
        let job = ChainJob {
            step: StepJob { shared_bytes: max_shared.min(2 * cells * DOUBLE) as u32, ..step },
            lengths: forward.lengths.job(forward.staged),
            targets: self.targets.job(forward.staged),
            frames: self.frames.within(forward.workspace),
            bytes_per_slot: self.bytes_per_slot as u64,
            bytes_per_utterance: self.bytes_per_utterance as u64,
            segment_len: self.segment_len as u64,
        };
        // SAFETY: the caller guarantees that the workspace is valid, and the graphs are kept alive
        // below.
        unsafe {
            self.targets.graphs.iter().try_for_each(|graphs| gpu.follow(&graphs.written))?;
            gpu.launch(&PREPARE_CHAINS, forward.prepare_grid, &job)?;
            if let Some(graphs) = &self.targets.graphs {
                gpu.keep_until_done(graphs.clone())?;
            }
            if self.recorded_slots > 0 {
                let grid = Grid {
                    blocks: utterances as u32 * (1 + job.step.gradient),
                    threads: utterance_threads(self.most_slots),
                    shared_bytes: EXCHANGE_BYTES as u32,
                };
                gpu.launch(&RECURSIONS[forward.emissions.stored as usize], grid, &job)?;
            }
            let grid = job.step.finish_grid(utterances, scratch::threads(cells));
            Ok(gpu.launch(&FINISH_CHAINS, grid, &job)?)
        }
    }
}

/// Checks the labels of targets that the host holds, if `criterion` asks for that.
fn checked(targets: &TokenIds, criterion: &Criterion<'_>, shape: &Shape) -> Result<Slots> {
    if criterion.validates() {
        for (utterance, target) in targets.iter().enumerate() {
            let classes = target.iter().copied().filter(|&token| token != WILDCARD);
            shape.check_class(utterance, classes.fold(targets.blank(), Label::max))?;
        }
    }
    Ok(Slots::of(targets.iter().map(<[Label]>::len).cycle(), shape))
}

impl Slots {
    /// `lengths` has at least one value for each utterance.
    fn of(lengths: impl Iterator<Item = usize>, shape: &Shape) -> Self {
        let slots = lengths.take(shape.lengths.len()).map(|length| length.min(shape.frames) + 1);
        slots.fold(Self { most: 1, total: 0 }, |Self { most, total }, slots| Self {
            most: most.max(slots),
            total: total + slots,
        })
    }
}

impl Targets {
    fn staged(targets: &TokenIds, topology: Topology, staging: &mut Staging) -> Self {
        Self {
            ids: staging.push(targets.flat().iter().copied()),
            lengths: staging.push(targets.iter().map(|target| target.len() as u32)),
            graphs: None,
            size: targets.flat().len(),
            count: targets.len(),
            form: Form::Joined,
            blank: targets.blank(),
            topology,
        }
    }

    fn in_graphs(graphs: Arc<DeviceArrays>, targets: &TokenIds, topology: Topology) -> Self {
        Self {
            ids: Located::Nowhere,
            lengths: Located::Nowhere,
            graphs: Some(graphs),
            size: targets.flat().len(),
            count: targets.len(),
            form: Form::Graphs,
            blank: targets.blank(),
            topology,
        }
    }

    fn unchecked(
        targets: &UncheckedTargets<'_>,
        shape: &Shape,
        staging: &mut Staging,
    ) -> (Self, Slots) {
        let (size, count) = (targets.width.unwrap_or(targets.ids.len()), targets.lengths.len());
        let mut slots = match targets.lengths.on_host() {
            Ok(lengths) => {
                Slots::of(lengths.iter().map(|&length| length.try_into().unwrap_or(0)), shape)
            }
            Err(_) => Slots::of(std::iter::repeat(size), shape),
        };
        // Only a target that is within the bounds of the ids needs memory.
        slots.most = slots.most.min(size + 1);
        slots.total = slots.total.min(targets.ids.len() + count);
        let located = Self {
            ids: staging.locate(targets.ids),
            lengths: staging.locate(targets.lengths),
            graphs: None,
            size,
            count,
            form: if targets.width.is_some() { Form::Padded } else { Form::Joined },
            blank: targets.blank,
            topology: Topology::Standard,
        };
        (located, slots)
    }

    fn job(&self, staged: Address<u32>) -> TargetsJob {
        TargetsJob {
            ids: self.ids.job(staged),
            lengths: self.lengths.job(staged),
            graphs: self.graphs.as_deref().map(DeviceArrays::addresses).unwrap_or_default(),
            size: self.size as u64,
            count: self.count as u32,
            form: self.form,
            blank: self.blank,
            rule: self.topology.rule(),
        }
    }
}
