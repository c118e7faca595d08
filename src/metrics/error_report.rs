//! Which words were wrong: each utterance's alignment, and the commonest errors.

use std::cmp::Reverse;
use std::io::{self, Write};

use foldhash::HashMap;
use unicode_width::UnicodeWidthStr;

use super::ErrorRate;
use super::word_errors::{Edit, edits};

/// The summary lists at most so many errors of each kind.
const COMMONEST: usize = 100;
/// It stands for the word that one side lacks.
const GAP: &str = "*";

/// Writes what `ctcgraph decode --errors` does.
#[derive(Clone, Debug, Default)]
pub struct ErrorReport {
    /// By the reference's word and the hypothesis's, of which one may be empty.
    counts: HashMap<[String; 2], u64>,
}

impl ErrorReport {
    /// Writes the error rate of one utterance, and its texts as `rate` compares them, word above word.
    /// A third line marks each substitution, deletion and insertion with S, D or I.
    ///
    /// # Errors
    /// Fails if writing to `out` fails.
    pub fn write_utterance(
        &mut self,
        key: &str,
        [reference, hypothesis]: [&str; 2],
        rate: &ErrorRate,
        mut out: impl Write,
    ) -> io::Result<()> {
        let mut own = rate.restarted();
        own.add(reference, hypothesis);
        let texts = [reference, hypothesis].map(|text| rate.comparable(text));
        let [said, found] = texts.each_ref().map(|text| rate.units_of(text));
        let mut lines = ["ref:", "hyp:", "    "].map(String::from);
        let (mut references, mut hypotheses) = (said.iter(), found.iter());
        for edit in edits(&said, &found) {
            let said = (edit != Edit::Insertion).then(|| references.next()).flatten().copied();
            let found = (edit != Edit::Deletion).then(|| hypotheses.next()).flatten().copied();
            let mark = match edit {
                Edit::Match => "",
                Edit::Substitution => "S",
                Edit::Deletion => "D",
                Edit::Insertion => "I",
            };
            let cells = [said.unwrap_or(GAP), found.unwrap_or(GAP), mark];
            let width = cells.iter().map(|cell| cell.width()).max().unwrap_or(0);
            for (line, cell) in lines.iter_mut().zip(cells) {
                line.extend([" ", cell, &" ".repeat(width - cell.width())]);
            }
            if edit != Edit::Match {
                *self
                    .counts
                    .entry([said, found].map(|it| it.unwrap_or_default().into()))
                    .or_default() += 1;
            }
        }
        writeln!(out, "{key} {own}")?;
        let mut lines = lines.iter().map(|line| line.trim_end()).filter(|line| !line.is_empty());
        lines.try_for_each(|line| writeln!(out, "{line}"))?;
        writeln!(out)
    }

    /// Writes the total, and the commonest errors of each kind with their counts.
    ///
    /// # Errors
    /// Fails if writing to `out` fails.
    pub fn write_summary(&self, rate: &ErrorRate, mut out: impl Write) -> io::Result<()> {
        writeln!(out, "{rate}")?;
        let mut counted: Vec<_> =
            self.counts.iter().map(|(words, &count)| (Reverse(count), words)).collect();
        counted.sort_unstable();
        let kinds = [
            ("Substitutions", [false, false]),
            ("Deletions", [false, true]),
            ("Insertions", [true, false]),
        ];
        for (kind, gaps) in kinds {
            writeln!(out, "\n{kind}:")?;
            let own =
                counted.iter().filter(|(_, words)| words.each_ref().map(String::is_empty) == gaps);
            for (Reverse(count), [said, found]) in own.take(COMMONEST) {
                let arrow = if gaps.contains(&true) { "" } else { " -> " };
                writeln!(out, "{count:7} {said}{arrow}{found}")?;
            }
        }
        Ok(())
    }
}
