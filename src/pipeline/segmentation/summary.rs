use std::fmt;

use crate::Segmentation;

/// How much of the text and the audio was kept. It displays as one line.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct KeptSummary {
    /// The number of sentences that were kept.
    pub kept: usize,
    /// The number that were not found in the audio.
    pub unspoken: usize,
    /// The number that were found, but whose confidence is below the minimum.
    pub rejected: usize,
    /// The frames of the sentences that were kept.
    pub kept_frames: usize,
    /// The frames of all recordings.
    pub frames: usize,
    /// The seconds from one frame to the next, if that is known.
    pub frame_shift: Option<f64>,
}

impl KeptSummary {
    pub(super) fn add(&mut self, segmentation: &Segmentation) {
        let spans = || segmentation.segments.iter().filter_map(|segment| segment.span.as_ref());
        self.kept += spans().count();
        self.unspoken += segmentation.unspoken;
        self.rejected += segmentation.rejected;
        self.kept_frames += spans().map(ExactSizeIterator::len).sum::<usize>();
        self.frames += segmentation.frames;
    }
}

impl fmt::Display for KeptSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kept, unspoken, rejected, kept_frames, frames, frame_shift } = *self;
        write!(f, "kept {kept} of {} sentences and ", kept + unspoken + rejected)?;
        match frame_shift.map(|shift| [kept_frames, frames].map(|it| it as f64 * shift / 3600.0)) {
            Some([kept, all]) => write!(f, "{kept:.3} of {all:.3} hours")?,
            None => write!(f, "{kept_frames} of {frames} frames")?,
        }
        write!(f, "; lost {unspoken} that were not found")?;
        if rejected > 0 {
            write!(f, " and {rejected} below the minimum confidence")?;
        }
        Ok(())
    }
}
