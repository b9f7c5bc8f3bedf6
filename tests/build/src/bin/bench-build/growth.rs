//! How our side's time and memory grow with each measure of a source.

use crate::sides::{Sides, Work};

const TARGET: &[&str] = &["gfx1100"];
/// A probe makes the cache follow every folder that is searched.
const PROBE: &str = "#if __has_include(\"absent.h\")\n#endif\n";
const KERNEL: &str = "kernel void k(global int *x) { *x = 1; }\n";

fn headers(sides: &Sides, count: usize) -> Work {
    let mut text = PROBE.to_owned();
    for n in 0..count {
        sides.write(
            &format!("h{count}/{}/h{n}.h", n / 10),
            &format!("int f{n}(void);\n"),
        );
        text += &format!("#include \"{}/h{n}.h\"\n", n / 10);
    }
    Work::new(
        [sides.write(&format!("h{count}/k.cl"), &(text + KERNEL))],
        TARGET,
    )
}

fn folders(sides: &Sides, count: usize) -> Work {
    let mut text = String::new();
    let mut flags = Vec::new();
    for n in 0..count {
        let header = sides.write(
            &format!("f{count}/{n}/h{n}.h"),
            &format!("int f{n}(void);\n"),
        );
        flags.extend(
            header
                .parent()
                .map(|folder| format!("-I{}", folder.display())),
        );
        text += &format!("#include <h{n}.h>\n");
    }
    let source = sides.write(&format!("f{count}/k/k.cl"), &(text + KERNEL));
    Work {
        flags,
        ..Work::new([source], TARGET)
    }
}

fn kernels(sides: &Sides, count: usize) -> Work {
    let kernel =
        |n| format!("kernel void k{n}(global int *x, global int *y) {{ *x = *y + {n}; }}\n");
    let text: String = (0..count).map(kernel).collect();
    Work::new([sides.write("kernels.cl", &text)], TARGET)
}

fn length(sides: &Sides, count: usize) -> Work {
    let steps = "sum += *p++;\n".repeat(count);
    let text =
        format!("kernel void k(global int *p, global int *x) {{ int sum = 0; {steps} *x = sum; }}");
    Work::new([sides.write("length.cl", &text)], TARGET)
}

pub fn measure(sides: &Sides) {
    for (what, work, count) in [
        ("headers", headers as fn(&Sides, usize) -> Work, 200),
        ("folders, with a header each", folders, 30),
        ("kernels", kernels, 100),
        ("statements", length, 200),
    ] {
        let [small, large] = [count, 10 * count].map(|count| sides.cold(&work(sides, count)));
        println!(
            "{count} to {} {what}: {:.2} to {:.2} s of CPU, {:.1}x; {:.1}x the memory; goal at most 12x",
            10 * count,
            small.time.cpu,
            large.time.cpu,
            large.time.cpu / small.time.cpu,
            large.peak_kilobytes / small.peak_kilobytes
        );
    }
}
