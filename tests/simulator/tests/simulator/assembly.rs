//! Runs a few lines of assembly on 64 work-items.

use std::fmt::Write;
use std::sync::LazyLock;

use amdgpu_build::{Build, Source, Toolchain};
use amdgpu_object::{Bundle, TargetId};
use amdgpu_sim::{Gpu, Launch, Module, Region};

/// A body finds the lane's number in v0, the address of [`input`] in s[22:23], and for each lane
/// the address of its word of that in v[28:29]. It leaves its result in v1.
const FRAME: &str = "
.p2align 8
.globl NAME
.type NAME,@function
NAME:
  s_load_dwordx4 s[20:23], s[0:1], 0
  s_mov_b32 m0, -1
  s_waitcnt 0
  v_lshlrev_b32 v27, 2, v0
  v_or_b32 v28, s22, v27
  v_mov_b32 v29, s23
  v_or_b32 v30, s20, v27
  v_mov_b32 v31, s21
  BODY
  flat_store_dword v[30:31], v1
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel NAME
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 16
  .amdhsa_next_free_vgpr 40
  .amdhsa_next_free_sgpr 32
  SETTINGS
.end_amdhsa_kernel
.text
";

/// The newest assembler knows the most processors.
pub static TOOLCHAIN: LazyLock<Toolchain> =
    LazyLock::new(|| Toolchain::new("clang-22", None).unwrap());

/// A bare code object.
pub fn assemble(target: &str, text: String) -> Vec<u8> {
    let source = Source::string("tests.s", text);
    let mut build = Build::new();
    let bundle = crate::bundle(
        build
            .toolchain(TOOLCHAIN.clone())
            .targets([target])
            .source(source),
    );
    let bundle = Bundle::parse(&bundle).unwrap();
    bundle.object(&target.parse().unwrap()).unwrap().to_vec()
}

pub fn input(word: u32) -> u32 {
    0x8180_7f00 + word
}

#[repr(align(256))]
struct Words([u32; 64]);

pub struct Kernels {
    pub gpu: Gpu,
    pub elf: Vec<u8>,
    pub module: Module,
}

impl Kernels {
    /// Statements end with `|`, and those that start with `.amdhsa_` go in the descriptor.
    pub fn new(target: &str, bodies: &[&str]) -> Self {
        let id: TargetId = target.parse().unwrap();
        let mut text = String::new();
        for (index, body) in bodies.iter().enumerate() {
            let statements = body.split('|').map(str::trim);
            let (mut settings, code): (Vec<_>, _) =
                statements.partition(|line| line.starts_with(".amdhsa_"));
            settings.extend(
                id.processor()
                    .has_unified_vgprs()
                    .then_some(".amdhsa_accum_offset 32"),
            );
            let kernel = FRAME
                .replace("BODY", &code.join("\n"))
                .replace("SETTINGS", &settings.join("\n"));
            write!(
                text,
                "{}",
                kernel.replace("NAME", &format!("kernel{index}"))
            )
            .unwrap();
        }
        let elf = assemble(target, text);
        let gpu = Gpu::new(target).unwrap().max_steps(10_000);
        Self {
            module: gpu.load(&elf).unwrap(),
            gpu,
            elf,
        }
    }

    pub fn run(&self, index: usize) -> amdgpu_sim::Result<[u32; 64]> {
        let mut memory = [
            Words([0; 64]),
            Words(std::array::from_fn(|word| input(word as u32))),
            Words([0; 64]),
        ];
        let [out, input] = [0, 1].map(|i| memory.as_mut_ptr() as u64 + 256 * i);
        let region = |address, writable, name| Region {
            address,
            host: address,
            len: 256,
            writable,
            name,
        };
        let kernarg = [out, input].map(u64::to_le_bytes);
        let launch = Launch {
            grid: [64, 1, 1],
            workgroup: [64, 1, 1],
            dimensions: 1,
            group_segment_size: 1024,
            private_segment_size: 64,
            kernarg: kernarg.as_flattened(),
            regions: &[region(out, true, "out"), region(input, false, "input")],
        };
        // SAFETY: both regions lie in `memory`.
        let outcome = unsafe {
            self.gpu
                .launch(&self.module.kernel(&format!("kernel{index}"))?, &launch)
        };
        assert!(
            (0..)
                .zip(memory[1].0)
                .all(|(word, value)| value == self::input(word)),
            "read-only memory changed"
        );
        assert_eq!(memory[2].0, [0; 64], "memory outside the regions changed");
        outcome.map(|()| memory[0].0)
    }
}
