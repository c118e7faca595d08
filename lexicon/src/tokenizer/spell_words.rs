//! Grapheme and BPE lexicons, made by spelling each word in the tokenizer's units. No G2P is
//! involved.

use super::Vocabulary;
use crate::symbols::is_special_word;
use crate::tokenizer::SpelledWord;
use crate::vocabulary::Entries;
use crate::{
    ErrorKind, Label, Lexicon, Result, Silence, SymbolTable, Tokenizer, WordFault, WordMark,
    WordProblems,
};

/// The tokens of each word that can be spelled, by its position in `words`.
type Spelled = Vec<(usize, Vec<Label>)>;

fn spell(
    tokenizer: &Tokenizer,
    words: &[&str],
    keep_unknown: bool,
) -> Result<(Spelled, WordProblems)> {
    let (mut kept, mut problems) = (Vec::new(), WordProblems::default());
    let spelled = tokenizer.spell_each(words)?;
    for (position, spelled) in spelled.into_iter().enumerate() {
        let Some(SpelledWord { tokens, unknown }) = spelled else {
            problems.push(words[position], None, WordFault::HoldsBlank);
            continue;
        };
        let fault = match unknown {
            Some(unit) if keep_unknown => Some(WordFault::UnknownUnit(unit)),
            Some(unit) => Some(WordFault::Unspellable(unit)),
            None => tokens.is_empty().then_some(WordFault::NoUnits),
        };
        if matches!(fault, None | Some(WordFault::UnknownUnit(_))) {
            kept.push((position, tokens));
        }
        if let Some(fault) = fault {
            problems.push(words[position], None, fault);
        }
    }
    Ok((kept, problems))
}

impl Vocabulary {
    /// Spells each of `words` separately in the tokenizer's units, and keeps the word ids.
    ///
    /// A word with an OOV unit gets no pronunciation and is reported. No pronunciation is given to
    /// `<eps>`, `<s>`, `</s>`, `#0`, `<unk>`, `<UNK>`, `!SIL` or `<SPOKEN_NOISE>` either. A
    /// delimiter that goes after words ends each pronunciation, and one that goes between them is
    /// the optional silence.
    ///
    /// # Errors
    /// Fails if an ordinary word has the id 0, or if the SentencePiece model fails on a word.
    pub fn spell(tokenizer: &Tokenizer, words: SymbolTable) -> Result<(Self, WordProblems)> {
        let (names, ids): (Vec<&str>, Vec<Label>) =
            words.iter().filter(|&(word, _)| !is_special_word(word) && word != "<unk>").unzip();
        if ids.first() == Some(&0) {
            return Err(ErrorKind::WordZero { word: names[0].into() }.into());
        }
        let (spelled, problems) = spell(tokenizer, &names, false)?;
        let mut entries = Entries::default();
        spelled.iter().for_each(|(position, tokens)| entries.push(ids[*position], tokens, 0.0));
        let between = tokenizer.delimiter_between();
        let silence = between.map(|token| Silence::new(token, Silence::DEFAULT_PROBABILITY));
        let vocabulary = entries.finish(tokenizer.table().clone(), tokenizer.blank(), words)?;
        let vocabulary = Self { frame_shift: tokenizer.frame_shift(), ..vocabulary };
        Ok((vocabulary.with_silence(silence.transpose()?)?, problems))
    }
}

impl Lexicon {
    /// Spells `words` as icefall's scripts do: in code-point order, without the special words, and
    /// with `<UNK>` last, pronounced as the OOV token.
    ///
    /// With a SentencePiece model, the OOV token also replaces OOV units inside words, and `<UNK>`
    /// gets the word mark `▁` like any other word. Otherwise a word with an OOV unit is dropped.
    /// Such words are reported in both cases.
    ///
    /// # Errors
    /// Fails if a word or one of its units is not allowed in a lexicon (see
    /// [`from_entries`](Self::from_entries)), or if the SentencePiece model fails on a word.
    #[doc(hidden)]
    pub fn spell(tokenizer: &Tokenizer, words: &SymbolTable) -> Result<(Self, WordProblems)> {
        let mut names: Vec<&str> =
            words.iter().map(|(word, _)| word).filter(|word| !is_special_word(word)).collect();
        names.sort_unstable();
        let (table, oov) = (tokenizer.table(), tokenizer.oov());
        let in_pieces = *tokenizer.word_mark() != WordMark::None;
        let (spelled, problems) = spell(tokenizer, &names, in_pieces && oov.is_some())?;
        let unknown_word = oov.filter(|_| words.id("<UNK>").is_some()).map(|oov| {
            let mark = table.id(tokenizer.word_mark().text()).filter(|_| in_pieces);
            let mut tokens: Vec<_> = mark.into_iter().chain([oov]).collect();
            if matches!(tokenizer.word_mark(), WordMark::End(_)) {
                tokens.reverse();
            }
            ("<UNK>", tokens)
        });
        let entries = spelled.into_iter().map(|(at, tokens)| (names[at], tokens));
        let entries = entries.chain(unknown_word).map(|(word, tokens)| {
            (word, tokens.into_iter().filter_map(|token| table.symbol(token)), 1.0)
        });
        Ok((Self::from_entries(entries)?, problems))
    }
}
