//! Damaged code objects on the real runtimes, whose loaders check very little.

use std::ops::Range;

use amdgpu_launch::ErrorKind::InvalidObject;
use amdgpu_launch::{Device, Result, bundle};
use amdgpu_object::{CodeObject, SymbolKind};
use fastrand::Rng;
use launch_tests::kernels::add;
use launch_tests::refused;
use rmpv::Value;

use crate::{ALL, machines, on_each};

/// The sections that a loader parses.
const TABLES: [&str; 7] = [
    ".note",
    ".dynsym",
    ".dynstr",
    ".rela.dyn",
    ".symtab",
    ".strtab",
    ".shstrtab",
];

/// A little-endian number in a file.
fn field(object: &[u8], at: usize, len: usize) -> usize {
    let bytes = object[at..][..len].iter().rev();
    bytes.fold(0, |value, &byte| value << 8 | usize::from(byte))
}

fn program_headers(object: &[u8]) -> Range<usize> {
    let start = field(object, 32, 8);
    start..start + 56 * field(object, 56, 2)
}

fn section_headers(object: &[u8]) -> Range<usize> {
    let start = field(object, 40, 8);
    start..start + 64 * field(object, 60, 2)
}

/// The parts of a sound file to aim at. Most of its bytes are code, which no loader reads.
fn parts(object: &[u8]) -> Vec<Range<usize>> {
    let mut parts = vec![0..object.len(), 0..64];
    for _ in 0..2 {
        parts.extend([program_headers(object), section_headers(object)]);
    }
    let parsed = CodeObject::parse(object).unwrap();
    for (_, data) in TABLES.iter().filter_map(|name| parsed.section(name)) {
        let start = data.as_ptr().addr() - object.as_ptr().addr();
        parts.push(start..start + data.len());
    }
    parts
}

fn damage(object: &mut [u8], part: Range<usize>, rng: &mut Rng) {
    let at = rng.usize(part.clone());
    let width = 1 << rng.usize(0..4);
    let aligned = at / width * width;
    let mut put = Vec::new();
    match rng.u8(0..16) {
        0..6 => object[at] ^= 1 << rng.u8(0..8),
        6..9 => {
            let size = object.len() as u64;
            let edges = [
                0,
                1,
                2,
                3,
                8,
                11,
                size - 1,
                size,
                0xfff1,
                1 << 31,
                1 << 63,
                u64::MAX,
            ];
            put.extend(&rng.choice(edges).unwrap().to_le_bytes()[..width]);
        }
        9..11 => put.extend(&rng.u64(..32).to_le_bytes()[..width]),
        // Another entry's field, or whole entry, is the most plausible of wrong values.
        11..14 => {
            let stride = rng.choice([24, 56, 64]).unwrap();
            let from = part.start
                + (aligned + stride * rng.usize(1..8)).saturating_sub(part.start) % part.len();
            put.extend(
                object[from..]
                    .iter()
                    .take(rng.choice([width, stride]).unwrap()),
            );
        }
        14 => put.resize(rng.usize(1..=part.len()), 0),
        _ => put.resize_with(rng.usize(1..32), || rng.u8(..)),
    }
    for (byte, new) in object[aligned..].iter_mut().zip(put) {
        *byte = new;
    }
}

/// Replaces or removes one value of the metadata, which stays well-formed MessagePack.
fn damage_value(value: &mut Value, rng: &mut Rng) {
    let goes_deeper = rng.u8(..10) != 0;
    match value {
        Value::Array(items) if goes_deeper && !items.is_empty() => {
            let index = rng.usize(..items.len());
            match rng.u8(..10) {
                0 => items.push(items[index].clone()),
                _ => damage_value(&mut items[index], rng),
            }
        }
        Value::Map(entries) if goes_deeper && !entries.is_empty() => {
            let kernels = entries
                .iter()
                .position(|(key, _)| key.as_str() == Some("amdhsa.kernels"));
            let index = match kernels {
                Some(index) if rng.bool() => index,
                _ => rng.usize(..entries.len()),
            };
            match rng.u8(..10) {
                0 => drop(entries.remove(index)),
                _ => damage_value(&mut entries[index].1, rng),
            }
        }
        _ => {
            let texts = [
                "",
                "a\0b",
                "counter",
                "add.kd",
                "image",
                "hidden_queue_ptr",
                "hidden_heap_v1",
                "fini",
            ];
            *value = match rng.u8(..8) {
                0 => Value::Nil,
                1 => Value::Array(vec![Value::Array(Vec::new()); 3]),
                2 => Value::Map(Vec::new()),
                3..5 => rng.choice(texts).unwrap().into(),
                _ => (rng.u32(..) >> rng.u32(..32)).into(),
            };
        }
    }
}

