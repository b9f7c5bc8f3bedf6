//! `inspect`: the targets, kernels, signatures and resources in a file.

use std::path::PathBuf;

use amdgpu_object::internal::StructNames;
use amdgpu_object::internal::spelling::Speller;
use amdgpu_object::{CodeObject, KernelMetadata, KernelResources, Occupancy, TargetId};
use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::input::{self, Found, Input};
use crate::output::{self, HEADING, list};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A code object, a bundle, or a program or library with bundles in it
    file: PathBuf,
    /// Show only the object for this target or GPU
    #[arg(short, long)]
    target: Option<TargetId>,
    /// Show only this kernel
    #[arg(short, long, value_name = "NAME")]
    kernel: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Serialize)]
pub struct BundleReport {
    number: usize,
    offset: usize,
    bytes: usize,
    objects: Vec<ObjectReport>,
    /// Entries for other architectures.
    other_entries: Vec<String>,
}

#[derive(Debug, Serialize)]
struct ObjectReport {
    target: TargetId,
    code_object_version: u32,
    bytes: usize,
    kernels: Vec<KernelReport>,
}

#[derive(Debug)]
struct KernelReport {
    symbol: String,
    rust_signature: String,
    resources: KernelResources,
    max_workgroup_size: u32,
    occupancy: Occupancy,
}

/// The JSON's keys are this command's own, so they stay when the library's fields change.
impl Serialize for KernelReport {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self {
            resources,
            occupancy,
            ..
        } = self;
        let report = serde_json::json!({
            "name": self.symbol,
            "source_name": resources.name,
            "rust_signature": self.rust_signature,
            "wave_size": resources.wave_size,
            "vgprs": resources.vgprs,
            "agprs": resources.agprs,
            "sgprs": resources.sgprs,
            "lds_bytes": resources.lds_bytes,
            "scratch_bytes": resources.scratch_bytes,
            "dynamic_stack": resources.dynamic_stack,
            "vgpr_spills": resources.vgpr_spills,
            "sgpr_spills": resources.sgpr_spills,
            "max_workgroup_size": self.max_workgroup_size,
            "required_workgroup_size": resources.required_workgroup,
            "waves_per_simd": occupancy.waves,
            "max_waves_per_simd": occupancy.max_waves,
            "limited_by": occupancy.limited_by,
        });
        report.serialize(serializer)
    }
}

