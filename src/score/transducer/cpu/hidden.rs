//! The hidden layer of a joiner, for some nodes.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::Result;
use crate::score::transducer::layer::{Activation, Layer, node_key, unit_hash};
use crate::simd::float::Real;
use crate::simd::instruction_set::instruction_set;
use crate::simd::softmax::write_tanhs;
use crate::simd::stored::Stored;

/// A thread takes at least so many at a time.
const ROWS_PER_TASK: usize = 32;

/// A `HiddenJob` in host memory.
pub(crate) struct Hidden<'a, F> {
    pub(crate) layer: Layer,
    pub(crate) seed: u64,
    pub(crate) inputs: [&'a [F]; 2],
    pub(crate) nodes: &'a [i64],
}

impl<F: Real> Hidden<'_, F> {
    pub(crate) fn write<T: Stored<F>>(&self, rows: &mut [T]) -> Result<()> {
        let level = instruction_set()?;
        self.for_each_row(rows, |[wide, sums, _], node, row| {
            T::write_with(row, wide, |row| {
                self.activate(level, node, sums, row);
                self.drop_out(level, node, row);
            });
        });
        Ok(())
    }

    pub(crate) fn add_gradients<T: Stored<F>>(
        &self,
        of_rows: &mut [T],
        gradients: [&mut [F]; 2],
    ) -> Result<()> {
        let (level, units) = (instruction_set()?, self.layer.units.max(1));
        self.for_each_row(of_rows, |[wide, sums, derivatives], node, row| {
            derivatives.resize(units, F::default());
            self.activate(level, node, sums, derivatives);
            derive(level, self.layer.activation, T::widen(row, wide), derivatives);
            self.drop_out(level, node, derivatives);
            T::write_with(row, wide, |row| row.copy_from_slice(derivatives));
        });
        let of_rows = &*of_rows;
        gradients.into_par_iter().enumerate().for_each(|(side, gradient)| {
            let mut wide = Vec::new();
            for (&node, terms) in self.nodes.iter().zip(of_rows.chunks(units)) {
                let sums = &mut gradient[self.layer.inputs_of(node as usize)[side] * units..];
                let terms = T::widen(terms, &mut wide);
                dispatch!(level, _ => sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum += term));
            }
        });
        Ok(())
    }

    /// `visit` also gets scratch buffers.
    fn for_each_row<T: Send>(
        &self,
        rows: &mut [T],
        visit: impl Fn(&mut [Vec<F>; 3], usize, &mut [T]) + Sync,
    ) {
        let each = rows
            .par_chunks_mut(self.layer.units.max(1))
            .zip(self.nodes)
            .with_min_len(ROWS_PER_TASK);
        each.for_each_init(Default::default, |scratch, (row, &node)| {
            visit(scratch, node as usize, row)
        });
    }

    fn activate(&self, level: Level, node: usize, sums: &mut Vec<F>, out: &mut [F]) {
        let (rows, zero) = (self.layer.inputs_of(node), F::default());
        let [encoded, predicted] =
            [0, 1].map(|side| &self.inputs[side][rows[side] * out.len()..][..out.len()]);
        let added = encoded.iter().zip(predicted).map(|(&one, &other)| one + other);
        sums.resize(out.len(), zero);
        dispatch!(level, simd => match self.layer.activation {
            // Unlike `max`, this keeps a NaN.
            Activation::Relu => out.iter_mut().zip(added).for_each(|(out, sum)| *out = if sum < zero { zero } else { sum }),
            Activation::Tanh => {
                sums.iter_mut().zip(added).for_each(|(out, sum)| *out = sum);
                write_tanhs(simd, sums, out);
            }
        });
    }

    fn drop_out(&self, level: Level, node: usize, values: &mut [F]) {
        let (least, scale, key) =
            (self.layer.least_hash, F::of(self.layer.scale.get()), node_key(self.seed, node));
        if least > 0 {
            dispatch!(level, _ => for (unit, value) in values.iter_mut().enumerate() {
                *value *= if unit_hash(key, unit as u32) < least { F::default() } else { scale };
            });
        }
    }
}

/// Replaces each output of the activation with the gradient of its input.
fn derive<F: Real>(level: Level, activation: Activation, of_outputs: &[F], outputs: &mut [F]) {
    let (pairs, zero) = (outputs.iter_mut().zip(of_outputs), F::default());
    dispatch!(level, _ => match activation {
        Activation::Relu => pairs.for_each(|(it, &gradient)| *it = if *it <= zero { zero } else { gradient }),
        Activation::Tanh => pairs.for_each(|(it, &gradient)| *it = gradient * (F::of(1.0) - *it * *it)),
    });
}
