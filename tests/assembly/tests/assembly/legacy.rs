//! Code object v2 sources, against the last clang that assembled them.

use std::fs;
use std::path::Path;
use std::process::Command;

use amdgpu_object::{Bundle, CodeObject};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use test_support::succeeds;

use crate::project::{Built, Project, fixture, toolchain};

const FIXTURES: [&str; 3] = ["legacy_plain.s", "legacy_macros.s", "legacy_offsets.s"];
const STT_AMDGPU_HSA_KERNEL: u8 = 10;

/// Each kernel's name, with its header and all that follows up to the next kernel.
fn reference(project: &Project, source: &Path, target: &str) -> Vec<(String, Vec<u8>)> {
    let path = project.path("reference.o");
    let mut clang = Command::new("clang-15");
    clang.args([
        "-target",
        "amdgcn-amd-amdhsa",
        "-mcode-object-version=2",
        "-c",
    ]);
    succeeds(
        clang
            .arg(format!("-mcpu={target}"))
            .arg("-I")
            .arg(fixture(""))
            .arg(source)
            .arg("-o")
            .arg(&path),
    );
    let bytes = fs::read(path).unwrap();
    let file = ElfFile64::<LittleEndian>::parse(&*bytes).unwrap();
    let mut kernels: Vec<_> = file
        .symbols()
        .filter(|symbol| symbol.elf_symbol().st_type().0 == STT_AMDGPU_HSA_KERNEL)
        .collect();
    kernels.sort_by_key(|symbol| std::cmp::Reverse(symbol.address()));
    let mut text = file
        .section_by_name(".text")
        .unwrap()
        .data()
        .unwrap()
        .to_vec();
    kernels
        .iter()
        .map(|kernel| {
            (
                kernel.name().unwrap().to_owned(),
                text.split_off(kernel.address() as usize),
            )
        })
        .collect()
}

/// Offsets are those of `amd_kernel_code_t` in ROCr's `amd_hsa_kernel_code.h`.
#[track_caller]
fn assert_matches(expected: &[(String, Vec<u8>)], object: &[u8]) {
    let object = CodeObject::parse(object).unwrap();
    assert_eq!(object.metadata().unwrap().kernels.len(), expected.len());
    let (text_address, text) = object.section(".text").unwrap();
    for (name, bytes) in expected {
        let (header, code) = bytes.split_at(256);
        let word = |offset: usize| u32::from_le_bytes(header[offset..][..4].try_into().unwrap());
        let symbol = format!("{name}.kd");
        let ours = object.descriptor(&symbol).unwrap();
        assert_eq!(
            [ours.compute_pgm_rsrc1, ours.compute_pgm_rsrc2],
            [word(48), word(52)],
            "{name}"
        );
        let dynamic_stack = (word(56) >> 20) & 1;
        assert_eq!(
            u32::from(ours.kernel_code_properties),
            word(56) & 0x47f | dynamic_stack << 11,
            "{name}"
        );
        let sizes = [
            ours.private_segment_fixed_size,
            ours.group_segment_fixed_size,
            ours.kernarg_size,
        ];
        assert_eq!(sizes, [word(60), word(64), word(72)], "{name}");

        let entry = object
            .symbol(&symbol)
            .unwrap()
            .address
            .wrapping_add_signed(ours.kernel_code_entry_byte_offset);
        assert_eq!(entry % 256, 0, "{name}");
        assert_eq!(
            &text[(entry - text_address) as usize..][..code.len()],
            code,
            "{name}"
        );
    }
}

/// The object from migrating `source` and building the result.
fn migrated(project: &Project, source: &Path, target: &str) -> Vec<u8> {
    let object = Built::new(&project.build(source, target)).object(target);
    let text =
        amdgpu_build::internal::migrate(source, &[], &CodeObject::parse(&object).unwrap()).unwrap();
    Built::new(&project.build(&project.file("migrated.s", text), target)).object(target)
}

#[test]
fn code_and_registers_equal_those_of_clang_15() {
    let project = Project::new();
    for source in FIXTURES.map(fixture) {
        let expected =
            ["gfx803", "gfx900"].map(|target| (target, reference(&project, &source, target)));
        for clang in ["clang-15", "clang-19", "clang-22"] {
            let built = Built::new(
                project
                    .build(&source, "gfx803 gfx900")
                    .toolchain(toolchain(clang)),
            );
            assert_eq!(built.warnings, "");
            expected
                .iter()
                .for_each(|(target, kernels)| assert_matches(kernels, &built.object(target)));
        }
    }
}

