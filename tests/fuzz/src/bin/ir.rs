//! LLVM's text form: the reader, the write analysis and the corrections.
#![no_main]

// These are private, and do no I/O, so they are compiled in here.
#[allow(dead_code, unused_imports)]
#[path = "../../../../amdgpu-build/src/ir/mod.rs"]
mod ir;

use amdgpu_object::Processor;
use ir::correct::{self, BackEnd};
use ir::inline_assembly::Named;
use ir::{Module, kernels, patches, reporting, twins, use_lists};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = &*String::from_utf8_lossy(bytes);
    let module = Module::parse(text);
    _ = module.is_recursive();
    _ = module.functions.iter().any(ir::Function::may_loop);
    _ = module.flag("code_object_version");
    module.symbols().for_each(drop);
    _ = kernels::declarations(&module);
    _ = kernels::alias(&module);
    _ = kernels::constness(&module);
    kernels::settle_doubts(&mut kernels::writes(&module), &module);
    _ = ir::with_lasting_writes(text);
    _ = ir::printed_strings::any(&module);
    _ = ir::printed_strings::terminate(text);
    _ = reporting::lower(text);
    _ = Named::in_module(text);
    _ = twins::are_only_other_exports(&module);
    _ = use_lists::mend(text, &patches::linked(text));

    // Between them these have every patch and every correction.
    let exports = std::collections::BTreeSet::new();
    let opencl = patches::OpenCl {
        uniform_groups: false,
        max_workgroup_size: Some(512),
        exports: Some(&exports),
    };
    let versions = patches::Versions {
        clang: 22,
        library: Some(15),
    };
    _ = patches::front_end(text, versions, Some(opencl), false, &|_| true, 2);
    _ = patches::front_end(text, versions, None, true, &|_| true, 2);
    _ = ir::inline::keep_bodies(text, |_| false);
    for (version, name, optimises) in [
        (21, "gfx803", true),
        (20, "gfx950", false),
        (22, "gfx950", true),
        (23, "gfx1100", false),
    ] {
        let back_end = BackEnd {
            version,
            processor: Processor::from_name(name).unwrap(),
            optimises,
        };
        _ = correct::optimised(text, back_end);
    }
});
