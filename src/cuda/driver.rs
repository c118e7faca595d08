//! The entry points of the CUDA driver API that we call, loaded at run time.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::LazyLock;

use libloading::Library;

use super::{CudaError, Result};

/// The driver's own name comes first: a toolkit's `libcuda.so` may be a stub for linking.
const LIBRARIES: &[&str] =
    if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1", "libcuda.so"] };

/// The CUDA version whose PTX the kernels are committed in, as the driver numbers it.
const OLDEST_VERSION: c_int = 11_070;

/// A `CUresult`. It is not an enum, since each new driver adds codes.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub(super) struct Status(c_uint);

impl Status {
    const SUCCESS: Self = Self(0);
    const STUB_LIBRARY: Self = Self(34);
    const NO_DEVICE: Self = Self(100);
    pub(super) const NOT_READY: Self = Self(600);
}

/// A context, stream, event, module, function, memory pool, graph or user object.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Handle(pub(super) usize);

/// `CUmemPoolProps`.
#[repr(C)]
pub(super) struct PoolProperties {
    pub(super) allocation_type: c_int,
    pub(super) handle_types: c_int,
    pub(super) location_type: c_int,
    pub(super) location: c_int,
    pub(super) reserved: [u64; 9],
}

macro_rules! entry_points {
    ($($name:ident($($argument:ty),*);)*) => {
        #[allow(non_snake_case, reason = "they are the driver's names")]
        pub(super) struct Driver {
            $(pub(super) $name: unsafe extern "system" fn($($argument),*) -> Status,)*
        }

        impl Driver {
            /// # Safety
            /// `library` must be the CUDA driver.
            unsafe fn bind(library: &'static Library) -> Result<Self, libloading::Error> {
                // SAFETY: each entry point has the signature that NVIDIA documents.
                Ok(Self { $($name: *unsafe { library.get(stringify!($name)) }?,)* })
            }
        }
    };
}

entry_points! {
    cuInit(c_uint);
    cuGetErrorString(Status, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDeviceTotalMem_v2(*mut usize, c_int);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuCtxGetCurrent(*mut Handle);
    cuCtxSetCurrent(Handle);
    cuCtxGetDevice(*mut c_int);
    cuThreadExchangeStreamCaptureMode(*mut c_int);
    cuStreamCreate(*mut Handle, c_uint);
    cuStreamSynchronize(Handle);
    cuStreamGetCaptureInfo_v2(Handle, *mut c_int, *mut u64, *mut Handle, *mut usize, *mut usize);
    cuUserObjectCreate(
        *mut Handle, *mut c_void, unsafe extern "system" fn(*mut c_void), c_uint, c_uint
    );
    cuGraphRetainUserObject(Handle, Handle, c_uint, c_uint);
    cuStreamWaitEvent(Handle, Handle, c_uint);
    cuEventCreate(*mut Handle, c_uint);
    cuEventRecord(Handle, Handle);
    cuEventQuery(Handle);
    cuEventSynchronize(Handle);
    cuEventDestroy_v2(Handle);
    cuMemPoolCreate(*mut Handle, *const PoolProperties);
    cuMemPoolSetAttribute(Handle, c_int, *const c_void);
    cuMemAlloc_v2(*mut u64, usize);
    cuMemFree_v2(u64);
    cuMemHostAlloc(*mut usize, usize, c_uint);
    cuMemAllocFromPoolAsync(*mut u64, usize, Handle, Handle);
    cuMemFreeAsync(u64, Handle);
    cuMemcpyHtoDAsync_v2(u64, *const c_void, usize, Handle);
    cuMemcpyDtoHAsync_v2(*mut c_void, u64, usize, Handle);
    cuModuleLoadData(*mut Handle, *const c_char);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuFuncSetAttribute(Handle, c_int, c_int);
    cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
        *const *const c_void, *const *const c_void
    );
}

/// Calls an entry point, and turns its status into a `Result`.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $driver.check(($driver.$name)($($argument),*))
    };
}

/// As [`call`], for an entry point that returns its result through its first argument.
macro_rules! query {
    ($driver:expr, $name:ident($($argument:expr),* $(,)?)) => {{
        let mut answer = Default::default();
        $driver.check(($driver.$name)(&raw mut answer, $($argument),*)).map(|()| answer)
    }};
}

pub(super) use {call, query};

impl Driver {
    /// The driver, which is loaded but not started.
    pub(super) fn get() -> Result<&'static Self> {
        static DRIVER: LazyLock<Result<Driver>> = LazyLock::new(Driver::load);
        DRIVER.as_ref().map_err(Clone::clone)
    }

    fn load() -> Result<Self> {
        // SAFETY: this loads the system's driver, whose initialisers we have to trust.
        let library = LIBRARIES.iter().find_map(|&name| unsafe { Library::new(name) }.ok());
        let library = Box::leak(Box::new(library.ok_or(CudaError::NoDriver)?));
        let mut version = 0;
        // SAFETY: the library is the driver, and the pointer is to a live integer.
        unsafe {
            // The version is read first, since an old driver lacks some of the other entry points.
            let read_version = library
                .get::<unsafe extern "system" fn(*mut c_int) -> Status>("cuDriverGetVersion");
            if !read_version.is_ok_and(|read| read(&raw mut version) == Status::SUCCESS) {
                return Err(CudaError::NoDriver);
            } else if version < OLDEST_VERSION {
                let (major, minor) = (version / 1000, version % 1000 / 10);
                return Err(CudaError::OldDriver { major, minor });
            }
            Self::bind(library).map_err(|_| CudaError::NoDriver)
        }
    }

    pub(super) fn check(&self, status: Status) -> Result<()> {
        match status {
            Status::SUCCESS => Ok(()),
            Status::STUB_LIBRARY => Err(CudaError::NoDriver),
            Status::NO_DEVICE => Err(CudaError::NoGpu),
            Status(code) => {
                let mut text = ptr::null();
                // SAFETY: on success, the driver has pointed `text` at a static C string.
                let message = unsafe {
                    match (self.cuGetErrorString)(status, &raw mut text) {
                        Status::SUCCESS => CStr::from_ptr(text).to_string_lossy().into_owned(),
                        _ => "unknown".into(),
                    }
                };
                Err(CudaError::Driver { code, message })
            }
        }
    }
}
