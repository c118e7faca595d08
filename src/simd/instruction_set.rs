//! Choosing the SIMD instruction set of the CPU kernels at run time.

use std::env;
use std::sync::LazyLock;

use fearless_simd::Level;
use fearless_simd::prelude::*;

/// `CTCGRAPH_SIMD` names an instruction set that the machine lacks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("CTCGRAPH_SIMD is {wanted:?}, but this machine has only {}", available.join(", "))]
pub struct NoSuchInstructionSet {
    wanted: String,
    available: Vec<&'static str>,
}

/// The best instruction set of this machine, or the one that `CTCGRAPH_SIMD` names.
pub(crate) fn instruction_set() -> Result<Level, NoSuchInstructionSet> {
    static WANTED: LazyLock<String> =
        LazyLock::new(|| env::var_os("CTCGRAPH_SIMD").unwrap_or_default().to_string_lossy().into());
    if WANTED.is_empty() {
        return Ok(Level::new());
    }
    let found = available().find(|&(name, _)| name == *WANTED);
    found.map(|(_, level)| level).ok_or_else(|| NoSuchInstructionSet {
        wanted: WANTED.clone(),
        available: available().map(|(name, _)| name).collect(),
    })
}

fn available() -> impl Iterator<Item = (&'static str, Level)> {
    let levels: [(_, Option<Level>); _] = [
        #[cfg(target_arch = "aarch64")]
        ("neon", Level::new().as_neon().map(Simd::level)),
        #[cfg(target_arch = "x86_64")]
        ("sse2", Level::new().as_sse2().map(Simd::level)),
        #[cfg(target_arch = "x86_64")]
        ("sse4.2", Level::new().as_sse4_2().map(Simd::level)),
        #[cfg(target_arch = "x86_64")]
        ("avx2", Level::new().as_avx2().map(Simd::level)),
        #[cfg(target_arch = "x86_64")]
        ("avx512", Level::new().as_avx512().map(Simd::level)),
    ];
    levels.into_iter().filter_map(|(name, level)| Some((name, level?)))
}
