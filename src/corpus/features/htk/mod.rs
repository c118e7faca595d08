//! HTK's parameter files.

mod header;
mod read;
mod write;

use byteorder::ByteOrder;

pub(super) use header::Header;
pub use write::HtkFormat;

/// The largest magnitude of a compressed value, and the 1.0 of IREFC.
const FULL_SCALE: f32 = 32767.0;

/// Updates HTK's checksum: the 16-bit words are the digits of one number, taken modulo 36897.
fn checksum<Order: ByteOrder>(so_far: u16, bytes: &[u8]) -> u16 {
    const MODULUS: u64 = 36897;
    // Three words and a remainder fill 64 bits, which saves two divisions in three.
    bytes.chunks(6).fold(so_far, |remainder, words| {
        let append = |number: u64, word| number << 16 | u64::from(Order::read_u16(word));
        (words.chunks_exact(2).fold(remainder.into(), append) % MODULUS) as u16
    })
}
