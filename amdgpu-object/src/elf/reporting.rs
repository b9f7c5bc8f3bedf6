//! How HIP's `assert` and `printf` reach the host in an object from `amdgpu-build`.
//!
//! Each has a variable whose first eight bytes are the address of the launcher's memory. The
//! launcher writes that into the file before it is loaded, so launches need no argument for it.
//! Under any other launcher it stays null. Bundles depend on these names and layouts for good.

use super::code_object::{CodeObject, SymbolKind};
use crate::error::Result;

/// The variable that points to a report: one `u32` for each [`ReportWord`], all 0 at first. Kernels
/// keep the rest of the variable for themselves.
pub const ASSERT_VARIABLE: &str = "__amdgpu_assert_report";
/// The variable that points to a [`printf`](crate::printf) buffer. Its second eight bytes are 0
/// if no function is called through a pointer.
pub const PRINTF_VARIABLE: &str = "__amdgpu_printf_buffer";

/// The words of a report. An address is there as its lower half.
#[derive(Clone, Copy, Debug)]
pub enum ReportWord {
    /// Every work-item that fails sets this.
    Failed,
    /// The first sets this, after all the rest.
    Complete,
    /// The address of the [`ASSERT_VARIABLE`], which tells where the object was loaded.
    Variable,
    /// An address in the function that failed.
    Code,
    /// The line, or 0 for a trap, which has none of the three strings either.
    Line,
    /// The address of the condition's text.
    Expression,
    /// The address of the file's name.
    File,
    /// The address of the function's name.
    Function,
    /// `blockIdx.x`.
    GroupX,
    /// `blockIdx.y`.
    GroupY,
    /// `blockIdx.z`.
    GroupZ,
    /// `threadIdx.x`.
    ItemX,
    /// `threadIdx.y`.
    ItemY,
    /// `threadIdx.z`.
    ItemZ,
}

/// The length of a report.
pub const REPORT_WORDS: usize = ReportWord::ItemZ as usize + 1;

/// Stores `address` in the [`ASSERT_VARIABLE`] or the [`PRINTF_VARIABLE`] of a code object.
pub fn connect(elf: &mut [u8], variable: &str, address: u64) -> Result<()> {
    let object = CodeObject::parse(elf)?;
    let start = object.bytes_at(variable, Some(8))?.as_ptr().addr() - elf.as_ptr().addr();
    elf[start..][..8].copy_from_slice(&address.to_le_bytes());
    Ok(())
}

/// The failure in a complete report from a kernel of `object`, in words.
pub fn describe_report(object: &CodeObject<'_>, report: &[u32; REPORT_WORDS]) -> String {
    use ReportWord::*;

    let word = |word: ReportWord| report[word as usize];
    let variable = object.symbol(ASSERT_VARIABLE).map_or(0, |it| it.address);
    let base = word(Variable).wrapping_sub(variable as u32);
    let address = |of| u64::from(word(of).wrapping_sub(base));
    let text = |of| constant_text(object, address(of));
    let what = match word(Line) {
        0 => format!(
            "`abort` or a trap was reached in `{}`",
            function_at(object, address(Code))
        ),
        line => format!(
            "{}:{line}: the assertion `{}` failed in `{}`",
            text(File),
            text(Expression),
            text(Function)
        ),
    };
    let [x, y, z] = [ItemX, ItemY, ItemZ].map(word);
    let [i, j, k] = [GroupX, GroupY, GroupZ].map(word);
    format!("{what}\n  in work-item ({x}, {y}, {z}) of work-group ({i}, {j}, {k})")
}

/// The string that the file has at an address. `assert` passes only literals.
fn constant_text(object: &CodeObject<'_>, address: u64) -> String {
    let mut text = Vec::new();
    while let Some(&[byte @ 1..=255]) = object.image_bytes(address + text.len() as u64, 1) {
        text.push(byte);
    }
    String::from_utf8_lossy(&text).into_owned()
}

fn function_at<'a>(object: &CodeObject<'a>, address: u64) -> &'a str {
    let found = object.symbols().find(|symbol| {
        symbol.kind == SymbolKind::Function && address.wrapping_sub(symbol.address) < symbol.size
    });
    found.map_or("", |symbol| symbol.name)
}
