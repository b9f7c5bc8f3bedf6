//! Matrix instructions and the conversions that feed them, on registers that the tests fill.

mod conversions;
mod layouts;
mod numbers;
mod products;
mod transposes;

use std::fmt::Write;

use amdgpu_sim::{Gpu, Kernel, Launch, Region};

use crate::assembly::assemble;

/// The vector registers that a case may use. On CDNA, as many accumulation registers follow them.
const VECTORS: usize = 96;

/// Loads the registers, jumps to the case that the second argument counts, and stores them.
const FRAME: &str = r"
.macro each action, from
  .set number, 0
  .rept VECTORS
    \action number, \from
    .set number, number + 1
  .endr
.endm
.macro advance
  v_add_co_u32 v100, CARRY, 256, v100
.endm
.macro load number, from
  global_load_dword v[\number], v100, s[4:5]
  s_waitcnt 0
  .if \from
    v_accvgpr_write_b32 a[\number], v[\number]
  .endif
  advance
.endm
.macro store number, from
  .if \from
    v_accvgpr_read_b32 v[\number], a[\number]
  .endif
  global_store_dword v100, v[\number], s[4:5]
  advance
.endm
.p2align 8
.globl cases
.type cases,@function
cases:
  s_load_dwordx4 s[4:7], s[0:1], 0
  v_lshlrev_b32 v101, 2, v0
  s_waitcnt 0
  .if HAS_ACCUMULATORS
    v_add_u32 v100, VECTORS * 256, v101
    each load, 1
  .endif
  v_mov_b32 v100, v101
  each load, 0
  s_getpc_b64 s[8:9]
here:
  s_add_u32 s6, s6, first - here
  s_add_u32 s8, s8, s6
  s_addc_u32 s9, s9, 0
  s_setpc_b64 s[8:9]
.p2align 6
first:
  CASES
done:
  s_waitcnt 0
  v_mov_b32 v100, v101
  each store, 0
  .if HAS_ACCUMULATORS
    each store, 1
  .endif
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel cases
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 16
  .amdhsa_next_free_vgpr 200
  .amdhsa_next_free_sgpr 16
  .amdhsa_float_denorm_mode_32 3
  SETTING
.end_amdhsa_kernel
";

/// Each kind of processor that has matrix instructions, with each of its wave sizes.
const MACHINES: [(&str, usize); 10] = [
    ("gfx908", 64),
    ("gfx90a", 64),
    ("gfx942", 64),
    ("gfx950", 64),
    ("gfx1100", 32),
    ("gfx1100", 64),
    ("gfx1150", 32),
    ("gfx1150", 64),
    ("gfx1200", 32),
    ("gfx1200", 64),
];

/// Makes narrow conversions and CDNA's products saturate.
const SATURATE: &str = "s_setreg_imm32_b32 hwreg(1, 23, 1), 1\n";

#[derive(Clone, PartialEq)]
struct Registers(Vec<[u32; 64]>);

impl Registers {
    fn random(rng: &mut fastrand::Rng) -> Self {
        let row = |_| std::array::from_fn(|_| rng.u32(..));
        Self((0..2 * VECTORS).map(row).collect())
    }

    /// `width` bits of a lane, counted from bit 0 of `first`.
    fn get(&self, first: usize, lane: usize, low: usize, width: usize) -> u64 {
        let word = |at: usize| u64::from(self.0[first + low / 32 + at][lane]);
        let straddles = low % 32 + width > 32;
        let pair = word(0) | word(straddles.into()) << 32;
        pair >> (low % 32) & u64::MAX >> (64 - width)
    }

    fn set(&mut self, first: usize, lane: usize, low: usize, width: usize, value: u64) {
        let mask = u64::MAX >> (64 - width) << (low % 32);
        let value = value << (low % 32) & mask;
        for at in 0..(low % 32 + width).div_ceil(32) {
            let word = &mut self.0[first + low / 32 + at][lane];
            *word = *word & !(mask >> (32 * at)) as u32 | (value >> (32 * at)) as u32;
        }
    }

    /// The first word that is not as `expected`.
    fn difference(&self, expected: &Self) -> Option<String> {
        let (ours, theirs) = (self.0.as_flattened(), expected.0.as_flattened());
        let at = (0..ours.len()).find(|&at| ours[at] != theirs[at])?;
        let (register, lane) = (at / 64, at % 64);
        let (found, wanted) = (ours[at], theirs[at]);
        Some(format!(
            "register {register} has {found:#x} in lane {lane}, not {wanted:#x}"
        ))
    }
}

/// A few instructions, with the registers before and after them.
struct Case {
    code: String,
    before: Registers,
    after: Registers,
}

struct Machine {
    gpu: Gpu,
    kernel: Kernel,
    lanes: usize,
}

impl Machine {
    /// Each of `codes` has at most 60 bytes.
    fn new<'a>(processor: &str, lanes: usize, codes: impl IntoIterator<Item = &'a str>) -> Self {
        let mut cases = String::new();
        for code in codes {
            writeln!(cases, ".p2align 6\n{code}\ns_branch done").unwrap();
        }
        let is_cdna = processor.starts_with("gfx9");
        let setting = match processor {
            "gfx908" => String::new(),
            _ if is_cdna => ".amdhsa_accum_offset 104".into(),
            _ => format!(".amdhsa_wavefront_size32 {}", u8::from(lanes == 32)),
        };
        let text = FRAME
            .replace("HAS_ACCUMULATORS", if is_cdna { "1" } else { "0" })
            .replace("VECTORS", &VECTORS.to_string())
            .replace("CARRY", if is_cdna { "vcc" } else { "null" })
            .replace("SETTING", &setting)
            .replace("CASES", &cases);
        let gpu = Gpu::new(processor).unwrap();
        let module = gpu.load(&assemble(processor, text)).unwrap();
        let kernel = module.kernel("cases").unwrap();
        Self { gpu, kernel, lanes }
    }

    fn run(&self, case: usize, before: &Registers) -> amdgpu_sim::Result<Registers> {
        let mut registers = before.clone();
        let address = registers.0.as_mut_ptr() as u64;
        let kernarg = [address, 64 * case as u64].map(u64::to_le_bytes);
        let launch = Launch {
            grid: [self.lanes as u32, 1, 1],
            workgroup: [self.lanes as u16, 1, 1],
            dimensions: 1,
            group_segment_size: 1024,
            private_segment_size: 0,
            kernarg: kernarg.as_flattened(),
            regions: &[Region {
                address,
                host: address,
                len: size_of_val(&registers.0[..]) as u64,
                writable: true,
                name: "registers",
            }],
        };
        // SAFETY: the one region is `registers`.
        unsafe { self.gpu.launch(&self.kernel, &launch)? };
        Ok(registers)
    }
}

#[track_caller]
fn check(processor: &str, lanes: usize, cases: &[Case]) {
    let machine = Machine::new(processor, lanes, cases.iter().map(|case| &*case.code));
    let mut failures = String::new();
    for (index, case) in cases.iter().enumerate() {
        let failure = match machine.run(index, &case.before) {
            Ok(after) => after.difference(&case.after),
            Err(error) => Some(error.to_string()),
        };
        if let Some(failure) = failure {
            writeln!(failures, "{}: {failure}", case.code).unwrap();
        }
    }
    assert!(failures.is_empty(), "{processor}, wave{lanes}:\n{failures}");
}

/// An operand of `bits` in each lane.
fn operand(first: usize, bits: usize) -> String {
    let (bank, first) = (["v", "a"][first / VECTORS], first % VECTORS);
    format!("{bank}[{first}:{}]", first + bits.div_ceil(32) - 1)
}
