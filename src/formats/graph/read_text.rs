//! Reading OpenFst's and k2's text.

use ctcgraph_lexicon::{Line, LineReader};

use super::{Format, GraphFormat, Numbering};
use crate::formats::FormatError;
use crate::{Arc, Error, Fsa, Label, NOT_FINAL, Place, Result, StateId, TextError};

/// Limits state ids: a line names at most two states, and a file may skip this many more ids.
pub(crate) const SPARE_STATES: usize = 1 << 20;

pub(super) fn single(format: &GraphFormat<'_>, mut lines: LineReader) -> Result<Fsa> {
    let mut parser = Parser::new(format);
    while let Some(line) = lines.next_line()? {
        parser.push(line)?;
    }
    parser.finish(&lines, &mut { SPARE_STATES })
}

pub(super) fn keyed(format: &GraphFormat<'_>, mut lines: LineReader) -> Result<Vec<(String, Fsa)>> {
    let (mut graphs, mut spare_states) = (Vec::new(), SPARE_STATES);
    while let Some(line) = lines.next_line()? {
        let (key, mut last) = (line.text.trim().to_owned(), line.number);
        let mut parser = Parser::new(format);
        // The reader skips the empty line that ends a graph, which shows as a gap in the numbers.
        while let Some(line) = lines.peek_line()?.filter(|line| line.number == last + 1) {
            last += 1;
            parser.push(line)?;
            lines.next_line()?;
        }
        graphs.push((key, parser.finish(&lines, &mut spare_states)?));
    }
    Ok(graphs)
}

/// A line that makes a state final.
struct Final {
    state: StateId,
    score: f32,
    line: u64,
}

struct Parser<'a> {
    format: &'a GraphFormat<'a>,
    arcs: Vec<(StateId, Arc)>,
    finals: Vec<Final>,
    start: Option<StateId>,
    /// The largest state that an ordinary arc or a final score names, and the line that does.
    largest: Option<(StateId, u64)>,
    /// In k2's form: the state that final arcs enter, and whether its line has been read.
    k2_final: Option<StateId>,
    k2_closed: bool,
    last_line: u64,
}

impl<'a> Parser<'a> {
    fn new(format: &'a GraphFormat<'a>) -> Self {
        Self {
            format,
            arcs: Vec::new(),
            finals: Vec::new(),
            start: (format.format == Format::K2).then_some(0),
            largest: None,
            k2_final: None,
            k2_closed: false,
            last_line: 0,
        }
    }

    fn push(&mut self, line: Line<'_>) -> Result<()> {
        self.last_line = line.number;
        self.parse(line.text).map_err(|error| error.map_place(|_| line.place()))
    }

    fn parse(&mut self, text: &str) -> Result<()> {
        let mut fields = [""; 6];
        let count =
            fields.iter_mut().zip(text.split_whitespace()).map(|(to, from)| *to = from).count();
        let k2 = self.format.format == Format::K2;
        match (&fields[..count], self.format.acceptor) {
            _ if self.k2_closed => Err(FormatError::BadFinalState.into()),
            (&[state], _) if k2 => {
                self.k2_closed = true;
                self.enter_k2_final(state)
            }
            (&[state, ref weight @ ..], _) if !k2 && weight.len() <= 1 => {
                self.push_final(state, weight)
            }
            (&[source, next, label, ref weight @ ..], true) if weight.len() <= 1 => {
                self.push_arc([source, next, label, label], weight)
            }
            (&[source, next, input, output, ref weight @ ..], false) if weight.len() <= 1 => {
                self.push_arc([source, next, input, output], weight)
            }
            (_, true) => Err(syntax("an arc `from to label [weight]` or a final state", text)),
            (_, false) => {
                Err(syntax("an arc `from to input output [weight]` or a final state", text))
            }
        }
    }

    fn push_arc(
        &mut self,
        [source, next, input, output]: [&str; 4],
        weight: &[&str],
    ) -> Result<()> {
        if self.format.format == Format::K2 && input == "-1" && output == "-1" {
            self.enter_k2_final(next)?;
            return self.push_final(source, weight);
        }
        let (source, next) = (self.state(source)?, self.state(next)?);
        let input = label(self.format.input, input)?;
        let output = if self.format.acceptor { input } else { label(self.format.output, output)? };
        self.arcs.push((source, Arc { input, output, next, score: self.score(weight)? }));
        Ok(())
    }

    fn push_final(&mut self, state: &str, weight: &[&str]) -> Result<()> {
        let state = self.state(state)?;
        self.finals.push(Final { state, score: self.score(weight)?, line: self.last_line });
        Ok(())
    }

    fn enter_k2_final(&mut self, state: &str) -> Result<()> {
        let state = state_id(state)?;
        if *self.k2_final.get_or_insert(state) != state {
            return Err(FormatError::BadFinalArc.into());
        }
        Ok(())
    }

    fn state(&mut self, text: &str) -> Result<StateId> {
        let state = state_id(text)?;
        self.start.get_or_insert(state);
        if self.largest.is_none_or(|(largest, _)| state > largest) {
            self.largest = Some((state, self.last_line));
        }
        Ok(state)
    }

    fn score(&self, weight: &[&str]) -> Result<f32> {
        let [text] = weight else { return Ok(0.0) };
        let to_score =
            |value: f32| if self.format.format == Format::K2 { value } else { 0.0 - value };
        let score = text.parse().ok().map(to_score).filter(|&score| score < f32::INFINITY);
        score.ok_or_else(|| syntax("a weight", text))
    }

    fn finish(mut self, lines: &LineReader, spare_states: &mut usize) -> Result<Fsa> {
        let error = |line, cause| Error::at(Place::Line(lines.input().path().clone(), line), cause);
        if self.last_line == 0 {
            return Ok(Fsa::default());
        }
        if self.format.format == Format::K2 {
            match (self.k2_final.filter(|&last| self.k2_closed && last > 0), self.largest) {
                (None, _) => return Err(error(self.last_line, FormatError::BadFinalState)),
                (Some(last), Some((largest, line))) if largest >= last => {
                    return Err(error(line, FormatError::BadFinalArc));
                }
                (Some(last), _) => self.largest = Some((last - 1, self.last_line)),
            }
        }
        let (state, line) = self.largest.unwrap_or_default();
        let lines = self.arcs.len() + self.finals.len();
        *spare_states = (spare_states.checked_sub((state as usize).saturating_sub(2 * lines)))
            .ok_or_else(|| error(line, FormatError::HugeState { state, lines }))?;
        let mut final_scores = vec![NOT_FINAL; state as usize + 1];
        for Final { state, score, line } in self.finals {
            if std::mem::replace(&mut final_scores[state as usize], score) != NOT_FINAL {
                return Err(error(line, FormatError::RepeatedFinal(state)));
            }
        }
        Fsa::new(final_scores, self.arcs)?.with_start(self.start.unwrap_or(0))
    }
}

fn state_id(text: &str) -> Result<StateId> {
    text.parse().map_err(|_| syntax("a state id of 32 bits", text))
}

fn label(numbering: Numbering<'_>, text: &str) -> Result<Label> {
    if let Numbering::Symbols(symbols) = numbering {
        return Ok(symbols.label(text)?);
    }
    let label = text.parse().ok().and_then(|number| numbering.label(number));
    label.ok_or_else(|| syntax("a label as a number of 31 bits", text))
}

fn syntax(expected: &'static str, found: &str) -> Error {
    TextError::syntax(expected, found.trim()).into()
}
