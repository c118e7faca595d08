//! Text as people write it, in the terms of a model.

use std::borrow::Cow;

use super::Tokenizer;
use super::description::Description;
use super::speller::Speller;
use crate::pieces::words_in;
use crate::{
    Case, NormalForm, OnOov, Punctuation, SymbolTable, TokenizerOptions, Vocabulary, is_tag,
    straight_quotes,
};

impl Tokenizer {
    /// This tokenizer, dropping punctuation and with wildcards in place of the OOV symbol. Where no
    /// option says otherwise, text is also put in NFC.
    #[doc(hidden)]
    pub fn for_raw_text(&self) -> &Self {
        self.for_raw_text.get_or_init(|| {
            let speller = self.speller.with_options(|mut options| {
                if options.on_oov == OnOov::Map {
                    options.on_oov = OnOov::Wildcard;
                }
                options.normalize.get_or_insert(NormalForm::Nfc);
                options.punctuation(Punctuation::Drop)
            });
            Self::assemble(speller, self.description.clone(), self.delimiter, self.splitter.clone())
                .into()
        })
    }

    /// The vocabulary, if the units are its words.
    #[doc(hidden)]
    pub fn vocabulary(&self) -> Option<&Vocabulary> {
        self.speller.vocabulary.as_ref()
    }

    /// The case and the punctuation that the model can write.
    #[doc(hidden)]
    pub fn text_style(&self) -> TextStyle {
        TextStyle::of(&self.speller)
    }
}

/// The letter case and the punctuation that a model can write.
#[derive(Clone)]
#[doc(hidden)]
pub struct TextStyle(Speller);

impl std::fmt::Debug for TextStyle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TextStyle")
            .field("case", &self.0.options.chosen_case())
            .finish_non_exhaustive()
    }
}

impl TextStyle {
    fn of(speller: &Speller) -> Self {
        Self(speller.with_options(|mut options| {
            options.normalize.get_or_insert(NormalForm::Nfc);
            options.punctuation(Punctuation::Drop)
        }))
    }

    /// That of a decoder that writes only these words.
    pub fn of_words(words: &SymbolTable) -> Self {
        let Description { options, .. } =
            Description::of_words(words, &TokenizerOptions::default());
        Self::of(&Speller::plain(words.clone(), 0, options))
    }

    /// Small letters, and no punctuation but the apostrophe.
    pub fn plain() -> Self {
        let table = SymbolTable::from_symbols(["", "'"]).expect("they differ");
        Self::of(&Speller::plain(table, 0, TokenizerOptions::default().case(Case::Lower)))
    }

    /// `text` in this style, with one space between words. Letters and digits stay, even those that
    /// the model lacks, and so do tags such as `<noise>`.
    pub fn apply(&self, text: &str) -> String {
        let (mut styled, mut text) = (String::with_capacity(text.len()), Cow::from(text));
        // A model that writes full stops may write quotation marks too.
        if self.0.token(".").is_none() {
            straight_quotes(&text)
                .into_iter()
                .for_each(|at| text.to_mut().replace_range(at..=at, " "));
        }
        for word in text.split_whitespace() {
            let before = &text[..word.as_ptr().addr() - text.as_ptr().addr()];
            let prepared =
                if is_tag(word) { Cow::from(word) } else { self.0.prepare(word, before) };
            for word in words_in(&prepared) {
                styled.extend([if styled.is_empty() { "" } else { " " }, word]);
            }
        }
        styled
    }
}
