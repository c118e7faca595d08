//! Reading OpenFst's binary `vector` and `const` forms.
//!
//! Counts in the header are not trusted: preallocation is bounded by the size of the file.

use std::io::{self, BufRead, Read};

use super::labels::LabelRule;
use super::{
    FST_MAGIC, GraphFormat, HAS_INPUT_SYMBOLS, HAS_OUTPUT_SYMBOLS, Numbering,
    PROPERTIES_WITH_WORDS, SYMBOLS_MAGIC, SymbolRows,
};
use crate::formats::FormatError::{self, DamagedOpenFst, UnsupportedOpenFst};
use crate::fsa::reserve;
use crate::{Arc, Error, Fsa, Input, Result, StateId};

const IS_ALIGNED: i32 = 4;
const ALIGNED_CONST_VERSION: i32 = 1;
const ALIGNMENT: u64 = 16;
const ARC_BYTES: usize = 16;
/// In a vector FST: the final cost, and the number of arcs.
const STATE_BYTES: usize = 12;

pub(super) fn read(
    format: &GraphFormat<'_>,
    input: Input,
) -> Result<(Fsa, [Option<SymbolRows>; 2])> {
    let mut file = Reader { input, position: 0 };
    if file.at_end()? || file.i32()? != FST_MAGIC {
        return Err(FormatError::NotOpenFst.into());
    }
    let container = file.name("FST type", &["vector", "const"], "vector or const")?;
    file.name("arc type", &["standard", "log"], "standard or log")?;
    let (version, flags, properties) = (file.i32()?, file.i32()?, file.i64()?);
    let format =
        &match format.has_default_output && properties.cast_unsigned() == PROPERTIES_WITH_WORDS {
            true => format.output_labels(Numbering::EpsilonZero),
            false => *format,
        };
    let (start, states, arcs) = (file.i64()?, file.i64()?, file.i64()?);
    let mut table = |flag: i32| (flags & flag != 0).then(|| file.symbols()).transpose();
    let tables = [table(HAS_INPUT_SYMBOLS)?, table(HAS_OUTPUT_SYMBOLS)?];
    let mut graph = Graph::new(format, file.input.stored_bytes().unwrap_or(0) as usize, states);
    if container == "vector" {
        file.vector_body(&mut graph, states)?;
    } else {
        let aligned = flags & IS_ALIGNED != 0 || version == ALIGNED_CONST_VERSION;
        file.const_body(&mut graph, states, arcs, aligned)?;
    }
    if !file.at_end()? {
        return Err(DamagedOpenFst("more bytes follow the last arc").into());
    }
    let fsa = graph.finish()?;
    match StateId::try_from(start) {
        Ok(start) => Ok((fsa.with_start(start)?, tables)),
        Err(_) if start == -1 && fsa.num_states() == 0 => Ok((fsa, tables)),
        Err(_) => Err(DamagedOpenFst("it has no start state").into()),
    }
}

/// The graph so far. Arcs are checked as they arrive, while they are still in the cache.
struct Graph {
    rules: [LabelRule; 2],
    arc_starts: Vec<u32>,
    final_scores: Vec<f32>,
    arcs: Vec<Arc>,
    /// The arcs before this one have been converted, and the rest hold the file's numbers.
    converted: usize,
    /// The largest input label, output label and next state in the file.
    largest: [u32; 3],
    has_bad_score: bool,
}

impl Graph {
    fn new(format: &GraphFormat<'_>, file_bytes: usize, states: i64) -> Self {
        let states = (states as usize).min(file_bytes / STATE_BYTES);
        // If the reservation fails, the arrays grow on demand, as they do for a pipe.
        let mut arc_starts = reserve(states + 1).unwrap_or_default();
        arc_starts.push(0);
        Self {
            rules: [format.input.rule(), format.output.rule()],
            arc_starts,
            final_scores: reserve(states).unwrap_or_default(),
            arcs: reserve(file_bytes / ARC_BYTES).unwrap_or_default(),
            converted: 0,
            largest: [0; 3],
            has_bad_score: false,
        }
    }

    #[inline(always)]
    fn push_state(&mut self, final_cost: f32, arc_end: u32) {
        self.final_scores.push(0.0 - final_cost);
        self.arc_starts.push(arc_end);
    }

    /// Takes the first `count` of `stored`.
    #[inline(always)]
    fn push_arcs(&mut self, stored: &[[u8; ARC_BYTES]], count: usize) {
        /// Most states have at most this many arcs, and a fixed-size copy has no loop to
        /// mispredict.
        const FEW: usize = 8;
        let raw = |bytes: &[u8; ARC_BYTES]| {
            let (fields, _) = bytes.as_chunks();
            let [input, output, cost, next] =
                std::array::from_fn(|i| u32::from_le_bytes(fields[i]));
            Arc { input, output, next, score: f32::from_bits(cost) }
        };
        let end = self.arcs.len() + count;
        match stored.first_chunk::<FEW>().filter(|_| count <= FEW) {
            Some(few) => self.arcs.extend(few.iter().map(raw)),
            None => self.arcs.extend(stored[..count].iter().map(raw)),
        }
        self.arcs.truncate(end);
    }

    fn convert(&mut self) {
        let ([inputs, outputs], mut largest, mut is_valid) = (self.rules, self.largest, true);
        for arc in &mut self.arcs[self.converted..] {
            let Arc { input, output, next, score: cost } = *arc;
            largest = [largest[0].max(input), largest[1].max(output), largest[2].max(next)];
            is_valid &= cost > f32::NEG_INFINITY;
            *arc =
                Arc::new(inputs.label(input), outputs.label(output), next).with_score(0.0 - cost);
        }
        (self.converted, self.largest) = (self.arcs.len(), largest);
        self.has_bad_score |= !is_valid;
    }

