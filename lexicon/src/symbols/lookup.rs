//! Symbol lookup under Unicode normalization.

use std::sync::Arc;

use foldhash::HashMap;

use super::SymbolTable;
use crate::{Label, NormalForm};

/// A symbol table that is also indexed by normalized symbols. A clone shares the storage.
#[derive(Clone)]
pub(crate) struct Lookup {
    pub(crate) table: SymbolTable,
    /// Normalized symbols that differ from the originals. On a collision, the lowest id wins.
    aliases: Arc<HashMap<Box<str>, Label>>,
}

impl Lookup {
    pub(crate) fn new(table: SymbolTable, form: Option<NormalForm>) -> Self {
        let mut aliases = HashMap::default();
        for (form, (symbol, id)) in form.iter().flat_map(|f| table.iter().map(move |s| (f, s))) {
            let normal = form.apply(symbol);
            if normal != symbol {
                aliases.entry(normal.into()).or_insert(id);
            }
        }
        Self { table, aliases: aliases.into() }
    }

    #[inline]
    pub(crate) fn id(&self, symbol: &str) -> Option<Label> {
        self.table.id(symbol).or_else(|| self.aliases.get(symbol).copied())
    }

    /// The symbols, in either form.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let symbols = self.table.iter().map(|(symbol, _)| symbol);
        symbols.chain(self.aliases.keys().map(|normal| &**normal))
    }

    /// Whether `normal` is the decomposition of a single character in the table, such as `é` in
    /// NFD, and the table lacks one of its parts.
    pub(crate) fn is_decomposed_char(&self, normal: &str) -> bool {
        let symbol = self.aliases.get(normal).and_then(|&id| self.table.symbol(id));
        symbol.is_some_and(|symbol| symbol.chars().count() == 1)
            && normal.split_inclusive(|_| true).any(|part| self.id(part).is_none())
    }

    /// The length in bytes of the longest such decomposition, or 0.
    pub(crate) fn longest_decomposed_char(&self) -> usize {
        let decomposed = self.aliases.keys().filter(|normal| self.is_decomposed_char(normal));
        decomposed.map(|normal| normal.len()).max().unwrap_or(0)
    }

    /// The table's own spelling of `symbol`.
    pub(crate) fn listed(&self, symbol: &str) -> Option<&str> {
        self.table.symbol(self.id(symbol)?)
    }
}
