//! Backoff n-gram language models in ARPA format.

mod dropped;
mod htk;
mod model;

use std::f64::consts::LN_10;
use std::num::NonZeroUsize;
use std::path::Path;

use ctcgraph_lexicon::{Line, LineReader};
use encoding_rs::{Encoding, UTF_8};

pub use dropped::{DropCause, Dropped};
use model::{LookUp, Model};

use super::{Grammar, GrammarError};
use crate::error::InFile;
use crate::{Error, Input, Place, Result, SymbolTable};

const LINES_PER_REPORT: u64 = 1 << 16;

/// The options of [`Grammar::read_arpa`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ArpaOptions {
    max_order: Option<NonZeroUsize>,
    words: Option<SymbolTable>,
    encoding: Option<&'static Encoding>,
}

impl ArpaOptions {
    /// Drops longer n-grams. As in kaldilm, the backoff costs of this order remain.
    pub fn max_order(self, order: NonZeroUsize) -> Self {
        Self { max_order: Some(order), ..self }
    }

    /// Takes the ids of this table, and drops n-grams with other words. By default the model's
    /// words are numbered from 1, in order of first appearance.
    pub fn words(self, words: SymbolTable) -> Self {
        Self { words: Some(words), ..self }
    }

    /// Sets the encoding, which is UTF-8 by default.
    pub fn encoding(self, encoding: &'static Encoding) -> Self {
        Self { encoding: Some(encoding), ..self }
    }
}

/// G, and the problems that were found in its file.
pub(crate) struct Arpa {
    pub(crate) grammar: Grammar,
    pub(crate) dropped: Vec<Dropped>,
    /// The first line whose probability is above 1, and the number of such lines.
    pub(crate) positive_log_probs: Option<(Place, u64)>,
}

impl Grammar {
    /// Streams an ARPA model of any order from a file, which is opened as [`Input::open`] does, and
    /// returns G with a summary of the n-grams that were dropped.
    ///
    /// As in Kaldi, each history is a state, `<s>` is the start, `</s>` is a final score, and a
    /// backoff is an ordinary ε arc. HTK's `!ENTER` and `!EXIT` are used if those two symbols are
    /// missing.
    ///
    /// # Errors
    /// Fails if the file cannot be opened, or as [`read_arpa_from`](Self::read_arpa_from) does.
    pub fn read_arpa(
        path: impl AsRef<Path>,
        options: &ArpaOptions,
    ) -> Result<(Self, Vec<Dropped>)> {
        Self::read_arpa_from(Input::open(path)?, options, |_| ())
    }

    /// As [`read_arpa`](Self::read_arpa), from any source. `progress` is called with the fraction
    /// that has been read.
    ///
    /// # Errors
    /// Fails if the input cannot be read, is not an ARPA backoff model, is truncated, or has a
    /// malformed line or a wrong n-gram count. Also fails if the model lacks a sentence start or
    /// end, uses `<eps>` or `#0` as a word, shares no word with the given table, or is too large.
    pub fn read_arpa_from(
        input: Input,
        options: &ArpaOptions,
        progress: impl FnMut(f64),
    ) -> Result<(Self, Vec<Dropped>)> {
        let mut look_up = |word: &str| Ok(options.words.as_ref().and_then(|words| words.id(word)));
        let Arpa { grammar, dropped, .. } = Arpa::read(input, options, &mut look_up, progress)?;
        Ok((grammar, dropped))
    }
}

impl Arpa {
    /// If `options` have a table, `look_up` is called once for each word's id in it.
    pub(crate) fn read(
        input: Input,
        options: &ArpaOptions,
        look_up: LookUp<'_>,
        mut progress: impl FnMut(f64),
    ) -> Result<Self> {
        let path = input.path().clone();
        let lines = LineReader::new(input, options.encoding.unwrap_or(UTF_8));
        let mut file = Reader { lines, last_line: 0 };
        let counts = file.header()?;
        let total: f64 = counts.iter().map(|&count| count as f64).sum();
        let max_order = options.max_order.map_or(usize::MAX, NonZeroUsize::get);
        let mut model =
            Model::new(counts.len(), options.words.clone(), look_up, file.lines.encoding());
        let (mut done, mut positive_log_probs) = (0_u64, None);
        for (order, &announced) in (1..).zip(&counts) {
            let found = file.section(order, announced, |line| {
                done += 1;
                if done.is_multiple_of(LINES_PER_REPORT) {
                    progress((done as f64 / total).min(1.0));
                }
                if order > max_order {
                    return Ok(());
                }
                let ngram = Ngram::parse(line.text, order).ok_or_else(|| bad_ngram(line, order))?;
                if ngram.score > 0.0 {
                    positive_log_probs.get_or_insert_with(|| (line.place(), 0)).1 += 1;
                }
                model.push(&ngram, || line.place())
            })?;
            model.end_section()?;
            if found != announced {
                let cause = GrammarError::WrongCount { order, announced, found };
                return Err(Error::at(file.peek()?.place(), cause));
            }
        }
        file.expect("\\end\\")?;
        // Reading to the end checks a gzip stream, and detects a second model, which would
        // otherwise be ignored.
        if let Some(line) = file.lines.next_line()? {
            return Err(line.unexpected("nothing after \\end\\").into());
        }
        let (grammar, dropped) = model.finish().in_file(path)?;
        Ok(Self { grammar, dropped, positive_log_probs })
    }
}

