//! Gzip decompression with a limit on the compression ratio, to stop decompression bombs.

use std::io::{self, BufRead, Read, Take};

use flate2::bufread::MultiGzDecoder;

/// The largest compression ratio allowed, for gzip files and zip members. Transcripts compress by 3
/// to 30 times, and DEFLATE's maximum is 1,032.
pub const MAX_UNPACK_RATIO: u64 = 200;
/// The bytes by which any part of a file may exceed that ratio.
pub const SPARE_UNPACK_BYTES: u64 = 8 << 20;

pub(crate) struct LimitedGzDecoder<R> {
    /// `Take` is only there to count the compressed bytes.
    decoder: MultiGzDecoder<Take<R>>,
    /// The output still allowed. It is capped, so that a long ordinary prefix cannot hide a bomb.
    allowance: u64,
}

impl<R: BufRead> LimitedGzDecoder<R> {
    pub(crate) fn new(packed: R) -> Self {
        Self { decoder: MultiGzDecoder::new(packed.take(u64::MAX)), allowance: SPARE_UNPACK_BYTES }
    }
}

impl<R: BufRead> Read for LimitedGzDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let before = self.decoder.get_ref().limit();
        let unpacked = if self.allowance > 0 { self.decoder.read(buffer)? } else { 0 };
        let packed = before - self.decoder.get_ref().limit();
        self.allowance = (self.allowance + MAX_UNPACK_RATIO * packed)
            .saturating_sub(unpacked as u64)
            .min(SPARE_UNPACK_BYTES);
        if self.allowance == 0 {
            let message = format!(
                "it unpacks to more than {MAX_UNPACK_RATIO} times its size, which is the limit; \
                 if the file is genuine, unpack it first"
            );
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        Ok(unpacked)
    }
}