#[test]
fn altmacro_leaves_bare_names_alone_as_it_did() {
    let project = Project::new();
    let text = r"
        .altmacro
        .set size, 64
        .macro wait vmcnt=1, v:req
            s_waitcnt vmcnt(\vmcnt) /* vmcnt
            */
            v_mov_b32 v[\v], \v&6
            .irp s, 2, 3
                s_mov_b32 s[\s], \vmcnt
            .endr
        .endm
        .macro header size
            .amd_kernel_code_t
                workgroup_group_segment_byte_size = size * \size
            .end_amd_kernel_code_t
        .endm
        .amdgpu_hsa_kernel k
        k: header %1+2
        wait 2, 5
        wait v=3, vmcnt=4
        s_endpgm
    ";
    let source = project.file("k.s", text);
    let expected = reference(&project, &source, "gfx900");
    for clang in ["clang-15", "clang-19", "clang-22"] {
        let built = Built::new(project.build(&source, "gfx900").toolchain(toolchain(clang)));
        assert_matches(&expected, &built.object("gfx900"));
    }
    assert_matches(&expected, &migrated(&project, &source, "gfx900"));
}

#[test]
fn what_clang_15_compiles_for_v2_builds() {
    let project = Project::new();
    let source = project.file("k.cl", "kernel void k(char c, double d, global int *out, local int *tile) { *tile = c; *out = d + tile[c]; }");
    let compile = |version: &str| {
        let path = project.path(&format!("v{version}.s"));
        let mut clang = Command::new("clang-15");
        clang.args(
            "-target amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib -O2 -cl-kernel-arg-info -S"
                .split(' '),
        );
        succeeds(
            clang
                .arg(format!("-mcode-object-version={version}"))
                .arg(&source)
                .arg("-o")
                .arg(&path),
        );
        path
    };
    let [old, new] = [compile("2"), compile("4")];
    let [built, expected] = [&old, &new].map(|path| Built::new(&project.build(path, "gfx900")));
    assert_matches(
        &reference(&project, &old, "gfx900"),
        &built.object("gfx900"),
    );
    assert_eq!(
        built.metadata("gfx900", "k").args,
        expected.metadata("gfx900", "k").args
    );
}

/// Kernels whose headers set a random half of the fields, each to a random value.
fn random_headers(seed: u64, gfx10: bool) -> String {
    let fields = "granulated_workitem_vgpr_count:6 compute_pgm_rsrc1_vgprs:6 \
        granulated_wavefront_sgpr_count:4 compute_pgm_rsrc1_sgprs:4 priority:2 float_mode:8 \
        compute_pgm_rsrc1_float_mode:8 priv:1 enable_dx10_clamp:1 compute_pgm_rsrc1_dx10_clamp:1 \
        debug_mode:1 enable_ieee_mode:1 compute_pgm_rsrc1_ieee_mode:1 compute_pgm_rsrc2_scratch_en:1 \
        enable_sgpr_private_segment_wave_byte_offset:1 enable_trap_handler:1 \
        enable_sgpr_workgroup_id_x:1 enable_sgpr_workgroup_id_y:1 compute_pgm_rsrc2_tgid_y_en:1 \
        enable_sgpr_workgroup_id_z:1 compute_pgm_rsrc2_tgid_z_en:1 enable_sgpr_workgroup_info:1 \
        compute_pgm_rsrc2_tg_size_en:1 enable_vgpr_workitem_id:2 compute_pgm_rsrc2_tidig_comp_cnt:2 \
        enable_exception_msb:2 granulated_lds_size:9 enable_exception:7 compute_pgm_rsrc2_excp_en:7 \
        enable_sgpr_private_segment_buffer:1 enable_sgpr_dispatch_ptr:1 enable_sgpr_queue_ptr:1 \
        enable_sgpr_kernarg_segment_ptr:1 enable_sgpr_dispatch_id:1 enable_sgpr_flat_scratch_init:1 \
        enable_sgpr_private_segment_size:1 private_element_size:2 is_ptr64:1 is_dynamic_callstack:1 \
        is_xnack_enabled:1 workitem_private_segment_byte_size:12 workgroup_group_segment_byte_size:16 \
        kernarg_segment_byte_size:10 wavefront_sgpr_count:6 call_convention:4";
    let more = if gfx10 {
        " enable_wgp_mode:1 enable_mem_ordered:1 enable_fwd_progress:1"
    } else {
        ""
    };
    let fields = fields.to_owned() + more;
    let mut random = fastrand::Rng::with_seed(seed);
    let mut text = String::new();
    for kernel in 0..100 {
        text +=
            &format!(".p2align 8\n.amdgpu_hsa_kernel k{kernel}\nk{kernel}:\n.amd_kernel_code_t\n");
        for (name, bits) in fields
            .split(' ')
            .map(|field| field.split_once(':').unwrap())
        {
            // No GPU has more than 14 granules of SGPRs.
            let value = random.u32(
                ..if bits == "4" {
                    14
                } else {
                    1 << bits.parse::<u32>().unwrap()
                },
            );
            match random.u8(..4) {
                0 => text += &format!("{name} = {value}\n"),
                1 => text += &format!("{name} = {} - 5\n", value + 5),
                _ => {}
            }
        }
        text += &format!("user_sgpr_count = {}\n", random.u32(15..=16));
        text += &format!(".end_amd_kernel_code_t\ns_mov_b32 s0, {kernel}\ns_endpgm\n");
    }
    text
}

