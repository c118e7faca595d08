//! Writing labels so that both HTK and we read them back.

use std::io::Write;

use ctcgraph_lexicon::htk::looks_numeric;
use encoding_rs::{Encoding, UTF_8};

use super::label::check_times;
use super::{ALTERNATIVE, HEADER, MlfEntry, MlfLabel, opens_entry};
use crate::Result;
use crate::corpus::CorpusError;

const FORMAT: &str = "an MLF";

/// Writes the entries of an MLF.
///
/// Unlike HTK, it quotes or escapes labels that are numbers, are `.` or contain spaces. It does not
/// own the output, which is passed to each call.
///
/// ```
/// use ctcgraph::corpus::{MlfEntry, MlfLabel, MlfWriter};
///
/// let mut out = Vec::new();
/// let labels = vec![MlfLabel::new("42").with_times(0.0, 2e5).with_score(-1.5)];
/// MlfWriter::start(&mut out)?.write(&MlfEntry::for_key("a", "rec", labels), &mut out)?;
/// assert_eq!(out, b"#!MLF!#\n\"*/a.rec\"\n0 200000 \"42\" -1.500000\n.\n");
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
#[doc(hidden)]
pub struct MlfWriter {
    encoding: &'static Encoding,
    octal: bool,
}

impl MlfWriter {
    /// Writes the header of a file in plain UTF-8.
    ///
    /// # Errors
    /// Fails if writing to `out` fails.
    pub fn start(mut out: impl Write) -> Result<Self> {
        writeln!(out, "{HEADER}")?;
        Ok(Self { encoding: UTF_8, octal: false })
    }

    /// Sets the encoding of what follows. If UTF-16 is given, UTF-8 is written.
    pub fn encoding(self, encoding: &'static Encoding) -> Self {
        Self { encoding: encoding.output_encoding(), ..self }
    }

    /// Writes the bytes of labels that are not ASCII as `\ooo`, as HTK does by default.
    pub fn octal(self, octal: bool) -> Self {
        Self { octal, ..self }
    }

    /// Writes an entry. Scores get six decimals, and a line has the times of its first label.
    ///
    /// # Errors
    /// Fails if the pattern is invalid, a name cannot be encoded, a label skips a level or has
    /// invalid times or a non-finite score, or writing to `out` fails.
    pub fn write(&self, entry: &MlfEntry, mut out: impl Write) -> Result<()> {
        let pattern = &entry.pattern;
        if pattern.is_empty()
            || pattern.ends_with(['/', '\\'])
            || pattern.contains(['"', '\n', '\r', '\0'])
        {
            return Err(unwritable_name(pattern).into());
        }
        let mut text = vec![b'"'];
        text.extend_from_slice(&self.encode(pattern, pattern)?);
        text.push(b'"');
        for (rank, labels) in entry.alternatives.iter().enumerate() {
            if rank > 0 {
                write!(text, "\n{ALTERNATIVE}")?;
            }
            let mut last_level = 0;
            for label in labels {
                if label.level != 1 && label.level != last_level + 1 {
                    return Err(unwritable("a label that does not follow one of the level below"));
                }
                last_level = label.level;
                self.write_label(label, pattern, &mut text)?;
            }
        }
        text.extend_from_slice(b"\n.\n");
        Ok(out.write_all(&text)?)
    }

    fn write_label(&self, label: &MlfLabel, pattern: &str, text: &mut Vec<u8>) -> Result<()> {
        text.push(if label.level == 1 { b'\n' } else { b' ' });
        match (label.level, label.start, label.end) {
            (1, Some(start), end) => {
                check_times(start, end.unwrap_or(start))?;
                [start].into_iter().chain(end).try_for_each(|time| write!(text, "{time} "))?;
            }
            (1, None, Some(_)) => return Err(unwritable("an end without a start")),
            _ => {}
        }
        self.write_name(&label.name, pattern, text)?;
        match label.score {
            Some(score) if !score.is_finite() => Err(unwritable("a score that is not finite")),
            Some(score) => Ok(write!(text, " {score:.6}")?),
            None => Ok(()),
        }
    }

    /// Quotes only where an escape cannot help, since a quoted line may look like a pattern.
    fn write_name(&self, name: &str, pattern: &str, text: &mut Vec<u8>) -> Result<()> {
        if name.is_empty() || looks_numeric(name) {
            let mut quoted = format!("\"{name}\"");
            if opens_entry(&quoted, pattern) {
                quoted.replace_range(1..2, &format!("\\{:03o}", name.as_bytes()[0]));
            }
            return Ok(text.write_all(quoted.as_bytes())?);
        }
        let starts = ["\"", "'", "->", "=>"];
        let is_terminator = name == "." || (name.starts_with('.') && name.ends_with(HEADER));
        if is_terminator
            || [ALTERNATIVE, HEADER].contains(&name)
            || starts.iter().any(|start| name.starts_with(start))
        {
            text.push(b'\\');
        }
        for character in name.chars() {
            let bytes = self.encode(character.encode_utf8(&mut [0; 4]), name)?;
            let is_invisible =
                character.is_whitespace() || character.is_control() || character == '\u{feff}';
            // The second byte of a GBK character can be a backslash, which HTK would read as an
            // escape.
            let misleads = bytes.len() > 1 && bytes.contains(&b'\\');
            if is_invisible || misleads || (self.octal && !character.is_ascii()) {
                bytes.iter().try_for_each(|byte| write!(text, "\\{byte:03o}"))?;
            } else if character == '\\' {
                text.extend_from_slice(br"\\");
            } else {
                text.extend_from_slice(&bytes);
            }
        }
        Ok(())
    }

    fn encode(&self, part: &str, name: &str) -> Result<Vec<u8>, CorpusError> {
        match self.encoding.encode(part) {
            (bytes, _, false) => Ok(bytes.into_owned()),
            _ => Err(unwritable_name(name)),
        }
    }
}

fn unwritable(what: &'static str) -> crate::Error {
    CorpusError::Unwritable { format: FORMAT, what }.into()
}

fn unwritable_name(name: &str) -> CorpusError {
    CorpusError::UnwritableName { format: FORMAT, name: name.into() }
}
