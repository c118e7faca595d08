//! Which columns a target kind copies from the file, and which must be computed.

use crate::corpus::{CorpusError, ParameterKind as Kind, Shape};

/// A frame is a block of `c1..cN, C0, E`, and then such a block for each order of derivatives.
pub(super) struct Layout {
    /// The kind of the result.
    pub(super) kind: Kind,
    /// The size of a block in the file.
    pub(super) source_block: usize,
    /// The columns of a block that stay.
    pub(super) kept: Vec<usize>,
    /// How many orders of derivatives are taken from the file, and how many the result has.
    pub(super) stored_orders: usize,
    pub(super) orders: usize,
    pub(super) needs_zero_mean: bool,
}

impl Layout {
    /// `orders`, if given, overrides the target's. Features that are not HTK's count as `ANON`.
    pub(super) fn new(
        shape: &Shape,
        target: Option<Kind>,
        orders: Option<usize>,
    ) -> Result<Self, CorpusError> {
        let source = shape.kind.map_or(Kind::ANON, Kind::content);
        let target = match target.map(Kind::content) {
            None | Some(Kind::ANON) => source,
            Some(target) if target.base() == Kind::ANON => target.with_base(source),
            Some(target) => target,
        };
        let orders = orders.unwrap_or(target.orders());
        let target = target.with_orders(orders);
        let refuse = |why| Err(CorpusError::Unconvertible { from: source, to: target, why });
        let needs_zero_mean = target.has(Kind::ZERO_MEAN) && !source.has(Kind::ZERO_MEAN);
        let extras = [Kind::C0, Kind::ENERGY];

        if source.base() != Kind::ANON && source.base() != target.base() {
            return refuse("the base kinds differ");
        }
        if source.base() == Kind::DISCRETE && source != target {
            return refuse("codebook indices are not numbers");
        }
        if extras.iter().any(|&extra| target.has(extra) && !source.has(extra)) {
            return refuse("the file has no such energy or C0");
        }
        if source.has(Kind::NO_STATIC_ENERGY) {
            return refuse("the file lacks its static energy");
        }
        let has_extra = extras.iter().any(|&extra| target.has(extra));
        if target.has(Kind::NO_STATIC_ENERGY) && (orders == 0 || !has_extra) {
            return refuse("_N needs _D, and _E or _0");
        }
        let source_block = shape.dim / (source.orders() + 1);
        let stored: Vec<_> = extras.into_iter().filter(|&extra| source.has(extra)).collect();
        if !shape.dim.is_multiple_of(source.orders() + 1) || source_block < stored.len() {
            return refuse("the size of its frames does not fit its kind");
        }
        let cepstra = source_block - stored.len();
        let kept =
            (0..source_block).filter(|&col| col < cepstra || target.has(stored[col - cepstra]));
        Ok(Self {
            kind: target.with(Kind::ZERO_MEAN, needs_zero_mean || source.has(Kind::ZERO_MEAN)),
            source_block,
            kept: kept.collect(),
            stored_orders: source.orders().min(orders),
            orders,
            needs_zero_mean,
        })
    }

    /// The number of columns, while the static energy is still there.
    pub(super) fn full_dim(&self) -> usize {
        self.kept.len() * (self.orders + 1)
    }

    /// The static energy column, if `_N` removes it from the result.
    pub(super) fn suppressed(&self) -> Option<usize> {
        self.kind.has(Kind::NO_STATIC_ENERGY).then(|| self.kept.len() - 1)
    }

    pub(super) fn dim(&self) -> usize {
        self.full_dim() - usize::from(self.suppressed().is_some())
    }
}
