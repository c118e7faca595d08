//! The durations of a token-and-duration transducer.

use crate::ScoreError;

const MAX_DURATIONS: usize = 32;

/// The numbers of frames that a token or a blank of a token-and-duration transducer (TDT) may take,
/// in the order of their logits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Durations {
    len: u32,
    frames: [u16; MAX_DURATIONS],
}

impl Durations {
    /// # Errors
    /// Fails unless there are at most 32, which all differ, are below 65,536, and are not only 0.
    pub fn new(frames: &[usize]) -> Result<Self, ScoreError> {
        let mut durations = Self { len: 0, frames: [0; MAX_DURATIONS] };
        for (&given, at) in frames.iter().zip(0..MAX_DURATIONS) {
            let Some(new) = given.try_into().ok().filter(|it| !durations.frames().contains(it))
            else {
                break;
            };
            (durations.frames[at], durations.len) = (new, durations.len + 1);
        }
        let is_sound = durations.frames().len() == frames.len() && durations.longest() > 0;
        is_sound.then_some(durations).ok_or_else(|| ScoreError::BadDurations(frames.into()))
    }

    pub(crate) fn frames(&self) -> &[u16] {
        &self.frames[..self.len as usize]
    }

    pub(crate) fn longest(&self) -> usize {
        self.frames().iter().max().map_or(0, |&frames| frames.into())
    }
}
