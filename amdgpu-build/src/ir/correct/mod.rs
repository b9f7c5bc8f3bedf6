//! Corrections for faults in clang, in LLVM's back end and in ROCm's library.
//!
//! Each is a function from the text of a module to its corrected text, or to `None` if the module
//! needs no change. [`front_end`] comes before the library is linked, and [`optimised`] just
//! before code generation.

mod bases;
mod bfloat_integers;
mod blocks;
mod built_ins;
mod calls;
mod carries;
mod casts;
mod division;
mod dot_products;
mod dynamic_lds;
pub(crate) mod early_spills;
mod equivalences;
mod features;
mod float_atomics;
mod half_conversions;
mod half_lengths;
mod half_products;
mod halves;
mod indices;
mod integer;
mod kept_values;
mod lane_masks;
mod lane_moves;
mod lazy_body;
pub(crate) mod linear_ids;
mod loop_exits;
mod medians;
mod merges;
mod namesakes;
mod narrow_counts;
mod narrowed_products;
mod narrowing;
mod overlaps;
mod picked_elements;
mod poison;
mod powers;
mod private;
pub(crate) mod rows;
mod same_operands;
mod saturated_nans;
mod saturation;
mod selects;
mod set_words;
mod shared_truths;
mod sign_bytes;
mod signed_zeros;
mod stack;
mod straddling_words;
mod votes;
mod wave_sums;
mod wide_products;
mod wide_sums;
mod widened;
mod work_dim;
mod zero_results;

use amdgpu_object::{Family, Processor};

use super::body::Body;
use super::edits::Edits;
use super::lds_atomics;
use super::module::{Function, Module};
use features::Plan;
use integer::Emitter;
use lazy_body::LazyBody;
pub(crate) use private::undecided_store;

/// The attribute of a function whose arithmetic is relaxed.
const RELAXED: &str = "\"unsafe-fp-math\"=\"true\"";

/// The major versions of the LLVMs that a build uses.
#[derive(Clone, Copy)]
pub(crate) struct Versions {
    pub clang: u32,
    /// The one that built the device libraries.
    pub library: Option<u32>,
}

/// What a module was written in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    OpenCl,
    /// Also CUDA. A function with the name of one of OpenCL's is the program's own.
    Hip,
    Ir,
}

/// What will turn a module into code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BackEnd {
    /// LLVM's major version.
    pub version: u32,
    pub processor: Processor,
    /// Whether the level is above `-O0`.
    pub optimises: bool,
}

impl BackEnd {
    /// The arguments that clang needs for generating the code of the module `text`. `has_loops` is
    /// asked only if that matters.
    pub fn flags(self, text: &str, has_loops: impl FnOnce() -> bool) -> Vec<String> {
        // A value that the lanes share in a loop is in a scalar register, so a lane must copy it
        // before it leaves. Two passes move that read to after the loop, where it gets the last
        // iteration's value.
        const FOR_LOOPS: [&str; 4] = [
            // `si-fold-operands` merges the copy into a later one, which it finds once this
            // optimisation has looked through the vector that holds the value.
            "-mllvm",
            "-disable-adv-copy-opt",
            // Sinking moves a vector instruction with a scalar operand out of the loop.
            "-mllvm",
            "-disable-machine-sink",
        ];
        let for_loops: &[&str] = match self.version {
            23.. => &[],
            _ if !self.optimises || !has_loops() => &[],
            ..18 => &FOR_LOOPS,
            18.. => &FOR_LOOPS[..2],
        };
        let mut flags: Vec<_> = for_loops.iter().map(ToString::to_string).collect();
        for feature in Plan::new(text, self).turned_off {
            flags.extend(["-Xclang", "-target-feature", "-Xclang"].map(String::from));
            flags.push(format!("-{feature}"));
        }
        flags
    }

    fn divides_wrongly(self) -> bool {
        self.version < division::FIXED_IN
    }

    fn drops_masks(self) -> bool {
        self.optimises
            && wide_products::VERSIONS.contains(&self.version)
            && self.processor.family() != Family::Gfx8
    }

    fn optimises_function(self, module: &Module<'_>, function: &Function<'_>) -> bool {
        self.optimises && !module.attributes_of(function).contains(" optnone ")
    }

