//! Lists of target IDs.
#![no_main]

use amdgpu_object::TargetId;

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = text.parse::<TargetId>();
    for target in TargetId::parse_list(text).unwrap_or_default() {
        assert_eq!(target.to_string().parse(), Ok(target));
    }
});
