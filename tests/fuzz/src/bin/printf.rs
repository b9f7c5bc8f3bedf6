//! `printf` formats, one a line, then a NUL and the buffer that a kernel wrote.
#![no_main]

use amdgpu_object::printf::Formats;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(2, |&byte| byte == 0);
    let formats = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let formats: Vec<_> = formats.lines().map(String::from).collect();
    if let Ok(formats) = Formats::parse(&formats) {
        _ = formats.largest_record();
        _ = formats.decode(parts.next().unwrap_or_default(), &mut Vec::new());
    }
});
