//! Lengths and targets as a training framework holds them, which may be invalid.

use crate::score::ScoreError;
use crate::score::trellis::emissions::Shape;
use crate::{Label, Result, TokenIds, WILDCARD};

/// Lengths or token ids, in host memory or on the GPU of the scores.
#[derive(Clone, Copy, Debug)]
pub struct Integers<'a>(pub(super) Source<'a>);

#[derive(Clone, Copy, Debug)]
pub(super) enum Source<'a> {
    Host(&'a [i64]),
    Cuda { address: u64, len: usize, is_wide: bool },
}

impl<'a> From<&'a [i64]> for Integers<'a> {
    fn from(values: &'a [i64]) -> Self {
        Self(Source::Host(values))
    }
}

impl<'a> Integers<'a> {
    /// Views `len` adjacent `i64` if `is_wide`, and else `i32`.
    ///
    /// # Safety
    /// They must stay at `address` on the GPU of the scores, until the forward pass is done.
    pub unsafe fn on_gpu(address: u64, len: usize, is_wide: bool) -> Self {
        Self(Source::Cuda { address, len, is_wide })
    }

    pub(super) fn len(self) -> usize {
        match self.0 {
            Source::Host(values) => values.len(),
            Source::Cuda { len, .. } => len,
        }
    }

    pub(super) fn on_host(self) -> Result<&'a [i64], ScoreError> {
        match self.0 {
            Source::Host(values) => Ok(values),
            Source::Cuda { .. } => Err(ScoreError::IntegersOnGpu),
        }
    }
}

/// Targets in the forms that PyTorch takes. `Target` of prepare.cu reads them by the same rules.
#[derive(Clone, Copy, Debug)]
pub(super) struct UncheckedTargets<'a> {
    pub(super) ids: Integers<'a>,
    /// Of a padded row. Without it, the targets are concatenated.
    pub(super) width: Option<usize>,
    pub(super) lengths: Integers<'a>,
    pub(super) blank: Label,
}

impl UncheckedTargets<'_> {
    /// Checks the sizes of the arrays, which the host always knows.
    pub(super) fn check_shape(&self, shape: &Shape) -> Result<()> {
        shape.check_count("target lengths", self.lengths.len())?;
        TokenIds::from_lists::<[Label; 0]>(&[], self.blank)?;
        let (len, rows) = (self.ids.len(), self.lengths.len());
        match self.width.filter(|&width| rows.checked_mul(width) != Some(len)) {
            Some(width) => Err(ScoreError::TargetShape { len, rows, width }.into()),
            None => Ok(()),
        }
    }

    /// Returns the targets. An invalid one is left empty, and is marked in `invalid`.
    pub(super) fn resolve(&self, invalid: &mut [bool]) -> Result<TokenIds> {
        let (ids, mut next) = (self.ids.on_host()?, 0_usize);
        let token = |&id: &i64| {
            Label::try_from(id).ok().filter(|&token| token <= WILDCARD && token != self.blank)
        };
        let mut target = |utterance: usize, length: i64| -> Option<Vec<Label>> {
            // After a negative length, as after an overrun, no later concatenated target has a
            // known start.
            let length = usize::try_from(length).unwrap_or(usize::MAX);
            let available = match self.width {
                Some(width) => &ids[utterance * width..][..width],
                None => {
                    let start = next;
                    next = start.saturating_add(length);
                    ids.get(start..)?
                }
            };
            available.get(..length)?.iter().map(token).collect()
        };
        let mut lists = Vec::with_capacity(invalid.len());
        for (utterance, &length) in self.lengths.on_host()?.iter().enumerate() {
            let list = target(utterance, length);
            invalid[utterance] |= list.is_none();
            lists.push(list.unwrap_or_default());
        }
        Ok(TokenIds::from_lists(&lists, self.blank)?)
    }
}

/// Clamps each length to the frames of its utterance, and marks in `invalid` those that were out of
/// range.
pub(super) fn clamp_lengths(lengths: &[i64], frames: &[usize], invalid: &mut [bool]) -> Vec<usize> {
    let clamp = |((&length, &frames), invalid): ((&i64, &usize), &mut bool)| {
        let clamped = usize::try_from(length).unwrap_or(0).min(frames);
        *invalid |= clamped as i64 != length;
        clamped
    };
    lengths.iter().zip(frames).zip(invalid).map(clamp).collect()
}
