//! The options that suit text as people write it.

use super::model_settings::case_of;
use super::remedy::Adviser;
use super::{OnOov, Punctuation, Tokenizer, Unit};
use crate::{NormalForm, Vocabulary};

impl Tokenizer {
    /// This tokenizer, dropping punctuation and with wildcards in place of the OOV symbol. Where no
    /// option says otherwise, text is also put in NFC and in the table's case, and the usual word
    /// delimiter is used.
    #[doc(hidden)]
    pub fn for_raw_text(&self) -> &Self {
        self.for_raw_text.get_or_init(|| self.make_for_raw_text().into())
    }

    fn make_for_raw_text(&self) -> Self {
        let table = self.table();
        let mut options = self.speller.options.clone().punctuation(Punctuation::Drop);
        if options.on_oov == OnOov::Map {
            options.on_oov = OnOov::Wildcard;
        }
        options.normalize.get_or_insert(NormalForm::Nfc);
        let spells_letters = options.chosen_unit() != Unit::Token;
        if spells_letters || self.speller.spells_words() {
            // A lexicon in lower case may still have `!SIL`.
            let is_spoken =
                |&(symbol, id): &(&str, _)| id != self.blank() && !symbol.starts_with('!');
            let symbols = table.tokens().filter(is_spoken).map(|(symbol, _)| symbol);
            options.case = options.case.or_else(|| case_of(symbols));
        }
        let usual = table.usual_delimiter().filter(|_| spells_letters && self.model.is_none());
        let delimiter = self.delimiter().or_else(|| self.speller.token(usual?));
        let speller = self.speller.with_options(|_| options);
        let adviser = Adviser::new(&speller, self.model.as_ref());
        let plain = Self::with_delimiter(speller, delimiter);
        Self { model: self.model.clone(), adviser, ..plain }
    }

    /// The vocabulary, if the units are its words.
    #[doc(hidden)]
    pub fn vocabulary(&self) -> Option<&Vocabulary> {
        self.speller.vocabulary.as_ref()
    }
}