    fn loses_kept_values(self) -> bool {
        self.version >= kept_values::FIRST
            && matches!(self.processor.version(), [9, 0, 10] | [9, 4 | 5, _])
    }

    fn packs_floats(self) -> bool {
        matches!(
            self.processor.version(),
            [9, 0, 10] | [9, 4 | 5, _] | [12, 5, _]
        )
    }

    fn drops_clamps(self) -> bool {
        self.processor.family() == Family::Gfx8
    }
}

/// Corrects a module that clang is about to optimise. The result may declare
/// built-ins that `text` does not. `in_library` tells whether a name of OpenCL's library starts so.
pub(super) fn front_end(
    text: &str,
    versions: Versions,
    dialect: Dialect,
    in_library: &dyn Fn(&str) -> bool,
) -> Option<String> {
    // The other corrections must see the calls and declarations that this one adds.
    let mut module = Module::parse(text);
    let mut edits = Edits::new(text);
    built_ins::correct(&module, &mut edits);
    let with_calls = edits.finish();
    if let Some(text) = &with_calls {
        module = Module::parse(text);
    }
    let mut edits = Edits::new(with_calls.as_deref().unwrap_or(text));
    let version = versions.clang;
    casts::correct(&module, &mut edits);
    widened::correct(&module, versions.library, &mut edits);
    namesakes::correct(&module, version, in_library, &mut edits);
    powers::correct(&module, version, &mut edits);
    zero_results::correct(&module, version, dialect, &mut edits);
    if dialect == Dialect::Hip {
        dynamic_lds::correct(&module, &mut edits);
    } else {
        half_lengths::correct(&module, &mut edits);
        saturated_nans::correct(&module, &mut edits);
        if versions
            .library
            .is_none_or(|library| library < half_conversions::FIXED_IN)
        {
            half_conversions::correct(&module, &mut edits);
        }
    }
    if version < votes::FIXED_IN {
        votes::correct(&module, &mut edits);
    }
    if version == wave_sums::VERSION {
        wave_sums::correct(&module, &mut edits);
    }
    if dialect == Dialect::OpenCl {
        bases::correct(&module, &mut edits);
        dot_products::correct(&module, &mut edits);
        halves::correct(&module, &mut edits);
        work_dim::correct(&module, &mut edits);
        if private::VERSIONS.contains(&version) {
            private::correct(&module, &mut edits);
        }
    }
    edits.finish().or(with_calls)
}

/// Corrects an optimised, linked module, and [marks](lds_atomics) it for the simulator. No pass of
/// the optimiser may run on the result.
pub(crate) fn optimised(text: &str, back_end: BackEnd) -> Option<String> {
    // Each stage may change what an earlier one has, so it reads that one's result.
    let mut corrected = None;
    for stage in [
        operations,
        set_words,
        unoptimised,
        stack::corrected,
        control_flow,
    ] {
        corrected = stage(corrected.as_deref().unwrap_or(text), back_end).or(corrected);
    }
    lds_atomics::marked(corrected.as_deref().unwrap_or(text)).or(corrected)
}

/// Turns the faulty features off in a module that is yet to be optimised, as [`optimised`] would.
pub(crate) fn without_features(text: &str, back_end: BackEnd) -> Option<String> {
    let mut edits = Edits::new(text);
    Plan::new(text, back_end).correct_attributes(&Module::parse(text), &mut edits);
    edits.finish()
}

fn set_words(text: &str, back_end: BackEnd) -> Option<String> {
    if !back_end.optimises || back_end.version >= set_words::FIXED_IN {
        return None;
    }
    let mut edits = Edits::new(text);
    for function in &Module::parse(text).functions {
        let body = Body::parse(function.body.unwrap_or_default());
        set_words::correct(&body, back_end.version, &mut Emitter::new(&mut edits));
    }
    edits.finish()
}

/// The faults of functions that are not optimised.
fn unoptimised(text: &str, back_end: BackEnd) -> Option<String> {
    let correct = match back_end.version {
        ..indices::KEEPS_ELEMENTS => indices::choose_each,
        same_operands::FIRST.. => same_operands::correct,
        _ => return None,
    };
    let module = Module::parse(text);
    let mut edits = Edits::new(text);
    let functions = module.functions.iter();
    for function in functions.filter(|each| !back_end.optimises_function(&module, each)) {
        let mut emitter = Emitter::new(&mut edits);
        for instruction in function.instructions() {
            emitter.visit(instruction.line);
            correct(&instruction, &mut emitter);
        }
    }
    edits.finish()
}

