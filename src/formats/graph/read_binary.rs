//! Reading OpenFst's binary `vector` and `const` forms.
//!
//! Nothing is allocated on the word of a count in the file: arrays grow as their bytes arrive.

use std::io::{self, BufRead, Read};

use super::{FST_MAGIC, GraphFormat, HAS_INPUT_SYMBOLS, HAS_OUTPUT_SYMBOLS, SYMBOLS_MAGIC};
use crate::formats::FormatError::{self, DamagedOpenFst, UnsupportedOpenFst};
use crate::{Arc, Error, Fsa, Input, Result, StateId};

const IS_ALIGNED: i32 = 4;
const ALIGNED_CONST_VERSION: i32 = 1;
const ALIGNMENT: u64 = 16;

pub(super) fn read(format: &GraphFormat<'_>, input: Input) -> Result<Fsa> {
    let mut file = Reader {
        format,
        input,
        position: 0,
        arc_starts: vec![0],
        final_scores: Vec::new(),
        arcs: Vec::new(),
    };
    if file.at_end()? || file.i32()? != FST_MAGIC {
        return Err(FormatError::NotOpenFst.into());
    }
    let container = file.name("FST type", &["vector", "const"], "vector or const")?;
    file.name("arc type", &["standard", "log"], "standard or log")?;
    let (version, flags, _properties) = (file.i32()?, file.i32()?, file.i64()?);
    let (start, states, arcs) = (file.i64()?, file.i64()?, file.i64()?);
    for table in [HAS_INPUT_SYMBOLS, HAS_OUTPUT_SYMBOLS] {
        if flags & table != 0 {
            file.skip_symbols()?;
        }
    }
    if container == "vector" {
        file.vector_body(states)?;
    } else {
        file.const_body(states, arcs, flags & IS_ALIGNED != 0 || version == ALIGNED_CONST_VERSION)?;
    }
    if !file.at_end()? {
        return Err(DamagedOpenFst("more bytes follow the last arc").into());
    }
    let fsa = Fsa::from_parts(file.arc_starts, file.final_scores, file.arcs)?;
    match StateId::try_from(start) {
        Ok(start) => fsa.with_start(start),
        Err(_) if start == -1 && fsa.num_states() == 0 => Ok(fsa),
        Err(_) => Err(DamagedOpenFst("it has no start state").into()),
    }
}

struct Reader<'a> {
    format: &'a GraphFormat<'a>,
    input: Input,
    position: u64,
    arc_starts: Vec<u32>,
    final_scores: Vec<f32>,
    arcs: Vec<Arc>,
}

impl Reader<'_> {
    fn vector_body(&mut self, states: i64) -> Result<()> {
        // A writer that could not seek back leaves the number of states at -1.
        while if states == -1 { !self.at_end()? } else { self.final_scores.len() as i64 != states }
        {
            let final_score = self.score()?;
            let arcs = self.i64()?;
            self.read_arcs(arcs)?;
            self.final_scores.push(final_score);
            self.arc_starts.push(self.arcs.len() as u32);
        }
        Ok(())
    }

    fn const_body(&mut self, states: i64, arcs: i64, aligned: bool) -> Result<()> {
        let padding = |position: u64| if aligned { position.wrapping_neg() % ALIGNMENT } else { 0 };
        let misplaced =
            || Error::from(DamagedOpenFst("the states do not share out the arcs in order"));
        self.skip(padding(self.position))?;
        let mut end = 0_u32;
        for _ in 0..states {
            let final_score = self.score()?;
            let (first, count, _epsilon_counts) = (self.i32()?, self.i32()?, self.i64()?);
            end = end
                .checked_add(count as u32)
                .filter(|_| first as u32 == end)
                .ok_or_else(misplaced)?;
            self.final_scores.push(final_score);
            self.arc_starts.push(end);
        }
        if i64::from(end) != arcs {
            return Err(misplaced());
        }
        self.skip(padding(self.position))?;
        self.read_arcs(arcs)
    }

    fn read_arcs(&mut self, count: i64) -> Result<()> {
        for _ in 0..u64::try_from(count).map_err(|_| DamagedOpenFst("a count is negative"))? {
            let bytes: [u8; 16] = self.bytes()?;
            let (fields, _) = bytes.as_chunks();
            let [input, output, cost, next] =
                std::array::from_fn(|i| u32::from_le_bytes(fields[i]));
            let labels = self.format.input.label(input).zip(self.format.output.label(output));
            let (input, output) = labels.ok_or(DamagedOpenFst("a label is out of range"))?;
            self.arcs.push(Arc { input, output, next, score: 0.0 - f32::from_bits(cost) });
        }
        Ok(())
    }

    fn skip_symbols(&mut self) -> Result<()> {
        if self.i32()? != SYMBOLS_MAGIC {
            return Err(DamagedOpenFst("a symbol table is missing").into());
        }
        let (_name, _next_free, rows) = (self.string()?, self.i64()?, self.i64()?);
        (0..rows).try_for_each(|_| self.string().and_then(|_| self.skip(8)))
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

    fn score(&mut self) -> Result<f32> {
        Ok(0.0 - f32::from_le_bytes(self.bytes()?))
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
