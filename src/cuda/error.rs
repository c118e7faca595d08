use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;

/// Why a GPU cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum CudaError {
    #[error("expected cpu, cuda or cuda:N")]
    BadName,
    #[error("CUDA is not usable: no NVIDIA driver (libcuda) was found")]
    NoDriver,
    #[error(
        "CUDA is not usable: no NVIDIA driver was loaded, since the first libcuda.so is a toolkit's \
         stub; take its folder off LD_LIBRARY_PATH"
    )]
    StubLibrary,
    #[error("CUDA is not usable: the NVIDIA driver finds no GPU")]
    NoGpu,
    #[error("CUDA is not usable: the driver offers CUDA {major}.{minor}, and 11.7 is needed")]
    OldDriver { major: i32, minor: i32 },
    #[error("cuda:{ordinal} has compute capability {major}.{minor}, and 7.0 is needed")]
    OldGpu { ordinal: usize, major: i32, minor: i32 },
    #[error("there is no cuda:{ordinal}; the last GPU is cuda:{}", count - 1)]
    NoSuchGpu { ordinal: usize, count: usize },
    #[error("the CUDA driver reports: {message} (error {code})")]
    Driver { code: u32, message: String },
}

impl From<DriverError> for CudaError {
    fn from(error: DriverError) -> Self {
        match error.0 {
            CUresult::CUDA_ERROR_STUB_LIBRARY => Self::StubLibrary,
            CUresult::CUDA_ERROR_NO_DEVICE => Self::NoGpu,
            code => {
                let message = error.error_string().unwrap_or(c"unknown").to_string_lossy().into();
                Self::Driver { code: code as u32, message }
            }
        }
    }
}
