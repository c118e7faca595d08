//! Launches the kernel of table.cu. table.cuh explains the structs.

use std::sync::Arc;

use cudarc::driver::DeviceRepr;

use super::{CudaEmissions, UploadedPlans};
use crate::Result;
use crate::cuda::{Address, Buffer, Kernel};
use crate::score::batch::Batch;
use crate::score::sweep::segment_len;
use crate::score::{Float, ScoreError};

const FILL: Kernel = Kernel { ptx: include_str!("table.ptx"), name: "table_fill" };
const WARP: usize = 32;
const MAX_THREADS: usize = 512;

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
struct Frame {
    peak: f64,
    log_sum: f64,
    best_class: u64,
}

/// `Table` of table.cuh.
#[repr(C)]
pub(in crate::score) struct TableJob {
    scores: Address<u8>,
    strides: [u64; 3],
    utterances: Address<Utterance>,
    words: Address<u32>,
    values: Address<f64>,
    frames: Address<Frame>,
    wildcard_penalty: f64,
    count: u32,
    padded_frames: u32,
    classes: u32,
    is_double: u16,
    logits: u16,
}

// SAFETY: this and the next two are `repr(C)` plain data.
unsafe impl DeviceRepr for Utterance {}
// SAFETY: as above.
unsafe impl DeviceRepr for Frame {}
// SAFETY: as above.
unsafe impl DeviceRepr for TableJob {}

/// The normalised score of each column at each frame, with the plans that give them meaning.
pub(in crate::score) struct Table {
    utterances: Buffer<Utterance>,
    plans: Arc<UploadedPlans>,
    values: Buffer<f64>,
    frames: Buffer<Frame>,
    logits: bool,
    wildcard_penalty: f64,
    /// The size of the work area of all utterances together.
    pub(in crate::score) work_bytes: usize,
    /// For a kernel with a block for each utterance.
    pub(in crate::score) threads: u32,
}

impl Table {
    /// The threads in a block of a kernel that has a warp for each frame.
    pub(in crate::score) const FRAME_THREADS: u32 = 256;

    /// Queues the filling. `plans` must be those of `batch`, on the stream of `emissions`.
    pub(in crate::score) fn queue<F: Float>(
        batch: &Batch<'_>,
        plans: Arc<UploadedPlans>,
        emissions: &CudaEmissions<F>,
        logits: bool,
        wildcard_penalty: f64,
    ) -> Result<Self> {
        let shape = &emissions.shape;
        let rows = shape.lengths.len().saturating_mul(shape.frames.max(1));
        if rows.max(shape.classes) > i32::MAX as usize {
            return Err(ScoreError::TooLargeForGpu.into());
        }
        let (mut values, mut all_frames, mut work_bytes, mut threads) = (0, 0, 0, WARP);
        let mut utterances = Vec::with_capacity(shape.lengths.len());
        for (utterance, &frames) in shape.lengths.iter().enumerate() {
            let (plan, columns, needs) = plans.graphs[batch.graph_of(utterance)];
            let segment_len = segment_len(frames, needs.row, needs.record);
            utterances.push(Utterance {
                first_value: values as u64,
                first_frame: all_frames as u64,
                first_work: work_bytes as u64,
                plan: plan as u64,
                frames: frames as u32,
                segment_len: segment_len as u32,
                columns: columns as u32,
                invalid: 0,
            });
            // A checkpoint before each segment and after the last, and two rows to work in.
            let rows = frames.div_ceil(segment_len) + 3;
            work_bytes += (rows * needs.row + segment_len * needs.record).next_multiple_of(16);
            values += frames * columns;
            all_frames += frames;
            threads = threads.max(needs.threads);
        }

        let gpu = &emissions.gpu;
        // SAFETY: the kernel writes each value and frame, whose counts come from the utterances that
        // it is given. The labels have been checked against the classes.
        unsafe {
            let table = Self {
                utterances: Buffer::upload(gpu, &utterances)?,
                plans,
                values: Buffer::uninit(gpu, values)?,
                frames: Buffer::uninit(gpu, all_frames)?,
                logits,
                wildcard_penalty,
                work_bytes,
                threads: threads.next_multiple_of(WARP).min(MAX_THREADS) as u32,
            };
            let job = table.job(emissions);
            gpu.launch(&FILL, job.frame_blocks(), Self::FRAME_THREADS, &job)?;
            Ok(table)
        }
    }

    /// `emissions` must have the shape that this table was made for.
    pub(in crate::score) fn job<F: Float>(&self, emissions: &CudaEmissions<F>) -> TableJob {
        TableJob {
            // SAFETY: whoever made the view vouched for it.
            scores: unsafe { Address::foreign(emissions.address) },
            strides: emissions.strides.map(|stride| stride as u64),
            utterances: self.utterances.address(),
            words: self.plans.words.address(),
            values: self.values.address(),
            frames: self.frames.address(),
            wildcard_penalty: self.wildcard_penalty,
            count: self.utterances.len() as u32,
            padded_frames: emissions.shape.frames as u32,
            classes: emissions.shape.classes as u32,
            is_double: (size_of::<F>() == size_of::<f64>()).into(),
            logits: self.logits.into(),
        }
    }
}

impl TableJob {
    pub(in crate::score) fn utterance_blocks(&self) -> u32 {
        self.count
    }

    /// The blocks that give a warp to each frame, padding included.
    pub(in crate::score) fn frame_blocks(&self) -> u32 {
        (self.count * self.padded_frames).div_ceil(Table::FRAME_THREADS / WARP as u32)
    }
}
