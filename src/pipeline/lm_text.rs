//! The files of a language model's text.

use std::path::PathBuf;

use crate::corpus::{ReadOptions, Transcripts};
use crate::{Input, LineReader, Place, Result};

const LINES_PER_REPORT: u64 = 1 << 14;

/// Takes a line, whether it starts a paragraph, and a way to its place.
pub(crate) type TakeLine<'a> = dyn FnMut(&str, bool, &dyn Fn() -> Place) -> Result<()> + 'a;

pub(crate) struct TextFiles<'a> {
    pub(crate) paths: &'a [PathBuf],
    /// Whether they have keys, in any format of transcripts.
    pub(crate) are_transcripts: bool,
    pub(crate) options: &'a ReadOptions,
}

impl TextFiles<'_> {
    /// Each transcript is a paragraph of its own. `progress` gets the fraction that has been read.
    pub(crate) fn for_each_line(
        &self,
        take: &mut TakeLine<'_>,
        mut progress: impl FnMut(Option<f64>),
        mut warn: impl FnMut(crate::corpus::CorpusWarning),
    ) -> Result<()> {
        for (done, path) in self.paths.iter().enumerate() {
            let mut count = 0_u64;
            let mut report = |own: &dyn Fn() -> Option<f64>| {
                count += 1;
                if count.is_multiple_of(LINES_PER_REPORT) {
                    progress(own().map(|own| (done as f64 + own) / self.paths.len() as f64));
                }
            };
            if self.are_transcripts {
                let mut transcripts = Transcripts::open(path, self.options)?;
                while let Some(transcript) = transcripts.next().transpose()? {
                    take(transcript.text(), true, &|| transcript.place())?;
                    report(&|| transcripts.progress());
                }
                transcripts.warning().into_iter().for_each(&mut warn);
                continue;
            }
            let (mut lines, mut next) =
                (LineReader::new(Input::open(path)?, self.options.text_encoding()), 0);
            while let Some(line) = lines.next_line()? {
                take(line.text, line.number != next, &|| line.place())?;
                next = line.number + 1;
                report(&|| lines.input().progress());
            }
        }
        Ok(())
    }
}
