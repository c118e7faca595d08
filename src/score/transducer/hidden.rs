//! The hidden layer of a joiner, for some nodes: the activation of the sum of a row of the encoder
//! and one of the predictor, with dropout. The caller does the matrix products around it.

use super::cpu::hidden::Hidden;
use super::layer::Layer;
use crate::Result;
use crate::cuda::{DeviceRepr, Module, module};
use crate::score::queue::{
    Queue, block_for_each, count, input, kernel, output, warp_for_each, with_types,
};
use crate::score::score_type::ScoreType;
use crate::simd::float::Real;
use crate::simd::stored::Stored;

static MODULE: Module = module!("score_transducer_hidden");

/// Both ways through the layer. A node is a position in utterances × frames × (symbols + 1).
#[derive(Debug)]
#[repr(C)]
#[allow(missing_docs, reason = "the names say it")]
pub struct HiddenJob {
    pub layer: Layer,
    /// One `i64`. Dropout depends only on it, the node and the unit.
    pub seed: u64,
    /// Reals: the encoder's output, and the predictor's.
    pub inputs: [u64; 2],
    pub rows: usize,
    /// That of each row, in `i64` and in rising order.
    pub nodes: u64,
    /// The rows, or their gradient, in the stored type.
    pub hidden: u64,
    /// For the way back, an `i64` for each node. Among the nodes of the rows, it grows by one at
    /// each, and nowhere else.
    pub ranks: u64,
    /// Reals: the gradients of the inputs.
    pub gradients: [u64; 2],
}

// SAFETY: it has the layout of the struct of its name in hidden.cu.
unsafe impl DeviceRepr for HiddenJob {}

#[allow(
    clippy::missing_errors_doc,
    reason = "each fails on a CUDA error, or on a size past a GPU's"
)]
#[allow(clippy::missing_safety_doc, reason = "the module `kernels` says it for all")]
#[allow(clippy::undocumented_unsafe_blocks, reason = "as above")]
impl HiddenJob {
    /// Writes the rows.
    pub unsafe fn write(&self, queue: Queue, stored: ScoreType) -> Result<()> {
        let Some(gpu) = queue.0 else { return unsafe { with_types!(stored, self.write_on_cpu()) } };
        count(self.layer.input_rows()[0] * self.layer.width)?;
        Ok(unsafe {
            gpu.launch(kernel!(MODULE, "hidden_rows", stored), warp_for_each(self.rows)?, self)
        }?)
    }

    /// Adds to the gradients of the inputs, in the order of the rows. It may overwrite `hidden`.
    pub unsafe fn add_gradients(&self, queue: Queue, stored: ScoreType) -> Result<()> {
        let Some(gpu) = queue.0 else { return unsafe { with_types!(stored, self.add_on_cpu()) } };
        let blocks =
            block_for_each(if self.rows == 0 { 0 } else { self.layer.input_rows().iter().sum() })?;
        Ok(unsafe { gpu.launch(kernel!(MODULE, "hidden_gradient", stored), blocks, self) }?)
    }

    unsafe fn on_cpu<'a, F, T>(&self) -> (Hidden<'a, F>, &'a mut [T]) {
        let Self { layer, rows, .. } = *self;
        unsafe {
            let inputs =
                [0, 1].map(|side| input(self.inputs[side], layer.input_rows()[side] * layer.units));
            let seed = input(self.seed, 1).first().copied().unwrap_or(0);
            (
                Hidden { layer, seed, inputs, nodes: input(self.nodes, rows) },
                output(self.hidden, rows * layer.units),
            )
        }
    }

    unsafe fn write_on_cpu<F: Real, T: Stored<F>>(&self) -> Result<()> {
        let (hidden, rows) = unsafe { self.on_cpu::<F, T>() };
        hidden.write(rows)
    }

    unsafe fn add_on_cpu<F: Real, T: Stored<F>>(&self) -> Result<()> {
        let (hidden, of_rows) = unsafe { self.on_cpu::<F, T>() };
        let gradients =
            [0, 1].map(|side| unsafe { output(self.gradients[side], hidden.inputs[side].len()) });
        hidden.add_gradients(of_rows, gradients)
    }
}
