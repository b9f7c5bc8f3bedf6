//! The `printf` decoder, against the C library's `snprintf`.

use std::ffi::CString;

use amdgpu_object::printf::{BLANK, Formats};
use fastrand::Rng;

fn decode(format: &str, args: &[u8]) -> amdgpu_object::Result<String> {
    let mut text = Vec::new();
    Formats::parse(&[format.to_owned()])?
        .decode(&[&1u32.to_le_bytes(), args].concat(), &mut text)?;
    Ok(String::from_utf8(text).unwrap())
}

macro_rules! snprintf {
    ($format:expr, $value:expr) => {{
        let (mut text, format) = ([0u8; 512], CString::new(&*$format).unwrap());
        // SAFETY: the format takes one value of this type, and the length is the buffer's.
        let len = unsafe {
            libc::snprintf(
                text.as_mut_ptr().cast(),
                text.len(),
                format.as_ptr(),
                $value,
            )
        };
        String::from_utf8(text[..len as usize].to_vec()).unwrap()
    }};
}

fn any_float(rng: &mut Rng) -> f64 {
    let special = [
        0.0,
        -0.0,
        0.5,
        1.5,
        2.5,
        1e-5,
        1e-4,
        99_999.25,
        1e6,
        f64::INFINITY,
        f64::NAN,
        5e-324,
    ];
    match rng.u8(..3) {
        0 => rng.choice(special).unwrap(),
        1 => f64::from(rng.i32(..) >> rng.u8(..32)) / 64.0,
        _ => f64::from_bits(rng.u64(..)),
    }
}

#[test]
fn conversions_agree_with_the_c_library() {
    let rng = &mut Rng::with_seed(5);
    for _ in 0..20_000 {
        let flags: String = "-+ #0".chars().filter(|_| rng.u8(..4) == 0).collect();
        let width = if rng.bool() {
            rng.u8(1..25).to_string()
        } else {
            String::new()
        };
        let precision = if rng.bool() {
            format!(".{}", rng.u8(..18))
        } else {
            String::new()
        };
        let start = format!("<%{flags}{width}{precision}");
        let (format, bytes, expected) = if rng.bool() {
            let (kind, value) = (rng.choice("fFeEgGaA".as_bytes()).unwrap(), any_float(rng));
            let format = format!("{start}{}>", char::from(*kind));
            (
                format.clone(),
                value.to_le_bytes(),
                snprintf!(format, value),
            )
        } else {
            let (length, kind) = (
                rng.choice(["hh", "h", "", "l"]).unwrap(),
                rng.choice("diouxX".as_bytes()).unwrap(),
            );
            let (format, value) = (
                format!("{start}{length}{}>", char::from(*kind)),
                rng.i64(..) >> rng.u8(..64),
            );
            (
                format.clone(),
                value.to_le_bytes(),
                snprintf!(format, value),
            )
        };
        assert_eq!(
            decode(&format!("1:1:8:{format}"), &bytes).unwrap(),
            expected,
            "{format} of {bytes:?}"
        );
    }
}

#[test]
fn opencl_additions_and_oddities() {
    let halves = [0x3c00u16, 0xc100, 0x0001, 0x7c00]
        .map(u16::to_le_bytes)
        .concat();
    assert_eq!(
        decode("1:1:8:%v4hg", &halves).unwrap(),
        "1,-2.5,5.96046e-08,inf"
    );
    assert_eq!(
        decode("1:1:4:%#v3hhx", &[1, 0xfe, 0, 9]).unwrap(),
        "0x1,0xfe,0"
    );
    assert_eq!(
        decode(r"1:1:8:a\72%5.3s\n", b"hello\0\0\0").unwrap(),
        "a:  hel\n"
    );
    // C99 7.19.6.1 keeps these zeros. glibc drops them when rounding adds a digit.
    assert_eq!(
        decode("1:1:8:%#G", &999_999.5f64.to_le_bytes()).unwrap(),
        "1.00000E+06"
    );
    assert_eq!(decode("1:0:%d %y 5% é%", &[]).unwrap(), "%d %y 5% é%");
}

#[test]
fn a_string_with_no_nul_is_read_from_an_object_of_another_build() {
    let record = [&b"four"[..], &7u32.to_le_bytes(), &BLANK].concat();
    assert_eq!(decode("1:2:8:4:%s %d", &record).unwrap(), "four 7");
    let record = [&b"hello\0\0\0eight..."[..], b"q\0\0\0", &BLANK].concat();
    assert_eq!(
        decode("1:3:8:12:4:%s %s %c", &record).unwrap(),
        "hello eight... q"
    );
}

#[test]
fn damaged_formats_and_buffers_are_errors() {
    for format in [
        "",
        "1",
        "1:2:4:%d",
        "x:0:text",
        "1:1:0:%d",
        "1:4000000000:text",
        "2:0:text",
        "1:1:8:%ld",
    ] {
        assert!(decode(format, &[0; 4]).is_err(), "{format}");
    }
    assert!(Formats::parse(&["1:0:a".to_owned(), "1:0:b".to_owned()]).is_err());
}
