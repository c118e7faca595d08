//! Length-bucketed minibatching, shuffling and sharding.

use std::collections::BinaryHeap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::corpus::CorpusError;
use crate::pipeline::PipelineError;

const VERSION: u32 = 1;
/// Lengths get up to this fraction of random jitter before sorting, so that batches differ by
/// epoch.
const JITTER: f64 = 0.05;

/// The point from which a [`Corpus`](super::Corpus) resumes. It is the same on every rank, so
/// serialize one with the training checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    version: u32,
    epoch: u64,
    batch: usize,
    /// A hash of the utterance keys, and of the epoch's batches on all ranks.
    fingerprint: u32,
}

impl Position {
    /// The epoch.
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch
    }

    /// The number of its batches that each rank has consumed.
    pub(crate) fn batch(&self) -> usize {
        self.batch
    }
}

/// The batches of an epoch on all ranks.
#[derive(Debug)]
pub(super) struct Plan {
    epoch: u64,
    world_size: usize,
    /// The utterances, by length.
    order: Vec<usize>,
    /// Parts of `order`: the first batch of each rank, then the second, and so on.
    batches: Vec<Range<usize>>,
    pub(super) repeated: usize,
    fingerprint: u32,
}

impl Plan {
    /// `keys_hash` is what [`fingerprint_of_keys`] gives for the utterances.
    pub(super) fn new(
        lengths: &[usize],
        keys_hash: u32,
        max_frames: usize,
        world_size: usize,
        epoch: u64,
        mut rng: Option<fastrand::Rng>,
    ) -> Self {
        let mut jitter = || 1.0 + rng.as_mut().map_or(0.0, |rng| JITTER * rng.f64());
        let sort_keys: Vec<f64> = lengths.iter().map(|&length| length as f64 * jitter()).collect();
        let mut order: Vec<usize> = (0..lengths.len()).collect();
        // Without shuffling the longest come first, so that running out of memory happens early.
        order.sort_by(|&a, &b| sort_keys[b].total_cmp(&sort_keys[a]));

        let mut batches = pack(order.iter().map(|&utterance| lengths[utterance]), max_frames);
        let wanted = batches.len().next_multiple_of(world_size);
        batches = split_up_to(batches, wanted);
        let repeated = wanted - batches.len();
        batches.extend(batches.clone().into_iter().rev().cycle().take(repeated));

        // Ranks wait for each other, so at each step they get batches of similar length.
        let mut steps: Vec<_> = batches.chunks(world_size).collect();
        if let Some(rng) = &mut rng {
            rng.shuffle(&mut steps);
        }
        let batches = steps.concat();
        let numbers = batches.iter().flat_map(|batch| {
            let members = order[batch.clone()].iter().flat_map(|&at| [at, lengths[at]]);
            members.chain([batch.len(), world_size])
        });
        let fingerprint = numbers.fold(keys_hash, mix);
        Self { epoch, world_size, order, batches, repeated, fingerprint }
    }

    /// The number of batches on each rank.
    pub(super) fn steps(&self) -> usize {
        self.batches.len() / self.world_size
    }

    pub(super) fn utterances(&self, step: usize, rank: usize) -> &[usize] {
        &self.order[self.batches[step * self.world_size + rank].clone()]
    }

    pub(super) fn position(&self, batch: usize) -> Position {
        Position { version: VERSION, epoch: self.epoch, batch, fingerprint: self.fingerprint }
    }

    pub(super) fn check(&self, position: &Position) -> Result<()> {
        if position.version != VERSION {
            return Err(CorpusError::Version { what: "position", found: position.version }.into());
        }
        if *position != self.position(position.batch.min(self.steps())) {
            return Err(PipelineError::ForeignPosition.into());
        }
        Ok(())
    }
}

/// Distinguishes corpora that have the same lengths. Directories are ignored, so a corpus may be
/// moved.
pub(super) fn fingerprint_of_keys<'a>(keys: impl Iterator<Item = &'a str>) -> u32 {
    let bytes = keys.flat_map(|key| key.bytes().rev().take_while(|&byte| byte != b'/').chain([0]));
    bytes.map(usize::from).fold(0x811c_9dc5, mix)
}

/// A step of FNV-1a, which unlike the standard hashers is the same in every release.
fn mix(hash: u32, number: usize) -> u32 {
    (hash ^ number as u32).wrapping_mul(0x0100_0193)
}

/// Cuts `lengths` into runs whose padded frames stay within `max_frames`, or that are one
/// utterance.
fn pack(lengths: impl Iterator<Item = usize>, max_frames: usize) -> Vec<Range<usize>> {
    let (mut batches, mut longest) = (Vec::<Range<usize>>::new(), 0);
    for (at, length) in lengths.enumerate() {
        longest = length.max(longest);
        match batches.last_mut() {
            Some(batch) if (batch.len() + 1).saturating_mul(longest) <= max_frames => {
                batch.end += 1
            }
            _ => {
                batches.push(at..at + 1);
                longest = length;
            }
        }
    }
    batches
}

/// Halves the fullest batches until there are `wanted`, or each is one utterance.
fn split_up_to(batches: Vec<Range<usize>>, wanted: usize) -> Vec<Range<usize>> {
    let mut heap: BinaryHeap<_> = batches.into_iter().map(|b| (b.len(), b.start)).collect();
    while heap.len() < wanted
        && let Some(&(len @ 2.., start)) = heap.peek()
    {
        heap.pop();
        heap.extend([(len / 2, start), (len - len / 2, start + len / 2)]);
    }
    let mut batches: Vec<_> = heap.into_iter().map(|(len, start)| start..start + len).collect();
    batches.sort_by_key(|batch| batch.start);
    batches
}
