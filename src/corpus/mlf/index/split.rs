//! Lines as bytes with their offsets, through a buffer of any size.
//!
//! An index needs offsets in the stored bytes, which `LineReader` loses as it decodes them. It also
//! decodes only the lines that open entries, and so is twice as fast as `BufRead::lines`.

use std::io::{self, Read};
use std::path::Path;

use ctcgraph_lexicon::LineReader;

use crate::error::InFile;
use crate::{Error, Place, Result, TextError};

/// A line without its line end.
pub(super) struct RawLine<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) number: u64,
    pub(super) offset: u64,
    /// The offset after its line end.
    pub(super) end: u64,
}

/// Calls `visit` on each line, which ends with LF, CRLF or CR, until it returns false.
pub(super) fn for_each_line(
    mut source: impl Read,
    path: &Path,
    buffer_bytes: usize,
    mut visit: impl FnMut(RawLine<'_>) -> bool,
) -> Result<()> {
    // The buffer starts with the `kept` bytes of an unfinished line, which is at `offset`.
    let (mut buffer, mut kept, mut offset, mut number) = (Vec::new(), 0, 0, 0);
    loop {
        if kept > LineReader::MAX_LINE_BYTES {
            let cause = TextError::beyond("the line", LineReader::MAX_LINE_BYTES, "bytes");
            return Err(Error::at(Place::Line(path.into(), number + 1), cause));
        }
        crate::threads::check_interrupt();
        buffer.resize(buffer.len().max(kept + buffer_bytes), 0);
        let read = match source.read(&mut buffer[kept..kept + buffer_bytes]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => read.in_file(path)?,
        };
        let filled = &buffer[..kept + read];
        let (mut start, mut searched) = (0, kept.saturating_sub(2));
        while start < filled.len() {
            let found = memchr::memchr2(b'\n', b'\r', &filled[searched..]).map(|at| searched + at);
            let (stop, end) = match found.map(|at| (at, &filled[at..])) {
                Some((at, [b'\r', b'\n', ..])) => (at, at + 2),
                Some((at, [b'\r', b'\r', b'\n', ..])) => (at, at + 3),
                // An LF may be still to come.
                Some((_, [b'\r'] | [b'\r', b'\r'])) | None if read > 0 => break,
                Some((at, _)) => (at, at + 1),
                None => (filled.len(), filled.len()),
            };
            number += 1;
            let bytes = &filled[start..stop];
            if !visit(RawLine {
                bytes,
                number,
                offset: offset + start as u64,
                end: offset + end as u64,
            }) {
                return Ok(());
            }
            (start, searched) = (end, end);
        }
        if read == 0 {
            return Ok(());
        }
        let length = filled.len();
        if start > 0 {
            buffer.copy_within(start..length, 0);
        }
        (kept, offset) = (length - start, offset + start as u64);
    }
}

/// The fast path for the usual start of a line: two integers, each followed by one space.
#[inline]
pub(super) fn plain_times(line: &[u8]) -> Option<(u64, u64)> {
    let (start, rest) = leading_number(line)?;
    Some((start, leading_number(rest)?.0))
}

/// Reads up to 15 digits, the first eight of them at once.
#[inline]
fn leading_number(bytes: &[u8]) -> Option<(u64, &[u8])> {
    const EACH: u64 = u64::MAX / 0xff;
    let (mut value, mut length) = (0, 0);
    if let Some(word) = bytes.first_chunk() {
        let digits = u64::from_le_bytes(*word) ^ (EACH * u64::from(b'0'));
        // A byte above 9 has its top bit set, or gains it by the addition.
        let others = (digits | digits.wrapping_add(EACH * 0x76)) & (EACH * 0x80);
        length = others.trailing_zeros() as usize / 8;
        let digits = digits.checked_shl(64 - 8 * length as u32)?;
        let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        value = (fours & 0xffff) * 10_000 + (fours >> 32);
    }
    loop {
        match *bytes.get(length)? {
            b' ' if length > 0 => return Some((value, &bytes[length + 1..])),
            digit @ b'0'..=b'9' if length < 15 => value = value * 10 + u64::from(digit - b'0'),
            _ => return None,
        }
        length += 1;
    }
}
