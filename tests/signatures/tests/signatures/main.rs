//! `kernel!`, from the declaration to the result on a device.

mod declarations;
mod diagnostics;
mod echo;
mod exact;
mod names;
mod overflow;
mod packaging;
mod readme;
mod settings;
