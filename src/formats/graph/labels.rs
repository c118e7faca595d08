//! How labels appear in a file.

use std::io::Write;

use foldhash::HashMap;

use crate::formats::FormatError;
use crate::{EPSILON, Label, Result, SymbolTable, WILDCARD};

/// How the labels on one side of a stored graph are numbered.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Numbering<'a> {
    /// The ids themselves. ε is written as 0, and 0 is read as the id 0.
    Ids,
    /// The ids themselves. ε is written as 0, and 0 is read as ε, as in a table of words.
    EpsilonZero,
    /// Each id plus one, so that 0 is free for ε.
    Shifted,
    /// Symbol names in a text file. A binary file stores their numbers and embeds the symbol table.
    Symbols(&'a Symbols),
}

impl Numbering<'_> {
    /// The number of `label` in a file.
    #[inline]
    pub(super) fn number(self, label: Label) -> u32 {
        match self {
            _ if label == EPSILON => 0,
            Self::Ids | Self::EpsilonZero => label,
            Self::Shifted => label + 1,
            Self::Symbols(symbols) => label + symbols.shift,
        }
    }

    /// The label that `number` stands for, if it is in range.
    #[inline]
    pub(super) fn label(self, number: u32) -> Option<Label> {
        let rule = self.rule();
        (number <= rule.largest_number()).then(|| rule.label(number))
    }

    pub(super) fn rule(self) -> LabelRule {
        match self {
            Self::Ids => LabelRule { zero: 0, shift: 0 },
            Self::EpsilonZero => LabelRule { zero: EPSILON, shift: 0 },
            Self::Shifted => LabelRule { zero: EPSILON, shift: 1 },
            Self::Symbols(symbols) => LabelRule { zero: EPSILON, shift: symbols.shift },
        }
    }
}

/// A branch-free mapping from file numbers to labels.
#[derive(Clone, Copy)]
pub(super) struct LabelRule {
    zero: Label,
    shift: u32,
}

impl LabelRule {
    #[inline(always)]
    pub(super) fn label(self, number: u32) -> Label {
        std::hint::select_unpredictable(number == 0, self.zero, number.wrapping_sub(self.shift))
    }

    pub(super) fn largest_number(self) -> u32 {
        WILDCARD + self.shift
    }
}

/// An OpenFst symbol table: a name without white space for every label, including ε and the
/// wildcard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbols {
    names: HashMap<Label, Box<str>>,
    labels: HashMap<Box<str>, Label>,
    shift: u32,
}

impl Symbols {
    /// The names of tokens, with shifted numbers.
    ///
    /// ε is `<eps>`, the wildcard `<wildcard>` and a space `<space>`; other white space is spelled
    /// like `<U+3000>`. Where the table has such a name already, the new one gets a `'`.
    pub fn of_tokens(table: &SymbolTable) -> Self {
        Self::new(table.iter(), 1)
    }

    /// The names of words, whose ids are their numbers. The symbol with the id 0 names ε.
    pub fn of_words(table: &SymbolTable) -> Self {
        Self::new(table.iter().map(|(word, id)| (word, if id == 0 { EPSILON } else { id })), 0)
    }

    fn new<'a>(pairs: impl Iterator<Item = (&'a str, Label)>, shift: u32) -> Self {
        let mut symbols = Self { names: HashMap::default(), labels: HashMap::default(), shift };
        let is_unfit = |c: char| c.is_whitespace() || c.is_control();
        let (unfit, fit): (Vec<_>, Vec<_>) =
            pairs.partition(|(symbol, _)| symbol.is_empty() || symbol.contains(is_unfit));
        // The user's names go in first, so that they are the ones that stay as they are.
        for (symbol, label) in fit {
            symbols.insert(symbol.into(), label);
        }
        for (symbol, label) in unfit {
            let spell = |c: char| match c {
                ' ' => "<space>".into(),
                _ if is_unfit(c) => format!("<U+{:04X}>", u32::from(c)),
                _ => c.to_string(),
            };
            symbols.insert(symbol.chars().map(spell).collect(), label);
        }
        if !symbols.names.contains_key(&EPSILON) {
            symbols.insert("<eps>".into(), EPSILON);
        }
        symbols.insert("<wildcard>".into(), WILDCARD);
        symbols
    }

    fn insert(&mut self, mut name: String, label: Label) {
        while name.is_empty() || self.labels.contains_key(&*name) {
            name.push('\'');
        }
        self.names.insert(label, name.as_str().into());
        self.labels.insert(name.into(), label);
    }

    pub(in crate::formats) fn name(&self, label: Label) -> Result<&str, FormatError> {
        self.names.get(&label).map(|name| &**name).ok_or(FormatError::UnnamedLabel(label))
    }

    pub(super) fn label(&self, name: &str) -> Result<Label, FormatError> {
        self.labels.get(name).copied().ok_or_else(|| FormatError::UnknownSymbol(name.into()))
    }

    /// Each number and its name, in order.
    pub(super) fn rows(&self) -> Vec<(u32, &str)> {
        let number = |&label| Numbering::Symbols(self).number(label);
        let mut rows: Vec<_> =
            self.names.iter().map(|(label, name)| (number(label), &**name)).collect();
        rows.sort_unstable();
        rows
    }

    /// Writes the table that `fstcompile --isymbols` takes.
    ///
    /// # Errors
    /// Fails if writing to `out` fails.
    pub fn write(&self, mut out: impl Write) -> Result<()> {
        Ok(self
            .rows()
            .into_iter()
            .try_for_each(|(number, name)| writeln!(out, "{name}\t{number}"))?)
    }
}
