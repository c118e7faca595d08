//! Launches the kernels of loss.cu, which explains the jobs.

use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::DeviceRepr;

use super::LossOptions;
use super::network::{Network, Term};
use crate::cuda::{Address, Buffer, Gpu, Kernel};
use crate::score::batch::{Batch, Kind, Plan};
use crate::score::emissions::Shape;
use crate::score::gpu::{Needs, Table, TableJob, UploadedPlans, UploadedScores, Words};
use crate::score::levels::Groups;
use crate::score::scaled::split_log;
use crate::score::{CudaEmissions, Emissions, Float, Layout, ScoreError};
use crate::{FsaVec, Result};

const PTX: &str = include_str!("loss.ptx");
const CHAINS: Kernel = Kernel { ptx: PTX, name: "loss_of_chains" };
const GRAPHS: Kernel = Kernel { ptx: PTX, name: "loss_of_graphs" };
const GRADIENT: Kernel = Kernel { ptx: PTX, name: "loss_gradient" };

/// A mantissa and an exponent.
#[repr(C)]
struct Scaled(f64, f64);

#[repr(C)]
struct LossJob {
    table: TableJob,
    weights: Address<Scaled>,
    work: Address<u8>,
    totals: Address<f64>,
    losses: Address<u8>,
    goes_back: u64,
}

#[repr(C)]
struct GradientJob {
    table: TableJob,
    totals: Address<f64>,
    weights: Address<u8>,
    gradient: Address<u8>,
    time_first: u64,
}

// SAFETY: this and the next two are `repr(C)` plain data.
unsafe impl DeviceRepr for Scaled {}
// SAFETY: as above.
unsafe impl DeviceRepr for LossJob {}
// SAFETY: as above.
unsafe impl DeviceRepr for GradientJob {}

/// What the gradient of [`CudaEmissions::loss`] needs. It lies on the GPU.
pub struct CudaLoss<F> {
    table: Table,
    totals: Buffer<f64>,
    shape: Shape,
    has_posteriors: bool,
    score: PhantomData<F>,
}

impl<F: Float> CudaLoss<F> {
    /// # Safety
    /// `losses` must be 0, or the address on the GPU of room for an `F` for each utterance.
    pub(in crate::score) unsafe fn queue(
        graphs: &FsaVec,
        emissions: &CudaEmissions<F>,
        options: LossOptions,
        losses: u64,
    ) -> Result<Self> {
        let batch = Batch::new(graphs, &emissions.shape)?;
        let (gpu, classes) = (&emissions.gpu, emissions.shape.classes);
        let fits = |last: &Networks| last.gpu == *gpu && last.classes == classes;
        let networks = graphs.memoized(fits, || Networks::upload(&batch, gpu, classes))?;
        let table = Table::queue(&batch, networks.plans.clone(), emissions, options.logits, 0.0)?;
        let kernel = if graphs.token_chains().is_some() { &CHAINS } else { &GRAPHS };
        // SAFETY: the kernel writes each total, and writes its work area before reading it. That has
        // the size that `describe` announced, and the caller vouches for `losses`.
        unsafe {
            let work = Buffer::uninit(gpu, table.work_bytes)?;
            let totals = Buffer::uninit(gpu, emissions.shape.lengths.len())?;
            let job = LossJob {
                table: table.job(emissions),
                weights: networks.weights.address(),
                work: work.address(),
                totals: totals.address(),
                losses: Address::foreign(losses),
                goes_back: options.gradient.into(),
            };
            gpu.launch(kernel, job.table.utterance_blocks(), table.threads, &job)?;
            let (shape, has_posteriors) = (emissions.shape.clone(), options.gradient);
            Ok(Self { table, totals, shape, has_posteriors, score: PhantomData })
        }
    }

