//! Scoring a list of audio files.

use std::cell::Cell;

use super::windows::WHOLE_SECONDS;
use super::{AudioScorer, Samples};
use crate::corpus::{AudioEntry, AudioFiles, CorpusError, Matrices, Matrix, Spool};
use crate::pipeline::PipelineError;
use crate::{Error, Place, Result};

/// So much short audio is read ahead and sorted by length.
const POOL_SECONDS: f64 = 900.0;
/// Padding may add this share to a clip.
const MAX_PADDING: f64 = 0.15;

/// What a job tells of its work.
pub(crate) enum Progress {
    Done(f64),
    /// A file could not be read.
    Skipped(Error),
}

type Take<'a> = dyn FnMut(usize, Matrix<f32>) -> Result<()> + 'a;

impl AudioScorer {
    /// The scores of those `files` whose keys are `wanted`, in a temporary file.
    pub(crate) fn spool(
        &self,
        files: &AudioFiles,
        wanted: &dyn Fn(&str) -> bool,
        report: &dyn Fn(Progress),
    ) -> Result<Matrices> {
        let (spool, mut spooled) = (Spool::new()?, vec![None; files.entries.len()]);
        self.for_each(files, wanted, report, &mut |at, scores| {
            spool.push(&scores).map(|it| spooled[at] = Some(it))
        })?;
        files.matrices(|at| spooled[at].take())
    }

    /// Gives `take` the scores of each with its position, in no certain order.
    pub(crate) fn for_each(
        &self,
        files: &AudioFiles,
        wanted: &dyn Fn(&str) -> bool,
        report: &dyn Fn(Progress),
        take: &mut Take<'_>,
    ) -> Result<()> {
        let entries: Vec<_> =
            files.entries.iter().enumerate().filter(|(_, entry)| wanted(&entry.key)).collect();
        let (scored, skipped) = (Cell::new(0), Cell::new(0));
        let advance = |own: f64| {
            report(Progress::Done(
                (f64::from(scored.get() + skipped.get()) + own) / entries.len() as f64,
            ))
        };
        let take = &mut |at, scores| {
            scored.update(|count| count + 1);
            take(at, scores).map(|()| advance(0.0))
        };
        let (mut pool, mut pooled) = (Vec::new(), 0);
        for &(at, entry) in &entries {
            let mut clip = Vec::new();
            let started = self.open(entry).and_then(|(mut samples, seconds)| {
                Ok((
                    self.fill(&mut clip, &mut samples, self.samples(WHOLE_SECONDS))?,
                    samples,
                    seconds,
                ))
            });
            let fault = match started {
                Err(fault) => Some(fault),
                Ok((false, ..)) => {
                    pooled += clip.len();
                    pool.push((at, clip));
                    None
                }
                Ok((true, rest, seconds)) => {
                    let progress =
                        |done: f64| advance(seconds.map_or(0.0, |all| (done / all).min(1.0)));
                    match self
                        .of_stream(Box::new(std::iter::once(Ok(clip)).chain(rest)), progress)?
                    {
                        Ok(scores) => take(at, scores).map(|()| None)?,
                        Err(fault) => Some(fault),
                    }
                }
            };
            if let Some(fault) = fault {
                skipped.update(|count| count + 1);
                report(Progress::Skipped(at_entry(fault, entry)));
            }
            if pooled >= self.samples(POOL_SECONDS) {
                self.score_pool(std::mem::take(&mut pool), take)?;
                pooled = 0;
            }
        }
        self.score_pool(pool, take)?;
        if scored.get() == 0 { Err(PipelineError::NoAudioRead.into()) } else { Ok(()) }
    }

    /// Also gives the seconds that there are to read.
    fn open(&self, entry: &AudioEntry) -> Result<(Samples<'_>, Option<f64>)> {
        let (mut samples, seconds) =
            self.model.read(entry.path.as_ref().ok_or(CorpusError::AudioIsNoFile)?, entry.start)?;
        let mut left = entry.duration.map_or(usize::MAX, |it| self.samples(it));
        let clipped = std::iter::from_fn(move || {
            Some((left > 0).then(|| samples.next())??.map(|mut chunk| {
                chunk.truncate(left);
                left -= chunk.len();
                chunk
            }))
        });
        Ok((Box::new(clipped), entry.duration.or(seconds.map(|all| all - entry.start))))
    }

    fn score_pool(&self, mut pool: Vec<(usize, Vec<f32>)>, take: &mut Take<'_>) -> Result<()> {
        pool.sort_by_key(|(_, clip)| std::cmp::Reverse(clip.len()));
        let mut rest = &pool[..];
        while let [(_, longest), others @ ..] = rest {
            let joins = |(_, clip): &&(usize, Vec<f32>)| {
                let is_near = longest.len() as f64 <= (1.0 + MAX_PADDING) * clip.len() as f64;
                clip.len() == longest.len() || is_near && self.pads_exactly()
            };
            let room = (self.samples(self.model.batch_seconds()) / longest.len()).saturating_sub(1);
            let batch;
            (batch, rest) = rest.split_at(1 + others.iter().take(room).take_while(joins).count());
            let scores = self.run(&Vec::from_iter(batch.iter().map(|(_, clip)| &clip[..])))?;
            batch.iter().zip(scores).try_for_each(|(&(at, _), scores)| take(at, scores))?;
        }
        Ok(())
    }
}

/// A listed file is named with its line.
fn at_entry(fault: Error, entry: &AudioEntry) -> Error {
    match (&entry.place, &entry.path) {
        (Place::Line(..), Some(path)) => {
            let cause =
                CorpusError::BadAudio(format!("{}: {}", Place::File(path.clone()), fault.kind()));
            Error::at(entry.place.clone(), cause)
        }
        (place, _) => fault.map_place(|_| place.clone()),
    }
}
