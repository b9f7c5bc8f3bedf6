//! Finding the arguments in a record.
//!
//! LLVM 19 lists a string whose length is a multiple of 4 with room for a word of NULs, but stores
//! no such word: later arguments come a word early, and the record's last word stays [`BLANK`].
//! The blank words give the number of such strings, and the bytes tell which they are.

use super::{BLANK, Format};

const WORD: usize = BLANK.len();
/// Later arguments are taken to be whole.
const SEARCHED_ARGUMENTS: usize = u64::BITS as usize;

/// The bytes of each argument. `record` is as long as the format's sizes together.
pub(super) fn arguments<'a>(format: &Format, mut record: &'a [u8]) -> Vec<&'a [u8]> {
    let short = short_strings(format, record);
    let take = |(index, &size): (usize, &u32)| {
        let is_short = index < SEARCHED_ARGUMENTS && short >> index & 1 == 1;
        record
            .split_off(..size as usize - WORD * usize::from(is_short))
            .unwrap_or_default()
    };
    format.sizes.iter().enumerate().map(take).collect()
}

/// A bit for each argument that is a string without its last word.
fn short_strings(format: &Format, record: &[u8]) -> u64 {
    let blank_words = record
        .rchunks_exact(WORD)
        .take_while(|word| *word == BLANK)
        .count();
    // A vector of 3 lanes leaves the room for a fourth blank too.
    let last = format.sizes.len().wrapping_sub(1);
    let is_triple = format
        .conversion(last)
        .is_some_and(|conversion| conversion.lanes == 3);
    let missing = blank_words.saturating_sub(if is_triple {
        format.sizes[last] as usize / 4 / WORD
    } else {
        0
    });
    if missing == 0 {
        return 0;
    }
    // For each number of short strings so far, a choice of them that the bytes allow.
    let mut choices = vec![Some(0u64)];
    let mut listed_start = 0;
    for (index, &size) in format.sizes.iter().enumerate().take(SEARCHED_ARGUMENTS) {
        let size = size as usize;
        if size > WORD
            && format
                .conversion(index)
                .is_some_and(|conversion| conversion.kind == 's')
        {
            let mut next = vec![None; choices.len() + 1];
            for (count, choice) in choices
                .into_iter()
                .enumerate()
                .filter(|(_, choice)| choice.is_some())
            {
                let (text, last_word) =
                    record[listed_start - WORD * count..][..size].split_at(size - WORD);
                if !text.contains(&0) {
                    next[count + 1] = choice.map(|bits| bits | 1 << index);
                    if is_end_of_string(last_word) {
                        next[count] = choice;
                    }
                }
            }
            choices = next;
        }
        listed_start += size;
    }
    choices
        .into_iter()
        .take(missing + 1)
        .flatten()
        .last()
        .unwrap_or(0)
}

/// Whether a word is up to three characters, then only NULs.
fn is_end_of_string(word: &[u8]) -> bool {
    word.ends_with(&[0]) && word.is_sorted_by_key(|&byte| byte == 0)
}
