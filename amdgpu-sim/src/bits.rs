//! Bit fields of 32-bit words.

/// `width` bits of `word`, from bit `low` up.
#[inline(always)]
pub(crate) fn bits(word: u32, low: u32, width: u32) -> u32 {
    (word >> low) & ((1 << width) - 1)
}

pub(crate) fn bit(word: u32, index: u32) -> bool {
    word >> index & 1 != 0
}

pub(crate) fn field(word: u32, low: u32, width: u32) -> u16 {
    bits(word, low, width) as u16
}

pub(crate) fn signed_bits(word: u32, low: u32, width: u32) -> i32 {
    (word << (32 - low - width)) as i32 >> (32 - width)
}
