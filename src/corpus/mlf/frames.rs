//! Frame-level labels (alignments).

use std::ops::Range;
use std::path::Path;

use ctcgraph_lexicon::htk::{self, Field};
use ctcgraph_lexicon::{Line, LineReader};
use encoding_rs::Encoding;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::label::check_times;
use super::{ALTERNATIVE, is_terminator};
use crate::corpus::{CorpusError, ReadOptions};
use crate::{Error, Input, Label, Place, Result, TextError};

/// Over three days at 10 ms. A single line can specify any length, and each frame takes memory.
const MAX_FRAMES: usize = 30_000_000;

/// The unit of an entry's timestamps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::corpus) enum Clock {
    /// Units of 100 ns.
    Time,
    /// Frame indices, as CNTK allows.
    Frames,
}

impl Clock {
    /// Timestamps are frame indices if, read as times, the entry would last under 10 ms or its
    /// segments under 0.1 ms on average. CNTK decides per line, and so misreads zero-length
    /// segments.
    pub(in crate::corpus) fn of_entry(last_end: f64, lines: usize) -> Self {
        if last_end < 99_999.0 || last_end < 1000.0 * lines as f64 {
            Self::Frames
        } else {
            Self::Time
        }
    }

    pub(in crate::corpus) fn frame(self, number: f64, period: u32) -> usize {
        match self {
            Self::Time => (number / f64::from(period) + 0.5) as usize,
            Self::Frames => number as usize,
        }
    }
}

/// CNTK's state list, or TNet's label map: names separated by white space, whose ids are their
/// positions.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct StateList(IndexSet<Box<str>, RandomState>);

impl StateList {
    /// Reads the file at `path`.
    ///
    /// # Errors
    /// Fails if the file cannot be read, is empty or repeats a name. A comment or a column of ids
    /// is also an error, since it would be read as names and shift the other ids.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let mut lines = LineReader::new(Input::open(&path)?, options.encoding);
        let mut names = IndexSet::default();
        let mut follows_numbered = false;
        while let Some(line) = lines.next_line()? {
            let fields: Vec<_> = line.text.split_whitespace().collect();
            let numbers = fields.iter().filter(|field| field.parse::<Label>().is_ok()).count();
            let is_numbered = (fields.len(), numbers) == (2, 1);
            let is_table = std::mem::replace(&mut follows_numbered, is_numbered) && is_numbered;
            if is_table || matches!(fields[..], ["#" | "//", _, ..]) {
                return Err(line.unexpected("names alone, without ids or comments").into());
            }
            for name in fields {
                if let (first, false) = names.insert_full(name.into()) {
                    let (first, second) = (first as Label, names.len() as Label);
                    let cause = TextError::RepeatedSymbol { symbol: name.into(), first, second };
                    return Err(Error::at(line.place(), cause));
                }
            }
        }
        if names.is_empty() {
            return Err(Error::at(Place::file(path), TextError::Empty("states")));
        }
        Ok(Self(names))
    }

    /// The names, by id.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|name| &**name)
    }

    /// The id of `name`.
    pub fn id(&self, name: &str) -> Option<Label> {
        self.0.get_index_of(name).map(|id| id as Label)
    }
}

/// The classes of all frames of an utterance.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[doc(hidden)]
pub struct FrameLabels {
    /// The class and the exclusive end frame of each segment.
    ends: Vec<(Label, usize)>,
}

impl FrameLabels {
    /// The number of frames.
    pub(crate) fn frames(&self) -> usize {
        self.ends.last().map_or(0, |&(_, end)| end)
    }

    /// The class and the frames of each non-empty segment.
    pub(crate) fn segments(&self) -> impl Iterator<Item = (Label, Range<usize>)> {
        let starts = [0].into_iter().chain(self.ends.iter().map(|&(_, end)| end));
        self.ends.iter().zip(starts).map(|(&(class, end), start)| (class, start..end))
    }

    /// The class of each frame.
    pub fn classes(&self) -> impl Iterator<Item = Label> {
        self.segments().flat_map(|(class, frames)| frames.map(move |_| class))
    }

    /// Parses the lines after a pattern: `start end name`, or `start end name id` without `states`.
    /// Only the first alternative counts, and TNet's comments are skipped.
    pub(super) fn parse(
        mut lines: LineReader,
        states: Option<&StateList>,
        encoding: &'static Encoding,
        frame: impl Fn(f64) -> usize,
    ) -> Result<Self> {
        let mut labels = Self::default();
        while let Some(line) = lines.next_line()? {
            match line.text.trim() {
                text if text == ALTERNATIVE || is_terminator(text) => break,
                text if text.starts_with('#') => continue,
                _ => {}
            }
            let here = |cause| Error::at(line.place(), cause);
            let mut fields = htk::split(line.text);
            let mut time = || fields.next().and_then(Field::number);
            let (Some(start), Some(end), Some(name)) = (time(), time(), fields.next()) else {
                return Err(line.unexpected("a start, an end and a label").into());
            };
            check_times(start, end).map_err(here)?;
            let (start, end, expected) = (frame(start), frame(end), labels.frames());
            if start != expected {
                return Err(here(CorpusError::NotContiguous { start, expected }));
            }
            if end > MAX_FRAMES {
                return Err(TextError::beyond("the utterance", MAX_FRAMES, "frames")
                    .at(line.place())
                    .into());
            }
            if end > start {
                let class = match states {
                    Some(states) => class_of(name, states, encoding).map_err(here)?,
                    None => stated_class(fields.next(), line)?,
                };
                labels.ends.push((class, end));
            }
        }
        Ok(labels)
    }
}

/// CNTK and TNet do not decode escapes, so the raw name is tried first.
fn class_of(
    name: Field<'_>,
    states: &StateList,
    encoding: &'static Encoding,
) -> Result<Label, CorpusError> {
    match states.id(name.as_written()) {
        Some(class) => Ok(class),
        None => {
            let name = name.text(encoding).map_err(CorpusError::BadEscapes)?;
            states.id(&name).ok_or_else(|| CorpusError::UnknownState(name.into()))
        }
    }
}

fn stated_class(field: Option<Field<'_>>, line: Line<'_>) -> Result<Label> {
    let class = field.and_then(|field| field.as_written().parse().ok());
    Ok(class.ok_or_else(|| line.unexpected("`start end name id`, as there is no state list"))?)
}
