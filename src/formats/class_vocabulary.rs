//! The vocabulary of CNTK's class-based language models, and the best words of their scores.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::Path;

use ctcgraph_lexicon::{Line, LineReader};
use encoding_rs::Encoding;

use crate::error::InFile;
use crate::{Error, Input, Label, Result, SymbolTable, TextError};

/// Words with their counts and classes, from lines of `index count word class`.
#[derive(Clone, Debug)]
pub struct ClassVocabulary {
    words: SymbolTable,
    /// By id.
    counts_and_classes: Vec<(f64, u32)>,
}

impl ClassVocabulary {
    /// Reads the file at `path`. Its lines may be in any order.
    ///
    /// # Errors
    /// Fails if the file cannot be read, is empty or malformed, repeats a word, or if its indices
    /// are not exactly 0 to n - 1.
    pub fn read(path: impl AsRef<Path>, encoding: &'static Encoding) -> Result<Self> {
        let mut lines = LineReader::new(Input::open(&path)?, encoding);
        let mut rows = Vec::new();
        while let Some(line) = lines.next_line()? {
            let row = parse_line(line).ok_or_else(|| line.unexpected("index count word class"))?;
            rows.push((row, line.place()));
        }
        if rows.is_empty() {
            return Err(TextError::Empty("words")).in_file(path);
        }
        rows.sort_by_key(|(row, _)| row.id);
        if let Some(at) = rows.iter().enumerate().position(|(at, (row, _))| row.id as usize != at) {
            let (Row { id, word, .. }, place) = &rows[at];
            let cause = match at.checked_sub(1).map(|before| &rows[before].0) {
                Some(before) if before.id == *id => TextError::RepeatedId {
                    id: *id,
                    first: before.word.clone(),
                    second: word.clone(),
                },
                _ => TextError::syntax("indices from 0 without a gap", &id.to_string()),
            };
            return Err(Error::at(place.clone(), cause));
        }
        let counts_and_classes = rows.iter().map(|(row, _)| (row.count, row.class)).collect();
        let words = SymbolTable::from_symbols(rows.into_iter().map(|(row, _)| row.word));
        Ok(Self { words: words.in_file(path)?, counts_and_classes })
    }

    /// The words and their ids.
    #[doc(hidden)]
    pub fn words(&self) -> &SymbolTable {
        &self.words
    }

    /// The id of `word`.
    #[doc(hidden)]
    pub fn id(&self, word: &str) -> Option<Label> {
        self.words.id(word)
    }

    /// How often the word with this id was seen.
    #[doc(hidden)]
    pub fn count(&self, id: Label) -> Option<f64> {
        self.counts_and_classes.get(id as usize).map(|&(count, _)| count)
    }

    /// The class of the word with this id.
    #[doc(hidden)]
    pub fn class(&self, id: Label) -> Option<u32> {
        self.counts_and_classes.get(id as usize).map(|&(_, class)| class)
    }

    /// One more than the largest class.
    #[doc(hidden)]
    pub fn num_classes(&self) -> usize {
        self.counts_and_classes.iter().map(|&(_, class)| class as usize + 1).max().unwrap_or(0)
    }

    /// The `n` best words for one step's `scores`, best first, with the lower id first in a tie.
    ///
    /// Scores beyond the vocabulary are ignored. As in CNTK, if `n` is above 1, any of the `n` best
    /// words whose score is exactly 0 is omitted.
    ///
    /// # Errors
    /// Fails if a word's score is NaN.
    #[doc(hidden)]
    pub fn best<T: Copy + Into<f64>>(&self, scores: &[T], n: NonZeroUsize) -> Result<Vec<&str>> {
        let scores = scores.iter().take(self.words.len()).map(|&score| score.into());
        // Adding 0 turns -0 into the 0 that it ties with.
        let mut ranked: Vec<(f64, Label)> = scores.map(|score: f64| score + 0.0).zip(0..).collect();
        if ranked.iter().any(|(score, _)| score.is_nan()) {
            return Err(TextError::syntax("a score", "NaN").into());
        }
        let order = |a: &(f64, Label), b: &(f64, Label)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        if n.get() < ranked.len() {
            ranked.select_nth_unstable_by(n.get(), order);
            ranked.truncate(n.get());
        }
        ranked.sort_unstable_by(order);
        let kept = ranked.into_iter().filter(|&(score, _)| n.get() == 1 || score != 0.0);
        Ok(kept.filter_map(|(_, id)| self.words.symbol(id)).collect())
    }

    /// Writes one line as LMSequenceWriter does: the [`best`](Self::best) words of each step, each
    /// followed by a space.
    ///
    /// # Errors
    /// Fails if a word's score is NaN, or if writing to `out` fails.
    #[doc(hidden)]
    pub fn write_best<'a, T: Copy + Into<f64> + 'a>(
        &self,
        steps: impl IntoIterator<Item = &'a [T]>,
        n: NonZeroUsize,
        mut out: impl Write,
    ) -> Result<()> {
        for scores in steps {
            self.best(scores, n)?.into_iter().try_for_each(|word| write!(out, "{word} "))?;
        }
        Ok(writeln!(out)?)
    }

    /// Writes the same as a line of JSON: `key`, and `words` with a list for each step.
    ///
    /// # Errors
    /// Fails if a word's score is NaN, or if writing to `out` fails.
    pub(crate) fn write_best_json<'a, T: Copy + Into<f64> + 'a>(
        &self,
        key: &str,
        steps: impl IntoIterator<Item = &'a [T]>,
        n: NonZeroUsize,
        mut out: impl Write,
    ) -> Result<()> {
        let words: Vec<_> =
            steps.into_iter().map(|scores| self.best(scores, n)).collect::<Result<_>>()?;
        Ok(writeln!(out, "{}", serde_json::json!({"key": key, "words": words}))?)
    }
}

struct Row {
    id: Label,
    count: f64,
    word: String,
    class: u32,
}

fn parse_line(line: Line<'_>) -> Option<Row> {
    let fields: Vec<_> = line.text.split_ascii_whitespace().collect();
    let [id, count, word, class] = fields[..] else { return None };
    Some(Row {
        id: id.parse().ok()?,
        count: count.parse().ok()?,
        word: word.into(),
        class: class.parse().ok()?,
    })
}
