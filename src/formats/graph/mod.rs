//! Reading and writing WFSTs in the formats of OpenFst and k2.

mod default_labels;
mod labels;
mod read_binary;
mod read_text;
mod write_binary;
mod write_text;

use std::io::{BufRead, Write};
use std::path::Path;

use ctcgraph_lexicon::LineReader;
use encoding_rs::UTF_8;

pub use labels::{Numbering, Symbols};
pub(crate) use read_text::SPARE_STATES;

use super::FormatError;
use crate::error::InFile;
use crate::{EPSILON, Fsa, Input, Result, Side};

const FST_MAGIC: i32 = 0x7eb2_fdd6;
const SYMBOLS_MAGIC: i32 = 0x7eb2_fb74;
const HAS_INPUT_SYMBOLS: i32 = 1;
const HAS_OUTPUT_SYMBOLS: i32 = 2;
/// Expanded and mutable. All else is left unknown, for OpenFst to work out when it needs to.
const PROPERTIES: u64 = 0x3;
/// Also not an acceptor. We state that only where shifted tokens are read and words are written, so
/// it shows the numbering of such a file.
const PROPERTIES_WITH_WORDS: u64 = PROPERTIES | 0x2_0000;

/// The bytes and the number of each symbol in a binary file's table.
pub(crate) type SymbolRows = Vec<(Vec<u8>, i64)>;

/// A way to store a graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Format {
    /// OpenFst's text, with costs, as fstprint writes it
    #[default]
    #[cfg_attr(feature = "cli", value(name = "openfst"))]
    OpenFst,
    /// k2's text, with scores, and a single final state entered by arcs labelled -1
    K2,
    /// OpenFst's binary form
    Fst,
}

impl Format {
    /// The usual file extension.
    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::OpenFst => "fst.txt",
            Self::K2 => "k2.txt",
            Self::Fst => "fst",
        }
    }
}

/// A [`Format`] with the conventions that a file does not state for itself.
///
/// ```
/// use ctcgraph::Fsa;
/// use ctcgraph::formats::{Format, GraphFormat, Numbering};
///
/// let format = GraphFormat::new(Format::OpenFst).labels(Numbering::Shifted);
/// let mut text = Vec::new();
/// format.write(&Fsa::linear(&[0, 4])?, &mut text)?;
/// assert_eq!(text, b"0\t1\t1\t1\n1\t2\t5\t5\n2\n");
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct GraphFormat<'a> {
    format: Format,
    input: Numbering<'a>,
    output: Numbering<'a>,
    has_default_input: bool,
    has_default_output: bool,
    acceptor: bool,
}

impl<'a> GraphFormat<'a> {
    /// Text has plain ids, as k2 prints its CTC graphs: 0 is the blank on the input side and ε on
    /// the output side. The binary form has shifted ids. Until [`labels`](Self::labels) names a
    /// numbering, a write that would change a label is refused, and the shifted text of a CTC graph
    /// is recognized.
    pub fn new(format: Format) -> Self {
        let (input, output) = match format {
            Format::OpenFst | Format::K2 => (Numbering::Ids, Numbering::EpsilonZero),
            Format::Fst => (Numbering::Shifted, Numbering::Shifted),
        };
        Self {
            format,
            input,
            output,
            has_default_input: true,
            has_default_output: true,
            acceptor: false,
        }
    }

    /// Sets the numbering of both sides. With [`Numbering::Ids`], 0 is still ε on the output side.
    pub fn labels(self, numbering: Numbering<'a>) -> Self {
        let output = match numbering {
            Numbering::Ids => Numbering::EpsilonZero,
            _ => numbering,
        };
        Self { input: numbering, has_default_input: false, ..self.output_labels(output) }
    }

    /// Sets the numbering of the output side.
    pub fn output_labels(self, output: Numbering<'a>) -> Self {
        Self { output, has_default_output: false, ..self }
    }

    /// Reads and writes text as an acceptor, with one label per arc.
    pub fn acceptor(self) -> Self {
        Self { acceptor: true, ..self }
    }

    /// The format.
    pub(crate) fn format(&self) -> Format {
        self.format
    }

