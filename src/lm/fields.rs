//! Splitting a line into words.

/// Only spaces and tabs separate fields, since words from web text may contain any other character.
#[inline]
pub(crate) fn fields(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(
        #[inline(always)]
        move || {
            text = &text[text.bytes().position(|byte| !is_gap(byte))?..];
            let field;
            (field, text) = text.split_at(field_len(text.as_bytes()));
            Some(field)
        },
    )
}

/// Looks at eight bytes at a time, since a loop over bytes mispredicts its end for every field.
#[inline(always)]
fn field_len(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    let (chunks, rest) = bytes.as_chunks();
    for (index, chunk) in chunks.iter().enumerate() {
        // The lowest bit that this sets is in the first byte that equals `gap`.
        let equals = |gap: u8| {
            let differences = u64::from_le_bytes(*chunk) ^ (ONES * u64::from(gap));
            differences.wrapping_sub(ONES) & !differences & (ONES << 7)
        };
        if let gaps @ 1.. = equals(b' ') | equals(b'\t') {
            return 8 * index + gaps.trailing_zeros() as usize / 8;
        }
    }
    8 * chunks.len() + rest.iter().copied().position(is_gap).unwrap_or(rest.len())
}

fn is_gap(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}
