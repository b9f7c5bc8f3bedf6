//! Machine code, for the processor and wave size that the first byte picks.
#![no_main]

use std::sync::LazyLock;

use amdgpu_object::Processor;
use amdgpu_sim::Gpu;

static GPUS: LazyLock<Vec<Gpu>> = LazyLock::new(|| {
    Processor::all()
        .filter_map(|processor| Gpu::new(processor.name()).ok())
        .collect()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, code)) = bytes.split_first() else {
        return;
    };
    let gpu = &GPUS[usize::from(choice >> 1) % GPUS.len()];
    if let Ok(decoded) = gpu.decode(code, 32 << (choice & 1)) {
        assert!((4..=code.len()).contains(&decoded.size));
    }
});
