//! LLVM's text form: the reader, the write analysis and the corrections.
#![no_main]

// These are private, and do no I/O, so they are compiled in here.
#[allow(dead_code)]
#[path = "../../../../amdgpu-build/src/ir"]
mod ir {
    pub mod body;
    pub mod correct;
    pub mod module;
    pub mod writes;
}

use amdgpu_object::Processor;
use ir::correct::{self, BackEnd};
use ir::module::Module;
use ir::writes::Analysis;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = &*String::from_utf8_lossy(bytes);
    let module = Module::parse(text);
    _ = module.is_recursive();
    _ = module.flag("code_object_version");
    module.symbols().for_each(drop);
    let mut analysis = Analysis::new(&module);
    for (index, function) in module.functions.iter().enumerate() {
        if function.is_kernel() {
            assert_eq!(analysis.verdicts(index).len(), function.params.len());
        }
    }

    // Between them these have every correction.
    _ = correct::front_end(text, 22);
    for (name, optimises) in [("gfx803", true), ("gfx1100", false)] {
        let back_end = BackEnd {
            version: 21,
            processor: Processor::from_name(name).unwrap(),
            optimises,
        };
        _ = correct::optimised(text, back_end);
    }
});
