//! `kernel!`, from the declaration to the result on a device.

mod calls;
mod declarations;
mod diagnostics;
mod echo;
mod exact;
mod floats;
mod generics;
mod lookup;
mod names;
mod overflow;
mod packaging;
mod readme;
mod settings;
mod sharing;
