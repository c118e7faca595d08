//! Feature transforms: deltas, CMVN and frame splicing.

mod config;
mod layout;
mod norm;
mod splice;

use super::parameter_kind::ParameterKind;
use layout::Layout;
use norm::Table;
pub use splice::{GpuMatrix, Splice};

use super::CorpusWarning;
use super::{Matrix, MatrixEntry, Real, Shape};
use crate::{Error, Result};

/// The conversions of an HTK configuration file: target kind, deltas, frame extension, and cepstral
/// mean and variance normalization (CMVN). The default changes nothing.
#[derive(Clone, Debug)]
#[must_use]
pub struct FeatureConfig {
    target: Option<ParameterKind>,
    /// The number of derivatives, if it is not the target's, and the window of each.
    orders: Option<usize>,
    windows: Vec<usize>,
    simple_differences: bool,
    /// Frames before and after.
    pub(super) extension: [usize; 2],
    means: Option<Table>,
    variances: Option<Table>,
    scales: Option<Table>,
    /// Whether `_Z` subtracts the mean of the energy too, as it does in TNet.
    pub(super) centres_energy: bool,
    warnings: Vec<CorpusWarning>,
}

impl Default for FeatureConfig {
    fn default() -> Self {
        Self {
            target: None,
            orders: None,
            windows: vec![2; 3],
            simple_differences: false,
            extension: [0, 0],
            means: None,
            variances: None,
            scales: None,
            centres_energy: false,
            warnings: Vec::new(),
        }
    }
}

impl FeatureConfig {
    /// Sets `TARGETKIND`.
    #[doc(hidden)]
    pub fn target(self, kind: ParameterKind) -> Self {
        Self { target: Some(kind), ..self }
    }

    /// A warning for each key of the file that has no effect here.
    pub fn warnings(&self) -> &[CorpusWarning] {
        &self.warnings
    }

    /// The shape of what [`apply`](Self::apply) gives, from the header alone.
    ///
    /// # Errors
    /// Fails as [`MatrixEntry::shape`] does, or if the file's kind cannot be converted to the
    /// target.
    #[doc(hidden)]
    pub fn shape(&self, entry: &MatrixEntry) -> Result<Shape> {
        let shape = entry.shape()?;
        let added: usize = self.extension.iter().sum();
        let frames = if shape.frames == 0 { 0 } else { shape.frames + added };
        if !self.converts() {
            return Ok(Shape { frames, ..shape });
        }
        let layout = self.layout(entry, &shape)?;
        let kind = (shape.kind.is_some() || layout.kind.base() != ParameterKind::ANON)
            .then_some(layout.kind);
        Ok(Shape { frames, dim: layout.dim(), kind, ..shape })
    }

    /// Reads the features of `entry` and converts them.
    ///
    /// # Errors
    /// Fails if the features cannot be read or converted to the target kind, or if the CMVN
    /// statistics for the utterance are missing, malformed or of the wrong dimension.
    pub fn apply<T: Real>(&self, entry: &MatrixEntry) -> Result<Matrix<T>> {
        let [before, after] = self.extension;
        if !self.converts() {
            return entry.read_widened(before, after);
        }
        let source = entry.read_widened::<f64>(before, after)?;
        let layout = self.layout(entry, &entry.shape()?)?;
        let (block, dim) = (layout.kept.len(), layout.full_dim());
        let mut values = vec![0.0; source.rows() * dim];
        if values.is_empty() {
            return Ok(Matrix::from_parts(source.rows(), layout.dim(), Vec::new()));
        }
        for (row, stored) in values.chunks_mut(dim).zip(source.iter_rows()) {
            let blocks = stored.chunks(layout.source_block).take(layout.stored_orders + 1);
            let kept = blocks.flat_map(|block| layout.kept.iter().map(|&col| block[col]));
            row.iter_mut().zip(kept).for_each(|(value, kept)| *value = kept);
        }
        if layout.needs_zero_mean && self.means.is_none() {
            let keeps_energy = layout.kind.has(ParameterKind::ENERGY) && !self.centres_energy;
            subtract_mean(&mut values, dim, block - usize::from(keeps_energy));
        }
        for order in layout.stored_orders..layout.orders {
            self.add_deltas(
                &mut values,
                dim,
                order * block..(order + 1) * block,
                self.windows[order],
            );
        }
        self.apply_cmvn(&mut values, &layout, &entry.logical_name())
            .map_err(|error| error.map_place(|place| place.unwrap_or_else(|| entry.place())))?;
        if let Some(suppressed) = layout.suppressed() {
            let mut columns = (0..dim).cycle();
            values.retain(|_| columns.next() != Some(suppressed));
        }
        Ok(Matrix::from_parts(source.rows(), layout.dim(), T::from_f64s(values)))
    }

    fn converts(&self) -> bool {
        let normalises = self.means.is_some() || self.variances.is_some() || self.scales.is_some();
        normalises || self.orders.is_some() || self.target.is_some_and(|k| k != ParameterKind::ANON)
    }

    fn layout(&self, entry: &MatrixEntry, shape: &Shape) -> Result<Layout> {
        Layout::new(shape, self.target, self.orders)
            .map_err(|cause| Error::at(entry.place(), cause))
    }

    /// Writes the derivatives of `cols` into the columns that follow them.
    fn add_deltas(
        &self,
        values: &mut [f64],
        dim: usize,
        cols: std::ops::Range<usize>,
        window: usize,
    ) {
        let weights: Vec<(usize, f64)> = if self.simple_differences {
            vec![(window, 0.5 / window as f64)]
        } else {
            let total: usize = (1..=window).map(|step| 2 * step * step).sum();
            (1..=window).map(|step| (step, step as f64 / total as f64)).collect()
        };
        let last = values.len() / dim - 1;
        for row in 0..=last {
            for &(step, weight) in &weights {
                let (earlier, later) = (row.saturating_sub(step), last.min(row + step));
                for col in cols.clone() {
                    let change = values[later * dim + col] - values[earlier * dim + col];
                    values[row * dim + col + cols.len()] += weight * change;
                }
            }
        }
    }

    fn apply_cmvn(&self, values: &mut [f64], layout: &Layout, name: &str) -> Result<()> {
        let dim = layout.full_dim();
        let mut apply = |table: &Option<Table>, lengths: &[usize], change: fn(f64, f64) -> f64| {
            let Some(table) = table else { return Ok(()) };
            let vector = table.vector(name, lengths)?;
            for row in values.chunks_mut(dim) {
                let pairs = row.iter_mut().zip(vector.iter());
                pairs.for_each(|(value, &statistic)| *value = change(*value, statistic.into()));
            }
            Ok::<_, Error>(())
        };
        apply(&self.means, &[layout.kept.len(), dim], |value, mean| value - mean)?;
        apply(&self.variances, &[dim], |value, variance| value / variance.sqrt())?;
        apply(&self.scales, &[dim], |value, scale| value * scale.sqrt())
    }
}

/// Per-utterance mean normalization (CMN) of the first `cols` columns.
fn subtract_mean(values: &mut [f64], dim: usize, cols: usize) {
    let rows = (values.len() / dim) as f64;
    for col in 0..cols {
        let mean = values[col..].iter().step_by(dim).sum::<f64>() / rows;
        values[col..].iter_mut().step_by(dim).for_each(|value| *value -= mean);
    }
}
