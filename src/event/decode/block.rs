//! Sixteen bytes of text, all looked at in one step.

use wide::u8x16;

#[derive(Clone, Copy)]
pub(super) struct Block(u8x16);

impl Block {
    pub const BYTES: usize = 16;
    pub const EMPTY: Block = Block(u8x16::ZERO);

    /// The text from `start` on. Zeros fill what is missing, and no valid JSON has those.
    #[inline(always)]
    pub fn at(text: &str, start: usize) -> Block {
        match text.as_bytes().get(start..start + Block::BYTES).and_then(<[u8]>::first_chunk) {
            Some(bytes) => Block(u8x16::from_array(*bytes)),
            None => Block::padded(text, start),
        }
    }

    #[cold]
    fn padded(text: &str, start: usize) -> Block {
        let (rest, mut bytes) = (text.as_bytes().get(start..).unwrap_or_default(), [0; _]);
        bytes[..rest.len()].copy_from_slice(rest);
        Block(u8x16::from_array(bytes))
    }

    /// How many bytes both start with.
    #[inline(always)]
    pub fn common_start(self, other: Block) -> usize {
        self.0.simd_eq(other.0).to_bitmask().trailing_ones() as usize
    }

    /// Where the first byte is that does not stand for itself in a JSON string.
    #[inline(always)]
    pub fn first_special(self) -> Option<usize> {
        let Block(bytes) = self;
        let is_control = bytes.simd_eq(bytes.min(u8x16::splat(0x1F)));
        let found = (is_control | bytes.simd_eq(b'"') | bytes.simd_eq(b'\\')).to_bitmask();
        (found != 0).then(|| found.trailing_zeros() as usize)
    }
}
