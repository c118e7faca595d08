//! The syntax of an ARPA file.

use std::f64::consts::LN_10;

use ctcgraph_lexicon::{Line, LineReader};
use encoding_rs::Encoding;

use super::htk;
use crate::lm::fields::fields;
use crate::lm::sink::{Ngram, NgramSink};
use crate::lm::{GrammarError, LmWarning};
use crate::{Error, Input, Place, Result};

const LINES_PER_REPORT: u64 = 1 << 16;

pub(in crate::lm) struct Reader {
    lines: LineReader,
    last_line: u64,
    counts: Vec<u64>,
}

impl Reader {
    /// Reads the header.
    pub(in crate::lm) fn open(input: Input, encoding: &'static Encoding) -> Result<Self> {
        let mut file =
            Self { lines: LineReader::new(input, encoding), last_line: 0, counts: Vec::new() };
        file.counts = file.header()?;
        Ok(file)
    }

    /// The number of n-grams of each order, as the header announces them.
    pub(in crate::lm) fn counts(&self) -> &[u64] {
        &self.counts
    }

    pub(in crate::lm) fn encoding(&self) -> &'static Encoding {
        self.lines.encoding()
    }

    /// Gives `sink` the n-grams up to `max_order`, and returns a warning if any has a probability
    /// above 1.
    pub(in crate::lm) fn read_into(
        mut self,
        sink: &mut impl NgramSink,
        max_order: usize,
        mut progress: impl FnMut(f64),
    ) -> Result<Option<LmWarning>> {
        let total: f64 = self.counts.iter().map(|&count| count as f64).sum();
        let (mut done, mut positive) = (0_u64, None);
        for (order, announced) in (1..).zip(self.counts.clone()) {
            let found = self.section(order, announced, |line| {
                done += 1;
                if done.is_multiple_of(LINES_PER_REPORT) {
                    progress((done as f64 / total).min(1.0));
                }
                if order > max_order {
                    return Ok(());
                }
                let ngram = Ngram::parse(line.text, order).ok_or_else(|| bad_ngram(line, order))?;
                if ngram.score > 0.0 {
                    positive.get_or_insert_with(|| (line.place(), 0)).1 += 1;
                }
                sink.push(&ngram, || line.place())
            })?;
            sink.end_section()?;
            if found != announced {
                let cause = GrammarError::WrongCount { order, announced, found };
                return Err(Error::at(self.peek()?.place(), cause));
            }
        }
        self.expect("\\end\\")?;
        // Reading to the end checks a gzip stream, and detects a second model, which would
        // otherwise be ignored.
        if let Some(line) = self.lines.next_line()? {
            return Err(line.unexpected("nothing after \\end\\").into());
        }
        Ok(positive.map(|(first, count)| LmWarning::PositiveLogProbability { first, count }))
    }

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

fn natural_log(log10: &str) -> Option<f32> {
    let score = (fast_float2::parse::<f64, _>(log10).ok()? * LN_10) as f32;
    (score < f32::INFINITY).then_some(score)
}
