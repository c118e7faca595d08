//! Which class is the blank, in each toolkit's way.

use super::ModelUnits;
use crate::symbols::{FAIRSEQ_SPECIALS, is_disambiguation};
use crate::{ErrorKind, Label, Result, SymbolTable, TokenizerOptions};

/// Names that mean the blank and nothing else, in any letter case.
const BLANKS: [&str; 6] = ["<blk>", "<blank>", "<ctc_blank>", "[blank]", "<b>", ""];
/// Transformers takes the padding for the blank, and icefall's phone models ε.
const STAND_INS: [&str; 5] = ["<pad>", "[pad]", "<eps>", "<epsilon>", "<ε>"];

impl SymbolTable {
    /// The id of the symbol whose name marks it as the blank, such as `<blk>`, `<blank>` or `""`. In
    /// a fairseq dictionary it is `<s>`. Otherwise `<pad>`, `[PAD]` or `<eps>` stands for it.
    pub fn blank_id(&self) -> Option<Label> {
        let is_fairseqs =
            FAIRSEQ_SPECIALS.iter().zip(0..).all(|(name, id)| self.id(name) == Some(id));
        self.named(&BLANKS).or(is_fairseqs.then_some(0)).or_else(|| self.named(&STAND_INS))
    }

    fn named(&self, names: &[&str]) -> Option<Label> {
        names.iter().find_map(|name| self.id(name).or_else(|| self.id(&name.to_uppercase())))
    }
}

impl ModelUnits {
    /// The table of the model's classes, with the blank in it, and the blank's id.
    ///
    /// # Errors
    /// Fails if the blank that `options` name is not in the table or is a disambiguation symbol, or
    /// if none is named and nothing shows which class it is.
    #[doc(hidden)]
    pub fn classes(&self, options: &TokenizerOptions) -> Result<(SymbolTable, Label)> {
        let is_literal = options.blank_id.is_some() || self.blank.is_some();
        let table = match is_literal || !self.counts_from_epsilon() {
            true => self.table.clone(),
            false => SymbolTable::from_pairs(self.table.iter().skip(1).map(|(s, id)| (s, id - 1)))?,
        };
        let role = "the blank";
        let blank = match &options.blank {
            Some(symbol) => {
                table.id(symbol).ok_or(ErrorKind::MissingSymbol { role, symbol: symbol.clone() })
            }
            None => options
                .blank_id
                .or(self.blank)
                .or_else(|| self.implied_blank(&table))
                .ok_or(ErrorKind::NoBlank),
        }?;
        match table.symbol(blank) {
            None => Ok((table.with_symbol("<blk>", blank)?, blank)),
            Some(symbol) if is_disambiguation(symbol) => {
                Err(ErrorKind::Reserved { role, symbol: symbol.into() }.into())
            }
            Some(_) => Ok((table, blank)),
        }
    }

    /// EESEN's and WeNet's `tokens.txt` is that of a graph, where each id is a class plus one.
    fn counts_from_epsilon(&self) -> bool {
        self.table.symbol(0) == Some("<eps>")
            && self.table.named(&BLANKS) == Some(1)
            && self.columns != Some(self.table.num_classes())
    }

    fn implied_blank(&self, table: &SymbolTable) -> Option<Label> {
        let listed = table.num_classes() as Label;
        let unlisted_last = (self.columns == Some(listed as usize + 1)).then_some(listed);
        // In NeMo, a padding token among the pieces is not the blank.
        let is_inner_padding =
            |&id: &Label| id != 0 && id + 1 != listed && table.named(&BLANKS).is_none();
        let by_name =
            table.blank_id().filter(|id| unlisted_last.is_none() || !is_inner_padding(id));
        // EESEN's units.txt and ESPnet's first dictionaries count from 1.
        let unlisted_first = (table.symbol(0).is_none() && table.symbol(1).is_some()).then_some(0);
        let has_space = table.id(" ").or(table.id("|")).is_some();
        // pyctcdecode's `_`, and the `-` before the `|` in torchaudio's labels.
        let dash = (table.symbol(0) == Some("-") && table.symbol(1) == Some("|")).then_some(0);
        let by_sign =
            table.id("_").filter(|&id| has_space && (id == 0 || id + 1 == listed)).or(dash);
        by_name.or(unlisted_first).or(unlisted_last).or(by_sign)
    }
}
