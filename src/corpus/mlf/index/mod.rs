//! A byte-offset index of an MLF, for reading labels on demand.

mod scan;
mod split;

use std::fmt;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use ctcgraph_lexicon::LineReader;
use encoding_rs::Encoding;

use super::{Clock, FrameLabels, MlfEntry, MlfItem, MlfReader, StateList};
use crate::corpus::keys::KeyTable;
use crate::corpus::seekable::Seekable;
use crate::corpus::{CorpusError, CorpusWarning, ReadOptions, USUAL_PERIOD};
use crate::error::InFile;
use crate::{Error, Excerpt, Input, Place, Result};

/// The options of an [`MlfIndex`].
#[derive(Clone, Debug)]
#[must_use]
#[doc(hidden)]
pub struct IndexOptions {
    read: ReadOptions,
    period: u32,
    chunk_bytes: u64,
    buffer_bytes: usize,
}

impl Default for IndexOptions {
    fn default() -> Self {
        Self::new(&ReadOptions::default())
    }
}

impl IndexOptions {
    /// Takes the encoding and the rule for keys from `read`. With TNet's dialect, `%` in a pattern
    /// is a wildcard, and numbers are always times.
    pub fn new(read: &ReadOptions) -> Self {
        let period = USUAL_PERIOD;
        Self { read: read.clone(), period, chunk_bytes: 64 << 20, buffer_bytes: 128 << 10 }
    }

    /// Sets the length of a frame in units of 100 ns. It is 10 ms by default.
    pub fn period(self, period: u32) -> Self {
        Self { period: period.max(1), ..self }
    }

    /// Sets the maximum size of a chunk of several utterances. It is 64 MiB by default.
    pub fn chunk_bytes(self, chunk_bytes: u64) -> Self {
        Self { chunk_bytes, ..self }
    }

    /// Sets how much is read at a time, up to 64 MiB. The result does not depend on it.
    pub fn buffer_bytes(self, buffer_bytes: usize) -> Self {
        Self { buffer_bytes: buffer_bytes.clamp(1, 64 << 20), ..self }
    }
}

/// Where one utterance is in an MLF.
#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub struct IndexEntry {
    key: Arc<str>,
    frames: Option<usize>,
    offset: u64,
    bytes: u64,
    chunk: usize,
    line: u64,
    clock: Clock,
}

impl IndexEntry {
    /// The key of the utterance.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The frame at which its last line ends. An entry without times has none.
    pub fn frames(&self) -> Option<usize> {
        self.frames
    }

    /// Its bytes in the file, from its pattern to the line end after its dot.
    #[doc(hidden)]
    pub fn span(&self) -> Range<u64> {
        self.offset..self.offset + self.bytes
    }

    /// The number of its chunk.
    #[doc(hidden)]
    pub fn chunk(&self) -> usize {
        self.chunk
    }

    /// Writes a line of `key`, `frames`, `offset`, `bytes` and `chunk`: a JSON object, or columns
    /// separated by tabs, with `-` for no frame count.
    ///
    /// # Errors
    /// Fails if the key contains a tab and `json` is false, or if writing to `out` fails.
    pub(crate) fn write(&self, json: bool, mut out: impl Write) -> Result<()> {
        let Self { key, frames, offset, bytes, chunk, .. } = self;
        if json {
            let object = serde_json::json!({
                "key": **key, "frames": frames, "offset": offset, "bytes": bytes, "chunk": chunk
            });
            return Ok(writeln!(out, "{object}")?);
        }
        if key.contains('\t') {
            return Err(CorpusError::KeyNeedsJson(key.to_string()).into());
        }
        let frames = frames.map_or("-".into(), |frames| frames.to_string());
        Ok(writeln!(out, "{key}\t{frames}\t{offset}\t{bytes}\t{chunk}")?)
    }
}

/// A malformed utterance that an index leaves out. It displays as a warning.
#[derive(Debug)]
#[non_exhaustive]
#[doc(hidden)]
pub struct IndexSkip {
    /// Its key, or the text found where a key was expected.
    pub key: String,
    /// The byte at which it starts.
    pub offset: u64,
    /// What is wrong with it.
    pub error: Error,
}

impl From<&IndexSkip> for CorpusWarning {
    fn from(skip: &IndexSkip) -> Self {
        Self::MalformedEntry(skip.to_string())
    }
}

impl fmt::Display for IndexSkip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {} at byte {} is skipped", self.error, Excerpt(&self.key), self.offset)
    }
}

