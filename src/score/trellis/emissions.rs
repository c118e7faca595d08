//! A view of an acoustic model's output.

use std::fmt;

use crate::score::error::ScoreError;
use crate::{Float, Label, Result};

/// The scores of each class at each frame of a batch of utterances, in host memory.
///
/// They are natural logs, and need not be normalised. Frames beyond an utterance's length are never
/// read.
///
/// ```
/// let scores = vec![0.0_f32; 2 * 50 * 32];
/// let emissions = ctcgraph::Emissions::new(&scores, [2, 50, 32])?.with_lengths(&[41, 50])?;
/// assert_eq!(emissions.lengths(), [41, 50]);
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone)]
pub struct Emissions<'a, F> {
    /// For each utterance, the slice that starts at its first score.
    utterances: Vec<&'a [F]>,
    pub(in crate::score) shape: Shape,
    frame_stride: usize,
    class_stride: usize,
}

impl<F> fmt::Debug for Emissions<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Emissions")
            .field("shape", &self.shape.dimensions())
            .field("lengths", &self.shape.lengths)
            .finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::score) struct Shape {
    pub(in crate::score) lengths: Vec<usize>,
    /// With padding.
    pub(in crate::score) frames: usize,
    pub(in crate::score) classes: usize,
}

impl Shape {
    pub(in crate::score) fn new(
        [utterances, frames, classes]: [usize; 3],
    ) -> Result<Self, ScoreError> {
        if classes == 0 {
            return Err(ScoreError::NoClasses);
        }
        Ok(Self { lengths: vec![frames; utterances], frames, classes })
    }

    pub(in crate::score) fn shorten(&mut self, lengths: &[usize]) -> Result<(), ScoreError> {
        self.check_count("lengths", lengths.len())?;
        for (utterance, (frames, &length)) in self.lengths.iter_mut().zip(lengths).enumerate() {
            if length > *frames {
                return Err(ScoreError::TooLong { utterance, length, frames: *frames });
            }
            *frames = length;
        }
        Ok(())
    }

    pub(in crate::score) fn check_count(
        &self,
        what: &'static str,
        found: usize,
    ) -> Result<(), ScoreError> {
        match self.lengths.len() {
            utterances if utterances == found => Ok(()),
            utterances => Err(ScoreError::Count { what, found, utterances }),
        }
    }

    /// There must be a graph for each utterance, or one for all.
    pub(in crate::score) fn check_graphs(&self, found: usize) -> Result<(), ScoreError> {
        if found == 1 { Ok(()) } else { self.check_count("graphs", found) }
    }

    pub(in crate::score) fn check_class(
        &self,
        utterance: usize,
        label: Label,
    ) -> Result<(), ScoreError> {
        match self.classes {
            classes if (label as usize) < classes => Ok(()),
            classes => Err(ScoreError::LabelOutOfRange { utterance, label, classes }),
        }
    }

    /// The numbers of utterances, frames with padding, and classes.
    pub(in crate::score) fn dimensions(&self) -> [usize; 3] {
        [self.lengths.len(), self.frames, self.classes]
    }

    /// The number of scores, with padding.
    pub(in crate::score) fn size(&self) -> usize {
        self.lengths.len().saturating_mul(self.frames).saturating_mul(self.classes)
    }
}

/// The order of the axes of a gradient.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// Utterance, frame, class.
    #[default]
    BatchFirst,
    /// Frame, utterance, class, as PyTorch's `ctc_loss` has it.
    TimeFirst,
}

impl<'a, F: Float> Emissions<'a, F> {
    /// Views a dense array of `shape`: utterances, frames, classes.
    ///
    /// # Errors
    /// Fails if there are no classes, or if the length of `scores` is not the product of `shape`.
    pub fn new(scores: &'a [F], shape: [usize; 3]) -> Result<Self> {
        let [_, frames, classes] = shape;
        if Shape::new(shape)?.size() != scores.len() {
            return Err(ScoreError::Shape { len: scores.len(), shape }.into());
        }
        Self::strided(scores, shape, [frames.saturating_mul(classes), classes, 1])
    }

