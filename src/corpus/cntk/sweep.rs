//! One pass over a reader's data.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::vec;

use foldhash::HashMap;

use super::streams::Loaded;
use super::{Joined, Sequence};
use crate::Result;
use crate::corpus::shuffler;

/// The sequences of one sweep (epoch). An error affects one utterance, so iteration may continue.
pub struct Sweep {
    reader: Arc<Joined>,
    rng: Option<fastrand::Rng>,
    /// The chunks not yet assigned to a shuffling window, as ranges of utterances.
    chunks: vec::IntoIter<Range<usize>>,
    /// What is left of this window: utterances and, in frame mode, their frames.
    window: vec::IntoIter<(u32, u32)>,
    /// The remaining frames of an utterance that is being split by truncation.
    rest: Option<(usize, Range<usize>)>,
    /// The utterances that will be needed again, or `None` for one that has failed.
    loaded: HashMap<usize, Option<Vec<Loaded>>>,
    /// The start of a minibatch that an error has interrupted.
    gathered: VecDeque<Sequence>,
}

impl fmt::Debug for Sweep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sweep")
            .field("chunks_left", &self.chunks.len())
            .field("left_in_window", &self.window.len())
            .finish_non_exhaustive()
    }
}

impl Sweep {
    pub(super) fn new(reader: Arc<Joined>, number: u64) -> Self {
        let mut rng = reader.config.randomize.then(|| shuffler(reader.config.seed, number));
        let mut chunks = reader.chunks.clone();
        if let Some(rng) = &mut rng {
            rng.shuffle(&mut chunks);
        }
        let (window, rest, loaded, gathered) = Default::default();
        Self { reader, rng, chunks: chunks.into_iter(), window, rest, loaded, gathered }
    }

    /// The next minibatch: sequences are added until they total at least `frames` frames. It is
    /// empty at the end of the sweep.
    ///
    /// # Errors
    /// Fails if an utterance cannot be read. The sequences collected before it are returned by the
    /// next call.
    pub fn next_minibatch(&mut self, frames: usize) -> Result<Vec<Sequence>> {
        let (mut sequences, mut total) = (Vec::new(), 0);
        while total < frames.max(1) {
            let sequence = match self.next() {
                Some(Ok(sequence)) => sequence,
                Some(Err(error)) => {
                    self.gathered = sequences.into();
                    return Err(error);
                }
                None => break,
            };
            total += sequence.frames.len();
            sequences.push(sequence);
        }
        Ok(sequences)
    }

    /// Takes chunks until they fill a window, and shuffles what they hold.
    fn next_window(&mut self) -> Option<()> {
        let Joined { config, utterances, .. } = &*self.reader;
        let size =
            if config.randomize { config.randomization_window.unwrap_or(usize::MAX) } else { 0 };
        let (mut items, mut frames) = (Vec::new(), 0);
        for chunk in self.chunks.by_ref() {
            for utterance in chunk {
                let length = utterances[utterance].frames;
                let starts = 0..if config.frame_mode { length as u32 } else { 1 };
                items.extend(starts.map(|frame| (utterance as u32, frame)));
                frames += length;
            }
            if frames >= size {
                break;
            }
        }
        if let Some(rng) = &mut self.rng {
            rng.shuffle(&mut items);
        }
        self.loaded.clear();
        self.window = items.into_iter();
        (self.window.len() > 0).then_some(())
    }

    /// The utterance and the frames of the next sequence.
    fn next_span(&mut self) -> Option<(usize, Range<usize>)> {
        if self.rest.is_none() && self.window.len() == 0 {
            self.next_window()?;
        }
        let Joined { config, utterances, .. } = &*self.reader;
        let (utterance, frames) = match self.rest.take() {
            Some(rest) => rest,
            None => match self.window.next().map(|(u, frame)| (u as usize, frame as usize))? {
                (utterance, frame) if config.frame_mode => (utterance, frame..frame + 1),
                (utterance, _) => {
                    self.loaded.clear();
                    (utterance, 0..utterances[utterance].frames)
                }
            },
        };
        let end = frames.start + frames.len().min(config.truncation_length.unwrap_or(usize::MAX));
        self.rest = (end < frames.end).then_some((utterance, end..frames.end));
        Some((utterance, frames.start..end))
    }
}

impl Iterator for Sweep {
    type Item = Result<Sequence>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(sequence) = self.gathered.pop_front() {
            return Some(Ok(sequence));
        }
        loop {
            let (utterance, frames) = self.next_span()?;
            let mut failure = None;
            let load = || self.reader.load(utterance).map_err(|error| failure = Some(error)).ok();
            match (self.loaded.entry(utterance).or_insert_with(load), failure) {
                (Some(loaded), _) => return Some(self.reader.cut(utterance, loaded, frames)),
                (None, Some(error)) => return Some(Err(error)),
                // The error was already reported for an earlier frame.
                (None, None) => {}
            }
        }
    }
}
