//! A batch of graphs.

use std::fmt;
use std::sync::{Arc as Shared, Mutex, PoisonError};

use rayon::prelude::*;

use super::gpu_plans::GpuPlans;
use super::{
    Arc, Arrays, DeviceArrays, Fsa, FsaError, NOT_FINAL, Part, Size, Topology, WordChains, build,
};
use crate::cuda::Gpu;
use crate::threads::in_order;
use crate::{Device, Label, Result, TokenIds};

/// A batch of WFSTs in a few flat arrays, on the CPU or on a GPU.
///
/// It is immutable, and a clone shares the storage.
#[derive(Clone)]
pub struct FsaVec {
    pub(crate) storage: Storage,
    pub(crate) chains: Option<Chains>,
    pub(crate) words: Option<Shared<WordChains>>,
    /// The host arrays, if the storage was uploaded from them. Reading them saves a download.
    original: Option<Shared<Arrays>>,
    gpu_plans: Shared<Mutex<Vec<Shared<GpuPlans>>>>,
}

#[derive(Clone)]
pub(crate) enum Storage {
    Host(Shared<Arrays>),
    Cuda(Shared<DeviceArrays>),
}

/// What a batch of CTC graphs was compiled from.
#[derive(Clone)]
pub(crate) struct Chains {
    pub(crate) topology: Topology,
    pub(crate) targets: TokenIds,
}

impl FsaVec {
    /// Copies graphs into one batch on the CPU.
    ///
    /// # Errors
    /// Fails if the batch would have more than 2³¹-1 graphs, states or arcs, or if memory runs out.
    pub fn from_fsas(fsas: &[Fsa]) -> Result<Self> {
        let sizes = fsas.iter().map(|fsa| Size::new(fsa.num_states(), fsa.num_arcs()));
        let arrays = build(sizes, |index, out| {
            let fsa = &fsas[index];
            for state in fsa.states() {
                out.state(fsa.final_score(state));
                out.arcs(fsa.arcs_from(state));
            }
        })?;
        Ok(arrays.into())
    }

    /// The linear acceptor of each target, on the CPU.
    ///
    /// # Errors
    /// As for [`from_fsas`](Self::from_fsas).
    pub fn linear(targets: &TokenIds) -> Result<Self> {
        let sizes = targets.iter().map(|target| Size::new(target.len() + 1, target.len()));
        let arrays = build(sizes, |index, out| {
            for (next, &token) in (1..).zip(&targets[index]) {
                out.state(NOT_FINAL);
                out.arc(Arc::new(token, token, next));
            }
            out.state(0.0);
        })?;
        Ok(arrays.into())
    }

    pub(crate) fn of_chains(storage: Storage, chains: Chains) -> Self {
        let gpu_plans = Shared::default();
        Self { storage, chains: Some(chains), words: None, original: None, gpu_plans }
    }

    pub(crate) fn of_words((words, arrays): (WordChains, Arrays)) -> Self {
        Self { words: Some(words.into()), ..arrays.into() }
    }

    /// The number of graphs.
    pub fn len(&self) -> usize {
        match &self.storage {
            Storage::Host(arrays) => arrays.len(),
            Storage::Cuda(arrays) => arrays.state_starts.len() - 1,
        }
    }

    /// Whether there are no graphs.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of states in all graphs.
    pub fn num_states(&self) -> usize {
        match &self.storage {
            Storage::Host(arrays) => arrays.final_scores.len(),
            Storage::Cuda(arrays) => arrays.final_scores.len(),
        }
    }

    /// The number of arcs in all graphs.
    pub fn num_arcs(&self) -> usize {
        match &self.storage {
            Storage::Host(arrays) => arrays.arcs.len(),
            Storage::Cuda(arrays) => arrays.arcs.len(),
        }
    }

    /// The device that stores the batch.
    pub fn device(&self) -> Device {
        match &self.storage {
            Storage::Host(_) => Device::Cpu,
            Storage::Cuda(arrays) => arrays.gpu.device(),
        }
    }

    /// The topology and the targets, if the graphs are the unchanged output of
    /// [`ctc_graphs`](crate::ctc_graphs).
    #[doc(hidden)]
    pub fn token_chains(&self) -> Option<(Topology, &TokenIds)> {
        self.chains.as_ref().map(|chains| (chains.topology, &chains.targets))
    }

    /// The blank, if the graphs are the unchanged output of a compiler.
    #[doc(hidden)]
    pub fn blank(&self) -> Option<Label> {
        let of_words = self.words.as_ref().map(|words| words.blank);
        self.token_chains().map(|(_, targets)| targets.blank()).or(of_words)
    }

    /// The sequences of word ids, if the graphs are the unchanged output of
    /// [`word_graphs`](crate::word_graphs).
    #[doc(hidden)]
    pub fn word_targets(&self) -> Option<&TokenIds> {
        self.words.as_ref().map(|words| &words.targets)
    }

    /// For each arc of the word graph at `index`, the word or silence whose token the arc starts.
    /// Arcs that read a blank, ε or a repeat of the current token have `None`. Returns `None` if
    /// there is no word graph at `index`.
    #[doc(hidden)]
    pub fn word_parts(&self, index: usize) -> Option<Vec<Option<Part>>> {
        self.words.as_ref().filter(|_| index < self.len()).map(|words| words.parts(index))
    }

