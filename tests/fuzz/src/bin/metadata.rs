//! Code objects: metadata, descriptors, symbols and loading.
#![no_main]

use amdgpu_object::CodeObject;
use amdgpu_object::signature::Signature;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(object) = CodeObject::parse(bytes) else {
        return;
    };
    _ = object.symbols().count();
    _ = object.load_image(
        &mut vec![0; object.image_size().min(1 << 16) as usize],
        1 << 40,
    );
    _ = object
        .metadata_document()
        .and_then(|document| object.with_metadata_document(&document));
    for kernel in object.metadata().unwrap_or_default().kernels {
        _ = Signature::from_metadata(&kernel).to_string();
        _ = object.descriptor(&kernel.symbol);
        _ = object.uses_variables(&kernel);
    }
});