    fn finish(mut self) -> Result<Fsa> {
        self.convert();
        let Self { rules, arc_starts, final_scores, mut arcs, largest, has_bad_score, .. } = self;
        if rules.iter().zip(largest).any(|(rule, largest)| largest > rule.largest_number()) {
            return Err(DamagedOpenFst("a label is out of range").into());
        }
        arcs.shrink_to_fit();
        let has_valid_ends = final_scores.iter().fold(true, |all, &s| all & (s < f32::INFINITY));
        match has_valid_ends && !has_bad_score && (largest[2] as usize) < final_scores.len() {
            true => Fsa::from_valid_parts(arc_starts, final_scores, arcs),
            // This finds the state at fault.
            false => Fsa::from_parts(arc_starts, final_scores, arcs),
        }
    }
}

struct Reader {
    input: Input,
    /// The byte offset, tracked only up to the first arc, to compute a const FST's padding.
    position: u64,
}

impl Reader {
    fn vector_body(&mut self, graph: &mut Graph, states: i64) -> Result<()> {
        // A writer that could not seek back leaves the number of states at -1.
        let has_more = |graph: &Graph| graph.final_scores.len() as i64 != states;
        loop {
            let buffer = self.input.fill_buf()?;
            let mut rest = buffer;
            while has_more(graph)
                && let Some((&[a, b, c, d, ref count @ ..], after)) =
                    rest.split_first_chunk::<STATE_BYTES>()
                && let (count, (stored, _)) = (u64::from_le_bytes(*count), after.as_chunks())
                && count <= stored.len() as u64
            {
                graph.push_arcs(stored, count as usize);
                graph.push_state(f32::from_le_bytes([a, b, c, d]), graph.arcs.len() as u32);
                rest = &after[count as usize * ARC_BYTES..];
            }
            let taken = buffer.len() - rest.len();
            self.input.consume(taken);
            graph.convert();
            if !has_more(graph) || (states == -1 && self.at_end()?) {
                return Ok(());
            }
            // This state lies across the end of the buffer.
            let (final_cost, arcs) = (self.f32()?, self.i64()?);
            self.read_arcs(graph, arcs)?;
            graph.push_state(final_cost, graph.arcs.len() as u32);
        }
    }

    fn const_body(
        &mut self,
        graph: &mut Graph,
        states: i64,
        arcs: i64,
        aligned: bool,
    ) -> Result<()> {
        let padding = |position: u64| if aligned { position.wrapping_neg() % ALIGNMENT } else { 0 };
        let misplaced = || Error::from(DamagedOpenFst("the states' arc ranges are not contiguous"));
        self.skip(padding(self.position))?;
        let mut end = 0_u32;
        for _ in 0..states {
            let final_cost = self.f32()?;
            let (first, count, _epsilon_counts) = (self.i32()?, self.i32()?, self.i64()?);
            end = end
                .checked_add(count as u32)
                .filter(|_| first as u32 == end)
                .ok_or_else(misplaced)?;
            graph.push_state(final_cost, end);
        }
        if i64::from(end) != arcs {
            return Err(misplaced());
        }
        self.skip(padding(self.position))?;
        self.read_arcs(graph, arcs)
    }

    fn read_arcs(&mut self, graph: &mut Graph, count: i64) -> Result<()> {
        let mut left = usize::try_from(count).map_err(|_| DamagedOpenFst("a count is negative"))?;
        while left > 0 {
            let (stored, _) = self.input.fill_buf()?.as_chunks();
            let whole = stored.len().min(left);
            graph.push_arcs(stored, whole);
            self.input.consume(whole * ARC_BYTES);
            left -= whole;
            if left > 0 {
                graph.push_arcs(&[self.bytes()?], 1);
                left -= 1;
            }
            graph.convert();
        }
        Ok(())
    }

    fn symbols(&mut self) -> Result<SymbolRows> {
        if self.i32()? != SYMBOLS_MAGIC {
            return Err(DamagedOpenFst("a symbol table is missing").into());
        }
        let (_name, _next_free, count) = (self.string()?, self.i64()?, self.i64()?);
        let mut rows = Vec::new();
        for _ in 0..count {
            rows.push((self.string()?, self.i64()?));
        }
        Ok(rows)
    }

    fn name(
        &mut self,
        what: &'static str,
        known: &[&str],
        expected: &'static str,
    ) -> Result<String> {
        match String::from_utf8_lossy(&self.string()?).into_owned() {
            found if known.contains(&found.as_str()) => Ok(found),
            found => Err(UnsupportedOpenFst { what, found, expected }.into()),
        }
    }

    fn string(&mut self) -> Result<Vec<u8>> {
        const MAX_BYTES: i32 = 1 << 20;
        let length @ 0..=MAX_BYTES = self.i32()? else {
            return Err(DamagedOpenFst("a name has an absurd length").into());
        };
        let mut bytes = vec![0; length as usize];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    fn f32(&mut self) -> Result<f32> {
        self.bytes().map(f32::from_le_bytes)
    }

    fn i32(&mut self) -> Result<i32> {
        self.bytes().map(i32::from_le_bytes)
    }

    fn i64(&mut self) -> Result<i64> {
        self.bytes().map(i64::from_le_bytes)
    }

    /// Skips fewer bytes than the alignment.
    fn skip(&mut self, count: u64) -> Result<()> {
        self.fill(&mut [0; ALIGNMENT as usize][..count as usize])
    }

    #[inline]
    fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    #[inline]
    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.position += bytes.len() as u64;
        self.input.read_exact(bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => DamagedOpenFst("it ends too soon").into(),
            _ => error.into(),
        })
    }

    fn at_end(&mut self) -> Result<bool> {
        Ok(self.input.fill_buf()?.is_empty())
    }
}
