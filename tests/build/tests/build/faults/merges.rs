//! Seeded branches whose arms each choose a value that costs nothing to make.

use std::fmt::Write;

use fastrand::Rng;

use super::{Program, for_each_setting};

const KERNELS: u64 = 40;
const LANES: usize = 64;

/// Sets `r`, and marks the way taken with a store so that no branch becomes a `select`.
enum Choice {
    /// One element of the lane's vector.
    Element(usize),
    /// Leaves `r` as it is.
    Keep,
    If(u32, Box<[Choice; 2]>),
    /// Both bits are tested, so two branches lead to the second arm.
    IfBoth(u32, u32, Box<[Choice; 2]>),
    Sequence(Box<[Choice; 2]>),
}

impl Choice {
    fn new(rng: &mut Rng, depth: u32) -> Self {
        if depth == 0 || rng.u32(..5) == 0 {
            return match rng.usize(..9) {
                8 => Self::Keep,
                index => Self::Element(index),
            };
        }
        let arms = Box::new([Self::new(rng, depth - 1), Self::new(rng, depth - 1)]);
        match rng.u32(..6) {
            0 => Self::Sequence(arms),
            1 => Self::IfBoth(rng.u32(..6), rng.u32(..6), arms),
            _ => Self::If(rng.u32(..6), arms),
        }
    }

    fn text(&self) -> String {
        let branch = |condition: String, [yes, no]: &[Self; 2]| {
            format!(
                "if ({condition}) {{ {} }} else {{ {} }}",
                yes.text(),
                no.text()
            )
        };
        match self {
            Self::Element(index) => format!("r = v.s{index}; mark[{index}] = 1;"),
            Self::Keep => String::new(),
            Self::If(bit, arms) => branch(format!("id >> {bit} & 1"), arms),
            Self::IfBoth(first, second, arms) => {
                let condition = format!("id >> {first} & 1 && (mark[8] = 1, id >> {second} & 1)");
                branch(condition, arms)
            }
            Self::Sequence(parts) => parts[0].text() + &parts[1].text(),
        }
    }

    /// The element that this lane ends with.
    fn chosen(&self, id: usize, before: usize) -> usize {
        let is_clear = |bit: &u32| id >> bit & 1 == 0;
        match self {
            Self::Element(index) => *index,
            Self::Keep => before,
            Self::If(bit, arms) => arms[usize::from(is_clear(bit))].chosen(id, before),
            Self::IfBoth(first, second, arms) => {
                arms[usize::from(is_clear(first) || is_clear(second))].chosen(id, before)
            }
            Self::Sequence(parts) => parts[1].chosen(id, parts[0].chosen(id, before)),
        }
    }
}

#[test]
fn each_lane_gets_the_value_of_its_own_arm() {
    let choices: Vec<_> = (0..KERNELS)
        .map(|seed| Choice::new(&mut Rng::with_seed(seed), 3))
        .collect();
    let mut text = String::new();
    for (seed, choice) in choices.iter().enumerate() {
        writeln!(
            text,
            "kernel void k{seed}(global uint *data) {{
                uint id = get_global_id(0);
                volatile global uint *mark = data + 16 * (id + {LANES});
                uint8 v = *(volatile global uint8 *)(data + 16 * id);
                uint r = v.s0;
                {}
                data[16 * id + 8] = r;
            }}",
            choice.text()
        )
        .unwrap();
    }
    for_each_setting(&["gfx1100"], |setting| {
        let program = Program::new(setting, "k.cl", &text);
        let mut wrong = Vec::new();
        for (seed, choice) in choices.iter().enumerate() {
            let mut data: Vec<u32> = (0..32 * LANES as u32).collect();
            let run = program.run(&format!("k{seed}"), [LANES as u32; 2], &mut data);
            let is_right = |id| data[16 * id + 8] as usize == 16 * id + choice.chosen(id, 0);
            if run.is_err() || !(0..LANES).all(is_right) {
                wrong.push(format!("seed {seed}: {run:?} {}", choice.text()));
            }
        }
        wrong
    });
}
