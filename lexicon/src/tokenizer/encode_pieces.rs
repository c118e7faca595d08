//! Encoding text whose units are pieces.

use super::unknowns::Unknowns;
use super::word::WordWriter;
use super::{Tokenizer, WHITE_SPACE};
use crate::pieces::Splitter;
use crate::token_ids::{Flat, WordSpan};
use crate::{Place, Result};

impl Tokenizer {
    pub(super) fn encode_in_pieces(
        &self,
        splitter: &Splitter,
        text: &str,
        index: usize,
        flat: &mut Flat,
        unknowns: &mut Unknowns,
    ) -> Result<()> {
        let is_space = |c: char| self.shortcut(c) == WHITE_SPACE;
        let words: Vec<&str> = text.split(is_space).filter(|word| !word.is_empty()).collect();
        let offset_of = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
        let mut parts = Vec::with_capacity(words.len());
        for (position, word) in words.iter().enumerate() {
            self.speller.for_each_part(word, &text[..offset_of(word)], |part| -> Result<()> {
                parts.push((position, part));
                Ok(())
            })?;
        }
        let mut units = splitter.units_of(&parts)?.into_iter().peekable();

        let target_start = flat.ids.len();
        for (position, &word) in words.iter().enumerate() {
            let (offset, start) = (offset_of(word), flat.ids.len());
            let (place, ids) = (Place::Text { index, offset }, &mut flat.ids);
            let mut writer = WordWriter { tokenizer: self, word, place, start, ids, unknowns };
            while let Some((_, unit)) = units.next_if(|&(of, _)| of == position) {
                writer.push_unit(&unit)?;
            }
            flat.words.push(WordSpan {
                bytes: offset as u32..(offset + word.len()) as u32,
                tokens: (start - target_start) as u32..(flat.ids.len() - target_start) as u32,
            });
        }
        flat.end_target(text);
        Ok(())
    }
}
