//! Generated from `transfer.c` by a test: each object, and the processors that have its code.

#[rustfmt::skip]
pub(super) static ALL: &[(&[&str], &[u8])] = &[
    (&["gfx801"], include_bytes!("gfx801.co")),
    (&["gfx802", "gfx805"], include_bytes!("gfx802.co")),
    (&["gfx803"], include_bytes!("gfx803.co")),
    (&["gfx810"], include_bytes!("gfx810.co")),
    (&["gfx900", "gfx902", "gfx904", "gfx909", "gfx90c"], include_bytes!("gfx900.co")),
    (&["gfx906"], include_bytes!("gfx906.co")),
    (&["gfx908"], include_bytes!("gfx908.co")),
    (&["gfx90a"], include_bytes!("gfx90a.co")),
    (&["gfx940", "gfx941"], include_bytes!("gfx940.co")),
    (&["gfx942", "gfx950"], include_bytes!("gfx942.co")),
    (&["gfx1010", "gfx1011", "gfx1012", "gfx1013"], include_bytes!("gfx1010.co")),
    (&["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"], include_bytes!("gfx1030.co")),
    (&["gfx1100", "gfx1102"], include_bytes!("gfx1100.co")),
    (&["gfx1101", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"], include_bytes!("gfx1101.co")),
    (&["gfx1200", "gfx1201"], include_bytes!("gfx1200.co")),
    (&["gfx1250", "gfx1251"], include_bytes!("gfx1250.co")),
];
