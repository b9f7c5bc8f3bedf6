//! Compares the simulator's decoder with `llvm-objdump` on every instruction of an object.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use amdgpu_object::{CodeObject, TargetId};
use amdgpu_sim::Gpu;
use anyhow::{Context, Result, ensure};

use crate::program::toolchain;

/// The number of instructions in `elf`, if the two agree on the length, the name and the registers
/// of each.
pub fn check(target: TargetId, elf: &[u8]) -> Result<usize> {
    let object = CodeObject::parse(elf)?;
    let (start, code) = object.section(".text").unwrap_or_default();
    let Some(kernel) = object.metadata()?.kernels.into_iter().next() else {
        return Ok(0);
    };
    let wave_size = object.descriptor(&kernel.symbol)?.wave_size();

    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, elf)?;
    let output = Command::new(toolchain()?.tool("llvm-objdump")?)
        .args(["-d", &format!("--mattr=+wavefrontsize{wave_size}")])
        .arg(file.path())
        .output()?;
    let messages = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "llvm-objdump failed: {messages}");

    let gpu = Gpu::new(&target.to_string())?;
    let mut count = 0;
    // A line is `text // address: words`, and a branch's is followed by `<its target>`.
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        let Some((text, (address, words))) = (line.split_once("//"))
            .and_then(|(text, comment)| Some((text.trim(), comment.split_once(':')?)))
        else {
            continue;
        };
        let offset = u64::from_str_radix(address.trim(), 16)?.wrapping_sub(start);
        let rest = code.get(offset as usize..).context("code outside .text")?;
        let words = words
            .split_whitespace()
            .take_while(|word| !word.starts_with(['<', ';']));
        agree(&gpu, rest, wave_size, text, words.count() * 4)
            .with_context(|| format!("the decoder, at `{text}` ({})", address.trim()))?;
        count += 1;
    }
    ensure!(count > 0, "llvm-objdump listed no instruction");
    Ok(count)
}

/// Whether the decoder reads `code` as the `size` bytes that LLVM prints as `text`.
pub fn agree(gpu: &Gpu, code: &[u8], wave_size: u32, text: &str, size: usize) -> Result<()> {
    let ours = gpu.decode(code, wave_size)?;
    let names = text.split(" :: ").map(|half| {
        let name = half.split(' ').next().unwrap_or_default();
        let encodings = ["_dpp", "_sdwa", "_e32", "_e64"];
        (encodings.iter()).fold(name, |name, suffix| name.trim_end_matches(suffix))
    });
    let mnemonic = names.collect::<Vec<_>>().join(" :: ");
    ensure!(ours.mnemonic == mnemonic, "it reads {}", ours.mnemonic);
    ensure!(
        ours.size == size,
        "it takes {} bytes, not {size}",
        ours.size
    );
    // Hints, such as prefetches, read no register.
    if ours.implemented && !ours.registers.is_empty() {
        let (found, listed) = (registers(&ours.registers.join(" ")), registers(text));
        // Before gfx10 these two are the last numbered registers.
        let has_alias = text.contains("flat_scratch") || text.contains("xnack_mask");
        // A packed operand is listed as a pair even if only one half is selected.
        let selects_halves = mnemonic.starts_with("v_pk_") && text.contains("op_sel");
        ensure!(
            (has_alias || found.is_subset(&listed)) && (selects_halves || listed.is_subset(&found)),
            "it uses {:?}",
            ours.registers
        );
    }
    Ok(())
}

/// The numbered registers in some operands, with ranges such as `v[2:3]` spelt out.
fn registers(text: &str) -> BTreeSet<(&'static str, u32)> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"_[:]".contains(c));
    let range = |word: &str, file: &'static str| {
        let numbers = word.strip_prefix(file)?.trim_matches(['[', ']']);
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        Some((first.parse().ok()?..=last.parse().ok()?).map(move |number| (file, number)))
    };
    let ranges = words.flat_map(|word| ["s", "v", "a", "ttmp"].map(|file| range(word, file)));
    ranges.flatten().flatten().collect()
}