#[test]
fn every_header_field_means_what_it_did_before_and_after_migration() {
    let project = Project::new();
    for (seed, target) in [(1, "gfx803"), (2, "gfx900"), (3, "gfx1030")] {
        let source = project.file("random.s", random_headers(seed, target == "gfx1030"));
        let expected = reference(&project, &source, target);
        let object = Built::new(&project.build(&source, target)).object(target);
        assert_matches(&expected, &object);
        assert_matches(&expected, &migrated(&project, &source, target));
    }
}

#[test]
fn old_metadata_is_carried_over_and_the_rest_generated() {
    let project = Project::new();
    let built = Built::new(&project.build(&fixture("legacy_macros.s"), "gfx900"));
    let described = built.metadata("gfx900", "described");
    let args: Vec<_> = described
        .args
        .iter()
        .map(|arg| (arg.name.as_deref(), arg.offset, arg.size, &*arg.value_kind))
        .collect();
    assert_eq!(
        args,
        [
            (Some("y"), 0, 8, "global_buffer"),
            (Some("n"), 8, 4, "by_value")
        ]
    );
    assert_eq!(described.reqd_workgroup_size, Some([64, 1, 1]));
    assert_eq!(
        (
            described.group_segment_fixed_size,
            described.vgpr_count,
            described.max_flat_workgroup_size
        ),
        (1024, 200, 64)
    );

    let signatures = Bundle::parse(&built.bytes).unwrap().signatures().unwrap();
    let opaque = |name| signatures.variants(name)[0].signature.opaque;
    assert_eq!(
        ["biased4", "biased5", "described"].map(opaque),
        [Some(16), Some(16), None]
    );
}

#[test]
fn old_spellings_of_the_target_are_accepted() {
    let project = Project::new();
    let plain = fs::read_to_string(fixture("legacy_plain.s")).unwrap();
    for directive in [".amd_amdgpu_isa", ".amdgcn_target"] {
        let source = project.file(
            "k.s",
            format!("{directive} \"amdgcn-amd-amdhsa--gfx906+sram-ecc\"\n{plain}"),
        );
        let built = Built::new(project.build(&source, "gfx906:xnack-").include(fixture("")));
        assert_eq!(
            built
                .metadata("gfx906:xnack-", "plain")
                .kernarg_segment_size,
            12
        );
    }
}

#[test]
fn a_source_for_both_versions_may_define_the_old_symbols_itself() {
    let project = Project::new();
    let modern = fs::read_to_string(fixture("modern.s")).unwrap().replace(
        ".amdgcn.gfx_generation_number",
        ".option.machine_version_major",
    );
    let prelude = ".ifdef .option.machine_version_major\n.error \"defined\"\n.endif\n\
                   .set .option.machine_version_major, .amdgcn.gfx_generation_number\n";
    let built = Built::new(
        project
            .build(&project.file("k.s", prelude.to_owned() + &modern), "gfx803")
            .include(fixture("")),
    );
    assert_eq!(
        built.code("gfx803"),
        Built::new(&project.build(&fixture("modern.s"), "gfx803")).code("gfx803")
    );
}
