//! Instructions as LLVM's disassembler prints them, each checked to assemble into the same bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use amdgpu_build::Toolchain;
use amdgpu_object::{CodeObject, TRIPLE};
use anyhow::{Context, Result, bail};

use crate::process;

/// Room for the longest instruction, in the file that tries them all.
const SLOT: usize = 32;
/// What the rest of a slot holds. Zeros could pass for the end of an instruction.
const FILLER: u8 = 0xaa;

#[derive(Debug)]
pub struct Instruction {
    pub text: String,
    pub bytes: Vec<u8>,
    /// Whether `text` assembles into `bytes`.
    pub exact: bool,
}

impl Instruction {
    pub fn mnemonic(&self) -> &str {
        self.text.split(' ').next().unwrap_or_default()
    }

    pub fn operands(&self) -> Vec<&str> {
        self.text[self.mnemonic().len()..]
            .split(',')
            .map(str::trim)
            .collect()
    }

    pub fn word(&self, index: usize) -> Option<u32> {
        self.bytes
            .as_chunks()
            .0
            .get(index)
            .copied()
            .map(u32::from_le_bytes)
    }

    pub fn set_last_operand(&mut self, operand: &str) {
        let kept = self
            .text
            .rfind(',')
            .map_or(self.mnemonic().len(), |comma| comma + 1);
        self.text = format!("{} {operand}", &self.text[..kept]);
        self.exact = true;
    }
}

/// The instructions of `object`, by address.
pub fn read(
    object: &CodeObject,
    wave64: bool,
    toolchain: &Toolchain,
) -> Result<BTreeMap<u64, Instruction>> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let path = folder.path().join("object.co");
    fs::write(&path, object.bytes())?;
    let mut objdump = Command::new(toolchain.tool("llvm-objdump")?);
    objdump
        .args(["--disassemble", "--disassemble-zeroes"])
        .arg(format!("--mcpu={}", object.target().processor()));
    objdump
        .args(wave64.then_some("--mattr=+wavefrontsize64"))
        .arg(path);
    let listing = process::stdout(&mut objdump)?;
    let mut instructions: BTreeMap<_, _> = listing.lines().filter_map(parse).collect();

    let mut clang = || {
        let mut clang = toolchain.command();
        clang
            .args(["-target", TRIPLE, "-c"])
            .arg(format!("-mcpu={}", object.target()));
        clang.args(wave64.then_some("-mwavefrontsize64"));
        clang
    };
    let texts = instructions
        .values()
        .map(|instruction| instruction.text.clone())
        .collect();
    let encodings = assemble_each(texts, folder.path(), &mut clang)?;
    for instruction in instructions.values_mut() {
        let rest = encodings
            .get(&instruction.text)
            .and_then(|slot| slot.strip_prefix(&*instruction.bytes));
        instruction.exact = rest.is_some_and(|rest| rest.iter().all(|&byte| byte == FILLER));
    }
    Ok(instructions)
}

/// Reads `s_nop 0  // 000000001700: BF800000`.
fn parse(line: &str) -> Option<(u64, Instruction)> {
    let (text, comment) = line.strip_prefix('\t')?.split_once("// ")?;
    let (address, words) = comment.split_once(": ")?;
    let words = words.split(' ').map_while(|word| {
        u32::from_str_radix(word, 16)
            .ok()
            .filter(|_| word.len() == 8)
    });
    let bytes: Vec<_> = words.flat_map(u32::to_le_bytes).collect();
    let text = text.trim().to_owned();
    let is_instruction =
        !bytes.is_empty() && text.starts_with(|first: char| first.is_ascii_lowercase());
    is_instruction.then_some((
        u64::from_str_radix(address, 16).ok()?,
        Instruction {
            text,
            bytes,
            exact: false,
        },
    ))
}

/// The slot that each of `texts` assembles into. Those that the assembler refuses are left out.
fn assemble_each(
    mut texts: BTreeSet<String>,
    folder: &Path,
    clang: &mut dyn FnMut() -> Command,
) -> Result<BTreeMap<String, Vec<u8>>> {
    loop {
        let slot = |(index, text)| format!("{text}\n.org {}, {FILLER}\n", (index + 1) * SLOT);
        fs::write(
            folder.join("slots.s"),
            texts.iter().enumerate().map(slot).collect::<String>(),
        )?;
        let output = process::output(
            clang()
                .args(["slots.s", "-o", "slots.o"])
                .current_dir(folder),
        )?;
        if output.status.success() {
            let bytes = fs::read(folder.join("slots.o"))?;
            let code = CodeObject::parse(&bytes)?
                .section(".text")
                .unwrap_or_default()
                .1;
            return Ok(texts
                .into_iter()
                .zip(code.chunks(SLOT).map(Vec::from))
                .collect());
        }
        let errors = String::from_utf8_lossy(&output.stderr);
        let refused: BTreeSet<usize> = (errors.lines().filter(|line| line.contains(" error: ")))
            .filter_map(|line| {
                line.strip_prefix("slots.s:")?
                    .split(':')
                    .next()?
                    .parse()
                    .ok()
            })
            .collect();
        let (before, mut lines) = (texts.len(), (1..).step_by(2));
        texts.retain(|_| lines.next().is_some_and(|line| !refused.contains(&line)));
        if texts.len() == before {
            bail!("clang cannot assemble for this target:\n{errors}");
        }
    }
}
