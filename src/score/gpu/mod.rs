//! Scores on a GPU, and the table of them that the kernels of loss and alignment start from.

mod plans;
mod table;

use std::marker::PhantomData;

pub(super) use plans::{Needs, UploadedPlans, Words};
pub(super) use table::{Table, TableJob};

use super::align::align_on_gpu;
use super::emissions::Shape;
use super::{AlignOptions, Alignment, CudaLoss, Emissions, Float, LossOptions, ScoreError};
use crate::cuda::{Buffer, Gpu};
use crate::{Device, FsaVec, Result};

/// [`Emissions`] in memory that another library, such as PyTorch, holds on a GPU.
///
/// All work on them is queued on the caller's stream. The graphs may lie on any device.
#[derive(Clone)]
pub struct CudaEmissions<F> {
    pub(super) gpu: Gpu,
    address: u64,
    pub(super) shape: Shape,
    strides: [usize; 3],
    score: PhantomData<F>,
}

impl<F: Float> CudaEmissions<F> {
    /// Views the array at `address`, whose axes of utterances, frames and classes have `strides`,
    /// counted in scores.
    ///
    /// # Safety
    /// The array must lie on `device`, and stay there until the work on it is done. `stream` must be
    /// 0 or a `CUstream` of the device's primary context that outlives this view, its losses and
    /// the graphs that are scored on it.
    pub unsafe fn new(
        device: Device,
        stream: usize,
        address: u64,
        shape: [usize; 3],
        strides: [usize; 3],
    ) -> Result<Self> {
        let Device::Cuda(ordinal) = device else { return Err(ScoreError::NotCuda(device).into()) };
        // SAFETY: the caller vouches for the stream.
        let gpu = unsafe { Gpu::get(ordinal)?.on_stream(stream) };
        Ok(Self { gpu, address, shape: Shape::new(shape)?, strides, score: PhantomData })
    }

    /// Cuts each utterance to its length.
    pub fn with_lengths(mut self, lengths: &[usize]) -> Result<Self> {
        self.shape.shorten(lengths)?;
        Ok(self)
    }

    /// Queues the [`loss`](crate::loss) of each utterance, and does not wait for it. The first call
    /// for a batch of graphs orders their arcs on the host and uploads them, and they then stay there.
    ///
    /// # Safety
    /// `values` must be the address on this GPU of room for an `F` for each utterance.
    pub unsafe fn loss(
        &self,
        graphs: &FsaVec,
        options: LossOptions,
        values: u64,
    ) -> Result<CudaLoss<F>> {
        // SAFETY: the caller vouches for the room.
        unsafe { CudaLoss::queue(graphs, self, options, values) }
    }

    /// As [`align`](crate::align). It waits for the stream, and copies only the paths to the host.
    pub fn align(&self, graphs: &FsaVec, options: AlignOptions) -> Result<Vec<Alignment>> {
        align_on_gpu(graphs, self, options)
    }
}

/// A copy of host scores on a GPU.
pub(super) struct UploadedScores<F> {
    pub(super) view: CudaEmissions<F>,
    _scores: Buffer<F>,
}

impl<F: Float> UploadedScores<F> {
    pub(super) fn new(ordinal: usize, emissions: &Emissions<'_, F>) -> Result<Self> {
        let gpu = Gpu::get(ordinal)?;
        let [_, frames, classes] = emissions.shape();
        let (mut dense, mut scratch) = (Vec::with_capacity(emissions.shape.size()), Vec::new());
        for (utterance, &length) in emissions.lengths().iter().enumerate() {
            (0..length)
                .for_each(|frame| dense.extend(emissions.frame(utterance, frame, &mut scratch)));
            dense.resize((utterance + 1) * frames * classes, F::default());
        }
        let scores = Buffer::upload(gpu, &dense)?;
        let view = CudaEmissions {
            gpu: *gpu,
            address: scores.address().get(),
            shape: emissions.shape.clone(),
            strides: [frames * classes, classes, 1],
            score: PhantomData,
        };
        Ok(Self { view, _scores: scores })
    }
}