    /// Whether `fsa` would not read back as it is, because ε and the id 0 are both written as 0.
    #[doc(hidden)]
    pub fn is_ambiguous(&self, fsa: &Fsa) -> bool {
        let has = |side, label| fsa.arcs().iter().any(|arc| arc.label(side) == label);
        [(Side::Input, self.input), (Side::Output, self.output)].into_iter().any(
            |(side, numbering)| match numbering {
                Numbering::Ids => has(side, EPSILON),
                Numbering::EpsilonZero => has(side, 0),
                _ => false,
            },
        )
    }

    /// Writes `fsa`, in large blocks, so `out` needs no buffer.
    ///
    /// # Errors
    /// Fails if the default numbering would change a label, a label has no symbol, an acceptor's text is requested and an arc has two
    /// different labels, or if writing to `out` fails.
    pub fn write(&self, fsa: &Fsa, mut out: impl Write) -> Result<()> {
        const PIECE_BYTES: usize = 64 << 10;
        self.check_defaults(fsa)?;
        let mut piece = Vec::with_capacity(PIECE_BYTES.min(32 * fsa.num_arcs()));
        if self.format == Format::Fst {
            write_binary::header(self, fsa, &mut piece);
        }
        for state in fsa.states() {
            match self.format {
                Format::OpenFst | Format::K2 => write_text::state(self, fsa, state, &mut piece)?,
                Format::Fst => write_binary::state(self, fsa, state, &mut piece)?,
            }
            if piece.len() >= PIECE_BYTES {
                crate::threads::check_interrupt();
                out.write_all(&piece)?;
                piece.clear();
            }
        }
        Ok(out.write_all(&piece)?)
    }

    /// Reads the one graph of a file, which is opened as [`Input::open`] does.
    ///
    /// The start state is renumbered to 0 by swapping it with state 0. A binary file may be a
    /// vector or a const FST with standard or log arcs; its labels are read as numbers, whatever
    /// symbol tables it carries.
    ///
    /// # Errors
    /// Fails if the file cannot be opened, or as [`read_from`](Self::read_from) does.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Fsa> {
        self.read_from(Input::open(path)?)
    }

    /// As [`read`](Self::read), from any source.
    ///
    /// # Errors
    /// Fails if the input cannot be read, is malformed or of an unsupported FST or arc type, or has
    /// an unknown symbol or an invalid label, state or weight. With the default numbering, it also fails
    /// on the text of a CTC graph whose blank is not 0 or 1, which may or may not be shifted.
    pub fn read_from(&self, input: Input) -> Result<Fsa> {
        let path = input.path().clone();
        match self.format {
            Format::OpenFst | Format::K2 => read_text::single(self, LineReader::new(input, UTF_8))
                .and_then(|fsa| self.correct_defaults(fsa)),
            Format::Fst => read_binary::read(self, input).map(|(fsa, _)| fsa),
        }
        .in_file(path)
    }

    /// Whether the unread part of `input` starts with OpenFst's magic number.
    pub(crate) fn is_binary(input: &mut Input) -> Result<bool> {
        let path = input.path().clone();
        Ok(input.fill_buf().in_file(path)?.starts_with(&FST_MAGIC.to_le_bytes()))
    }

    /// Reads a binary file, with any tables that it has for its input and its output labels.
    pub(crate) fn read_with_symbols(&self, input: Input) -> Result<(Fsa, [Option<SymbolRows>; 2])> {
        let path = input.path().clone();
        read_binary::read(self, input).in_file(path)
    }

    /// Reads what `ctcgraph compile` prints: for each graph its key on a line, its text, and an
    /// empty line.
    ///
    /// # Errors
    /// Fails as [`read_from`](Self::read_from) does, or if the format is binary, which has no keys.
    pub fn read_keyed(&self, input: Input) -> Result<Vec<(String, Fsa)>> {
        let path = input.path().clone();
        match self.format {
            Format::OpenFst | Format::K2 => read_text::keyed(self, LineReader::new(input, UTF_8))
                .and_then(|graphs| {
                    graphs
                        .into_iter()
                        .map(|(key, fsa)| Ok((key, self.correct_defaults(fsa)?)))
                        .collect()
                }),
            Format::Fst => Err(FormatError::KeyedBinary.into()),
        }
        .in_file(path)
    }
}
