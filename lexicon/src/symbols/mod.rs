//! Symbol tables, which map tokens or words to integer ids.

mod json;
mod lookup;
mod read;
mod words;

use std::io::Write;
use std::sync::Arc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashMapExt};
use indexmap::IndexMap;

pub(crate) use lookup::Lookup;
pub(crate) use read::{FAIRSEQ_SPECIALS, Listing, read_listing};
pub use words::WordList;
pub(crate) use words::{check_portable, is_marker, is_reserved_word, is_special_word};

use crate::{ErrorKind, Label, MAX_ID, Result};

/// A one-to-one map between symbols and ids. The ids may have gaps. A clone shares the storage.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SymbolTable {
    /// In order of id.
    ids: Arc<Ids>,
}

type Ids = IndexMap<Box<str>, Label, RandomState>;

impl SymbolTable {
    /// Numbers `symbols` from 0.
    ///
    /// # Errors
    /// Fails if a symbol is repeated.
    pub fn from_symbols<S: Into<Box<str>>>(symbols: impl IntoIterator<Item = S>) -> Result<Self> {
        Self::from_pairs(symbols.into_iter().zip(0..))
    }

    /// Makes a table of symbols with their ids, in any order.
    ///
    /// # Errors
    /// Fails if a symbol or an id is repeated, or an id exceeds [`MAX_ID`].
    pub fn from_pairs<S: Into<Box<str>>>(
        pairs: impl IntoIterator<Item = (S, Label)>,
    ) -> Result<Self> {
        let mut builder = Builder::new();
        for (symbol, id) in pairs {
            builder.insert(symbol.into(), id)?;
        }
        Ok(builder.finish())
    }

    /// The number of symbols.
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    /// Whether there are no symbols.
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    /// The id of `symbol`.
    pub fn id(&self, symbol: &str) -> Option<Label> {
        self.ids.get(symbol).copied()
    }

    /// The symbol that has `id`.
    pub fn symbol(&self, id: Label) -> Option<&str> {
        self.ids.get_index(self.position(id)?).map(|(symbol, _)| &**symbol)
    }

    /// The rank of `id` among the table's ids, or `None` if it is not in the table.
    #[inline]
    pub(crate) fn position(&self, id: Label) -> Option<usize> {
        // Without gaps, an id is its own position.
        match self.ids.last()? {
            (_, &last) if last as usize + 1 == self.len() => (id <= last).then_some(id as usize),
            _ => self.ids.binary_search_by(|_, found| found.cmp(&id)).ok(),
        }
    }

    /// The symbols and their ids, in order of id.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, Label)> + ExactSizeIterator {
        self.ids.iter().map(|(symbol, &id)| (&**symbol, id))
    }

    /// As [`iter`](Self::iter), without the disambiguation symbols `#0`, `#1` and so on, which are
    /// not outputs of the model.
    #[doc(hidden)]
    pub fn tokens(&self) -> impl DoubleEndedIterator<Item = (&str, Label)> {
        self.iter().filter(|(symbol, _)| !is_disambiguation(symbol))
    }

    /// The number of outputs that the model needs: one more than the largest token id.
    pub fn num_classes(&self) -> usize {
        self.tokens().next_back().map_or(0, |(_, id)| id as usize + 1)
    }

    /// The id of the first of `<unk>`, `[UNK]`, `<UNK>` and pyctcdecode's `⁇` that is listed.
    #[doc(hidden)]
    pub fn oov_id(&self) -> Option<Label> {
        self.first_listed(&["<unk>", "[UNK]", "<UNK>", "⁇", "▁⁇▁"])
    }

    /// Renames or adds the symbol with `id`. If `name` is taken, primes are appended to it.
    #[doc(hidden)]
    pub fn with_symbol(&self, name: &str, id: Label) -> Result<Self> {
        let mut name = name.to_owned();
        while self.id(&name).is_some_and(|other| other != id) {
            name.push('\'');
        }
        Self::from_pairs(self.iter().filter(|&(_, other)| other != id).chain([(&*name, id)]))
    }

    fn first_listed(&self, symbols: &[&str]) -> Option<Label> {
        symbols.iter().find_map(|symbol| self.id(symbol))
    }

    /// Writes `symbol id` lines in order of id.
    ///
    /// # Errors
    /// Fails if a symbol could not be read back from such a line, or if writing to `out` fails.
    pub fn write(&self, mut out: impl Write) -> Result<()> {
        for (row, (symbol, id)) in self.iter().enumerate() {
            let line = format!("{symbol} {id}\n");
            if !Self::can_write(symbol) || (row == 0 && json::opens_json(&line)) {
                let symbol = symbol.to_owned();
                return Err(ErrorKind::UnwritableSymbol { symbol }.into());
            }
            out.write_all(line.as_bytes()).map_err(ErrorKind::Io)?;
        }
        Ok(())
    }

    /// Whether `symbol` reads back from a line of `symbol id`.
    #[doc(hidden)]
    pub fn can_write(symbol: &str) -> bool {
        let is_plain = !symbol.is_empty() && !symbol.contains(char::is_whitespace);
        (is_plain || read::split_row(&format!("{symbol} 0")).is_some_and(|row| row.0 == symbol))
            && !symbol.contains(['\n', '\r', '\0'])
            && !symbol.starts_with('\u{feff}')
    }
}

/// Whether `symbol` is a disambiguation symbol: `#` followed by a number.
pub(crate) fn is_disambiguation(symbol: &str) -> bool {
    symbol
        .strip_prefix('#')
        .is_some_and(|digits| !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit()))
}

/// Collects symbols and ids, and rejects duplicates.
pub(crate) struct Builder {
    ids: Ids,
    position_of_id: HashMap<Label, usize>,
}

impl Builder {
    fn new() -> Self {
        Self { ids: Ids::default(), position_of_id: HashMap::new() }
    }

    /// `tokens` must be from a table.
    pub(crate) fn of<'a>(tokens: impl Iterator<Item = (&'a str, Label)>) -> Self {
        let ids: Ids = tokens.map(|(symbol, id)| (symbol.into(), id)).collect();
        Self { position_of_id: ids.values().copied().zip(0..).collect(), ids }
    }

    pub(crate) fn has(&self, symbol: &str, id: Label) -> bool {
        self.ids.get(symbol) == Some(&id)
    }

    /// Whether both are new, and the id leaves no gap.
    pub(crate) fn could_append(&self, symbol: &str, id: Label) -> bool {
        !self.ids.contains_key(symbol)
            && !self.position_of_id.contains_key(&id)
            && id as usize <= self.ids.len()
    }

    pub(crate) fn insert(&mut self, symbol: Box<str>, id: Label) -> Result<(), ErrorKind> {
        let ids = &mut self.ids;
        if id > MAX_ID {
            return Err(ErrorKind::BadId { found: id.to_string() });
        }
        if let Some(&first) = ids.get(&symbol) {
            return Err(ErrorKind::RepeatedSymbol { symbol: symbol.into(), first, second: id });
        }
        if let Some(position) = self.position_of_id.insert(id, ids.len()) {
            let first = ids.keys()[position].to_string();
            return Err(ErrorKind::RepeatedId { id, first, second: symbol.into() });
        }
        ids.insert(symbol, id);
        Ok(())
    }

    pub(crate) fn finish(mut self) -> SymbolTable {
        self.ids.sort_unstable_by_key(|_, &id| id);
        SymbolTable { ids: self.ids.into() }
    }
}