fn damaged(sound: &[u8], rng: &mut Rng) -> Vec<u8> {
    if rng.u8(..8) == 0 {
        let parsed = CodeObject::parse(sound).unwrap();
        let mut document = parsed.metadata_document().unwrap();
        damage_value(&mut document, rng);
        return parsed.with_metadata_document(&document).unwrap();
    }
    let mut object = sound.to_vec();
    let parts = parts(sound);
    for _ in 0..rng.choice([1, 1, 1, 2, 4]).unwrap() {
        damage(&mut object, rng.choice(&parts).unwrap().clone(), rng);
    }
    if rng.u8(..50) == 0 {
        object.truncate(rng.usize(..object.len()));
    }
    object
}

/// Makes every safe call that hands the runtime a part of the file.
fn use_module(gpu: &Device, object: &[u8]) -> Result<()> {
    let module = gpu.load(object)?;
    for name in module.kernel_names() {
        let _ = module.kernel(name);
    }
    for symbol in CodeObject::parse(object)?.symbols() {
        if symbol.kind == SymbolKind::Data
            && let Ok(variable) = module.global::<u8>(symbol.name)
            && let Ok(bytes) = variable.to_vec()
        {
            let _ = variable.write(&bytes);
        }
    }
    Ok(())
}

/// `DAMAGE_SEEDS=FIRST..END` tries other seeds.
fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("DAMAGE_SEEDS") else {
        return 0..1000;
    };
    let (first, end) = text.split_once("..").expect("write FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn a_thousand_damaged_objects_load_or_are_refused() {
    on_each(machines(ALL, "gfx90c"), |gpu| {
        let bundles = [
            bundle!("kernels"),
            bundle!("constants"),
            bundle!("printing"),
            bundle!("managed"),
            bundle!("enqueue"),
            bundle!("shapes_v5"),
        ];
        let sound = bundles.map(|bundle| bundle.code_object("gfx90c").unwrap());
        let mut loaded = 0;
        for seed in seeds() {
            eprintln!("seed {seed}");
            let rng = &mut Rng::with_seed(seed);
            let object = damaged(rng.choice(&sound).unwrap(), rng);
            loaded += usize::from(use_module(gpu, &object).is_ok());
        }
        // Both outcomes are common, so the runtime did see damage, and it still works.
        let total = seeds().count();
        assert!(
            (total / 10..total * 9 / 10).contains(&loaded),
            "{loaded} of {total} loaded"
        );
        let mut data = gpu.upload(&[1u32])?;
        add(gpu.grid(1), 2, &mut data)?;
        assert_eq!(data.to_vec()?, [3]);
        Ok(())
    });
}

#[test]
fn wrong_sizes_and_blank_section_headers_are_refused() {
    on_each(machines(ALL, "gfx90c"), |gpu| {
        let sound = bundle!("kernels").code_object("gfx90c")?;
        let is_load = |&at: &usize| field(&sound, at, 4) == 1;
        let first_load = program_headers(&sound).step_by(56).find(is_load).unwrap();

        for bit in 0..64 {
            let mut object = sound.clone();
            let file_size = &mut object[first_load + 32..][..8];
            file_size[bit / 8] ^= 1 << (bit % 8);
            refused(
                gpu.load(&object),
                InvalidObject,
                &["the code object is damaged"],
            );
        }
        // The top byte of `sh_addralign`, on which ROCr asserts.
        for section in section_headers(&sound).step_by(64) {
            let mut object = sound.clone();
            object[section + 55] = 0x80;
            refused(gpu.load(&object), InvalidObject, &[]);
        }
        let mut object = sound.clone();
        object[section_headers(&sound)].fill(0);
        refused(gpu.load(&object), InvalidObject, &[]);
        Ok(())
    });
}

#[test]
fn a_kernel_that_the_metadata_lists_twice_is_refused() {
    on_each(machines(ALL, "gfx90c"), |gpu| {
        let sound = bundle!("kernels").code_object("gfx90c")?;
        let parsed = CodeObject::parse(&sound)?;
        let mut document = parsed.metadata_document()?;
        let Value::Map(entries) = &mut document else {
            panic!("the metadata is no map");
        };
        for (key, value) in entries {
            if let (Some("amdhsa.kernels"), Value::Array(kernels)) = (key.as_str(), value) {
                kernels.push(kernels[0].clone());
            }
        }
        let object = parsed.with_metadata_document(&document)?;
        refused(gpu.load(&object), InvalidObject, &["repeated"]);
        Ok(())
    });
}
