use std::ffi::OsStr;
use std::process::Command;

use amdgpu_object::{Bundle, BundleWriter, CodeObject, Feature, Processor, TargetId};

fn id(text: &str) -> TargetId {
    text.parse().unwrap()
}

#[test]
fn ids_parse_as_people_type_them() {
    for (typed, canonical) in [
        ("GFX90A:XNACK-:sramecc+", "gfx90a:sramecc+:xnack-"),
        (" Fiji\r\n", "gfx803"),
        ("polaris10", "gfx803"),
        ("Ellesmere", "gfx803"),
        ("Baffin", "gfx803"),
        ("Bristol Ridge", "gfx801"),
        ("gfx906:sram-ecc+", "gfx906:sramecc+"),
        (
            "amdgcn-amd-amdhsa--gfx9-4-generic:xnack+",
            "gfx9-4-generic:xnack+",
        ),
    ] {
        assert_eq!(id(typed).to_string(), canonical);
    }
    let list = TargetId::parse_list("\u{feff}\"gfx900; fiji,gfx803\tgfx1100,\"").unwrap();
    assert_eq!(list, ["gfx900", "gfx803", "gfx1100"].map(id));
}

#[test]
fn bad_ids_are_refused_with_the_fix() {
    for (typed, fix) in [
        ("gfx1109", "Did you mean `gfx1100`?"),
        ("1030", "Did you mean `gfx1030`?"),
        ("gfx11", "Did you mean `gfx11-generic`?"),
        ("gfx906+xnack+sram-ecc", "write `gfx906:sramecc+:xnack+`"),
        ("gfx90a:xnack", "write `xnack+` or `xnack-`"),
        ("gfx1100:xnack-", "remove `:xnack-`"),
        ("gfx90a:xnack+:xnack-", "both on and off"),
        ("gfx90a:ecc+", "`sramecc` and `xnack`"),
        ("gfx90a gfx90a:xnack+", "replace it with `gfx90a:xnack-`"),
    ] {
        let message = TargetId::parse_list(typed).unwrap_err().to_string();
        assert!(message.contains(fix), "{typed}: {message}");
    }
}

#[test]
fn a_device_gets_the_most_specific_object_that_runs_on_it() {
    for (device, bundled, best) in [
        ("gfx908:sramecc+:xnack-", "gfx906", None),
        ("gfx1150", "gfx1100 gfx11-generic", Some("gfx11-generic")),
        ("gfx1100", "gfx11-generic gfx1100", Some("gfx1100")),
        ("gfx90a:sramecc+:xnack-", "gfx90a:xnack+", None),
        (
            "gfx90a:sramecc+:xnack-",
            "gfx90a:xnack+ gfx90a:xnack-",
            Some("gfx90a:xnack-"),
        ),
        ("gfx90a:sramecc+:xnack-", "gfx9-generic", None),
        (
            "gfx90c:xnack-",
            "gfx9-generic:xnack- gfx90c",
            Some("gfx90c"),
        ),
    ] {
        let bundled = TargetId::parse_list(bundled).unwrap();
        assert_eq!(id(device).best_match(bundled), best.map(id), "{device}");
    }
}

#[test]
fn a_gpu_that_is_newer_than_the_table_gets_its_own_or_a_generic_object() {
    assert!("gfx1159".parse::<TargetId>().is_err());
    for name in [
        "gfx701",
        "gfx+115",
        "gfx01159",
        "gfx11+1",
        "gfx9999",
        "gfx14-generic",
        "gfxéé",
    ] {
        assert!(TargetId::parse_reported(name).is_err(), "{name}");
    }
    let reported = |name| TargetId::parse_reported(name).unwrap();
    let generics = ["gfx11-generic", "gfx11-7-generic", "gfx9-4-generic"].map(id);
    for (device, best) in [
        ("gfx1159", Some("gfx11-generic")),
        ("gfx1173", Some("gfx11-7-generic")),
        ("gfx951:sramecc+:xnack-", Some("gfx9-4-generic")),
        ("gfx1400", None),
    ] {
        assert_eq!(
            reported(device).best_match(generics),
            best.map(id),
            "{device}"
        );
    }

    // This is what a later LLVM would write: its own number, and its name in the metadata.
    let mut object = crate::run(
        Command::new("clang-22")
            .args(["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib"])
            .args(["-x", "cl", "/dev/null", "-c", "-o", "-"]),
    );
    object[48] = 0x7e;
    assert!(CodeObject::parse(&object).is_err());
    let name = object
        .windows(7)
        .position(|bytes| bytes == b"gfx1100")
        .unwrap();
    object[name..name + 7].copy_from_slice(b"gfx1400");
    let device = reported("gfx1400");
    assert_eq!(CodeObject::parse(&object).unwrap().target(), device);
    let bytes = BundleWriter::new()
        .object(device, &object)
        .finish()
        .unwrap();
    let bundle = Bundle::parse(&bytes).unwrap();
    assert_eq!(bundle.best_match(&device), Some((device, &object[..])));
}

/// The processors that came with LLVM 23.
const LATEST: [&str; 8] = [
    "gfx1154",
    "gfx1170",
    "gfx1171",
    "gfx1172",
    "gfx1310",
    "gfx11-7-generic",
    "gfx12-5-generic",
    "gfx13-generic",
];

fn assert_agrees(clang: impl AsRef<OsStr>, processor: Processor) {
    let object = crate::run(
        Command::new(clang)
            .args([
                "--target=amdgcn-amd-amdhsa",
                "-nogpulib",
                "-mcode-object-version=6",
            ])
            .arg(format!("-mcpu={processor}"))
            .args(["-x", "assembler", "/dev/null", "-c", "-o", "-"]),
    );
    assert_eq!(
        CodeObject::parse(&object).unwrap().target(),
        processor.into()
    );
    // Byte 49 holds the two features' settings, of which 0 means unsupported.
    let supported = Feature::ALL.map(|feature| processor.supports(feature));
    assert_eq!(
        supported,
        [object[49] & 12 != 0, object[49] & 3 != 0],
        "{processor}"
    );
}

#[test]
fn the_processor_table_agrees_with_llvm() {
    for processor in Processor::all().filter(|processor| !LATEST.contains(&processor.name())) {
        // LLVM 22 has dropped these two.
        let old = ["gfx940", "gfx941"].contains(&processor.name());
        assert_agrees(if old { "clang-19" } else { "clang-22" }, processor);
    }
}

#[test]
#[ignore = "needs clang 23; `./dev sweep` runs it"]
fn the_latest_processors_agree_with_llvm() {
    let clangs = std::env::var_os("AMDGPU_TEST_CLANGS").unwrap();
    let newest = std::env::split_paths(&clangs).last().unwrap();
    for name in LATEST {
        assert_agrees(&newest, Processor::from_name(name).unwrap());
    }
}
