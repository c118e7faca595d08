//! The syntax of an ARPA file.

use ctcgraph_lexicon::{Line, LineReader};
use encoding_rs::Encoding;

use super::batch::Batch;
use super::htk;
use crate::lm::sink::NgramSink;
use crate::lm::{GrammarError, LmWarning};
use crate::{Error, Input, Place, Result};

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
        let (path, mut done, mut positive) = (self.lines.input().path().clone(), 0, None);
        for (order, announced) in (1..).zip(self.counts.clone()) {
            let found = self.section(order, announced, order > max_order, |batch| {
                done += batch.lines;
                if batch.is_full() {
                    progress((done as f64 / total).min(1.0));
                }
                batch.ngrams().try_for_each(|(line, ngram)| {
                    let place = || Place::Line(path.clone(), line);
                    if ngram.score > 0.0 {
                        positive.get_or_insert_with(|| (place(), 0)).1 += 1;
                    }
                    sink.push(&ngram, place).map_err(|error| (line, error))
                })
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

    /// Hands the n-grams of one order to `take`, while another thread parses the next batch, and counts
    /// them. An error of `take` comes with its line.
    fn section(
        &mut self,
        order: usize,
        announced: u64,
        is_skipped: bool,
        mut take: impl FnMut(&Batch) -> Result<(), (u64, Error)>,
    ) -> Result<u64> {
        let heading = format!("\\{order}-grams:");
        if announced == 0 && self.peek()?.text.trim() != heading {
            return Ok(0);
        }
        self.expect(&heading)?;
        let [mut batch, mut next] = [(); 2].map(|()| Batch::new(order, is_skipped));
        let (mut parsed, mut found) = (self.parse(&mut batch), 0);
        loop {
            let has_more = parsed.is_ok() && batch.is_full();
            let taken = match has_more {
                true => rayon::in_place_scope(|scope| {
                    scope.spawn(|_| parsed = self.parse(&mut next));
                    take(&batch)
                }),
                false => take(&batch),
            };
            taken.map_err(|(line, error)| self.unless_truncated(line, error))?;
            found += batch.lines;
            if !has_more {
                return parsed.map(|()| found);
            }
            std::mem::swap(&mut batch, &mut next);
        }
    }

    /// Refills `batch`, up to the next heading.
    fn parse(&mut self, batch: &mut Batch) -> Result<()> {
        batch.clear();
        while !batch.is_full()
            && let Some(line) = self.lines.next_line_if(|line| !is_heading(line))?
        {
            self.last_line = line.number;
            if batch.push(line).is_none() {
                let error = bad_ngram(line, batch.order());
                return Err(self.unless_truncated(self.last_line, error));
            }
        }
        Ok(())
    }

    /// A malformed last line most likely means that the file is truncated.
    fn unless_truncated(&mut self, line: u64, error: Error) -> Error {
        let is_last = line == self.last_line && matches!(self.lines.peek_line(), Ok(None));
        if is_last { self.peek().err().unwrap_or(error) } else { error }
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
