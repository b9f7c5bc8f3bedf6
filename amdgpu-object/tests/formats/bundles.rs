use std::fs;
use std::path::Path;
use std::process::Command;

use amdgpu_object::{Bundle, BundleWriter};

use crate::{damaged, object, run};

const TARGETS: [&str; 2] = ["gfx90a:xnack-", "gfx1100"];

fn bundler(version: u32, folder: &Path) -> Command {
    let mut command = Command::new(format!("clang-offload-bundler-{version}"));
    command.current_dir(folder).arg("--type=o");
    command
}

fn entry(target: &str) -> String {
    format!("hipv4-amdgcn-amd-amdhsa--{target}")
}

/// With signatures, as `amdgpu-build` writes it.
fn ours(objects: &[Vec<u8>; 2]) -> Vec<u8> {
    let mut writer = BundleWriter::new();
    for (target, bytes) in TARGETS.iter().zip(objects) {
        writer.object(target.parse().unwrap(), bytes);
    }
    let signatures = Bundle::parse(&writer.finish().unwrap())
        .unwrap()
        .signatures()
        .unwrap();
    let bytes = writer.signatures(&signatures).finish().unwrap();
    assert_eq!(
        Bundle::parse(&bytes).unwrap().signatures().unwrap(),
        signatures
    );
    bytes
}

fn clangs(version: u32, objects: &[Vec<u8>; 2], flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in ["a", "b"].iter().zip(objects) {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let targets = format!(
        "--targets=host-x86_64-unknown-linux-gnu,{}",
        TARGETS.map(entry).join(",")
    );
    let files = [
        "--input=/dev/null",
        "--input=a",
        "--input=b",
        "--output=out",
    ];
    run(bundler(version, folder.path())
        .arg(targets)
        .args(files)
        .args(flags));
    fs::read(folder.path().join("out")).unwrap()
}

fn assert_holds(bytes: &[u8], objects: &[Vec<u8>; 2]) {
    let bundle = Bundle::parse(bytes).unwrap();
    let found: Vec<_> = bundle
        .objects()
        .map(|(target, bytes)| (target.to_string(), bytes.to_vec()))
        .collect();
    assert_eq!(
        found,
        TARGETS
            .map(String::from)
            .into_iter()
            .zip(objects.clone())
            .collect::<Vec<_>>()
    );
    assert_eq!(bundle.stored_len(), bytes.len());
}

fn assert_clang_unbundles(version: u32, bytes: &[u8], objects: &[Vec<u8>; 2]) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in"), bytes).unwrap();
    let list = String::from_utf8(run(
        bundler(version, folder.path()).args(["--list", "--input=in"])
    ))
    .unwrap();
    for (target, object) in TARGETS.iter().zip(objects) {
        assert!(list.lines().any(|line| line == entry(target)), "{list}");
        let wanted = format!("--targets={}", entry(target));
        run(bundler(version, folder.path()).args([
            "--unbundle",
            "--input=in",
            "--output=out",
            &wanted,
        ]));
        assert_eq!(&fs::read(folder.path().join("out")).unwrap(), object);
    }
}

#[test]
fn we_and_clang_read_each_others_bundles() {
    let objects = TARGETS.map(object);
    for version in [15, 19, 22] {
        assert_clang_unbundles(version, &ours(&objects), &objects);
        assert_holds(&clangs(version, &objects, &[]), &objects);
    }
}

#[cfg(not(feature = "decompress"))]
#[test]
fn a_compressed_bundle_names_the_feature_that_reads_it() {
    let bytes = clangs(22, &TARGETS.map(object), &["--compress"]);
    let message = Bundle::parse(&bytes).unwrap_err().to_string();
    assert!(message.contains("the `decompress` feature"), "{message}");
}

#[cfg(feature = "decompress")]
#[test]
fn compressed_versions_1_to_3_are_read() {
    let objects = TARGETS.map(object);
    let [v2, v3] = [19, 22].map(|version| clangs(version, &objects, &["--compress"]));
    // Version 1 is version 2 without the total size.
    let v1 = [b"CCOB\x01\0", &v2[6..8], &v2[12..]].concat();
    let zlib = miniz_oxide::deflate::compress_to_vec_zlib(&clangs(19, &objects, &[]), 6);
    let v1_zlib = [b"CCOB\x01\0\0\0", &v2[12..24], &zlib].concat();
    for (bytes, version) in [(v1, 1), (v1_zlib, 1), (v2, 2), (v3, 3)] {
        assert_eq!(bytes[4], version);
        assert_holds(&bytes, &objects);
    }
}

#[cfg(all(feature = "compress", feature = "decompress"))]
#[test]
fn clang_reads_our_compressed_bundle_which_is_no_larger_than_its_own() {
    let objects = TARGETS.map(object);
    let compressed = amdgpu_object::compress(&ours(&objects)).unwrap();
    assert_holds(&compressed, &objects);
    for version in [19, 22] {
        assert_clang_unbundles(version, &compressed, &objects);
        let theirs = clangs(version, &objects, &["--compress"]).len();
        assert!(
            compressed.len() <= theirs,
            "{} > {theirs}",
            compressed.len()
        );
    }
}

#[test]
fn generic_objects_come_last_because_hip_takes_the_first_that_fits() {
    let [generic, exact] = ["gfx11-generic", "gfx1100"].map(|target| target.parse().unwrap());
    let bytes = BundleWriter::new()
        .object(generic, b"g")
        .object(exact, b"e")
        .finish()
        .unwrap();
    assert_eq!(
        Bundle::parse(&bytes).unwrap().targets().collect::<Vec<_>>(),
        [exact, generic]
    );
}

#[cfg(feature = "decompress")]
#[test]
fn absurd_counts_and_bombs_are_refused() {
    let message = |parts: &[&[u8]]| Bundle::parse(&parts.concat()).unwrap_err().to_string();
    assert!(message(&[b"__CLANG_OFFLOAD_BUNDLE__", &[0xff; 8]]).contains("over the limit of 1024"));
    assert!(message(&[b"CCOB\x01\0\x01\0", &[0xff; 12]]).contains("over the limit of 536870912"));
    // A zstd frame of 128 KiB runs that would expand to 8 GiB, under a header that states 64 bytes.
    let runs = [0x02, 0x00, 0x10, 0xaa].repeat(1 << 16);
    let bomb = message(&[
        b"CCOB\x01\0\x01\0\x40\0\0\0",
        &[0; 8],
        b"\x28\xb5\x2f\xfd\0\x58",
        &runs,
    ]);
    assert!(bomb.contains("does not expand to the 64 bytes"), "{bomb}");
}

#[test]
fn damage_is_an_error_and_never_a_panic() {
    let objects = TARGETS.map(object);
    for bytes in [ours(&objects), clangs(22, &objects, &["--compress"])] {
        let refused = damaged(&bytes).take(800).filter(|bytes| {
            Bundle::parse(bytes)
                .and_then(|bundle| bundle.signatures())
                .is_err()
        });
        assert!(refused.count() > 100);
    }
}