pub fn run(args: &Args) -> Result<()> {
    let (mut bundles, mut targets) = (Vec::new(), std::collections::BTreeSet::new());
    Input::read(&args.file)?.each_bundle(|found| {
        targets.extend(found.bundle.targets());
        let report = BundleReport::new(&found, args.target.as_ref(), args.kernel.as_deref());
        bundles.push(
            report.with_context(|| {
                format!("in bundle {} of `{}`", found.number, args.file.display())
            })?,
        );
        Ok(())
    })?;
    if let Some(target) = &args.target {
        bundles.retain(|bundle| !bundle.objects.is_empty());
        ensure!(
            !bundles.is_empty(),
            "there is no one object for {target}; the file has {}",
            list(targets)
        );
    }
    if let Some(name) = &args.kernel {
        bundles.retain(|bundle| {
            bundle
                .objects
                .iter()
                .any(|object| !object.kernels.is_empty())
        });
        ensure!(
            !bundles.is_empty(),
            "there is no kernel `{name}`; leave --kernel out to list them"
        );
    }
    if args.json {
        return output::print_json(&serde_json::json!({ "bundles": bundles }));
    }
    output::print(
        &bundles
            .iter()
            .map(BundleReport::text)
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

impl BundleReport {
    pub fn new(
        found: &Found,
        only_target: Option<&TargetId>,
        only_kernel: Option<&str>,
    ) -> Result<Self> {
        let bundle = &found.bundle;
        let signatures = bundle.signatures()?;
        let structs = StructNames::new(&signatures);
        let speller = Speller::for_message(&structs);
        let chosen: Vec<_> = match only_target {
            Some(target) => input::object_for(bundle, target).into_iter().collect(),
            None => bundle.objects().collect(),
        };
        let mut objects = Vec::new();
        for (target, bytes) in chosen {
            let object = CodeObject::parse(bytes)?;
            let mut kernels = Vec::new();
            for kernel in object.metadata()?.kernels {
                // Init and fini kernels have no signature.
                let signature = signatures.get(&kernel.name, &target);
                if only_kernel.is_none_or(|name| {
                    signature.is_some_and(|signature| input::is_called(signature, name))
                }) {
                    let source_name =
                        signature.map_or(&*kernel.name, |signature| signature.display_name());
                    let params =
                        signature.map_or("()".into(), |signature| speller.params(signature));
                    kernels.push(KernelReport::new(&object, &kernel, source_name, &params)?);
                }
            }
            objects.push(ObjectReport {
                target,
                code_object_version: object.version().number(),
                bytes: bytes.len(),
                kernels,
            });
        }
        let other_entries = bundle.foreign_entries().to_vec();
        Ok(Self {
            number: found.number,
            offset: found.offset,
            bytes: bundle.stored_len(),
            objects,
            other_entries,
        })
    }

    /// A table for each kernel, with a row for each target.
    fn text(&self) -> String {
        let Self {
            number,
            offset,
            bytes,
            objects,
            other_entries,
        } = self;
        let targets = list(
            objects
                .iter()
                .map(|object| format!("{} (v{})", object.target, object.code_object_version)),
        );
        let mut text = format!(
            "{HEADING}Bundle {number}{HEADING:#}: {bytes} bytes at offset {offset:#x}\nTargets: \
             {targets}\n"
        );
        if !other_entries.is_empty() {
            text += &format!(
                "Other entries: {}\n",
                list(other_entries.iter().map(|entry| entry.escape_debug()))
            );
        }
        let mut tables = std::collections::BTreeMap::<_, Vec<_>>::new();
        for object in objects {
            for kernel in &object.kernels {
                tables
                    .entry((&kernel.rust_signature, &kernel.symbol))
                    .or_default()
                    .push(kernel.row(object.target));
            }
        }
        for ((signature, _), rows) in tables {
            text += &format!(
                "\n{HEADING}{}{HEADING:#}\n{}",
                signature.replace(char::is_control, " "),
                table(rows)
            );
        }
        text
    }
}

const COLUMNS: [&str; 10] = [
    "target",
    "wave",
    "VGPRs",
    "AGPRs",
    "SGPRs",
    "LDS",
    "scratch",
    "spills v/s",
    "group",
    "waves/SIMD",
];

impl KernelReport {
    fn new(
        object: &CodeObject,
        kernel: &KernelMetadata,
        source_name: &str,
        params: &str,
    ) -> Result<Self> {
        let descriptor = object.descriptor(&kernel.symbol)?;
        let processor = object.target().processor();
        let occupancy =
            descriptor.occupancy(processor, kernel.sgpr_count, kernel.max_flat_workgroup_size);
        Ok(Self {
            symbol: kernel.name.clone(),
            rust_signature: format!("{source_name}{params}"),
            resources: object.resources(kernel, source_name)?,
            max_workgroup_size: kernel.max_flat_workgroup_size,
            occupancy,
        })
    }

    fn row(&self, target: TargetId) -> [String; COLUMNS.len()] {
        let Self {
            resources,
            occupancy,
            ..
        } = self;
        let stack = if resources.dynamic_stack { "+" } else { "" };
        let limit = match occupancy.limited_by {
            Some(limit) => format!(" ({limit})"),
            None => String::new(),
        };
        [
            target.to_string(),
            resources.wave_size.to_string(),
            resources.vgprs.to_string(),
            resources.agprs.to_string(),
            resources.sgprs.to_string(),
            resources.lds_bytes.to_string(),
            format!("{}{stack}", resources.scratch_bytes),
            format!("{}/{}", resources.vgpr_spills, resources.sgpr_spills),
            match resources.required_workgroup {
                Some([x, y, z]) => format!("{x}x{y}x{z}"),
                None => format!("<={}", self.max_workgroup_size),
            },
            format!("{} of {}{limit}", occupancy.waves, occupancy.max_waves),
        ]
    }
}

fn table(mut rows: Vec<[String; COLUMNS.len()]>) -> String {
    rows.insert(0, COLUMNS.map(String::from));
    let widths: [usize; COLUMNS.len()] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |row: &[String; COLUMNS.len()]| {
        let cells: String = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("  {cell:width$}"))
            .collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}
