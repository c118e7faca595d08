//! Reading a lang directory.

use std::path::Path;

use super::{L, LEXICON, TOKENS, WORDS, l_format};
use crate::error::InFile;
use crate::{
    Lexicon, LexiconFormat, LexiconOptions, Result, SymbolTable, TokenizerOptions, Vocabulary,
    WordsError, vocabulary_from_fsa,
};

/// Reads `tokens.txt`, `words.txt`, and `lexicon.txt` or `L.fst.txt`. `options` name the blank.
///
/// Only L has probabilities and optional silence, so it is used if it exists.
///
/// # Errors
/// Fails if a file is missing or malformed, no blank is found, a pronunciation uses a symbol that
/// its table lacks, or `lexicon.txt` and L have different pronunciations.
pub fn read_lang(directory: impl AsRef<Path>, options: &TokenizerOptions) -> Result<Vocabulary> {
    let [tokens, words, lexicon, l] =
        [TOKENS, WORDS, LEXICON, L].map(|f| directory.as_ref().join(f));
    let (table, words) = (SymbolTable::read(&tokens)?, SymbolTable::read_numbered(words)?);
    let (table, blank) = options.with_blank(table).in_file(tokens)?;
    let from_lexicon = || -> Result<Vocabulary> {
        let plain = LexiconOptions::default().format(LexiconFormat::Plain);
        let lexicon = Lexicon::read_with(&lexicon, &plain)?;
        Ok(Vocabulary::new(&lexicon, table.clone(), blank, Some(words.clone()))?)
    };
    let from_l = || {
        vocabulary_from_fsa(&l_format().read(&l)?, table.clone(), blank, words.clone()).in_file(&l)
    };
    match (lexicon.exists(), l.exists()) {
        (_, false) => from_lexicon(),
        (false, true) => from_l(),
        (true, true) => {
            let (listed, compiled) = rayon::join(from_lexicon, from_l);
            let (listed, compiled) = (listed?, compiled?);
            check_alike(&listed, &compiled).in_file(lexicon)?;
            Ok(compiled)
        }
    }
}

fn check_alike(one: &Vocabulary, other: &Vocabulary) -> Result<(), WordsError> {
    let tokens = |vocabulary, id| Vocabulary::spellings(vocabulary, id).map(|s| s.tokens);
    match one.words().iter().find(|&(_, id)| tokens(one, id).ne(tokens(other, id))) {
        Some((word, _)) => Err(WordsError::StaleLexicon { word: word.into() }),
        None => Ok(()),
    }
}
