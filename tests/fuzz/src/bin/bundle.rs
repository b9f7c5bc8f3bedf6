//! Plain and compressed bundles, and the signatures in them.
#![no_main]

use amdgpu_object::internal::spelling::Speller;
use amdgpu_object::internal::{StructNames, type_difference};
use amdgpu_object::signature::{Layout, Scalar};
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
    for layout in structs.all() {
        drop(speller.definition(layout));
    }
    for (_, variants) in signatures.kernels() {
        for signature in variants.iter().map(|variant| &variant.signature) {
            drop((signature.to_string(), speller.params(signature)));
            drop(signature.merged(&variants[0].signature));
            for ty in signature
                .params
                .iter()
                .filter_map(|param| param.kind.element())
            {
                _ = type_difference(&Layout::scalar(Scalar::U32), ty, signature);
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
