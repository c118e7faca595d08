//! Writing an ARPA file, with the lines formatted on all threads.

use std::io::Write;

use rayon::prelude::*;

use super::lexis::Lexis;
use super::record::{Key, Layout};
use super::sorted::{Reader, Sorted};
use crate::{Ragged, Result};

const LINES_PER_TASK: usize = 4096;
/// ARPA files write the log of 0 so.
const LOWEST_LOG: f64 = -99.0;

struct Line<const L: usize> {
    key: Key<L>,
    probability: f64,
    backoff: Option<f64>,
}

pub(super) struct ArpaWriter<'a> {
    out: &'a mut dyn Write,
    progress: &'a mut dyn FnMut(&str, f64),
    layout: &'a Layout,
    words: Ragged<u8>,
    /// A text for each task. These are formatted while the earlier ones are written.
    texts: Vec<Vec<u8>>,
    earlier: Vec<Vec<u8>>,
    written: usize,
    total: u64,
}

impl<'a> ArpaWriter<'a> {
    /// Writes the header, with the number of n-grams of each order.
    pub(super) fn start(
        out: &'a mut dyn Write,
        progress: &'a mut dyn FnMut(&str, f64),
        (layout, lexis): (&'a Layout, &Lexis),
        counts: &[u64],
    ) -> Result<Self> {
        writeln!(out, "\\data\\")?;
        (1..).zip(counts).try_for_each(|(order, count)| writeln!(out, "ngram {order}={count}"))?;
        let mut words = Ragged::default();
        lexis.iter().try_for_each(|word| words.push(word.bytes()))?;
        let texts = vec![Vec::new(); 4 * rayon::current_num_threads()];
        Ok(Self {
            out,
            progress,
            layout,
            words,
            earlier: texts.clone(),
            texts,
            written: 0,
            total: counts.iter().sum(),
        })
    }

    /// Writes the n-grams of `order`, which `list` must give to the section in the order of their keys.
    /// `backoffs` has the weight of each that is a history, and may have others.
    pub(super) fn section<const L: usize>(
        &mut self,
        order: usize,
        backoffs: &Sorted<L>,
        list: impl FnOnce(&mut Section<'_, 'a, L>) -> Result<()>,
    ) -> Result<()> {
        writeln!(self.out, "\n\\{order}-grams:")?;
        let mut section =
            Section { writer: self, order, backoffs: backoffs.read()?, lines: Vec::new() };
        list(&mut section)?;
        // The second time writes what the first has formatted.
        section.flush().and_then(|()| section.flush())
    }

    pub(super) fn finish(self) -> Result<()> {
        Ok(writeln!(self.out, "\n\\end\\")?)
    }
}

pub(super) struct Section<'s, 'a, const L: usize> {
    writer: &'s mut ArpaWriter<'a>,
    order: usize,
    backoffs: Reader<'s, L>,
    lines: Vec<Line<L>>,
}

impl<const L: usize> Section<'_, '_, L> {
    #[inline]
    pub(super) fn push(&mut self, key: Key<L>, probability: f64) -> Result<()> {
        while self.backoffs.next_if(|other| *other < key)?.is_some() {}
        let backoff = self.backoffs.next_if(|other| *other == key)?.map(|it| it.probability());
        self.lines.push(Line { key, probability, backoff });
        if self.lines.len() == LINES_PER_TASK * self.writer.texts.len() {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> Result<()> {
        let ArpaWriter { out, progress, layout, words, texts, earlier, written, total } =
            &mut *self.writer;
        let (tasks, order) = (self.lines.par_chunks(LINES_PER_TASK), self.order);
        texts.iter_mut().for_each(Vec::clear);
        let (layout, words) = (*layout, &*words);
        let format = |(lines, text): (&[Line<L>], &mut Vec<u8>)| {
            for Line { key, probability, backoff } in lines {
                push_log10(*probability, text);
                let mut gap = b'\t';
                for word in layout.history(key, order).rev().chain([layout.word(key)]) {
                    text.push(std::mem::replace(&mut gap, b' '));
                    text.extend_from_slice(words.row(word));
                }
                if let Some(backoff) = *backoff {
                    text.push(b'\t');
                    push_log10(backoff, text);
                }
                text.push(b'\n');
            }
        };
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| tasks.zip(&mut *texts).for_each(format));
            earlier.iter().try_for_each(|text| out.write_all(text))
        })?;
        std::mem::swap(texts, earlier);
        *written += self.lines.len();
        progress("writing the model", *written as f64 / *total as f64);
        self.lines.clear();
        Ok(())
    }
}

/// With six decimals, which is several times as fast as the standard formatting.
#[inline]
fn push_log10(value: f64, text: &mut Vec<u8>) {
    let log = (value.ln() * std::f64::consts::LOG10_E).clamp(LOWEST_LOG, -LOWEST_LOG);
    let millionths = (log.abs() * 1e6 + 0.5) as u32;
    let digit = |place: u32| b'0' + (millionths / 10_u32.pow(place) % 10) as u8;
    text.extend((log < 0.0 && millionths > 0).then_some(b'-'));
    text.extend((millionths >= 10_000_000).then(|| digit(7)));
    text.extend_from_slice(&[
        digit(6),
        b'.',
        digit(5),
        digit(4),
        digit(3),
        digit(2),
        digit(1),
        digit(0),
    ]);
}
