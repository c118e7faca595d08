//! Everything that decides a transcript's training graph, in one value.

use crate::{
    Device, FsaVec, Label, Result, SymbolTable, TokenIds, Tokenizer, Topology, Unknowns, ctc_graphs,
};

/// Turns texts into targets, and targets into training graphs.
#[derive(Clone)]
#[must_use]
pub struct GraphCompiler {
    tokenizer: Tokenizer,
    topology: Topology,
    device: Device,
}

impl GraphCompiler {
    /// Spells texts with `tokenizer`, for the standard topology on the CPU.
    pub fn new(tokenizer: Tokenizer) -> Self {
        Self { tokenizer, topology: Topology::default(), device: Device::default() }
    }

    /// Sets the topology.
    pub fn topology(self, topology: Topology) -> Self {
        Self { topology, ..self }
    }

    /// Sets where the graphs are put.
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// The classes of the model, which are the graphs' input labels.
    pub fn tokens(&self) -> &SymbolTable {
        self.tokenizer.table()
    }

    /// The id of the blank among the classes.
    pub fn blank(&self) -> Label {
        self.tokenizer.blank()
    }

    /// Turns texts into targets, as [`Tokenizer::encode`] does.
    pub fn encode<T: AsRef<str> + Sync>(&self, texts: &[T]) -> Result<(TokenIds, Unknowns)> {
        Ok(self.tokenizer.encode(texts)?)
    }

    /// The fewest frames with which the graph of `target` has a path.
    pub fn min_frames(&self, target: &[Label]) -> usize {
        self.topology.min_frames(target)
    }

    /// Compiles the graph of each target.
    pub fn compile(&self, targets: &TokenIds) -> Result<FsaVec> {
        ctc_graphs(targets, self.topology, self.device)
    }
}
