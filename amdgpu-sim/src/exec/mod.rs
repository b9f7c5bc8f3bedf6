//! Runs a dispatch: the grid across threads, a work-group's waves in turn, a wave step by step.

mod access;
mod buffer;
mod convert;
mod formatted;
mod grid;
mod group;
mod interpreter;
mod lanes;
mod matrix;
mod rare;
mod setup;
mod wave;

pub(crate) use grid::run;
pub(crate) use setup::{Dispatch, Shape};

/// The numbers of the set bits, lowest first.
#[inline(always)]
pub(crate) fn set_bits(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize % 32)?;
        mask &= mask - 1;
        Some(bit)
    })
}
