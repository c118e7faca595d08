//! Tokens and words as strings of letters. Pieces can then spell a word in any way that they like.

use ctcgraph_lexicon::{TokenPart, is_apostrophe, is_punctuation, is_tag, is_unspaced_script};
use foldhash::HashSet;

use crate::search::classes::Classes;
use crate::{DecodeError, Label, Ragged, Result, Tokenizer};

/// A character's code point. Byte pieces, and tags such as `<unk>`, have numbers beyond those.
pub(super) type Letter = u32;

/// A table may have gaps, so its largest id could ask for any amount of memory.
const MAX_CLASSES: usize = 1 << 19;
const FIRST_BYTE: Letter = char::MAX as Letter + 1;
pub(super) const BOUNDARY: Letter = FIRST_BYTE + 256;
const FIRST_TAG: Letter = BOUNDARY + 1;

/// A letter of a token, as it is written and as it is compared with the model's words.
#[derive(Clone, Copy)]
pub(super) struct TokenLetter {
    pub(super) written: Letter,
    /// Punctuation that does not count is a [`BOUNDARY`].
    pub(super) folded: Letter,
    /// Whether a word may start or end here with no token to mark it.
    pub(super) is_unspaced: bool,
}

pub(super) struct Alphabet {
    pub(super) tokenizer: Tokenizer,
    pub(super) classes: Classes,
    spellings: Ragged<TokenLetter>,
    letters: HashSet<Letter>,
    ignores_marks: bool,
}

/// Whether no token marks word boundaries, or `letter` is in a script that is written without spaces.
fn is_unspaced(tokenizer: &Tokenizer, letter: Letter) -> bool {
    tokenizer.is_unspaced() || char::from_u32(letter).is_some_and(is_unspaced_script)
}

/// An apostrophe is a part of its word, and other punctuation ends it.
fn without_mark(c: char) -> Letter {
    match c {
        _ if is_apostrophe(c) => '\''.into(),
        _ if is_punctuation(c) => BOUNDARY,
        _ => c.into(),
    }
}

impl Alphabet {
    /// With `ignores_case`, a token in upper case spells the same words as one in lower case.
    pub(super) fn new(
        tokenizer: &Tokenizer,
        ignores_case: bool,
        ignores_marks: bool,
    ) -> Result<Self> {
        let table = tokenizer.table();
        if table.num_classes() > MAX_CLASSES {
            return Err(DecodeError::TooManyClasses(table.num_classes()).into());
        }
        let has_lower_case =
            table.tokens().any(|(s, _)| !is_tag(s) && s.contains(char::is_lowercase));
        let fold = |written| {
            let Some(mut c) = char::from_u32(written) else { return written };
            if ignores_case && has_lower_case {
                c = c.to_lowercase().next().unwrap_or(c);
            }
            if ignores_marks { without_mark(c) } else { c.into() }
        };
        let mut spellings = Ragged::default();
        for token in 0..table.num_classes() as Label {
            let mut letters = Vec::new();
            for part in tokenizer.parts(token) {
                match part {
                    TokenPart::Boundary => letters.push(BOUNDARY),
                    TokenPart::Byte(byte) => letters.push(FIRST_BYTE + Letter::from(byte)),
                    TokenPart::Text(text) if is_tag(&text) => letters.push(FIRST_TAG + token),
                    TokenPart::Text(text) => {
                        letters.extend(tokenizer.normalize(&text).chars().map(Letter::from))
                    }
                }
            }
            let letter = |written| {
                let is_unspaced = is_unspaced(tokenizer, written);
                TokenLetter { written, folded: fold(written), is_unspaced }
            };
            spellings.push(letters.into_iter().map(letter))?;
        }
        let letters = spellings.values().iter().map(|letter| letter.folded).collect();
        Ok(Self {
            tokenizer: tokenizer.clone(),
            classes: Classes::of(tokenizer),
            spellings,
            letters,
            ignores_marks,
        })
    }

    pub(super) fn num_classes(&self) -> usize {
        self.spellings.len()
    }

    pub(super) fn num_letters(&self) -> usize {
        self.letters.len()
    }

    pub(super) fn is_unspaced(&self, letter: Letter) -> bool {
        is_unspaced(&self.tokenizer, letter)
    }

    /// It is empty for the blank, and for an id that the table does not list.
    #[inline]
    pub(super) fn letters_of(&self, token: Label) -> &[TokenLetter] {
        self.spellings.row(token)
    }

    #[inline]
    pub(super) fn has_no_letter(&self, token: Label) -> bool {
        self.letters_of(token).iter().all(|letter| letter.folded == BOUNDARY)
    }

    #[inline]
    pub(super) fn is_mark(&self, token: Label) -> bool {
        let is_written = |letter: &TokenLetter| letter.written != BOUNDARY;
        self.ignores_marks
            && self.has_no_letter(token)
            && self.letters_of(token).iter().any(is_written)
    }

    /// The letters of `word`, or the first character that no token has. A character may be in the
    /// other case, or be spelled in bytes.
    pub(super) fn spell(&self, word: &str) -> Result<Vec<Letter>, char> {
        if let Some(tag) = is_tag(word).then(|| self.tokenizer.table().id(word)).flatten() {
            return Ok(vec![FIRST_TAG + tag]);
        }
        let mut letters = Vec::with_capacity(word.len());
        for c in self.tokenizer.normalize(word).chars() {
            let folded = if self.ignores_marks { without_mark(c) } else { c.into() };
            let Some(c) = char::from_u32(folded) else {
                letters.extend(letters.last().map(|_| BOUNDARY));
                continue;
            };
            let mut utf8 = [0; 4];
            let bytes =
                c.encode_utf8(&mut utf8).bytes().map(|byte| FIRST_BYTE + Letter::from(byte));
            let is_spelled = self.append([c], &mut letters)
                || self.append(c.to_lowercase(), &mut letters)
                || self.append(c.to_uppercase(), &mut letters)
                || self.append(bytes, &mut letters);
            if !is_spelled {
                return Err(c);
            }
        }
        while letters.pop_if(|last| *last == BOUNDARY).is_some() {}
        Ok(letters)
    }

    /// Appends all of `new` if the tokens have them, and else none.
    fn append(
        &self,
        new: impl IntoIterator<Item: Into<Letter>>,
        letters: &mut Vec<Letter>,
    ) -> bool {
        let start = letters.len();
        letters.extend(new.into_iter().map(Into::into));
        let is_known = letters[start..].iter().all(|letter| self.letters.contains(letter));
        letters.truncate(if is_known { letters.len() } else { start });
        is_known
    }
}
