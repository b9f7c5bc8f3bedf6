//! Plain and compressed bundles, and the signatures in them.
#![no_main]

use amdgpu_object::internal::spelling::{Speller, StructNames};
use amdgpu_object::signature::{Layout, ParamKind, Scalar};
use amdgpu_object::{Bundle, BundleWriter};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(bundle) = Bundle::parse(bytes) else {
        return;
    };
    assert!(bundle.stored_len() <= bytes.len());
    let Ok(signatures) = bundle.signatures() else {
        return;
    };

    let structs = StructNames::new(&signatures);
    let speller = Speller::for_message(&structs);
    structs
        .by_name
        .values()
        .for_each(|layout| drop(speller.definition(layout)));
    for (_, variants) in signatures.kernels() {
        for signature in variants.iter().map(|variant| &variant.signature) {
            drop((signature.to_string(), speller.params(signature)));
            drop(signature.merged(&variants[0].signature));
            for param in &signature.params {
                if let ParamKind::Value(ty) | ParamKind::Global { pointee: ty, .. } = &param.kind {
                    _ = ty.difference(&Layout::scalar(Scalar::U32));
                }
            }
        }
    }

    let copy = BundleWriter::new()
        .signatures(&signatures)
        .finish()
        .expect("no targets conflict");
    assert_eq!(
        Bundle::parse(&copy).and_then(|copy| copy.signatures()),
        Ok(signatures)
    );
});
