//! The training graph compiler, which holds the units, the topology and the device.

use super::words;
use crate::{
    Device, FsaVec, Label, Result, SymbolTable, TokenIds, Tokenizer, TokenizerOptions, Topology,
    Unknowns, Vocabulary, ctc_graphs, word_graphs,
};

/// Turns texts into targets, and targets into training graphs.
///
/// A target is a sequence of tokens or, with a vocabulary, of words.
#[derive(Clone, Debug)]
#[must_use]
pub struct GraphCompiler {
    tokenizer: Tokenizer,
    vocabulary: Option<Vocabulary>,
    pub(super) topology: Topology,
    pub(super) device: Device,
}

impl GraphCompiler {
    /// Tokenizes texts with `tokenizer`, for the standard topology on the CPU.
    pub fn new(tokenizer: Tokenizer) -> Self {
        let (topology, device) = Default::default();
        Self { tokenizer, vocabulary: None, topology, device }
    }

    /// Looks words up as [`Tokenizer::for_words`] does, and spells them through `vocabulary`.
    ///
    /// # Errors
    /// Fails if the OOV word that `options` name is missing, is reserved or has no pronunciation.
    pub fn for_words(vocabulary: Vocabulary, options: &TokenizerOptions) -> Result<Self> {
        let tokenizer = Tokenizer::for_words(&vocabulary, options)?;
        Ok(Self { vocabulary: Some(vocabulary), ..Self::new(tokenizer) })
    }

    /// Sets the topology.
    pub fn topology(self, topology: Topology) -> Self {
        Self { topology, ..self }
    }

    /// Sets where the graphs are put.
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// A copy that counts out-of-vocabulary units instead of failing on them.
    pub(crate) fn lenient(&self) -> Self {
        Self { tokenizer: self.tokenizer.lenient(), ..self.clone() }
    }

    /// The tokenizer that turns texts into targets.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// The vocabulary, if targets are words. Its words are then the graphs' output labels.
    pub fn vocabulary(&self) -> Option<&Vocabulary> {
        self.vocabulary.as_ref()
    }

    /// The classes of the model, which are the graphs' input labels.
    #[doc(hidden)]
    pub fn tokens(&self) -> &SymbolTable {
        self.vocabulary().map_or(self.tokenizer.table(), Vocabulary::tokens)
    }

    /// The id of the blank among the classes.
    #[doc(hidden)]
    pub fn blank(&self) -> Label {
        self.vocabulary().map_or(self.tokenizer.blank(), Vocabulary::blank)
    }

    /// Turns texts into targets, as [`Tokenizer::encode`] does.
    ///
    /// # Errors
    /// As for [`Tokenizer::encode`].
    pub fn encode<T: AsRef<str> + Sync>(&self, texts: &[T]) -> Result<(TokenIds, Unknowns)> {
        Ok(self.tokenizer.encode(texts)?)
    }

    /// The minimum number of frames on any path of the graph of `target`.
    #[doc(hidden)]
    pub fn min_frames(&self, target: &[Label]) -> usize {
        match &self.vocabulary {
            Some(vocabulary) => words::min_frames(vocabulary, target, self.topology),
            None => self.topology.min_frames(target),
        }
    }

    /// Compiles the graph of each target.
    ///
    /// # Errors
    /// As for [`word_graphs`] with a vocabulary, and as for [`ctc_graphs`] without one.
    pub fn compile(&self, targets: &TokenIds) -> Result<FsaVec> {
        match &self.vocabulary {
            Some(vocabulary) => word_graphs(vocabulary, targets, self.topology, self.device),
            None => ctc_graphs(targets, self.topology, self.device),
        }
    }
}
