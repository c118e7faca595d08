//! Reading a language model, with its progress and its warnings.

use std::path::Path;

use encoding_rs::Encoding;

use super::Console;
use crate::{Input, NgramLm, Result};

pub(super) fn read_model(
    path: &Path,
    encoding: &'static Encoding,
    console: &Console,
) -> Result<NgramLm> {
    let progress = |fraction| console.progress("reading the model", Some(fraction), false);
    let lm = NgramLm::read_from(Input::open(path)?, encoding, progress)?;
    lm.warnings().iter().for_each(|warning| console.warn(warning));
    Ok(lm)
}