    /// Queues the gradient of the sum of each loss times its weight, and does not wait for it.
    ///
    /// # Safety
    /// `emissions` must be those that were scored, on the same stream. On their GPU, `weights` must be
    /// the address of an `F` for each utterance, and `gradient` that of room for a dense array of as
    /// many `F` as they have, padding included.
    pub unsafe fn write_gradient(
        &self,
        emissions: &CudaEmissions<F>,
        weights: u64,
        layout: Layout,
        gradient: u64,
    ) -> Result<()> {
        if !self.has_posteriors {
            return Err(ScoreError::NoGradient.into());
        }
        if emissions.shape != self.shape {
            return Err(ScoreError::OtherScores.into());
        }
        // SAFETY: the caller vouches for the addresses.
        unsafe {
            let job = GradientJob {
                table: self.table.job(emissions),
                totals: self.totals.address(),
                weights: Address::foreign(weights),
                gradient: Address::foreign(gradient),
                time_first: (layout == Layout::TimeFirst).into(),
            };
            Ok(emissions.gpu.launch(
                &GRADIENT,
                job.table.frame_blocks(),
                Table::FRAME_THREADS,
                &job,
            )?)
        }
    }
}

/// What the kernels need of a batch of graphs, on one stream, for scores of `classes`.
struct Networks {
    gpu: Gpu,
    classes: usize,
    plans: Arc<UploadedPlans>,
    weights: Buffer<Scaled>,
}

impl Networks {
    fn upload(batch: &Batch<'_>, gpu: &Gpu, classes: usize) -> Result<Self> {
        let mut weights = Vec::new();
        let plans = batch.plans(&[], Network::new)?;
        let plans =
            UploadedPlans::new(gpu, &plans, |plan, words| describe(plan, words, &mut weights))?;
        Ok(Self {
            gpu: *gpu,
            classes,
            plans: plans.into(),
            weights: Buffer::upload(gpu, &weights)?,
        })
    }
}

/// Pushes the arrays that `ForwardBackward` and its trellis read.
fn describe(plan: &Plan<Network>, words: &mut Words, weights: &mut Vec<Scaled>) -> Needs {
    let (len, emitter_columns) = match &plan.kind {
        Kind::Chain(chain) => {
            let columns = words.push_chain(chain);
            (columns.len(), columns)
        }
        Kind::General(network) => {
            words.push(network.node_columns.iter().copied());
            words.push(network.level_starts.iter().copied());
            let mut push_terms = |starts: &[u32], terms: &[Term]| {
                words.push(starts.iter().copied());
                words.push(terms.iter().map(|term| term.source));
                words.push([weights.len() as u32]);
                let split = terms.iter().map(|term| split_log(term.score.into()));
                weights.extend(split.map(|(mantissa, exponent)| Scaled(mantissa, exponent)));
            };
            push_terms(&network.forward.starts, &network.forward.values);
            push_terms(&network.backward.starts, &network.backward.values);
            push_terms(&[], &network.finals);
            (network.forward.len(), network.node_columns.clone())
        }
    };
    let emitters = Groups::new(plan.columns.len(), emitter_columns.iter().copied().zip(0..));
    words.push(emitters.starts);
    words.push(emitters.values);
    let row = len * size_of::<Scaled>();
    Needs { threads: len, row, record: row + plan.columns.len() * size_of::<Scaled>() }
}

/// The loss of host scores against graphs on a GPU.
pub(super) struct Uploaded<F> {
    scores: UploadedScores<F>,
    loss: CudaLoss<F>,
}

impl<F: Float> Uploaded<F> {
    pub(super) fn run(
        ordinal: usize,
        graphs: &FsaVec,
        emissions: &Emissions<'_, F>,
        options: LossOptions,
    ) -> Result<(Vec<f64>, Self)> {
        let scores = UploadedScores::new(ordinal, emissions)?;
        // SAFETY: no room is named.
        let loss = unsafe { CudaLoss::queue(graphs, &scores.view, options, 0) }?;
        let totals = loss.totals.download(0..loss.totals.len())?;
        Ok((totals.into_iter().map(|total| 0.0 - total).collect(), Self { scores, loss }))
    }

    /// There must be a weight for each utterance.
    pub(super) fn gradient(&self, weights: &[F], layout: Layout) -> Result<Vec<F>> {
        let view = &self.scores.view;
        let weights = Buffer::upload(&view.gpu, weights)?;
        // SAFETY: both buffers have the sizes that are asked for, and the kernel fills the gradient.
        unsafe {
            let gradient = Buffer::uninit(&view.gpu, view.shape.size())?;
            self.loss.write_gradient(
                view,
                weights.address().get(),
                layout,
                gradient.address().get(),
            )?;
            Ok(gradient.download(0..gradient.len())?)
        }
    }
}
