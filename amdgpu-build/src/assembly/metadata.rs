//! The metadata that HIP needs, for kernels whose source lacks it or has it in a legacy form.

use std::collections::BTreeMap;

use amdgpu_object::internal::OPAQUE_ARG_NAME;
use amdgpu_object::{CodeObjectVersion, DESCRIPTOR_SUFFIX, MetadataValue as Value, Processor};

use super::arguments;
use super::job::Job;
use super::kernels::{Kernel, Probe};
use super::legacy::metadata as legacy;

type Map = Vec<(Value, Value)>;

const KERNELS: &str = "amdhsa.kernels";

/// A document that describes every kernel, or `None` if the source's own does.
pub(super) fn complete(probe: &Probe, job: &Job) -> Result<Option<Value>, String> {
    let own = match probe
        .object
        .metadata_notes()
        .map_err(|cause| cause.to_string())?[..]
    {
        [] if probe.kernels.is_empty() => return Ok(None),
        [] => None,
        _ => Some(
            probe
                .object
                .metadata_document()
                .map_err(|cause| cause.to_string())?,
        ),
    };
    let mut document = own
        .as_ref()
        .and_then(Value::as_map)
        .cloned()
        .unwrap_or_else(|| {
            let minor = if probe.object.version() == CodeObjectVersion::V4 {
                1
            } else {
                2
            };
            map([("amdhsa.version", Some(numbers(&[1, minor])))])
        });
    let mut old = legacy::Document::default();
    for block in probe.legacy_metadata() {
        old.read(&block)
            .map_err(|why| format!("in its legacy metadata, {why}"))?;
    }
    if !old.printf.is_empty() {
        set(
            &mut document,
            "amdhsa.printf",
            old.printf.iter().map(String::as_str).collect(),
        );
    }

    let listed = get(&document, KERNELS)
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    let listed = listed.filter_map(Value::as_map).cloned().collect();
    let entries = kernel_entries(listed, &old.kernels, probe, job.target.processor())?;
    set(
        &mut document,
        KERNELS,
        entries.into_iter().map(Value::Map).collect(),
    );

    let document = Value::Map(document);
    Ok((own.as_ref() != Some(&document)).then_some(document))
}

/// The source's own `entries`, completed, and then one for each kernel that they leave out.
fn kernel_entries(
    mut entries: Vec<Map>,
    old: &[legacy::Kernel],
    probe: &Probe,
    processor: Processor,
) -> Result<Vec<Map>, String> {
    let kernels = &probe.kernels;
    let constants = probe.constants();
    let symbol = |name: &str| format!("{name}{DESCRIPTOR_SUFFIX}");
    let symbol_of = |entry: &Map| {
        get(entry, ".symbol")
            .and_then(Value::as_str)
            .unwrap_or_default()
            .to_owned()
    };
    let mut described: BTreeMap<_, _> = entries.iter().map(symbol_of).zip(0..).collect();
    let mut old: BTreeMap<_, _> = old
        .iter()
        .map(|kernel| (symbol(&kernel.name), kernel))
        .collect();
    for kernel in kernels {
        let old = old.remove(&symbol(&kernel.name));
        let index = described.remove(&symbol(&kernel.name)).unwrap_or_else(|| {
            entries.push(describe(kernel, old, processor));
            entries.len() - 1
        });
        cover_segments(&mut entries[index], kernel);
        let listed = arguments::listed(&kernel.name, &constants)?;
        cover_arguments(&mut entries[index], kernel, &listed)?;
    }
    let Some(stray) = described.keys().chain(old.keys()).next() else {
        return Ok(entries);
    };
    Err(format!(
        "its metadata describes `{stray}`, but the kernel descriptors are: [{}]. Correct the name, \
         or add the `.amdhsa_kernel` block",
        kernels
            .iter()
            .map(|kernel| symbol(&kernel.name))
            .collect::<Vec<_>>()
            .join(", ")
    ))
}

