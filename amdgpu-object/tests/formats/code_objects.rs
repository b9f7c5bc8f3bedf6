use std::process::Command;

use amdgpu_object::signature::Signature;
use amdgpu_object::{CodeObject, CodeObjectVersion, Result};

use crate::{SOURCE, damaged, link, object, run};

#[test]
fn every_version_gives_its_target_metadata_and_descriptor() {
    for (target, version, wave) in [
        ("gfx90a:sramecc+:xnack-", 4, 64),
        ("gfx1100", 5, 32),
        ("gfx9-generic:xnack+", 6, 64),
    ] {
        let bytes = link(&[SOURCE], target, version);
        let object = CodeObject::parse(&bytes).unwrap();
        assert_eq!(
            (object.target().to_string(), object.version().number()),
            (target.to_owned(), version)
        );
        let kernel = &object.metadata().unwrap().kernels[0];
        let places: Vec<_> = kernel
            .explicit_args()
            .map(|arg| (arg.offset, arg.size))
            .collect();
        assert_eq!(places, [(0, 8), (16, 16), (32, 4), (40, 8)]);
        assert_eq!(
            Signature::from_metadata(kernel).to_string(),
            "kernel void fill(global int* y, float4 a, local short* tmp, global char* n)"
        );
        let descriptor = object.descriptor(&kernel.symbol).unwrap();
        assert_eq!(
            (descriptor.wave_size(), kernel.wavefront_size),
            (wave, wave)
        );
        assert_eq!(descriptor.kernarg_size, kernel.kernarg_segment_size);
        let entry = object
            .symbol("fill.kd")
            .unwrap()
            .address
            .wrapping_add_signed(descriptor.kernel_code_entry_byte_offset);
        assert_eq!(entry, object.symbol("fill").unwrap().address);
    }
}

#[test]
fn loading_applies_relocations() {
    const BASE: u64 = 0x7f00_0000_0000;
    let bytes = object("gfx1100");
    let object = CodeObject::parse(&bytes).unwrap();
    let mut image = vec![0; object.image_size() as usize];
    object.load_image(&mut image, BASE).unwrap();
    let at = object.symbol("middle").unwrap().address as usize;
    let pointer = u64::from_le_bytes(image[at..at + 8].try_into().unwrap());
    assert_eq!(image[(pointer - BASE) as usize..][..4], 8i32.to_le_bytes());
}

#[test]
fn several_notes_become_one_that_llvm_reads() {
    let bytes = link(&[SOURCE, "kernel void other() {}"], "gfx900", 4);
    let object = CodeObject::parse(&bytes).unwrap();
    assert_eq!(object.metadata_notes().unwrap().len(), 2);
    let merged = object
        .with_metadata_document(&object.metadata_document().unwrap())
        .unwrap();
    assert_eq!(
        CodeObject::parse(&merged).unwrap().metadata(),
        object.metadata()
    );

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, merged).unwrap();
    let notes = String::from_utf8(run(Command::new("llvm-readelf-22")
        .arg("--notes")
        .arg(file.path())))
    .unwrap();
    assert_eq!(notes.matches("amdhsa.kernels:").count(), 1, "{notes}");
    assert!(
        notes.contains("fill.kd") && notes.contains("other.kd"),
        "{notes}"
    );
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let message = |bytes: &[u8]| CodeObject::parse(bytes).unwrap_err().to_string();
    assert!(message(b"kernel void").contains("start with \"kernel void\""));
    assert!(message(&std::fs::read("/bin/sh").unwrap()).contains("found an ELF file for machine"));
    let mut old = object("gfx900");
    old[8] = 1;
    assert!(message(&old).contains("found v3"));
}

#[test]
fn damage_is_an_error_and_never_a_panic() {
    fn read_all(bytes: &[u8]) -> Result<()> {
        let object = CodeObject::parse(bytes)?;
        object.load_image(&mut vec![0; object.image_size().min(1 << 16) as usize], 0)?;
        object.with_metadata_document(&object.metadata_document()?)?;
        object
            .metadata()?
            .kernels
            .iter()
            .try_for_each(|kernel| object.descriptor(&kernel.symbol).map(drop))
    }
    let bytes = object("gfx900");
    read_all(&bytes).unwrap();
    assert!(
        damaged(&bytes)
            .filter(|bytes| read_all(bytes).is_err())
            .count()
            > 200
    );
}

#[test]
fn resources_are_what_a_launch_provides() {
    let bytes = object("gfx1100");
    let object = CodeObject::parse(&bytes).unwrap();
    // Assembly can have metadata that disagrees with its descriptor.
    let mut kernel = object.metadata().unwrap().kernels.remove(0);
    kernel.wavefront_size = 64;
    kernel.group_segment_fixed_size = 96;
    kernel.uses_dynamic_stack = true;
    kernel.reqd_workgroup_size = Some([0; 3]);
    let resources = object.resources(&kernel, "fill").unwrap();
    assert_eq!((resources.wave_size, resources.lds_bytes), (32, 96));
    assert_eq!(resources.required_workgroup, None);
    assert_eq!(object.version(), CodeObjectVersion::V4);
    assert!(!resources.dynamic_stack);
}
