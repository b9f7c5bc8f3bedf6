//! The opcode tables and the decoder against LLVM's disassembler, on every opcode of every encoding.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::process::Command;

use amdgpu_object::Processor;
use amdgpu_sim::Gpu;
use conformance::decoder::agree;

/// One processor for each column of the tables.
pub const PROCESSORS: [&str; 12] = [
    "gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1012", "gfx1030",
    "gfx1100", "gfx1150", "gfx1200",
];

pub fn generation(processor: &str) -> u8 {
    Processor::from_name(processor).unwrap().version()[0]
}

/// An encoding's fixed bits, then the first bit and the number of values of its opcode field.
fn encodings(generation: u8) -> Vec<(u32, u32, u32)> {
    let scalar = [
        (0x8000_0000, 23, 125),
        (0xbe80_0000, 8, 128),
        (0xbf00_0000, 16, 256),
    ];
    let short = [(0, 25, 62), (0x7e00_0000, 9, 128), (0x7c00_0000, 17, 256)];
    let flat = |segment_bit: u32| {
        (0..3).map(move |segment| (0xdc00_0000 | segment << segment_bit, 18, 128))
    };
    let buffers = [
        (0xe000_0000, 18, 128),
        (0xe800_0000, 15, 16),
        (0xf000_0000, 18, 128),
    ];
    let mut all = [scalar, short].concat();
    match generation {
        ..=9 => all.extend([
            (0xc000_0000, 18, 256),
            (0xd000_0000, 16, 1024),
            (0xd800_0000, 17, 256),
        ]),
        _ => all.extend([
            (0xcc00_0000, 16, 128),
            (0xd400_0000, 16, 1024),
            (0xd800_0000, 18, 256),
        ]),
    }
    match generation {
        ..=9 => all.extend(flat(14).chain(buffers)),
        10 => all.extend(flat(14).chain(buffers).chain([(0xf400_0000, 18, 256)])),
        11 => all.extend(
            flat(16)
                .chain(buffers)
                .chain([(0xf400_0000, 18, 256), (0xc800_0000, 17, 512)]),
        ),
        _ => {
            all.extend([0xec, 0xed, 0xee, 0xc4, 0xd0, 0xe4].map(|top| (top << 24, 14, 160)));
            all.extend([(0xf400_0000, 13, 64), (0xc800_0000, 17, 512)]);
        }
    }
    all
}

/// Each opcode with blank operands, and with a few random ones.
pub fn instructions(processor: &str, seed: u64) -> Vec<[u32; 3]> {
    const EXTENSIONS: [u32; 5] = [233, 249, 250, 255, 256];
    let mut random = fastrand::Rng::with_seed(seed);
    let mut all = Vec::new();
    for (fixed, low, count) in encodings(generation(processor)) {
        let opcode_bits = (count.next_power_of_two() - 1) << low;
        let operand_bits =
            !opcode_bits & (u32::MAX >> if fixed >> 30 == 3 { 7 } else { 9 }) & !fixed;
        for word in (0..count).map(|opcode| fixed + (opcode << low)) {
            let source = EXTENSIONS[random.usize(..EXTENSIONS.len())];
            all.extend([[word, 0, 0], [word | 256 & operand_bits, 256, 0]]);
            let mut sparse = |rounds| (0..rounds).fold(!0, |bits, _| bits & random.u32(..));
            all.push([word | source & operand_bits, sparse(3), sparse(3)]);
            all.extend([2, 3, 4].map(|rounds| {
                [
                    word | sparse(rounds) & operand_bits,
                    sparse(rounds),
                    sparse(rounds),
                ]
            }));
        }
    }
    // LLVM crashes on the reserved values of SDWA fields, and on a constant as a VOP3 destination.
    for words in &mut all {
        for i in 0..3 {
            words[i] &= if i > 0 && words[i - 1] & 0x1ff == 249 {
                !0x0101_0900
            } else {
                !0
            };
            words[i] &= if words[i] >> 27 == 0x1a { !0x80 } else { !0 };
        }
    }
    // And on a literal as the number of a barrier.
    all.retain(|words| words[0] & 0xff80_f0ff != 0xbe80_50ff);
    all
}

/// LLVM's size and text for each instruction.
pub fn disassemble(processor: &str, instructions: &[[u32; 3]]) -> Vec<(usize, String)> {
    let folder = tempfile::tempdir().unwrap();
    let mut source = String::new();
    for (index, [a, b, c]) in instructions.iter().enumerate() {
        writeln!(source, "at{index}: .long {a}, {b}, {c}, 0, 0").unwrap();
    }
    std::fs::write(folder.path().join("all.s"), source).unwrap();
    let run = |tool: &str, args: &[&str]| {
        let output = Command::new(tool)
            .arg(format!("--mcpu={processor}"))
            .args(args)
            .current_dir(&folder)
            .output();
        let output =
            output.unwrap_or_else(|error| panic!("{tool}: {error}; `./dev test` installs it"));
        assert!(
            output.status.success(),
            "{tool}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    };
    run(
        "llvm-mc-22",
        &[
            "--triple=amdgcn-amd-amdhsa",
            "--filetype=obj",
            "all.s",
            "-o",
            "all.o",
        ],
    );
    let features = if generation(processor) >= 11 {
        "--mattr=+real-true16"
    } else {
        "--mattr="
    };
    let listing = run("llvm-objdump-22", &["-dz", features, "all.o"]);
    let first_lines = listing
        .split(">:\n")
        .skip(1)
        .map(|rest| rest.lines().next().unwrap());
    let parsed = first_lines.map(|line| {
        let (text, words) = line.split_once("//").unwrap();
        let words = words
            .split_whitespace()
            .filter(|word| word.len() == 8 && u32::from_str_radix(word, 16).is_ok());
        (4 * words.count(), text.trim().to_owned())
    });
    parsed.collect()
}

/// Marks text that is not compared: bad operands, gfx8's own numbers for trap registers, and
/// instructions without a source, whose unused field may ask for a further word.
const SKIPPED: [&str; 9] = [
    "/*",
    "ttmp",
    "tba",
    "tma",
    "v_nop",
    "v_clrexcp",
    "v_pipeflush",
    "s_getpc",
    "sendmsg(255",
];

#[test]
fn every_opcode_agrees_with_llvm() {
    let mut failures = BTreeSet::new();
    for processor in PROCESSORS {
        let gpu = Gpu::new(processor).unwrap();
        let known = Processor::from_name(processor).unwrap();
        let wave_size = known.default_wave_size();
        let instructions = instructions(processor, 1);
        let mut compared = 0;
        for (words, (size, text)) in instructions
            .iter()
            .zip(disassemble(processor, &instructions))
        {
            // LLVM shows accumulation registers where memory instructions have none.
            let impossible =
                text.starts_with("flat") && text.contains(" a[") && !known.has_unified_vgprs();
            if text.starts_with('.') || impossible || SKIPPED.iter().any(|mark| text.contains(mark))
            {
                continue;
            }
            compared += 1;
            let code = [words.map(u32::to_le_bytes).as_flattened(), &[0; 8]].concat();
            if let Err(error) = agree(&gpu, &code, wave_size, &text, size) {
                failures.insert(format!("{text} on {processor}, {words:08x?}: {error}"));
            }
        }
        assert!(
            compared > 3000,
            "LLVM took only {compared} instructions for {processor}"
        );
    }
    assert!(
        failures.is_empty(),
        "{}",
        Vec::from_iter(failures).join("\n")
    );
}