    /// Views an array whose axes have `strides`, counted in scores.
    ///
    /// # Errors
    /// Fails if there are no classes, or if `shape` and `strides` reach past the end of `scores`.
    pub fn strided(scores: &'a [F], shape: [usize; 3], strides: [usize; 3]) -> Result<Self> {
        let max_offset = |(len, stride): (usize, usize)| (len - 1).saturating_mul(stride);
        let axes = shape.into_iter().zip(strides);
        if !shape.contains(&0)
            && axes.map(max_offset).fold(0, usize::saturating_add) >= scores.len()
        {
            return Err(ScoreError::Shape { len: scores.len(), shape }.into());
        }
        let utterance = |n: usize| scores.get(n.saturating_mul(strides[0])..).unwrap_or_default();
        Ok(Self {
            shape: Shape::new(shape)?,
            utterances: (0..shape[0]).map(utterance).collect(),
            frame_stride: strides[1],
            class_stride: strides[2],
        })
    }

    /// Views a dense matrix of frames by `classes` for each utterance.
    ///
    /// # Errors
    /// Fails if `classes` is 0, or if the length of a matrix is not a multiple of it.
    #[doc(hidden)]
    pub fn from_matrices(
        matrices: impl IntoIterator<Item = &'a [F]>,
        classes: usize,
    ) -> Result<Self> {
        let utterances: Vec<_> = matrices.into_iter().collect();
        let mut shape = Shape::new([0, 0, classes])?;
        for matrix in &utterances {
            let (len, frames) = (matrix.len(), matrix.len() / classes);
            if frames * classes != len {
                return Err(ScoreError::Shape { len, shape: [1, frames, classes] }.into());
            }
            shape.lengths.push(frames);
            shape.frames = shape.frames.max(frames);
        }
        Ok(Self { utterances, shape, frame_stride: classes, class_stride: 1 })
    }

    /// Sets the number of valid frames of each utterance. The lengths need not be sorted.
    ///
    /// # Errors
    /// Fails if there is not one length for each utterance, or if a length exceeds its utterance's
    /// frames.
    pub fn with_lengths(mut self, lengths: &[usize]) -> Result<Self> {
        self.shape.shorten(lengths)?;
        Ok(self)
    }

    /// The numbers of utterances, frames with padding, and classes.
    pub fn shape(&self) -> [usize; 3] {
        self.shape.dimensions()
    }

    /// The number of frames of each utterance.
    pub fn lengths(&self) -> &[usize] {
        &self.shape.lengths
    }

    /// Gives the score of each class at one frame.
    #[inline(always)]
    pub(crate) fn scores_at(
        &self,
        utterance: usize,
        frame: usize,
    ) -> impl Fn(usize) -> F + use<'a, F> {
        let scores = &self.utterances[utterance][frame * self.frame_stride..];
        let stride = self.class_stride;
        move |class| scores[class * stride]
    }

    /// The address of a score, for prefetching. It may be out of bounds.
    #[inline(always)]
    pub(in crate::score) fn address(
        &self,
        utterance: usize,
        frame: usize,
        class: usize,
    ) -> *const F {
        let frame =
            self.utterances[utterance].as_ptr().wrapping_add(frame.wrapping_mul(self.frame_stride));
        frame.wrapping_add(class.wrapping_mul(self.class_stride))
    }

    #[inline]
    pub(in crate::score) fn has_contiguous_frames(&self) -> bool {
        self.class_stride == 1
    }

    #[inline]
    pub(in crate::score) fn contiguous_frame(&self, utterance: usize, frame: usize) -> &'a [F] {
        &self.utterances[utterance][frame * self.frame_stride..][..self.shape.classes]
    }

    /// The scores of a frame, copied to `scratch` if they are not contiguous.
    #[inline]
    pub(crate) fn frame<'b>(
        &'b self,
        utterance: usize,
        frame: usize,
        scratch: &'b mut Vec<F>,
    ) -> &'b [F] {
        if self.has_contiguous_frames() {
            return self.contiguous_frame(utterance, frame);
        }
        scratch.clear();
        scratch.extend((0..self.shape.classes).map(self.scores_at(utterance, frame)));
        scratch
    }
}
