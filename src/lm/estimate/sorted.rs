//! Sorting n-grams within a limit on memory, and reading them history by history.
//!
//! The crates for external sorting serialize each item, and cannot add equal ones before they spill.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Range;

use rayon::prelude::*;

use super::record::{Key, Layout, NO_WORD, Record};
use super::tape::{Budget, Tape};
use crate::Result;
use crate::threads::check_interrupt;

/// A merge gives so many records at a time.
const MERGED_LEN: usize = 4096;

/// Takes records in any order. Whenever its buffer is full, it sorts that and spills it as a run.
pub(super) struct Sorter<const L: usize> {
    buffer: Vec<Record<L>>,
    max_len: usize,
    spilled: Tape<Record<L>>,
    runs: Vec<Range<usize>>,
}

impl<const L: usize> Sorter<L> {
    /// At most `expected` records will come, if that is known.
    pub(super) fn new(bytes: usize, expected: usize, budget: &Budget) -> Self {
        let max_len = (bytes / size_of::<Record<L>>()).max(2);
        let buffer = Vec::with_capacity(expected.min(max_len));
        Self { buffer, max_len, spilled: Tape::new(budget), runs: Vec::new() }
    }

    #[inline]
    pub(super) fn push(&mut self, record: Record<L>) -> Result<()> {
        if self.buffer.len() == self.max_len {
            self.make_room()?;
        }
        self.buffer.push(record);
        Ok(())
    }

    #[cold]
    fn make_room(&mut self) -> Result<()> {
        self.sort();
        if self.buffer.len() > self.max_len / 2 { self.spill() } else { Ok(()) }
    }

    pub(super) fn finish(mut self) -> Result<Sorted<L>> {
        self.sort();
        if self.runs.is_empty() {
            self.buffer.shrink_to_fit();
            return Ok(Sorted::Held(self.buffer));
        }
        self.spill()?;
        Ok(Sorted::Runs(self.spilled, self.runs))
    }

    fn sort(&mut self) {
        check_interrupt();
        self.buffer.par_sort_unstable_by(|a, b| a.key.cmp(&b.key));
        self.buffer.dedup_by(|later, kept| {
            let is_same = later.key == kept.key;
            kept.value += if is_same { later.value } else { 0 };
            is_same
        });
    }

    fn spill(&mut self) -> Result<()> {
        let start = self.spilled.num_chunks();
        self.spilled.spill(&self.buffer)?;
        self.runs.push(start..self.spilled.num_chunks());
        self.buffer.clear();
        Ok(())
    }
}

/// Records with distinct keys, which can be read in order any number of times.
pub(super) enum Sorted<const L: usize> {
    Held(Vec<Record<L>>),
    /// The chunks of each run.
    Runs(Tape<Record<L>>, Vec<Range<usize>>),
}

impl<const L: usize> Sorted<L> {
    /// For records that were pushed in order.
    pub(super) fn of_tape(mut tape: Tape<Record<L>>) -> Result<Self> {
        tape.flush()?;
        let whole = 0..tape.num_chunks();
        Ok(Self::Runs(tape, vec![whole]))
    }

    pub(super) fn read(&self) -> Result<Reader<'_, L>> {
        let run = |tape, chunks: &Range<usize>| Reader::new(Source::Run(tape, chunks.clone()));
        match self {
            Self::Held(records) => Reader::new(Source::Slice(records.chunks(MERGED_LEN))),
            Self::Runs(tape, runs) if runs.len() == 1 => run(tape, &runs[0]),
            Self::Runs(tape, runs) => {
                let runs: Vec<_> = runs.iter().map(|it| run(tape, it)).collect::<Result<_>>()?;
                let head =
                    |(at, run): (usize, &Reader<'_, L>)| Some(Reverse((run.peek()?.key, at)));
                let heads = runs.iter().enumerate().filter_map(head).collect();
                Reader::new(Source::Merge(runs, heads))
            }
        }
    }
}

enum Source<'a, const L: usize> {
    Slice(std::slice::Chunks<'a, Record<L>>),
    Run(&'a Tape<Record<L>>, Range<usize>),
    /// The runs, and the next key of each that has one.
    Merge(Vec<Reader<'a, L>>, BinaryHeap<Reverse<(Key<L>, usize)>>),
}

pub(super) struct Reader<'a, const L: usize> {
    source: Source<'a, L>,
    chunk: Cow<'a, [Record<L>]>,
    at: usize,
}

impl<'a, const L: usize> Reader<'a, L> {
    fn new(source: Source<'a, L>) -> Result<Self> {
        let mut reader = Self { source, chunk: Cow::Borrowed(&[]), at: 0 };
        reader.refill().map(|()| reader)
    }

    #[inline]
    pub(super) fn peek(&self) -> Option<&Record<L>> {
        self.chunk.get(self.at)
    }

    #[inline]
    pub(super) fn next_if(
        &mut self,
        wanted: impl FnOnce(&Key<L>) -> bool,
    ) -> Result<Option<Record<L>>> {
        let Some(&record) = self.peek().filter(|record| wanted(&record.key)) else {
            return Ok(None);
        };
        self.at += 1;
        if self.at == self.chunk.len() {
            self.refill()?;
        }
        Ok(Some(record))
    }

    /// Replaces `group` with the n-grams of the next history. Returns false at the end.
    #[inline]
    pub(super) fn next_history(
        &mut self,
        layout: &Layout,
        group: &mut Vec<Record<L>>,
    ) -> Result<bool> {
        group.clear();
        let Some(first) = self.peek() else { return Ok(false) };
        let history = layout.with_word(first.key, NO_WORD);
        while let Some(record) = self.next_if(|&key| layout.with_word(key, NO_WORD) == history)? {
            group.push(record);
        }
        Ok(true)
    }

    #[inline(never)]
    fn refill(&mut self) -> Result<()> {
        check_interrupt();
        self.at = 0;
        self.chunk = match &mut self.source {
            Source::Slice(chunks) => chunks.next().unwrap_or_default().into(),
            Source::Run(tape, chunks) => {
                chunks.next().map_or(Ok(Cow::default()), |at| tape.chunk(at))?
            }
            Source::Merge(runs, heads) => merge(runs, heads)?.into(),
        };
        Ok(())
    }
}

fn merge<const L: usize>(
    runs: &mut [Reader<'_, L>],
    heads: &mut BinaryHeap<Reverse<(Key<L>, usize)>>,
) -> Result<Vec<Record<L>>> {
    let mut merged: Vec<Record<L>> = Vec::with_capacity(MERGED_LEN);
    while let Some(mut head) = heads.peek_mut() {
        let Reverse((key, run)) = *head;
        if merged.last().is_none_or(|last| last.key != key) {
            if merged.len() == MERGED_LEN {
                break;
            }
            merged.push(Record { key, value: 0 });
        }
        let last = merged.len() - 1;
        merged[last].value += runs[run].next_if(|_| true)?.map_or(0, |record| record.value);
        match runs[run].peek() {
            Some(next) => *head = Reverse((next.key, run)),
            None => drop(PeekMut::pop(head)),
        }
    }
    Ok(merged)
}
