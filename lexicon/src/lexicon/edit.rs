//! Editing pronunciations: stress removal, dropped units and Unicode normalization.

use foldhash::HashMap;

use super::{Lexicon, LexiconOptions, Pronunciation};
use crate::stress::without_stress;
use crate::symbols::Lookup;
use crate::{NormalForm, Result, SymbolTable};

impl Lexicon {
    /// Replaces each unit with the symbol of `tokens` that has the same Unicode normal form.
    pub(crate) fn in_symbols_of(&self, tokens: &SymbolTable, form: NormalForm) -> Result<Self> {
        let lookup = Lookup::new(tokens.clone(), Some(form));
        let respell = |entry: &Pronunciation| {
            let listed = |unit| lookup.listed(unit).or_else(|| lookup.listed(&form.apply(unit)));
            let units = entry.units().map(|unit| listed(unit).unwrap_or(unit));
            let respelled = Pronunciation::new(entry.word(), units, entry.probability);
            Ok(Pronunciation { line: entry.line, ..respelled.map_err(|e| self.error(entry, e))? })
        };
        let entries = self.iter().map(respell).collect::<Result<_>>()?;
        Ok(Self { entries, ..self.clone() })
    }
}

impl LexiconOptions {
    /// `unit` after stress removal, or `None` if it is dropped.
    pub(super) fn edit<'a>(&self, unit: &'a str) -> Option<&'a str> {
        let edited = if self.strip_stress { without_stress(unit).unwrap_or(unit) } else { unit };
        self.drop.iter().all(|dropped| dropped != unit && dropped != edited).then_some(edited)
    }

    /// Merges pronunciations that editing has made identical. HTK dictionaries list a word once
    /// with `sp` and once with `sil`, and CMUdict lists it once for each stress pattern.
    pub(super) fn merge_edited(&self, entries: Vec<Pronunciation>) -> Vec<Pronunciation> {
        if self.drop.is_empty() && !self.strip_stress {
            return entries;
        }
        let (mut merged, mut positions) = (Vec::<Pronunciation>::new(), HashMap::default());
        for entry in entries {
            let position = *positions.entry(entry.text.clone()).or_insert(merged.len());
            match merged.get_mut(position) {
                Some(earlier) => earlier.probability = earlier.probability.max(entry.probability),
                None => merged.push(entry),
            }
        }
        merged
    }
}