fn describe(kernel: &Kernel, old: Option<&legacy::Kernel>, processor: Processor) -> Map {
    let descriptor = &kernel.descriptor;
    let fact = |name| {
        kernel
            .legacy
            .as_ref()?
            .header
            .fact(name)
            .filter(|&value| value > 0)
    };
    let args = old.map_or(&[][..], |old| &old.args);
    let args_end = args.last().map_or(0, |arg| arg.offset + arg.size);
    let kernarg_size = old.and_then(|old| old.kernarg_size).unwrap_or(0);
    let kernarg_size = kernarg_size.max(args_end).max(descriptor.kernarg_size);
    let required = old.and_then(|old| old.required_workgroup_size);
    let max_size = (old.and_then(|old| old.max_workgroup_size))
        .or(required.map(|size| size.into_iter().fold(1, u32::saturating_mul)))
        .unwrap_or_else(|| descriptor.max_workgroup_size(processor));
    let number = |value: u32| Some(value.into());
    map([
        (".name", Some(kernel.name.as_str().into())),
        (
            ".symbol",
            Some(format!("{}{DESCRIPTOR_SUFFIX}", kernel.name).into()),
        ),
        (
            ".args",
            (!args.is_empty()).then(|| args.iter().map(argument).collect()),
        ),
        (".kernarg_segment_size", number(kernarg_size)),
        (
            ".kernarg_segment_align",
            number(1 << fact("kernarg_segment_alignment").unwrap_or(4).min(31)),
        ),
        (
            ".group_segment_fixed_size",
            number(descriptor.group_segment_fixed_size),
        ),
        (
            ".private_segment_fixed_size",
            number(descriptor.private_segment_fixed_size),
        ),
        (
            ".uses_dynamic_stack",
            descriptor.uses_dynamic_stack().then_some(true.into()),
        ),
        (".wavefront_size", number(descriptor.wave_size())),
        (
            ".sgpr_count",
            number(fact("wavefront_sgpr_count").unwrap_or(descriptor.sgprs(processor))),
        ),
        (
            ".vgpr_count",
            number(fact("workitem_vgpr_count").unwrap_or(descriptor.vgprs(processor))),
        ),
        (".max_flat_workgroup_size", number(max_size)),
        (".reqd_workgroup_size", required.map(|size| numbers(&size))),
    ])
}

fn argument(arg: &legacy::Arg) -> Value {
    Value::Map(map([
        (".name", arg.name.as_deref().map(Value::from)),
        (".type_name", arg.type_name.as_deref().map(Value::from)),
        (".offset", Some(arg.offset.into())),
        (".size", Some(arg.size.into())),
        (".value_kind", Some(arg.kind.into())),
        (".address_space", arg.address_space.map(Value::from)),
        (".pointee_align", arg.pointee_align.map(Value::from)),
        (".is_const", arg.is_const.then_some(true.into())),
    ]))
}

/// HIP reserves what the metadata says, so that must not be less than the descriptor's sizes.
fn cover_segments(entry: &mut Map, Kernel { descriptor, .. }: &Kernel) {
    for (key, needed) in [
        (
            ".group_segment_fixed_size",
            descriptor.group_segment_fixed_size,
        ),
        (
            ".private_segment_fixed_size",
            descriptor.private_segment_fixed_size,
        ),
    ] {
        if get(entry, key).and_then(Value::as_u64) < Some(needed.into()) {
            set(entry, key, needed.into());
        }
    }
}

/// HIP copies only the arguments in the metadata. A kernel with none there gets those that the
/// source has `listed`, or else one for all.
fn cover_arguments(entry: &mut Map, kernel: &Kernel, listed: &[legacy::Arg]) -> Result<(), String> {
    let name = &kernel.name;
    if get(entry, ".args")
        .and_then(Value::as_array)
        .is_some_and(|args| !args.is_empty())
    {
        if listed.is_empty() {
            return Ok(());
        }
        return Err(format!(
            "both its metadata and `.set {name}.arg0` list the arguments of `{name}`; keep one"
        ));
    }
    let stated = get(entry, ".kernarg_segment_size")
        .and_then(Value::as_u64)
        .unwrap_or(0);
    let size = stated.max(kernel.descriptor.kernarg_size.into());
    if let Some(last) = listed.last() {
        let end = u64::from(last.offset + last.size);
        if !(end..=end.next_multiple_of(16)).contains(&size) {
            return Err(format!(
                "the listed arguments of `{name}` take {end} bytes, but its descriptor says {size}; \
                 correct the list, or the size"
            ));
        }
        set(entry, ".args", listed.iter().map(argument).collect());
        set(entry, ".kernarg_segment_size", size.into());
    } else if size > 0 {
        let whole = map([
            (".name", Some(OPAQUE_ARG_NAME.into())),
            (".offset", Some(0.into())),
            (".size", Some(size.into())),
            (".value_kind", Some("by_value".into())),
        ]);
        set(entry, ".args", Value::Array(vec![Value::Map(whole)]));
        set(entry, ".kernarg_segment_size", size.into());
    }
    Ok(())
}

fn map<const N: usize>(entries: [(&str, Option<Value>); N]) -> Map {
    entries
        .into_iter()
        .filter_map(|(key, value)| Some((key.into(), value?)))
        .collect()
}

fn numbers(values: &[u32]) -> Value {
    values.iter().copied().collect()
}

fn get<'a>(map: &'a Map, key: &str) -> Option<&'a Value> {
    map.iter()
        .find(|(known, _)| known.as_str() == Some(key))
        .map(|(_, value)| value)
}

fn set(map: &mut Map, key: &str, value: Value) {
    match map
        .iter_mut()
        .find(|(known, _)| known.as_str() == Some(key))
    {
        Some(entry) => entry.1 = value,
        None => map.push((key.into(), value)),
    }
}