    /// This batch on `device`. Nothing is copied if it is there already.
    ///
    /// # Errors
    /// Fails if the GPU is not usable, or if the copy to or from it fails.
    pub fn to(&self, device: Device) -> Result<Self> {
        if device == self.device() {
            return Ok(self.clone());
        }
        let host = self.host()?;
        let (storage, original) = match device {
            Device::Cpu => (Storage::Host(host), None),
            Device::Cuda(ordinal) => {
                (Storage::Cuda(DeviceArrays::upload(Gpu::get(ordinal)?, &host)?.into()), Some(host))
            }
        };
        Ok(Self { storage, original, ..self.clone() })
    }

    pub(crate) fn host(&self) -> Result<Shared<Arrays>> {
        match (&self.storage, &self.original) {
            (Storage::Host(arrays), _) | (_, Some(arrays)) => Ok(arrays.clone()),
            (Storage::Cuda(arrays), None) => Ok(arrays.download(0..self.len())?.into()),
        }
    }

    /// The plans of this batch for one GPU, which `upload` makes the first time.
    pub(crate) fn gpu_plans(
        &self,
        ordinal: usize,
        upload: fn(&Self, usize) -> Result<GpuPlans>,
    ) -> Result<Shared<GpuPlans>> {
        // The lock is not held during the upload, whose threads may take on other work.
        let kept = || self.gpu_plans.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plans) = kept().iter().find(|plans| plans.ordinal == ordinal) {
            return Ok(plans.clone());
        }
        let plans = Shared::new(upload(self, ordinal)?);
        kept().push(plans.clone());
        Ok(plans)
    }

    /// The graph at `index`. From a GPU, that graph alone is copied.
    ///
    /// # Errors
    /// Fails if `index` is out of range, or if the copy from the GPU fails.
    pub fn get(&self, index: usize) -> Result<Fsa> {
        if index >= self.len() {
            return Err(FsaError::NoSuchGraph { index, len: self.len() }.into());
        }
        match (&self.storage, &self.original) {
            (Storage::Host(arrays), _) | (_, Some(arrays)) => {
                Ok(Fsa::within(arrays.clone(), index))
            }
            (Storage::Cuda(arrays), None) => {
                Ok(Fsa::within(arrays.download(index..index + 1)?.into(), 0))
            }
        }
    }

    /// All graphs, in order. From a GPU they are copied at once; on the CPU they share the storage.
    ///
    /// # Errors
    /// Fails if the copy from the GPU fails.
    pub fn to_fsas(&self) -> Result<Vec<Fsa>> {
        let arrays = self.host()?;
        Ok((0..self.len()).map(|index| Fsa::within(arrays.clone(), index)).collect())
    }

    /// The graphs at `indices`, in that order, on the same device.
    ///
    /// # Errors
    /// Fails if an index is out of range, the result is too large for one batch, or a copy to or
    /// from the GPU fails.
    pub fn select(&self, indices: &[usize]) -> Result<Self> {
        let host = self.to(Device::Cpu)?;
        let fsas: Vec<Fsa> = indices.iter().map(|&index| host.get(index)).collect::<Result<_>>()?;
        let mut selected = Self::from_fsas(&fsas)?;
        if let Some((topology, targets)) = self.token_chains() {
            selected.chains = Some(Chains { topology, targets: targets.select(indices)? });
        }
        if let Some(words) = &self.words {
            selected.words = Some(words.select(indices)?.into());
        }
        selected.to(self.device())
    }

    /// Concatenates batches that are on the same device.
    ///
    /// # Errors
    /// Fails if the batches are on different devices, the result is too large for one batch, or a
    /// copy to or from the GPU fails.
    pub fn concat(batches: &[Self]) -> Result<Self> {
        let device = batches.first().map_or(Device::Cpu, Self::device);
        let mut fsas = Vec::new();
        for batch in batches {
            if batch.device() != device {
                return Err(FsaError::MixedDevices(device, batch.device()).into());
            }
            fsas.extend(batch.to_fsas()?);
        }
        let words: Option<Vec<_>> = batches.iter().map(|batch| batch.words.as_deref()).collect();
        let words = words.and_then(|words| WordChains::concat(&words)).map(Shared::new);
        Self { chains: Chains::concat(batches), words, ..Self::from_fsas(&fsas)? }.to(device)
    }

    /// Applies an operation such as [`connect`](crate::algo::connect) to each graph, on the CPU's threads. The
    /// result is on the same device.
    ///
    /// # Errors
    /// Returns the error of the first graph for which `operation` fails. Also fails if the result
    /// is too large for one batch, or a copy to or from the GPU fails.
    pub fn try_map(&self, operation: impl Fn(&Fsa) -> Result<Fsa> + Sync) -> Result<Self> {
        let results = in_order(self.to_fsas()?.par_iter().map(&operation))?;
        Self::from_fsas(&results)?.to(self.device())
    }
}

impl Chains {
    /// The chains of all batches, if they share a topology and a blank.
    fn concat(batches: &[FsaVec]) -> Option<Self> {
        let parts: Vec<_> = batches.iter().map(FsaVec::token_chains).collect::<Option<_>>()?;
        let topology = parts.first()?.0;
        let targets = TokenIds::concat(parts.iter().map(|&(_, targets)| targets)).ok()?;
        parts.iter().all(|&(other, _)| other == topology).then_some(Self { topology, targets })
    }
}

impl From<Arrays> for FsaVec {
    fn from(arrays: Arrays) -> Self {
        Self {
            storage: Storage::Host(arrays.into()),
            chains: None,
            words: None,
            original: None,
            gpu_plans: Shared::default(),
        }
    }
}

impl fmt::Debug for FsaVec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FsaVec")
            .field("len", &self.len())
            .field("num_states", &self.num_states())
            .field("num_arcs", &self.num_arcs())
            .field("device", &self.device())
            .finish()
    }
}
