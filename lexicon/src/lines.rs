//! File input for the whole library: [`Input`] for bytes, and [`LineReader`] for text.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use crate::gzip::LimitedGzDecoder;
use crate::interrupt::check_interrupt;
use crate::{Error, ErrorKind, Place, Result};

const BUFFER_BYTES: usize = 64 << 10;

/// Looks up an encoding by its label, such as `gbk`.
///
/// # Errors
/// Fails if the label is not that of a supported encoding.
pub fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("not the label of an encoding, such as utf-8, gbk or latin1")
}

/// The bytes of a file. The name `-` is standard input, and a `.gz` file is decompressed.
pub struct Input {
    path: Arc<Path>,
    bytes: BufReader<Box<dyn Read + Send>>,
    /// A second handle on a regular file, which shares its position.
    file: Option<File>,
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("path", &self.path).finish_non_exhaustive()
    }
}

impl Input {
    /// Opens the file at `path`.
    ///
    /// # Errors
    /// Fails if the file cannot be opened.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        crate::opened::note(&path.into());
        if path.as_os_str() == "-" {
            return Ok(Self::new(path, io::stdin()));
        }
        let file = File::open(path).map_err(|e| ErrorKind::Io(e).at(Place::file(path)))?;
        let handle = file.try_clone().ok();
        let input = match is_gzip(path) {
            true => {
                Self::new(path, LimitedGzDecoder::new(BufReader::with_capacity(BUFFER_BYTES, file)))
            }
            false => Self::new(path, file),
        };
        Ok(Self { file: handle, ..input })
    }

    /// Wraps any source of bytes. Messages refer to it as `name`.
    pub fn new(name: impl AsRef<Path>, bytes: impl Read + Send + 'static) -> Self {
        Self {
            path: name.as_ref().into(),
            bytes: BufReader::with_capacity(BUFFER_BYTES, Box::new(bytes)),
            file: None,
        }
    }

    /// The name of the file.
    #[doc(hidden)]
    pub fn path(&self) -> &Arc<Path> {
        &self.path
    }

    /// The size on disk, for a regular file.
    #[doc(hidden)]
    pub fn stored_bytes(&self) -> Option<u64> {
        Some(self.file.as_ref()?.metadata().ok()?.len())
    }

    /// The file, if it is a regular one whose bytes are read as they are stored.
    #[doc(hidden)]
    pub fn plain_file(&self) -> Option<&File> {
        let is_regular = |file: &&File| file.metadata().is_ok_and(|metadata| metadata.is_file());
        self.file.as_ref().filter(|_| !is_gzip(&self.path)).filter(is_regular)
    }

    /// The fraction of the file that has been read, if its size is known.
    #[doc(hidden)]
    pub fn progress(&self) -> Option<f64> {
        let (mut file, size) = (self.file.as_ref()?, self.stored_bytes()?);
        let position = file.stream_position().ok()?;
        (size > 0).then(|| position as f64 / size as f64)
    }
}

fn is_gzip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "gz")
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        check_interrupt();
        self.bytes.read(buffer)
    }

    #[inline]
    fn read_exact(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        if self.bytes.buffer().len() < buffer.len() {
            check_interrupt();
        }
        self.bytes.read_exact(buffer)
    }
}

impl BufRead for Input {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.bytes.buffer().is_empty() {
            check_interrupt();
        }
        self.bytes.fill_buf()
    }

    #[inline]
    fn consume(&mut self, amount: usize) {
        self.bytes.consume(amount);
    }
}

/// A line of text, without its line end.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    /// The text, with any white space around it.
    pub text: &'a str,
    /// The line's number, from 1.
    pub number: u64,
    path: &'a Arc<Path>,
}

impl Line<'_> {
    /// The file and number of this line.
    pub fn place(&self) -> Place {
        Place::Line(self.path.clone(), self.number)
    }

    /// An error saying that this line is not what the format has here.
    pub fn unexpected(&self, expected: &'static str) -> Error {
        ErrorKind::syntax(expected, self.text.trim()).at(self.place())
    }
}

