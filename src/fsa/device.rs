//! The arrays of a batch in device memory.

use std::ops::Range;

use super::{Arc, Arrays};
use crate::CudaError;
use crate::cuda::{Address, Buffer, DeviceRepr, Event, Gpu};

// SAFETY: `Arc` is `repr(C)` plain data without padding, and fsa.cuh declares the same fields.
unsafe impl DeviceRepr for Arc {}

/// [`Arrays`], byte for byte, on a GPU.
pub(crate) struct DeviceArrays {
    pub(crate) gpu: &'static Gpu,
    pub(crate) state_starts: Buffer<u32>,
    pub(crate) arc_starts: Buffer<u32>,
    pub(crate) final_scores: Buffer<f32>,
    pub(crate) arcs: Buffer<Arc>,
    /// Another stream must follow this before it reads them.
    pub(crate) written: Event,
}

/// `Graphs` of fsa.cuh.
#[derive(Default)]
#[repr(C)]
pub(crate) struct GraphAddresses {
    state_starts: Address<u32>,
    arc_starts: Address<u32>,
    final_scores: Address<f32>,
    arcs: Address<Arc>,
}

impl DeviceArrays {
    pub(super) fn upload(gpu: &'static Gpu, arrays: &Arrays) -> Result<Self, CudaError> {
        Ok(Self {
            gpu,
            state_starts: Buffer::upload(gpu, &arrays.state_starts)?,
            arc_starts: Buffer::upload(gpu, &arrays.arc_starts)?,
            final_scores: Buffer::upload(gpu, &arrays.final_scores)?,
            arcs: Buffer::upload(gpu, &arrays.arcs)?,
            written: gpu.record()?,
        })
    }

    /// Allocates arrays for so many graphs, states and arcs.
    ///
    /// # Safety
    /// `fill` must queue kernels on `gpu` that write every element.
    pub(crate) unsafe fn filled(
        gpu: &'static Gpu,
        [graphs, states, arcs]: [usize; 3],
        fill: impl FnOnce(GraphAddresses) -> Result<(), CudaError>,
    ) -> Result<Self, CudaError> {
        // SAFETY: the caller guarantees that they are written.
        let (state_starts, arc_starts, final_scores, arcs) = unsafe {
            let starts = |rows: usize| Buffer::uninit(gpu, rows + 1);
            (
                starts(graphs)?,
                starts(states)?,
                Buffer::uninit(gpu, states)?,
                Buffer::uninit(gpu, arcs)?,
            )
        };
        fill(GraphAddresses {
            state_starts: state_starts.address(),
            arc_starts: arc_starts.address(),
            final_scores: final_scores.address(),
            arcs: arcs.address(),
        })?;
        Ok(Self { gpu, state_starts, arc_starts, final_scores, arcs, written: gpu.record()? })
    }

    /// Copies a range of the graphs to the host.
    pub(super) fn download(&self, graphs: Range<usize>) -> Result<Arrays, CudaError> {
        let (state_starts, states) = download_offsets(&self.state_starts, graphs)?;
        let (arc_starts, arcs) = download_offsets(&self.arc_starts, states.clone())?;
        let final_scores = self.final_scores.download(states)?;
        Ok(Arrays { state_starts, arc_starts, final_scores, arcs: self.arcs.download(arcs)? })
    }

    pub(crate) fn addresses(&self) -> GraphAddresses {
        GraphAddresses {
            state_starts: self.state_starts.address(),
            arc_starts: self.arc_starts.address(),
            final_scores: self.final_scores.address(),
            arcs: self.arcs.address(),
        }
    }
}

/// The offsets of `rows`, moved to start from 0, and the range that they spanned.
fn download_offsets(
    starts: &Buffer<u32>,
    rows: Range<usize>,
) -> Result<(Vec<u32>, Range<usize>), CudaError> {
    let mut offsets = starts.download(rows.start..rows.end + 1)?;
    let (first, last) = (offsets[0], offsets[rows.len()]);
    offsets.iter_mut().for_each(|offset| *offset -= first);
    Ok((offsets, first as usize..last as usize))
}
