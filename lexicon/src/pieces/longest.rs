//! Splitting a word into marked pieces by a table alone.

use std::sync::Arc;

use foldhash::HashSet;

use crate::marks::{BYTE_LEVEL_MARK, byte_to_char, is_spoken};
use crate::{SymbolTable, WordMark, is_unspaced_script};

/// Takes the longest piece each time, of those that leave the fewest characters with no piece.
#[derive(Clone)]
pub(super) struct LongestMatch {
    pub(super) table: SymbolTable,
    pub(super) mark: WordMark,
    longest: usize,
    /// The characters of unspaced scripts that no piece has with the mark. WeNet and FunASR list them
    /// beside English pieces, and never mark them.
    unmarked: Arc<HashSet<char>>,
}

impl LongestMatch {
    pub(super) fn new(table: &SymbolTable, mark: &WordMark) -> Self {
        let names = || table.tokens().map(|(name, _)| name);
        let marks_them = names()
            .filter_map(|name| mark.strip(name))
            .any(|text| text.contains(is_unspaced_script));
        let unspaced =
            names().flat_map(str::chars).filter(|&c| !marks_them && is_unspaced_script(c));
        let longest = names().map(|name| name.chars().count()).max().unwrap_or(0);
        Self {
            table: table.clone(),
            mark: mark.clone(),
            longest,
            unmarked: Arc::new(unspaced.collect()),
        }
    }

    pub(super) fn split(&self, word: &str, is_first: bool, pieces: &mut Vec<String>) {
        if self.mark.text() == BYTE_LEVEL_MARK {
            let letters: Vec<_> = word.bytes().map(byte_to_char).collect();
            return self.split_run(&letters, !is_first, pieces);
        }
        let letters: Vec<_> = word.chars().collect();
        for run in letters.chunk_by(|a, b| self.unmarked.contains(a) == self.unmarked.contains(b)) {
            self.split_run(run, !self.unmarked.contains(&run[0]), pieces);
        }
    }

    fn split_run(&self, letters: &[char], is_marked: bool, pieces: &mut Vec<String>) {
        let mark = if is_marked { &self.mark } else { &WordMark::None };
        // A mark at the word's edge is one more letter, which may be a piece by itself.
        let before = usize::from(matches!(mark, WordMark::Start(_)));
        let len = before + letters.len() + usize::from(matches!(mark, WordMark::End(_)));
        let spell = |start: usize, end: usize, piece: &mut String| {
            let (is_prefix, is_suffix) = match mark {
                WordMark::Start(_) => (start == 0, false),
                WordMark::JoinLeft(_) => (start > 0, false),
                WordMark::End(_) => (false, end == len),
                WordMark::JoinRight(_) => (false, end < len),
                WordMark::None => (false, false),
            };
            piece.clear();
            piece.extend(is_prefix.then_some(mark.text()));
            piece.extend(&letters[start.saturating_sub(before)..letters.len().min(end - before)]);
            piece.extend(is_suffix.then_some(mark.text()));
        };
        // From each position: the characters that stay unknown, and the end of its piece.
        let (mut best, mut piece) = (vec![(0_usize, len); len + 1], String::new());
        for start in (0..len).rev() {
            best[start] = (best[start + 1].0 + 1, start + 1);
            for end in start + 1..=len.min(start + self.longest) {
                spell(start, end, &mut piece);
                if best[end].0 <= best[start].0
                    && is_spoken(&piece)
                    && self.table.id(&piece).is_some()
                {
                    best[start] = (best[end].0, end);
                }
            }
        }
        let mut start = 0;
        while start < len {
            spell(start, best[start].1, &mut piece);
            pieces.push(piece.clone());
            start = best[start].1;
        }
    }
}
