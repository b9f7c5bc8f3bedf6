use amdgpu_build::{Build, Ir};

/// Turns each wrapping 8-bit addition into a saturating one.
fn saturate(ir: &mut Ir<'_>) {
    let lines = ir
        .text
        .lines()
        .map(|line| match line.split_once(" = add i8 ") {
            Some((result, operands)) => {
                let operands = operands.replacen(", ", ", i8 ", 1);
                format!("{result} = call i8 @llvm.uadd.sat.i8(i8 {operands})\n")
            }
            None => format!("{line}\n"),
        });
    ir.text = lines.collect::<String>() + "declare i8 @llvm.uadd.sat.i8(i8, i8)\n";
}

fn main() {
    Build::new()
        .targets([
            "gfx803", "gfx90c", "gfx942", "gfx1030", "gfx1100", "gfx1201",
        ])
        .file("kernels/brighten.cl")
        // C adds bytes as `int`s; these passes narrow that to the form that `saturate` looks for.
        .ir_passes("mem2reg,instcombine")
        .map_ir(saturate)
        .compile("kernels");
}
