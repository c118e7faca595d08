//! The one check of a caller's boundaries, symbols and ranges, on the device that holds them.

use super::batch::{Batch, Boundary, fault};
use super::cpu::check::Given;
use crate::cuda::{Address, DeviceRepr, Module, module};
use crate::score::queue::{Queue, block_for_each, count};
use crate::{Result, ScoreError};

static MODULE: Module = module!("score_transducer_check");

/// A tensor of `i32` or `i64`, with up to three axes. The default stands for none.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
#[allow(missing_docs, reason = "the names say it")]
pub struct IntegerTensor {
    pub address: u64,
    pub strides: [usize; 3],
    pub is_wide: u64,
}

impl IntegerTensor {
    /// The columns of a matrix from this one on.
    #[must_use]
    pub fn column(self, column: usize) -> Self {
        let bytes = if self.is_wide == 0 { size_of::<i32>() } else { size_of::<i64>() };
        Self { address: self.address + (column * self.strides[1] * bytes) as u64, ..self }
    }

    /// A function of the indices, unless there is no tensor.
    unsafe fn reader(self) -> Option<impl Fn([usize; 3]) -> i64> {
        (self.address != 0).then_some(move |indices: [usize; 3]| {
            let at = indices.iter().zip(self.strides).map(|(index, stride)| index * stride).sum();
            // SAFETY: the caller guarantees that the tensor is on the host, and has these indices.
            unsafe {
                match self.is_wide {
                    0 => (self.address as *const i32).add(at).read().into(),
                    _ => (self.address as *const i64).add(at).read(),
                }
            }
        })
    }
}

/// Writes a [`Batch`]. Symbols outside a boundary are padding, and may be anything.
#[derive(Debug)]
#[repr(C)]
#[allow(missing_docs, reason = "the names say it")]
pub struct CheckJob {
    pub batch: Batch,
    /// The first symbol and frame of each utterance, and then its last. The default is the whole grid.
    pub corners: [IntegerTensor; 4],
    pub symbols: IntegerTensor,
    /// Utterances × frames × `width`.
    pub ranges: IntegerTensor,
    pub width: usize,
    pub classes: usize,
    /// The blank if no target may hold it, and else -1.
    pub forbidden_symbol: i64,
    /// With 1, a valid boundary is replaced by the whole grid.
    pub keeps_whole_grids: u64,
}

// SAFETY: it has the layout of the struct of its name in check.cu.
unsafe impl DeviceRepr for CheckJob {}

impl CheckJob {
    /// Queues the check, and does not wait for it.
    ///
    /// # Safety
    /// See [the module](crate::kernels).
    ///
    /// # Errors
    /// Fails on a CUDA error, or if there are too many classes or nodes.
    pub unsafe fn run(&self, queue: Queue) -> Result<()> {
        let grids = self.batch.grids;
        count(self.classes.max(grids.symbols + 1 + grids.frames))?;
        // SAFETY: the caller guarantees what each of these needs.
        unsafe {
            if let Some(gpu) = queue.0 {
                let kernel = MODULE.kernel("check_targets");
                return Ok(gpu.launch(&kernel, block_for_each(grids.utterances)?, self)?);
            }
            let given = Given {
                corners: self.corners.map(|corner| corner.reader()),
                symbols: self.symbols.reader(),
                ranges: self.ranges.reader(),
                grids,
                width: self.width,
                classes: self.classes,
                forbidden_symbol: self.forbidden_symbol,
                keeps_whole_grids: self.keeps_whole_grids != 0,
            };
            let (boundaries, symbols, starts) = self.batch.outputs();
            given.check(boundaries, symbols, starts);
        }
        Ok(())
    }

    /// Waits for the check, and gives the least width of ranges that leave a path in each utterance.
    ///
    /// # Safety
    /// The job must have run on this queue.
    ///
    /// # Errors
    /// Names the first utterance with a bad boundary, or else a bad symbol, or else a bad range. Also
    /// fails on a CUDA error.
    pub unsafe fn verdict(&self, queue: Queue) -> Result<usize> {
        let grids = self.batch.grids;
        // SAFETY: the job has written them.
        let boundaries = unsafe {
            match queue.0 {
                Some(gpu) => {
                    gpu.download(Address::foreign(self.batch.address), grids.utterances)?
                }
                None => self.batch.targets().boundaries.to_vec(),
            }
        };
        let faulty = boundaries.iter().enumerate().filter(|(_, boundary)| boundary.fault != 0);
        if let Some((utterance, boundary)) = faulty.min_by_key(|(_, boundary)| boundary.fault) {
            return Err(self.error(utterance, boundary).into());
        }
        let least = |&Boundary { given: [.., symbols, frames], .. }: &Boundary| {
            grids.least_width(symbols as usize, frames as usize)
        };
        Ok(boundaries.iter().map(least).max().unwrap_or(1))
    }

    fn error(&self, utterance: usize, boundary: &Boundary) -> ScoreError {
        let (symbols, frames) = (self.batch.grids.symbols, self.batch.grids.frames);
        let (symbol, frame) = (boundary.given[0], boundary.frame as usize);
        match boundary.fault {
            fault::BAD_BOUNDARY => {
                ScoreError::BadBoundary { utterance, boundary: boundary.given, symbols, frames }
            }
            fault::BAD_SYMBOL if symbol >= 0 && symbol == self.forbidden_symbol => {
                ScoreError::BlankInTarget { utterance, blank: symbol as usize }
            }
            fault::BAD_SYMBOL => ScoreError::BadSymbol { utterance, symbol, classes: self.classes },
            fault::RANGE_OUTSIDE => ScoreError::RangeOutside { utterance, frame, symbols },
            _ => ScoreError::RangeWithGap { utterance, frame },
        }
    }
}