/// Reads the lines of a text file that are not blank.
///
/// Lines end with LF or CRLF, or all with CR. A byte order mark overrides the given encoding. Bytes
/// that are not in the encoding are an error on their line, and are never replaced.
pub struct LineReader {
    input: Input,
    decoder: Decoder,
    /// Decoded text, of which `consumed` bytes have been handed out.
    text: String,
    consumed: usize,
    /// The state of the input after `text`.
    input_state: InputState,
    /// The last line that was split off, and its number.
    line: Range<usize>,
    number: u64,
    /// Whether the first line ended with a bare CR, or `None` until it has been read.
    ends_with_cr: Option<bool>,
    /// Whether `line` has only been peeked at.
    peeked: bool,
    keeps_blank_lines: bool,
}

impl fmt::Debug for LineReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LineReader")
            .field("input", &self.input)
            .field("encoding", &self.encoding())
            .field("line", &self.number)
            .finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum InputState {
    More,
    Malformed,
    End,
}

impl LineReader {
    /// Bounds the memory that a line, or a file without line ends, may take.
    pub const MAX_LINE_BYTES: usize = 32 << 20;

    /// Opens a UTF-8 file, as [`Input::open`] does.
    ///
    /// # Errors
    /// Fails if the file cannot be opened.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::new(Input::open(path)?, UTF_8))
    }

    /// Reads `input` as text in `encoding`.
    pub fn new(input: Input, encoding: &'static Encoding) -> Self {
        Self {
            input,
            decoder: encoding.new_decoder(),
            text: String::new(),
            consumed: 0,
            input_state: InputState::More,
            line: 0..0,
            number: 0,
            ends_with_cr: None,
            peeked: false,
            keeps_blank_lines: false,
        }
    }

    /// Numbers lines from `number`, for input that starts in the middle of a file.
    #[must_use]
    pub fn starting_at(self, number: u64) -> Self {
        Self { number: number.saturating_sub(1), ..self }
    }

    /// Returns blank lines too.
    #[must_use]
    pub(crate) fn with_blank_lines(self) -> Self {
        Self { keeps_blank_lines: true, ..self }
    }

    /// The file that is being read.
    pub fn input(&self) -> &Input {
        &self.input
    }

    /// The encoding in use, which a byte order mark may have changed by the first line.
    pub fn encoding(&self) -> &'static Encoding {
        self.decoder.encoding()
    }

    /// The next line that is not blank.
    ///
    /// # Errors
    /// Fails on a read error, invalid bytes, a NUL, mixed CR and LF line ends, or a line longer
    /// than [`MAX_LINE_BYTES`](Self::MAX_LINE_BYTES).
    pub fn next_line(&mut self) -> Result<Option<Line<'_>>> {
        let found = std::mem::take(&mut self.peeked) || self.advance()?;
        Ok(found.then(|| self.current()))
    }

    /// The line that [`next_line`](Self::next_line) will give.
    ///
    /// # Errors
    /// Fails as [`next_line`](Self::next_line) does.
    pub fn peek_line(&mut self) -> Result<Option<Line<'_>>> {
        self.peeked = self.peeked || self.advance()?;
        Ok(self.peeked.then(|| self.current()))
    }

    /// The next line if it is `wanted`. Otherwise it stays unread.
    ///
    /// # Errors
    /// Fails as [`next_line`](Self::next_line) does.
    #[doc(hidden)]
    #[inline]
    pub fn next_line_if(
        &mut self,
        wanted: impl FnOnce(Line<'_>) -> bool,
    ) -> Result<Option<Line<'_>>> {
        let found = self.peeked || self.advance()?;
        self.peeked = found && !wanted(self.current());
        Ok((found && !self.peeked).then(|| self.current()))
    }

    /// Reads the remaining lines into one string, for a parser that needs them all at once. They
    /// are joined with LF, and blank lines are kept so that line numbers stay correct.
    ///
    /// # Errors
    /// Fails as [`next_line`](Self::next_line) does, or if the text exceeds `max_bytes`.
    pub fn into_text(mut self, max_bytes: usize) -> Result<String> {
        let (mut text, mut last) = (String::new(), 1);
        while let Some(line) = self.next_line()? {
            let line_ends = (line.number - last) as usize;
            if text.len() + line_ends + line.text.len() > max_bytes {
                return Err(ErrorKind::beyond("the file", max_bytes, "bytes").at(line.place()));
            }
            text.extend(std::iter::repeat_n('\n', line_ends));
            text.push_str(line.text);
            last = line.number;
        }
        Ok(text)
    }

    #[inline]
    fn current(&self) -> Line<'_> {
        Line { text: &self.text[self.line.clone()], number: self.number, path: &self.input.path }
    }

    fn advance(&mut self) -> Result<bool> {
        while self.split_line()? {
            // Joining files with `cat` leaves their byte order marks at the start of lines.
            let text = self.text[self.line.clone()].trim_start_matches('\u{feff}');
            self.line.start = self.line.end - text.len();
            if self.keeps_blank_lines || !text.trim_start().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Moves to the next line, blank or not. False at the end of the file.
    fn split_line(&mut self) -> Result<bool> {
        let mut searched = 0;
        loop {
            let rest = &self.text.as_bytes()[self.consumed..];
            let end = memchr::memchr3(b'\n', b'\r', 0, &rest[searched..]).map(|at| searched + at);
            // A CR's meaning depends on the next byte. Converting line ends twice gives CR CR LF.
            let crs = end
                .map_or(0, |end| rest[end..].iter().take(2).take_while(|&&b| b == b'\r').count());
            let is_undecided =
                |&end: &usize| end + crs == rest.len() && self.input_state == InputState::More;
            let length = match (end.filter(|end| !is_undecided(end)), self.input_state) {
                (Some(end), _) if rest[end] == 0 => return Err(self.error(ErrorKind::Nul)),
                (Some(end), _) => end,
                (None, InputState::End) if rest.is_empty() => return Ok(false),
                (None, InputState::End) => rest.len(),
                (None, InputState::Malformed) => {
                    let encoding = self.encoding().name();
                    return Err(self.error(ErrorKind::Encoding { encoding }));
                }
                (None, InputState::More) if rest.len() > Self::MAX_LINE_BYTES => {
                    let cause = ErrorKind::beyond("the line", Self::MAX_LINE_BYTES, "bytes");
                    return Err(self.error(cause));
                }
                (None, InputState::More) => {
                    searched = end.unwrap_or(rest.len());
                    self.decode_more().map_err(|e| self.error(e.into()))?;
                    continue;
                }
            };
            let has_lf = rest.get(length + crs) == Some(&b'\n');
            let is_last = length + crs == rest.len();
            if !is_last && *self.ends_with_cr.get_or_insert(!has_lf) == has_lf {
                let line = if has_lf { 1 } else { self.number + 1 };
                return Err(ErrorKind::StrayCr.at(Place::Line(self.input.path.clone(), line)));
            }
            self.line = self.consumed..self.consumed + length;
            self.consumed += rest.len().min(length + if has_lf { crs + 1 } else { 1 });
            self.number += 1;
            return Ok(true);
        }
    }

    fn decode_more(&mut self) -> io::Result<()> {
        self.text.drain(..std::mem::take(&mut self.consumed));
        let bytes = match self.input.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(()),
            other => other?,
        };
        let last = bytes.is_empty();
        // No encoding needs more than three bytes for one; the rest covers a split character.
        self.text.reserve(3 * bytes.len() + 16);
        let (result, read) =
            self.decoder.decode_to_string_without_replacement(bytes, &mut self.text, last);
        self.input.consume(read);
        self.input_state = match result {
            DecoderResult::Malformed(..) => InputState::Malformed,
            DecoderResult::InputEmpty if last => InputState::End,
            _ => InputState::More,
        };
        Ok(())
    }

    /// An error on the line that is being read.
    fn error(&self, kind: ErrorKind) -> Error {
        kind.at(Place::Line(self.input.path.clone(), self.number + 1))
    }
}
