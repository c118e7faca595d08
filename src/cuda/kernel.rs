//! Our kernels, and the size of a launch.

/// The threads of a warp.
pub(crate) const WARP: usize = 32;

/// The committed PTX of one `.cu` file. It is a `static`, since it is loaded once for each address.
pub(crate) struct Module {
    pub(crate) ptx: &'static str,
}

/// The [`Module`] of that name in `ptx/`.
macro_rules! module {
    ($name:literal) => {
        Module { ptx: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/ptx/", $name, ".ptx")) }
    };
}
pub(crate) use module;

/// An entry point of a module. It takes one argument, a struct that describes the job.
pub(crate) struct Kernel {
    pub(super) module: &'static Module,
    pub(super) name: &'static str,
}

impl Module {
    pub(crate) const fn kernel(&'static self, name: &'static str) -> Kernel {
        Kernel { module: self, name }
    }
}

/// The size of a launch.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub(crate) blocks: u32,
    pub(crate) threads: u32,
    /// The dynamic shared memory of each block.
    pub(crate) shared_bytes: u32,
}

impl Grid {
    pub(crate) fn new(blocks: u32, threads: u32) -> Self {
        Self { blocks, threads, shared_bytes: 0 }
    }
}
