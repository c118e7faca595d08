//! The error rates of a grid search over the weights of an n-gram model.

use std::io::Write;

use serde_json::json;

use crate::{ErrorRate, Result};

/// A row for each pair of `alpha` and `beta`.
#[derive(Default)]
pub(crate) struct Sweep(Vec<(f32, f32, ErrorRate)>);

impl Sweep {
    pub(crate) fn push(&mut self, alpha: f32, beta: f32, rate: ErrorRate) {
        self.0.push((alpha, beta, rate));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A line about the first row with the fewest errors.
    pub(crate) fn best(&self) -> Option<String> {
        let (alpha, beta, rate) = self.0.iter().min_by_key(|(.., rate)| rate.errors().errors())?;
        Some(format!("best: --alpha {alpha} --beta {beta}: {rate}"))
    }

    pub(crate) fn write_text(&self, mut out: impl Write) -> Result<()> {
        writeln!(out, "{:<7} {:<7} errors", "alpha", "beta")?;
        for (alpha, beta, rate) in &self.0 {
            writeln!(out, "{alpha:<7} {beta:<7} {rate}")?;
        }
        Ok(())
    }

    pub(crate) fn write_json(&self, mut out: impl Write) -> Result<()> {
        // Through its text, 0.3 stays 0.3 and does not gain the digits of an `f64`.
        let number = |weight: &f32| weight.to_string().parse::<f64>().ok();
        for (alpha, beta, rate) in &self.0 {
            let errors = rate.errors();
            let row = json!({
                "alpha": number(alpha),
                "beta": number(beta),
                "errors": errors.errors(),
                "reference_length": errors.words,
                "rate": errors.rate(),
            });
            writeln!(out, "{row}")?;
        }
        Ok(())
    }
}
