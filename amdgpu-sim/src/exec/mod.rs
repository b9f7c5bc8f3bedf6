//! Runs a dispatch: the grid across threads, a work-group's waves in turn, a wave step by step.

mod access;
mod buffer;
mod compute;
mod convert;
mod explain;
mod formatted;
mod grid;
mod group;
mod interpreter;
mod lanes;
mod matrix;
mod rare;
mod setup;
mod twin;
mod wave;
mod windows;

use crate::simd::set_bits;

pub(crate) use grid::run;
pub(crate) use setup::{Dispatch, Shape};
pub(crate) use wave::JUNK;
