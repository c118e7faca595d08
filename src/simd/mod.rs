//! The CPU's vector instructions, and arithmetic on them. It knows nothing of speech.

pub(crate) mod float;
pub(crate) mod gather;
pub(crate) mod instruction_set;
pub(crate) mod scaled;
pub(crate) mod softmax;
pub(crate) mod stored;
#[cfg(target_arch = "x86_64")]
pub(crate) mod streaming;
pub(crate) mod vector;
