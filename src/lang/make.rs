//! Making a lang directory, as icefall's three preparation scripts do.

use std::io::Write;

use crate::{
    Case, DelimiterAt, Fsa, Lexicon, Result, SentencePiece, Silence, SymbolTable, TextError,
    Tokenizer, TokenizerOptions, Vocabulary, WordMark, WordProblems, WordsError, lexicon_fsa,
    lexicon_fsa_disambig,
};
use crate::{Excerpt, WordProblem};

/// The contents of a lang directory.
///
/// ```no_run
/// # use ctcgraph::{Lexicon, pipeline::Lang};
/// let lang = Lang::of_phones(Lexicon::read("lexicon.txt")?, Some(("SIL", 0.5)))?;
/// lang.warnings().for_each(|warning| eprintln!("{warning}"));
/// lang.write("lang_phone")?;
/// # Ok::<(), ctcgraph::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Lang {
    lexicon: Lexicon,
    disambiguation: Vec<Option<u32>>,
    vocabulary: Vocabulary,
    problems: WordProblems,
    /// The silence symbol, if it had to be added because no pronunciation uses it.
    added_silence: Option<String>,
}

/// A problem with the words or the phones of a [`Lang`]. It displays as one line.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum LangWarning {
    #[error("{0}")]
    Word(WordProblem),
    #[error(
        "no pronunciation has the silence {}, so it is added to the tokens; --silence names \
         another, or none",
        Excerpt(.0)
    )]
    AddedSilence(String),
}

impl Lang {
    /// Numbers the phones and the words of `lexicon`. `silence` is the symbol of the optional
    /// silence and its probability; a symbol that no pronunciation has is added to the phones.
    ///
    /// # Errors
    /// Fails if the lexicon is empty, a phone is named like a blank, the silence symbol is invalid
    /// or differs from a phone only in case, or its probability is not strictly between 0 and 1.
    pub fn of_phones(lexicon: Lexicon, silence: Option<(&str, f64)>) -> Result<Self> {
        let mut phones: Vec<&str> = lexicon.units().collect();
        let added_silence = silence.map(|(symbol, _)| symbol).filter(|s| !phones.contains(s));
        if let Some(named) = added_silence {
            if let Some(&listed) = phones.iter().find(|phone| phone.eq_ignore_ascii_case(named)) {
                let (named, listed) = (named.into(), listed.into());
                return Err(WordsError::SilenceCase { named, listed }.into());
            }
            // Checks that it is a valid unit.
            Lexicon::from_entries([("!SIL", [named], 1.0)])?;
            phones.push(named);
        }
        phones.sort_unstable();
        let phones = SymbolTable::from_symbols(["<eps>"].into_iter().chain(phones))?;
        // Readers of the table would mistake such a phone for the blank.
        if let Some(symbol) =
            phones.blank_id().filter(|&id| id != 0).and_then(|id| phones.symbol(id))
        {
            let cause = TextError::Reserved { role: "a phone", symbol: symbol.into() };
            let entry = lexicon.iter().find(|entry| entry.units().any(|unit| unit == symbol));
            return Err(match entry {
                Some(entry) => lexicon.error(entry, cause).into(),
                None => cause.into(),
            });
        }
        let silence = silence.and_then(|(symbol, p)| Some(Silence::new(phones.id(symbol)?, p)));
        let (silence, problems) = (silence.transpose()?, lexicon.problems().clone());
        let lang = Self::new(lexicon, &phones, None, problems)?;
        let vocabulary = lang.vocabulary.with_silence(silence)?;
        Ok(Self { vocabulary, added_silence: added_silence.map(Into::into), ..lang })
    }

    /// Spells `words` in `characters`, which follow `<blk>`, `<sos/eos>` and `<unk>` in the token
    /// table. A word with another character is dropped.
    ///
    /// # Errors
    /// Fails if a character is repeated, a symbol contains white space, an ordinary word has the id
    /// 0, or no word can be spelled.
    pub fn of_chars(
        characters: impl IntoIterator<Item = char>,
        words: &SymbolTable,
    ) -> Result<Self> {
        let special = ["<blk>", "<sos/eos>", "<unk>"].map(String::from);
        let symbols = special.into_iter().chain(characters.into_iter().map(String::from));
        let tokens = SymbolTable::from_symbols(symbols)?;
        Self::spelled(
            &Tokenizer::new(
                tokens,
                &literal_options().word_mark(WordMark::None).delimiter_at(DelimiterAt::Never),
            )?,
            words,
        )
    }

