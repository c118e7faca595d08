//! The join of transcripts with a script or with matrices, utterance by utterance.

use foldhash::HashMap;

use super::summary::{SkipReason, Skipped};
use crate::corpus::{Matrices, MatrixEntry, TranscriptIndex};
use crate::{Error, Place, Result};

/// An utterance that is listed, and what the join found for it.
pub(in crate::pipeline) enum Row {
    /// `transcript` is a position in the index. `matrix` is a position in the script, or among the
    /// matrices if they were given.
    Found {
        entry: MatrixEntry,
        transcript: usize,
        matrix: usize,
        must_fit: bool,
    },
    Skipped(Skipped),
}

pub(in crate::pipeline) fn skip(key: &str, place: Place, reason: SkipReason) -> Row {
    Row::Skipped(Skipped { key: key.into(), place, reason })
}

/// A row for each of `matrices`. It is an error if there are transcripts and none of them matches.
pub(in crate::pipeline) fn join(
    matrices: &Matrices,
    index: &mut TranscriptIndex,
    must_fit: bool,
) -> Result<Vec<Row>> {
    let row = |(matrix, entry): (usize, &MatrixEntry)| {
        Ok(match index.join(entry)? {
            Some(transcript) => Row::Found { entry: entry.clone(), transcript, matrix, must_fit },
            None => skip(entry.key(), entry.place(), SkipReason::NoTranscript),
        })
    };
    let rows: Vec<_> = matrices.entries().iter().enumerate().map(row).collect::<Result<_>>()?;
    let joins_none = rows.iter().all(|row| matches!(row, Row::Skipped(_)));
    match joins_none.then(|| index.explain_mismatch(matrices.entries())).flatten() {
        Some(cause) => Err(Error::at(matrices.place(), cause)),
        None => Ok(rows),
    }
}

/// Makes a script's rows point at `matrices`. Either side may have a key without its directories.
pub(in crate::pipeline) fn match_with_matrices(matrices: &Matrices, rows: Vec<Row>) -> Vec<Row> {
    let mut by_stem = HashMap::default();
    for (position, entry) in matrices.entries().iter().enumerate() {
        if let Some((_, stem)) = entry.key().rsplit_once('/') {
            by_stem.entry(stem).and_modify(|only| *only = None).or_insert(Some(position));
        }
    }
    let point = |row| match row {
        Row::Found { entry, transcript, must_fit, .. } => {
            match matrices.find(entry.key()).or_else(|| *by_stem.get(entry.key())?) {
                Some(matrix) => Row::Found { entry, transcript, matrix, must_fit },
                None => skip(entry.key(), entry.place(), SkipReason::NoMatrix),
            }
        }
        skipped => skipped,
    };
    rows.into_iter().map(point).collect()
}
