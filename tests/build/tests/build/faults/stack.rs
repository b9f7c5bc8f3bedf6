//! Memory that a kernel takes from the stack as it runs.

use super::{Program, for_each_setting};

const LANES: u32 = 70;
const OPENCL: &str = "#define KERNEL kernel\n#define GLOBAL global\n";
const HIP: &str = "#define KERNEL extern \"C\" __attribute__((global))\n#define GLOBAL\n";

/// Fills `pieces` arrays of `words` each in a branch, and then sums them.
fn kernel(name: &str, pieces: u32, words: &str) -> String {
    let each = format!("_Pragma(\"nounroll\") for (unsigned j = 0; j < {words}; j++)");
    let mut take = String::new();
    let mut read = String::new();
    for piece in 0..pieces {
        take += &format!(
            "volatile unsigned *a{piece} = (unsigned *)__builtin_alloca(4 * {words});
            {each} a{piece}[j] = id + {piece};"
        );
        read += &format!("{each} sum += a{piece}[j];");
    }
    format!(
        "KERNEL void {name}(GLOBAL unsigned *p) {{
            unsigned id = __builtin_amdgcn_workitem_id_x(), sum = 0;
            if (id > 0) {{ {take} {read} }}
            p[id + 1] = sum;
        }}"
    )
}

#[test]
fn each_lane_has_room_for_what_it_allocates() {
    const WORDS: u32 = 20;
    for_each_setting(&["gfx90c", "gfx1100"], |setting| {
        let mut kernels = vec![("fixed", 5, WORDS.to_string())];
        // Earlier back ends refuse a size that is no constant.
        if setting.toolchain.version() >= 20 {
            kernels.push(("varying", 3, "p[0]".to_owned()));
        }
        let texts = kernels
            .iter()
            .map(|(name, pieces, words)| kernel(name, *pieces, words));
        // Clang 15's IR for the built-in needs mending, in HIP too.
        let (file_name, start) = match (setting.toolchain.version(), setting.level) {
            (15, 0) => ("k.hip", HIP),
            _ => ("k.cl", OPENCL),
        };
        let text = start.to_owned() + &texts.collect::<String>();
        let program = Program::new(setting, file_name, &text);
        let mut wrong = Vec::new();
        for (name, pieces, _) in kernels {
            let mut data = [WORDS; LANES as usize + 1];
            let run = program.run(name, [LANES; 2], &mut data);
            let sum = |id| (0..pieces).map(|piece| WORDS * (id + piece)).sum::<u32>();
            if run.is_err() || !(1..LANES).all(|id| data[id as usize + 1] == sum(id)) {
                wrong.push(format!("{name}: {run:?} {data:?}"));
            }
        }
        wrong
    });
}
