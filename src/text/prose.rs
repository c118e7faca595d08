//! A long text, cut into the sentences that are sought in a recording.

use std::path::Path;
use std::sync::Arc;

use super::{Cue, Readings, Split, cues, passages, sentences, unwrapped, without_tags};
use crate::{Encoding, Error, Input, LineReader, Place, Result, TextError};

const MAX_FILE_BYTES: usize = 256 << 20;
/// If so many lines in ten hold one sentence, the lines were meant as the segments,
const SINGLE_TENTHS: usize = 8;
/// but for any that is longer than this.
const MAX_LINE_BYTES: usize = 500;
/// A longer sentence lacks punctuation. It is cut into parts, so that an unread one costs only itself.
const LONG_SENTENCE_BYTES: usize = 1500;
const PART_BYTES: usize = 120;
/// As for a transcript. A longer one stays whole, and is refused.
pub(crate) const MAX_SENTENCE_BYTES: usize = 4 << 20;

/// The text of [`segment_text`](crate::segment_text): a book, a transcript or subtitles.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Prose {
    pub(crate) sentences: Vec<String>,
    /// One for each sentence, or none.
    pub(crate) cues: Vec<Cue>,
    pub(crate) readings: Readings,
    /// The file, and the line of each sentence.
    origin: (Option<Arc<Path>>, Vec<u64>),
}

impl Prose {
    /// Cuts `text` into sentences. By default, that of an SRT or WebVTT file is cut into its cues.
    ///
    /// # Errors
    /// Fails if the times of a cue are malformed.
    pub fn new(text: &str, split: Split) -> Result<Self> {
        Self::of(
            &text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"),
            split,
            None,
        )
    }

    /// The same for a file.
    ///
    /// # Errors
    /// It also fails if the file cannot be read or has no text.
    pub fn read(path: impl AsRef<Path>, encoding: &'static Encoding, split: Split) -> Result<Self> {
        let text = LineReader::new(Input::open(&path)?, encoding).into_text(MAX_FILE_BYTES)?;
        let prose = Self::of(&text, split, Some(path.as_ref().into()))?;
        match prose.sentences.is_empty() {
            true => Err(Error::at(Place::file(path), TextError::Empty("sentences"))),
            false => Ok(prose),
        }
    }

    /// Takes each of `sentences` whole.
    pub fn of_sentences(sentences: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self {
            sentences: sentences.into_iter().map(|it| it.as_ref().into()).collect(),
            ..Self::default()
        }
    }

    /// Adds to the readings of English numbers and abbreviations.
    pub fn readings(self, readings: Readings) -> Self {
        Self { readings, ..self }
    }

    fn of(text: &str, split: Split, path: Option<Arc<Path>>) -> Result<Self> {
        let mut prose = Self { origin: (path, Vec::new()), ..Self::default() };
        if cues::is_subtitles(text) {
            let refusal = |(line, cause)| match prose.origin.0.clone() {
                Some(path) => Error::at(Place::Line(path, line), cause),
                None => Error::from(cause),
            };
            let cues = cues::parse(text).map_err(refusal)?;
            if split != Split::Auto {
                let text =
                    Vec::from_iter(cues.iter().map(|(_, text, _)| without_tags(text))).join("\n");
                return Ok(Self::of_sentences(segments(&text, split).into_iter().map(unwrapped)));
            }
            (prose.origin.1, prose.sentences, prose.cues) = cues.into_iter().collect();
            return Ok(prose);
        }
        let (mut line, mut counted) = (1, 0);
        for sentence in segments(text, split) {
            let start = super::offset(sentence, text);
            line +=
                text[std::mem::replace(&mut counted, start)..start].matches('\n').count() as u64;
            prose.origin.1.push(line);
            prose.sentences.push(unwrapped(sentence));
        }
        Ok(prose)
    }

    /// The place in the file of a place among the sentences.
    pub(crate) fn locate(&self, place: Place) -> Place {
        match (place, &self.origin) {
            (Place::Text { index, .. }, (Some(path), lines)) => {
                Place::Line(path.clone(), lines[index])
            }
            (place, _) => place,
        }
    }
}

fn segments(text: &str, split: Split) -> Vec<&str> {
    let passages = passages(text, split);
    if split == Split::Lines {
        return passages;
    }
    let cut: Vec<Vec<&str>> = passages.iter().map(|passage| sentences(passage).collect()).collect();
    let singles =
        cut.iter().filter(|own| matches!(own[..], [only] if !only.contains('\n'))).count();
    let is_by_line = split == Split::Auto && 10 * singles >= SINGLE_TENTHS * passages.len();
    let is_kept =
        |passage: &str| is_by_line && passage.len() <= MAX_LINE_BYTES && !passage.contains('\n');
    let chosen = passages
        .into_iter()
        .zip(cut)
        .flat_map(|(whole, cut)| if is_kept(whole) { vec![whole] } else { cut });
    chosen.flat_map(parts).collect()
}

fn parts(mut sentence: &str) -> Vec<&str> {
    let (is_long, mut parts) =
        ((LONG_SENTENCE_BYTES..=MAX_SENTENCE_BYTES).contains(&sentence.len()), Vec::new());
    while is_long && sentence.len() > 2 * PART_BYTES {
        let [from, to] = [PART_BYTES, 2 * PART_BYTES].map(|at| sentence.floor_char_boundary(at));
        let find = |marks: &[&str]| {
            marks.iter().find_map(|mark| Some(sentence[from..to].find(mark)? + mark.len()))
        };
        let (part, rest) =
            sentence.split_at(from + find(&["\n", "; ", ", ", "，", " "]).unwrap_or(0));
        parts.push(part.trim());
        sentence = rest;
    }
    parts.push(sentence.trim());
    parts.retain(|part| !part.is_empty());
    parts
}