    /// Spells `words` in the pieces of `model`, whose first piece must be the blank.
    ///
    /// # Errors
    /// Fails if the first piece is not the blank, a symbol contains white space, an ordinary word
    /// has the id 0, or no word can be spelled.
    pub fn of_pieces(model: SentencePiece, words: &SymbolTable) -> Result<Self> {
        let table = model.table();
        if table.blank_id() != Some(0) {
            return Err(
                WordsError::BlankNotFirst(table.symbol(0).unwrap_or_default().into()).into()
            );
        }
        Self::spelled(&Tokenizer::new(model, &literal_options())?, words)
    }

    fn spelled(tokenizer: &Tokenizer, words: &SymbolTable) -> Result<Self> {
        let words = words.with_reserved_words()?;
        words.check_portable()?;
        let (lexicon, problems) = Lexicon::spell(tokenizer, &words)?;
        if lexicon.iter().all(|entry| entry.word() == "<UNK>") {
            let why = if problems.is_empty() { String::new() } else { format!(": {problems}") };
            return Err(WordsError::NothingSpelled(why).into());
        }
        Self::new(lexicon, tokenizer.table(), Some(words), problems)
    }

    /// The ids of `classes` must be contiguous, with the blank first.
    fn new(
        lexicon: Lexicon,
        classes: &SymbolTable,
        words: Option<SymbolTable>,
        problems: WordProblems,
    ) -> Result<Self> {
        if lexicon.is_empty() {
            return Err(TextError::Empty("words").into());
        }
        let disambiguation = lexicon.disambiguation();
        let largest = disambiguation.iter().flatten().copied().max().unwrap_or(0);
        let auxiliary = (0..=largest).map(|number| format!("#{number}"));
        let classes = classes.iter().map(|(symbol, _)| symbol.to_owned());
        let tokens = SymbolTable::from_symbols(classes.chain(auxiliary))?;
        tokens.check_portable()?;
        let vocabulary = Vocabulary::new(&lexicon, tokens, 0, words)?;
        Ok(Self { lexicon, disambiguation, vocabulary, problems, added_silence: None })
    }

    /// The pronunciations in symbols.
    #[doc(hidden)]
    pub fn lexicon(&self) -> &Lexicon {
        &self.lexicon
    }

    /// The two tables, and the pronunciations in ids.
    pub fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    /// The words that were dropped or contain OOV units.
    #[doc(hidden)]
    pub fn problems(&self) -> &WordProblems {
        &self.problems
    }

    /// A warning for each of the [`problems`](Self::problems), and one if the silence was added.
    pub fn warnings(&self) -> impl Iterator<Item = LangWarning> {
        let silence = self.added_silence.clone().map(LangWarning::AddedSilence);
        self.problems.iter().cloned().map(LangWarning::Word).chain(silence)
    }

    /// Builds L, the lexicon WFST.
    ///
    /// # Errors
    /// Fails as [`lexicon_fsa`] does.
    pub(crate) fn l(&self) -> Result<Fsa> {
        lexicon_fsa(&self.vocabulary)
    }

    /// Builds L_disambig: L with disambiguation symbols, which make determinization possible.
    ///
    /// # Errors
    /// Fails as [`lexicon_fsa_disambig`] does.
    pub(crate) fn l_disambig(&self) -> Result<Fsa> {
        lexicon_fsa_disambig(&self.vocabulary, &self.disambiguation)
    }

    pub(crate) fn write_lexicon_disambig(&self, out: &mut dyn Write) -> Result<()> {
        for (entry, number) in self.lexicon.iter().zip(&self.disambiguation) {
            match number {
                Some(number) => writeln!(out, "{entry} #{number}")?,
                None => writeln!(out, "{entry}")?,
            }
        }
        Ok(())
    }
}

/// icefall spells each word as it is written.
fn literal_options() -> TokenizerOptions {
    TokenizerOptions::default().case(Case::Keep).special_tokens(false)
}
