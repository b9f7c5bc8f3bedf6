//! Seeded kernels with more live values than registers, across branches that divide the lanes.

use amdgpu_build::Toolchain;
use build_tests::in_parallel;
use fastrand::Rng;

use super::{Program, Setting};
use crate::project::{default_toolchain, every_clang};

const VALUES: usize = 140;
const LANES: usize = 64;

enum Step {
    /// Mixes the second value and the third into the first.
    Mix([usize; 3]),
    /// Branches on a bit of the lane's number.
    If(u32, [Vec<Step>; 2]),
}

fn steps(rng: &mut Rng, depth: u32) -> Vec<Step> {
    let mut all = Vec::new();
    for _ in 0..rng.u32(1..4) {
        if depth > 0 && rng.u32(..3) > 0 {
            all.push(Step::If(
                rng.u32(..6),
                [(); 2].map(|()| steps(rng, depth - 1)),
            ));
        } else {
            let count = rng.usize(..12);
            all.extend((0..count).map(|_| Step::Mix([(); 3].map(|()| rng.usize(..VALUES)))));
        }
    }
    all
}

fn text(steps: &[Step]) -> String {
    let each = |step: &Step| match step {
        Step::Mix([to, a, b]) => format!("w{to} += w{a} ^ w{b} >> 3;"),
        Step::If(bit, [yes, no]) => {
            format!(
                "if (id >> {bit} & 1) {{ {} }} else {{ {} }}\n",
                text(yes),
                text(no)
            )
        }
    };
    steps.iter().map(each).collect()
}

fn run(steps: &[Step], lane: usize, values: &mut [u32]) {
    for step in steps {
        match step {
            Step::Mix([to, a, b]) => {
                values[*to] = values[*to].wrapping_add(values[*a] ^ values[*b] >> 3)
            }
            Step::If(bit, arms) => run(&arms[usize::from(lane >> bit & 1 == 0)], lane, values),
        }
    }
}

fn is_right(setting: &Setting, seed: u64) -> bool {
    let rng = &mut Rng::with_seed(seed);
    let steps: Vec<_> = (0..3).flat_map(|_| steps(rng, 3)).collect();
    // Most values start the same in all lanes, and so in scalar registers.
    let strides: Vec<_> = (0..VALUES)
        .map(|_| usize::from(rng.u32(..5) == 0))
        .collect();
    let outputs = VALUES + LANES;
    let mut source = "__attribute__((amdgpu_flat_work_group_size(1, 1024)))
        kernel void k(global uint *p) { uint id = __builtin_amdgcn_workitem_id_x();"
        .to_owned();
    for (index, stride) in strides.iter().enumerate() {
        source += &format!("uint w{index} = p[{index} + {stride} * id];");
    }
    source += &text(&steps);
    for index in 0..VALUES {
        source += &format!("p[{outputs} + id * {VALUES} + {index}] = w{index};");
    }

    let mut right: Vec<_> = (0..outputs).map(|_| rng.u32(..)).collect();
    let mut data = right.clone();
    for lane in 0..LANES {
        let places = strides.iter().enumerate();
        let mut values: Vec<_> = places
            .map(|(index, stride)| data[index + stride * lane])
            .collect();
        run(&steps, lane, &mut values);
        right.extend(values);
    }
    data.resize(right.len(), 0);
    let program = Program::new(setting, "k.cl", &(source + "}"));
    program.run("k", [LANES as u32; 2], &mut data).is_ok() && data == right
}

fn check(toolchains: Vec<Toolchain>, seeds: impl Iterator<Item = u64> + Clone) {
    let mut cases = Vec::new();
    for toolchain in toolchains {
        let setting = Setting {
            toolchain,
            level: 3,
            target: "gfx906",
        };
        cases.extend(seeds.clone().map(|seed| (setting.clone(), seed)));
    }
    let verdicts = in_parallel(&cases, |(setting, seed)| is_right(setting, *seed));
    let wrong = cases.iter().zip(verdicts).filter(|(_, is_right)| !is_right);
    let wrong = wrong.map(|((setting, seed), _)| (setting.toolchain.version(), *seed));
    assert_eq!(Vec::from_iter(wrong), []);
}

/// Clang 21 gets each of these seeds wrong by itself.
#[test]
fn no_lane_loses_a_value_that_is_spilled_at_a_join() {
    check(vec![default_toolchain()], [26, 46, 54].into_iter());
}

/// Clang 15, 19 and 23 get some of these seeds wrong, such as 29, as docs/compiler-faults.md says.
#[test]
#[ignore = "takes minutes; `./dev sweep` runs it"]
fn clang_20_to_22_lose_no_such_value() {
    let mut toolchains = every_clang();
    toolchains.retain(|toolchain| (20..=22).contains(&toolchain.version()));
    check(toolchains, 0..60);
}