/// The keys, byte spans and lengths of an MLF's utterances. Any thread can read labels through it.
///
/// ```
/// use ctcgraph::corpus::{IndexOptions, MlfIndex};
///
/// let index = MlfIndex::build("fixtures/librivox/align_phone.mlf", &IndexOptions::default())?;
/// let entry = index.find("mfcc/ss-0880").unwrap();
/// assert_eq!(entry.frames(), Some(297));
/// assert_eq!(index.labels(entry)?.best()[0].name, "sil");
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Debug)]
#[doc(hidden)]
pub struct MlfIndex {
    file: Seekable,
    options: IndexOptions,
    /// The encoding in the options, unless a byte order mark overrides it.
    text_encoding: &'static Encoding,
    entries: Vec<IndexEntry>,
    keys: KeyTable,
    chunk_starts: Vec<usize>,
    skipped: Vec<IndexSkip>,
}

impl MlfIndex {
    /// Indexes the file at `path` in one pass, with memory in proportion to the number of
    /// utterances.
    ///
    /// An utterance with a bad or repeated key, bad times or no terminator is
    /// [`skipped`](Self::skipped). A pipe or a `.gz` file is first copied to a temporary file, to
    /// which the offsets refer.
    ///
    /// # Errors
    /// Fails if the file cannot be read, is binary or UTF-16, lacks the `#!MLF!#` header, has
    /// nothing after it, or has a line over 32 MiB.
    pub fn build(path: impl AsRef<Path>, options: &IndexOptions) -> Result<Self> {
        let file = Seekable::from_input(path.as_ref())?;
        let source = file.open().in_file(path)?;
        let (entries, keys, chunk_starts, skipped) = Default::default();
        let (options, text_encoding) = (options.clone(), options.read.encoding.output_encoding());
        let mut index = Self { file, options, text_encoding, entries, keys, chunk_starts, skipped };
        scan::scan(source, &mut index)?;
        Ok(index)
    }

    /// The utterances, in the order of the file.
    pub fn entries(&self) -> &[IndexEntry] {
        &self.entries
    }

    /// The utterances, by chunk.
    #[doc(hidden)]
    pub fn chunks(&self) -> impl Iterator<Item = &[IndexEntry]> {
        let ends = self.chunk_starts.iter().skip(1).copied().chain([self.entries.len()]);
        self.chunk_starts.iter().zip(ends).map(|(&start, end)| &self.entries[start..end])
    }

    /// The utterances that were left out.
    #[doc(hidden)]
    pub fn skipped(&self) -> &[IndexSkip] {
        &self.skipped
    }

    /// The entry that matches a script's `key`, found by hash lookup.
    pub fn find(&self, key: &str) -> Option<&IndexEntry> {
        self.keys.find(key).map(|position| &self.entries[position])
    }

    /// Whether an entry's pattern may match several keys.
    pub(in crate::corpus) fn is_shared(&self, entry: &IndexEntry) -> bool {
        self.keys.is_shared(&entry.key)
    }

    /// The line of an entry's pattern.
    pub(crate) fn place(&self, entry: &IndexEntry) -> Place {
        Place::Line(self.file.path.clone(), entry.line)
    }

    /// Reads and parses the labels of one of the entries.
    ///
    /// # Errors
    /// Fails if the file cannot be read or has changed since indexing, or if a label line is
    /// malformed.
    #[doc(hidden)]
    pub fn labels(&self, entry: &IndexEntry) -> Result<MlfEntry> {
        match MlfReader::from_lines(self.lines(entry)?, self.options.read.encoding).next() {
            Some(Ok(MlfItem::Entry(labels))) => Ok(labels),
            Some(Err(error)) => Err(error),
            _ => Err(Error::at(self.place(entry), CorpusError::Changed)),
        }
    }

    /// Reads the class of each frame: that of the line's name in `states`, or else the line's
    /// fourth column. After rounding to frames, the lines must start at 0 and be contiguous.
    ///
    /// # Errors
    /// Fails as [`labels`](Self::labels) does, or if a line lacks times or a class, the segments
    /// have a gap or an overlap, a name is not in `states`, or there are over 30,000,000 frames.
    #[doc(hidden)]
    pub fn frame_labels(
        &self,
        entry: &IndexEntry,
        states: Option<&StateList>,
    ) -> Result<FrameLabels> {
        self.frame_labels_at(entry, states, self.options.period)
    }

    pub(in crate::corpus) fn frame_labels_at(
        &self,
        entry: &IndexEntry,
        states: Option<&StateList>,
        period: u32,
    ) -> Result<FrameLabels> {
        let mut lines = self.lines(entry)?;
        lines.next_line()?;
        let encoding = self.options.read.encoding;
        FrameLabels::parse(lines, states, encoding, |number| entry.clock.frame(number, period))
    }

    fn lines(&self, entry: &IndexEntry) -> Result<LineReader> {
        let path = &self.file.path;
        let mut file = self.file.open().in_file(path)?;
        if file.metadata().in_file(path)?.len() < entry.span().end {
            return Err(Error::at(self.place(entry), CorpusError::Changed));
        }
        file.seek(SeekFrom::Start(entry.offset)).in_file(path)?;
        let input = Input::new(path, file.take(entry.bytes));
        Ok(LineReader::new(input, self.text_encoding).starting_at(entry.line))
    }
}