struct Reader {
    lines: LineReader,
    last_line: u64,
}

impl Reader {
    /// The next line, which must exist. It stays unread.
    fn peek(&mut self) -> Result<Line<'_>> {
        let place = Place::Line(self.lines.input().path().clone(), self.last_line);
        let line = self.lines.peek_line()?.ok_or(Error::at(place, GrammarError::Truncated))?;
        self.last_line = line.number;
        Ok(line)
    }

    fn expect(&mut self, heading: &str) -> Result<()> {
        let line = self.peek()?;
        if line.text.trim() != heading {
            return Err(unexpected(line, heading.into()));
        }
        self.lines.next_line()?;
        Ok(())
    }

    /// The number of n-grams of each order. Toolkits put comments before it.
    fn header(&mut self) -> Result<Vec<u64>> {
        let file = Place::file(self.lines.input().path());
        let mut if_no_data = GrammarError::NotArpa;
        loop {
            let Some(line) = self.lines.next_line()? else {
                return Err(Error::at(file, if_no_data));
            };
            self.last_line = line.number;
            let mut fields = line.text.split_whitespace();
            let is_number = |field: &str| field.starts_with(|c: char| c.is_ascii_digit());
            match (fields.next().unwrap_or_default(), fields.next().map(is_number)) {
                ("\\data\\", None) => break,
                ("iARPA", None) => return Err(Error::at(line.place(), GrammarError::Iarpa)),
                ("qARPA" | "iqARPA", None | Some(true)) => {
                    return Err(Error::at(line.place(), GrammarError::Quantized));
                }
                (htk::ENTER, Some(true)) => if_no_data = GrammarError::MatrixBigram,
                _ => {}
            }
        }
        let mut counts = Vec::new();
        while counts.is_empty() || !is_heading(self.peek()?) {
            let (line, order) = (self.peek()?, counts.len() + 1);
            let text: String = line.text.split_whitespace().collect();
            let count = text.strip_prefix(&format!("ngram{order}=")).and_then(|n| n.parse().ok());
            counts.push(count.ok_or_else(|| unexpected(line, format!("ngram {order}=COUNT")))?);
            self.lines.next_line()?;
        }
        Ok(counts)
    }

    /// Hands each n-gram line of one order to `take`, and counts them.
    fn section(
        &mut self,
        order: usize,
        announced: u64,
        mut take: impl FnMut(Line<'_>) -> Result<()>,
    ) -> Result<u64> {
        let heading = format!("\\{order}-grams:");
        if announced == 0 && self.peek()?.text.trim() != heading {
            return Ok(0);
        }
        self.expect(&heading)?;
        let mut found = 0;
        while let Some(line) = self.lines.peek_line()?.filter(|&line| !is_heading(line)) {
            self.last_line = line.number;
            let taken = take(line);
            self.lines.next_line()?;
            if let Err(error) = taken {
                // A malformed last line most likely means that the file is truncated.
                return Err(match self.lines.peek_line() {
                    Ok(None) => self.peek().err().unwrap_or(error),
                    _ => error,
                });
            }
            found += 1;
        }
        Ok(found)
    }
}

fn is_heading(line: Line<'_>) -> bool {
    line.text.trim_ascii_start().starts_with('\\')
}

fn unexpected(line: Line<'_>, expected: String) -> Error {
    Error::at(line.place(), GrammarError::ArpaSyntax { expected, found: line.text.trim().into() })
}

fn bad_ngram(line: Line<'_>, order: usize) -> Error {
    unexpected(line, format!("a log probability, a {order}-gram and an optional backoff weight"))
}

/// One line, with its scores as natural logs.
struct Ngram<'a> {
    order: usize,
    score: f32,
    /// All words but the last, as the line has them.
    history: &'a str,
    word: &'a str,
    backoff: f32,
}

impl<'a> Ngram<'a> {
    fn parse(text: &'a str, order: usize) -> Option<Self> {
        let mut fields = fields(text);
        let (score, word) = (fields.next()?, fields.nth(order - 1)?);
        let offset = |field: &str| field.as_ptr().addr() - text.as_ptr().addr();
        let history = &text[offset(score) + score.len()..offset(word)];
        let backoff = fields.next().map_or(Some(0.0), natural_log)?;
        let ngram = Self { order, score: natural_log(score)?, history, word, backoff };
        fields.next().is_none().then_some(ngram)
    }
}

/// Only spaces and tabs separate fields, since words from web text may contain any other character.
fn fields(mut text: &str) -> impl Iterator<Item = &str> {
    let is_gap = |byte: u8| byte == b' ' || byte == b'\t';
    std::iter::from_fn(move || {
        text = &text[text.bytes().position(|byte| !is_gap(byte))?..];
        let field;
        (field, text) = text.split_at(text.bytes().position(is_gap).unwrap_or(text.len()));
        Some(field)
    })
}

fn natural_log(log10: &str) -> Option<f32> {
    let score = (fast_float2::parse::<f64, _>(log10).ok()? * LN_10) as f32;
    (score < f32::INFINITY).then_some(score)
}
