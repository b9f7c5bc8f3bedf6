//! How many whole groups fit, against the occupancy that clang reports.

use std::process::Command;

use amdgpu_object::CodeObject;

use crate::run;

#[test]
fn whole_groups_fill_the_waves_that_clang_reports() {
    let mut source = String::new();
    for size in [64, 128, 192, 448, 1024] {
        for lds in [4, 2048, 5000, 13100, 21800, 65536] {
            source += &format!(
                "__attribute__((reqd_work_group_size({size}, 1, 1))) kernel void k{size}_{lds}(int i) {{
                     volatile local char bytes[{lds}];
                     bytes[i] = 1;
                 }}\n"
            );
        }
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.cl"), source).unwrap();
    for flags in [
        "-mcpu=gfx900",
        "-mcpu=gfx950",
        "-mcpu=gfx1010",
        "-mcpu=gfx1100 -mcumode",
        "-mcpu=gfx1201 -mwavefrontsize64",
        "-mcpu=gfx1250",
    ] {
        let clang = |arguments: &str| {
            run(Command::new("clang-22")
                .current_dir(&folder)
                .args(["-target", "amdgcn-amd-amdhsa", "-nogpulib"])
                .args(flags.split(' ').chain(arguments.split(' '))))
        };
        clang("-O1 -S k.cl");
        let bytes = clang("-c k.s -o -");
        let assembly = std::fs::read_to_string(folder.path().join("k.s")).unwrap();
        let object = CodeObject::parse(&bytes).unwrap();
        let kernels = object.metadata().unwrap().kernels;
        assert_eq!(kernels.len(), 30);
        for kernel in kernels {
            let (_, after) = assembly.split_once(&format!("\n{}:", kernel.name)).unwrap();
            let (_, after) = after.split_once("; Occupancy: ").unwrap();
            let reported: u32 = after.lines().next().unwrap().parse().unwrap();

            let descriptor = object.descriptor(&kernel.symbol).unwrap();
            let size = kernel.max_flat_workgroup_size;
            let found = descriptor.occupancy(object.target().processor(), kernel.sgpr_count, size);
            let waves = found.groups * size.div_ceil(descriptor.wave_size());
            assert_eq!(
                waves.div_ceil(found.simds),
                reported,
                "{} with {flags}",
                kernel.name
            );
        }
    }
}
