//! Forced alignment: the exact Viterbi path through a graph.

mod confidence;
mod cpu;
mod cuda;
mod incoming;
mod labels;
mod path;
mod spans;

pub(crate) use confidence::{FrameEvidence, confidence};
pub use cuda::CudaAligner;
pub use spans::{Alignment, TokenSpan, WordSpan};

use super::Emissions;
use super::trellis::batch::Batch;
use super::trellis::cuda::UploadedScores;
use crate::cuda::Buffer;
use crate::simd::float::Float;
use crate::{Device, FsaVec, Label, Result, WILDCARD};

/// During the search, a wildcard scores this much below its frame's best class. So it loses ties
/// with the tokens and blanks around it, and takes only frames that they would fit worse.
const WILDCARD_PENALTY: f64 = 1.0 / (1 << 20) as f64;

/// The options of [`align`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct AlignOptions {
    logits: bool,
    open_ends: bool,
    blank: Label,
}

impl AlignOptions {
    /// Applies a log-softmax to each frame first.
    pub fn logits(self, logits: bool) -> Self {
        Self { logits, ..self }
    }

    /// Lets the wildcard cover any speech before and after the transcript.
    pub fn open_ends(self, open_ends: bool) -> Self {
        Self { open_ends, ..self }
    }

    /// Sets the blank id for graphs that were not compiled from transcripts. The default is 0.
    pub fn blank(self, blank: Label) -> Self {
        Self { blank, ..self }
    }

    /// These options with the blank id that `graphs` were compiled with, if they record one.
    fn for_graphs(self, graphs: &FsaVec) -> Self {
        Self { blank: graphs.blank().unwrap_or(self.blank), ..self }
    }

    /// The labels that a path may read besides its graph's.
    fn extra_labels(self) -> Vec<Label> {
        if self.open_ends { vec![self.blank, WILDCARD] } else { Vec::new() }
    }
}

/// Forced alignment: finds each utterance's exact Viterbi path, and the timestamps of its tokens
/// and words in frames.
///
/// Graphs and scores have the same meaning as for [`loss`](crate::loss), and the work is done on
/// the device of the graphs. With checkpointing, memory grows with the square root of the length,
/// except that a GPU keeps a copy of the scores that the graph reads.
///
/// Ties go to the path that ends in the highest-numbered state. From there, the backtrace takes the
/// last of the tied arcs in the graph's order. In a token chain, that path advances as early as it
/// can.
///
/// # Errors
/// Fails if there is neither one graph nor one for each utterance, or if a graph reads a class that
/// the scores lack or has an ε cycle. Also fails if `CTCGRAPH_SIMD` names an instruction set that
/// the machine lacks, or on a GPU if the batch is too large or the driver reports an error. An
/// utterance with no path is not an error.
pub fn align<F: Float>(
    graphs: &FsaVec,
    emissions: &Emissions<'_, F>,
    options: AlignOptions,
) -> Result<Vec<Alignment>> {
    match graphs.device() {
        Device::Cpu => {
            let batch = Batch::new(graphs, &emissions.shape)?;
            cpu::run(graphs, &batch, emissions, options.for_graphs(graphs))
        }
        Device::Cuda(ordinal) => {
            let scores = UploadedScores::new(ordinal, emissions)?;
            let aligner = CudaAligner::new(graphs, &scores.view, options)?;
            // SAFETY: the workspace has the size that is asked for, and is written before it is read.
            unsafe {
                let workspace = Buffer::<u8>::uninit(&scores.view.gpu, aligner.workspace_bytes())?;
                aligner.align(workspace.address().get())
            }
        }
    }
}
