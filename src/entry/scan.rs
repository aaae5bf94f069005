//! Finds the ends of JSON strings and containers, many bytes at a time.
//!
//! The vector instructions are SSE2 and NEON, which every x86-64 and arm64 processor has.

use wide::{u8x16, u8x64};

const BLOCK: usize = 64;

/// The index of the first quote, backslash or control character at or after `from`.
#[inline(always)]
pub(crate) fn string_stop(json: &[u8], mut from: usize) -> Option<usize> {
    loop {
        let rest = json.get(from..)?;
        let Some(block) = rest.first_chunk::<16>() else {
            let stop = rest.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..0x20))?;
            return Some(from + stop);
        };
        let block = u8x16::from_array(*block);
        let stops = block.simd_eq(u8x16::splat(b'"'))
            | block.simd_eq(u8x16::splat(b'\\'))
            | block.simd_eq(block.min(u8x16::splat(0x1f)));
        let stops = stops.to_bitmask();
        if stops != 0 {
            return Some(from + stops.trailing_zeros() as usize);
        }
        from += 16;
    }
}

/// The index after the quote that closes the string in which `from` lies.
#[inline(always)]
pub(crate) fn string_end(json: &[u8], mut from: usize) -> Option<usize> {
    loop {
        let stop = string_stop(json, from)?;
        match json.get(stop)? {
            b'"' => return Some(stop + 1),
            b'\\' => from = stop + 2,
            _ => return None,
        }
    }
}

/// The index after the bracket that closes the one which `json` starts with.
///
/// Only quotes and the depth of brackets are followed, so a fault of any other kind inside the
/// container goes unnoticed.
pub(crate) fn container_end(json: &[u8]) -> Option<usize> {
    let (mut depth, mut strings, mut offset) = (1_i64, Strings::default(), 1);
    while offset < json.len() {
        let block = load(json.get(offset..)?);
        let find = |bytes: u8x64, byte: u8| bytes.simd_eq(u8x64::splat(byte));
        let outside = !strings.mask(find(block, b'"').to_bitmask(), find(block, b'\\'));
        // Square brackets differ from braces in this one bit.
        let folded = block | u8x64::splat(0x20);
        let opening = find(folded, b'{').to_bitmask();
        let closing = find(folded, b'}').to_bitmask();
        // Most brackets in `managedFields` are empty pairs, which leave the depth as it is.
        let empty = opening & (closing >> 1);
        let mut brackets = (opening | closing) & outside & !(empty | empty << 1);
        while brackets != 0 {
            let index = brackets.trailing_zeros();
            depth += if (opening >> index) & 1 == 1 { 1 } else { -1 };
            if depth == 0 {
                return Some(offset + index as usize + 1);
            }
            brackets &= brackets - 1;
        }
        offset += BLOCK;
    }
    None
}

#[inline(always)]
fn load(bytes: &[u8]) -> u8x64 {
    if let Some(block) = bytes.first_chunk::<BLOCK>() {
        return u8x64::from_array(*block);
    }
    let mut padded = [b' '; BLOCK];
    padded[..bytes.len()].copy_from_slice(bytes);
    u8x64::from_array(padded)
}

/// What one block leaves to the next.
#[derive(Default)]
struct Strings {
    /// All ones if the block ended inside a string.
    inside: u64,
    /// One if it ended in a backslash that escapes the next byte.
    escaping: u64,
}

impl Strings {
    /// A bit for each byte of the next block that lies inside a string.
    #[inline(always)]
    fn mask(&mut self, mut quotes: u64, backslashes: u8x64) -> u64 {
        if backslashes.any() || self.escaping != 0 {
            quotes &= !self.escaped(backslashes.to_bitmask());
        }
        // Each bit becomes the parity of the quotes up to it.
        let mut inside = quotes;
        for shift in [1, 2, 4, 8, 16, 32] {
            inside ^= inside << shift;
        }
        inside ^= self.inside;
        self.inside = 0_u64.wrapping_sub(inside >> 63);
        inside
    }

    fn escaped(&mut self, backslashes: u64) -> u64 {
        let mut escaped = std::mem::take(&mut self.escaping);
        let mut unread = backslashes & !escaped;
        while unread != 0 {
            let backslash = unread & unread.wrapping_neg();
            escaped |= backslash << 1;
            self.escaping = backslash >> 63;
            unread &= !(backslash | backslash << 1);
        }
        escaped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_pairs_end_only_themselves_wherever_a_block_ends() {
        for empty in ["{}", "[]"] {
            assert_eq!(container_end(format!("{empty}}}").as_bytes()), Some(2));
            for padding in (0..2 * BLOCK).map(|length| " ".repeat(length)) {
                let list = format!("[{padding}{empty},\"{empty}\",[{empty}]]");
                assert_eq!(container_end(format!("{list},{empty}]").as_bytes()), Some(list.len()));
                assert_eq!(container_end(&list.as_bytes()[..list.len() - 1]), None);
            }
        }
    }
}
