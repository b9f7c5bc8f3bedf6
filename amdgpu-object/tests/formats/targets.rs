use std::process::Command;

use amdgpu_object::{CodeObject, Feature, Processor, TargetId};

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
fn the_processor_table_agrees_with_llvm() {
    for processor in Processor::all() {
        // LLVM 22 has dropped these two.
        let old = ["gfx940", "gfx941"].contains(&processor.name());
        let object = crate::run(
            Command::new(if old { "llvm-mc-19" } else { "llvm-mc-22" })
                .args([
                    "-triple=amdgcn-amd-amdhsa",
                    "-filetype=obj",
                    "--amdhsa-code-object-version=6",
                ])
                .args([&format!("-mcpu={processor}"), "/dev/null"]),
        );
        assert_eq!(
            CodeObject::parse(&object).unwrap().target(),
            processor.into()
        );
        // Byte 49 holds the two features' settings, of which 0 means unsupported.
        assert_eq!(
            processor.supports(Feature::Xnack),
            object[49] & 3 != 0,
            "{processor}"
        );
        assert_eq!(
            processor.supports(Feature::Sramecc),
            object[49] & 12 != 0,
            "{processor}"
        );
    }
}
