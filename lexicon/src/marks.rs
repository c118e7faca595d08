//! How a model's tokens show where words end.

use std::cmp::Reverse;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{ErrorKind, Label, SymbolTable};

/// SentencePiece's space.
pub(crate) const PIECE_MARK: &str = "▁";
/// The space of a byte-level BPE, whose tokens have a character for each byte.
pub(crate) const BYTE_LEVEL_MARK: &str = "Ġ";
const DELIMITERS: [&str; 7] = ["|", " ", "<space>", "<SPACE>", "<spc>", PIECE_MARK, "_"];

/// The mark by which subword pieces show where words end.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WordMark {
    /// The tokens are not pieces. A delimiter token may part the words.
    #[default]
    None,
    /// It is the prefix of each piece that starts a word, as in `▁c at`.
    Start(String),
    /// It is the suffix of each piece that ends a word, as in `c at</w>`.
    End(String),
    /// It is the prefix of each piece that continues a word, as in `c ##at`.
    JoinLeft(String),
    /// It is the suffix of each piece that another continues, as in `c@@ at`.
    JoinRight(String),
}

impl WordMark {
    /// The mark that the names of the tokens show.
    pub(crate) fn of(table: &SymbolTable) -> Result<Self, ErrorKind> {
        let spoken: Vec<_> =
            table.tokens().map(|(name, _)| name).filter(|name| is_spoken(name)).collect();
        let pieces: Vec<_> = spoken.iter().filter(|name| name.chars().nth(1).is_some()).collect();
        let bounds = [PIECE_MARK, "</w>", BYTE_LEVEL_MARK, "_", "|", " "].map(String::from);
        let marks =
            (bounds.into_iter().flat_map(|mark| [Self::Start(mark.clone()), Self::End(mark)]))
                .chain(
                    ["##", "@@"].into_iter().flat_map(|mark| {
                        [Self::JoinLeft(mark.into()), Self::JoinRight(mark.into())]
                    }),
                );
        let mut counted: Vec<_> = marks
            .map(|mark| (pieces.iter().filter(|piece| mark.is_on(piece)).count(), mark))
            .filter(|(count, mark)| {
                // A few phones may have the others by chance, as X-SAMPA's `_h` does.
                let is_distinctive = matches!(mark.text(), PIECE_MARK | "</w>" | "##" | "@@");
                *count > 0 && (is_distinctive || 10 * count >= spoken.len())
            })
            .collect();
        counted.sort_by_key(|&(count, _)| Reverse(count));
        let Some(((most, first), others)) = counted.split_first() else { return Ok(Self::None) };
        let is_rival = |(count, mark): &&(usize, Self)| {
            2 * count >= *most && [first, mark].iter().any(|mark| mark.text() != PIECE_MARK)
        };
        match others.iter().find(is_rival) {
            Some((_, second)) => {
                Err(ErrorKind::AmbiguousMarks([first, second].map(Self::to_string)))
            }
            None => Ok(first.clone()),
        }
    }

    pub(crate) fn text(&self) -> &str {
        match self {
            Self::None => "",
            Self::Start(mark) | Self::End(mark) | Self::JoinLeft(mark) | Self::JoinRight(mark) => {
                mark
            }
        }
    }

    /// `piece` without the mark, if it has it.
    pub(crate) fn strip<'a>(&self, piece: &'a str) -> Option<&'a str> {
        match self {
            Self::None => None,
            Self::Start(mark) | Self::JoinLeft(mark) => piece.strip_prefix(mark),
            Self::End(mark) | Self::JoinRight(mark) => piece.strip_suffix(mark),
        }
    }

    fn is_on(&self, piece: &str) -> bool {
        self.strip(piece).is_some_and(|rest| rest.contains(|c| !self.text().contains(c)))
    }
}

impl fmt::Display for WordMark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self {
            Self::None => "none",
            Self::Start(_) => "start:",
            Self::End(_) => "end:",
            Self::JoinLeft(_) => "join-left:",
            Self::JoinRight(_) => "join-right:",
        };
        write!(f, "{kind}{}", self.text())
    }
}

impl FromStr for WordMark {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once(':').filter(|(_, mark)| !mark.is_empty()) {
            None if text == "none" => Ok(Self::None),
            Some(("start", mark)) => Ok(Self::Start(mark.into())),
            Some(("end", mark)) => Ok(Self::End(mark.into())),
            Some(("join-left", mark)) => Ok(Self::JoinLeft(mark.into())),
            Some(("join-right", mark)) => Ok(Self::JoinRight(mark.into())),
            _ => Err("expected start:MARK, end:MARK, join-left:MARK, join-right:MARK or none"),
        }
    }
}

pub(super) fn has_sentence_pieces(table: &SymbolTable) -> bool {
    table.tokens().any(|(name, _)| name != PIECE_MARK && name.contains(PIECE_MARK))
}

/// The token that parts the words of a table that has no pieces.
pub(crate) fn usual_delimiter(table: &SymbolTable, blank: Label) -> Option<&'static str> {
    // Among the thousands of characters of a Chinese text, a `|` is one more sign.
    let is_stray = |name: &str, id: Label| {
        let unspaced = || table.tokens().filter(|(name, _)| name.starts_with(is_unspaced_script));
        matches!(name, "|" | "_")
            && (5..table.num_classes().saturating_sub(5)).contains(&(id as usize))
            && 2 * unspaced().count() > table.len()
    };
    DELIMITERS
        .into_iter()
        .find(|name| table.id(name).is_some_and(|id| id != blank && !is_stray(name, id)))
}

/// Whether `symbol` is in brackets, as `<unk>` and `[noise]` are.
pub fn is_tag(symbol: &str) -> bool {
    symbol.len() > 2 && symbol.starts_with(['<', '[']) && symbol.ends_with(['>', ']'])
}

/// Whether `symbol` stands for text, which a tag and Kaldi's names for silence and noise do not.
pub(crate) fn is_spoken(symbol: &str) -> bool {
    !is_tag(symbol) && !matches!(symbol, "" | "SIL" | "SPN" | "NSN" | "!SIL" | "!sil")
}

/// Whether `c` is in a script that is written without spaces: Thai and Lao, Burmese, Khmer, kana, or
/// Chinese characters.
pub fn is_unspaced_script(c: char) -> bool {
    matches!(u32::from(c), 0xe00..=0xeff | 0x1000..=0x109f | 0x1780..=0x17ff | 0x3005..=0x30ff)
        || matches!(u32::from(c), 0x3400..=0x9fff | 0xf900..=0xfaff | 0x20000..=0x3ffff)
}

/// A byte-level BPE writes a printable byte as itself, and the others as the characters from U+0100 on.
pub(super) fn byte_to_char(byte: u8) -> char {
    let moved =
        || char::from_u32(256 + (0..byte).filter(|&byte| !is_printable(byte)).count() as u32);
    (!is_printable(byte)).then(moved).flatten().unwrap_or(byte.into())
}

pub(crate) fn is_printable(byte: u8) -> bool {
    matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..)
}