fn control_flow(text: &str, back_end: BackEnd) -> Option<String> {
    let module = Module::parse(text);
    let mut edits = Edits::new(text);
    for function in &module.functions {
        if !back_end.optimises_function(&module, function) {
            loop_exits::correct(function, &mut edits);
        } else if back_end.loses_kept_values() {
            kept_values::correct(function, &mut edits);
        }
        if !back_end.optimises {
            lane_moves::correct(function, back_end.processor, &mut edits);
        }
    }
    edits.finish()
}

fn operations(text: &str, back_end: BackEnd) -> Option<String> {
    let module = Module::parse(text);
    // One function's attributes count for all, since the back end still inlines a little.
    let holds_back = |group: &&str| group.contains(" optnone ") || group.contains(" minsize ");
    let folds_constants = back_end.optimises && !module.attributes.values().any(holds_back);
    let mut edits = Edits::new(text);
    let plan = Plan::new(text, back_end);
    plan.correct_attributes(&module, &mut edits);
    for function in &module.functions {
        if back_end.version >= rows::FIRST_VERSION {
            rows::correct(&module, function, &mut edits);
        }
        let mut emitter = Emitter::new(&mut edits);
        let body = LazyBody::new(function);
        let is_relaxed = module.attributes_of(function).contains(RELAXED);
        for instruction in function.instructions() {
            emitter.visit(instruction.line);
            plan.correct(&instruction, &mut emitter);
            if back_end.optimises {
                sign_bytes::correct(&body, &instruction, back_end, &mut emitter);
                carries::correct(&body, &instruction, &mut emitter);
            }
            if back_end.optimises && back_end.version >= float_atomics::FIRST && !is_relaxed {
                float_atomics::correct(&instruction, &mut emitter);
            }
            bfloat_integers::correct(&instruction, &mut emitter);
            if back_end.version < picked_elements::FIXED_IN {
                picked_elements::correct(&body, &instruction, back_end.optimises, &mut emitter);
            }
            narrow_counts::correct(&instruction, &mut emitter);
            shared_truths::correct(&body, &instruction, &mut emitter);
            if back_end.optimises && back_end.version == indices::VERSION {
                indices::correct(&instruction, &mut emitter);
            }
            if back_end.packs_floats() {
                straddling_words::correct(&body, &instruction, &mut emitter);
            }
            if back_end.optimises && back_end.version >= overlaps::FIRST {
                overlaps::correct(&instruction, &mut emitter);
            }
            narrowing::correct(&body, &instruction, back_end, &mut emitter);
            narrowed_products::correct(&body, &instruction, back_end, &mut emitter);
            if plan.hides_half_factors {
                half_products::correct(&body, &instruction, &mut emitter);
            }
            if back_end.optimises && back_end.version < medians::FIXED_IN {
                medians::correct(&body, &instruction, &mut emitter);
            }
            if back_end.optimises && back_end.version >= selects::FIRST {
                selects::correct(&body, &instruction, &mut emitter);
            }
            // What the plan hides needs no more hiding.
            if !plan.hides_logic {
                lane_masks::correct(&body, &instruction, &mut emitter);
            }
            if back_end.drops_masks() && !plan.hides_factors {
                wide_products::correct(&body, &instruction, &mut emitter);
            }
            signed_zeros::correct(&body, &instruction, &mut emitter);
            if equivalences::is_affected(back_end.processor) {
                equivalences::correct(&body, &instruction, &mut emitter);
            }
            if back_end.version < wide_sums::FIXED_IN {
                wide_sums::correct(&instruction, &mut emitter);
            }
            if back_end.divides_wrongly() {
                division::correct(&instruction, folds_constants, &mut emitter);
            }
            if back_end.drops_clamps() {
                saturation::correct(&instruction, &mut emitter);
            }
        }
        if back_end.version == poison::VERSION {
            poison::correct(function, emitter.edits);
        }
        if back_end.version == merges::VERSION {
            merges::correct(function, back_end.optimises, &mut emitter);
        }
    }
    edits.finish()
}
