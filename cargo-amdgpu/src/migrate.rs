//! `migrate`: legacy assembly in today's directives, checked to give the same kernels.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use amdgpu_build::Source;
use amdgpu_object::{CodeObject, DESCRIPTOR_SUFFIX, KernelDescriptor, KernelMetadata};
use anyhow::{Context, Result, ensure};

use crate::build::{self, Preprocessing};
use crate::output;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The assembly file
    file: PathBuf,
    /// Where to write the result, which may be the same file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The target to evaluate and check it for [default: the one that it states, else gfx803 or gfx900]
    #[arg(short, long)]
    target: Option<String>,
    #[command(flatten)]
    preprocessing: Preprocessing,
}

pub fn run(args: &Args) -> Result<()> {
    let file = args.file.display();
    let stated = amdgpu_build::internal::stated_target(&args.file)
        .with_context(|| format!("cannot read `{file}`"))?;
    let original = Source::file(&args.file);
    let before = match args
        .target
        .clone()
        .or(stated.map(|target| target.to_string()))
    {
        Some(target) => args.object(&original, &target),
        None => args
            .object(&original, "gfx803")
            .or_else(|_| args.object(&original, "gfx900")),
    }?;
    let before = CodeObject::parse(&before)?;
    let expected = kernels(&before)?;
    let text = amdgpu_build::internal::migrate(&args.file, &args.preprocessing.include, &before)
        .with_context(|| format!("cannot migrate `{file}`"))?;

    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let copy = folder
        .path()
        .join(args.file.file_name().unwrap_or_default());
    std::fs::write(&copy, &text)?;
    let mut migrated = Source::file(copy);
    migrated.include(args.file.parent().unwrap_or(Path::new("")));
    let after = args
        .object(&migrated, &before.target().to_string())
        .context("the migrated text does not build, so it was not written")?;
    let after = CodeObject::parse(&after)?;
    ensure!(
        kernels(&after)? == expected && same_code(&before, &after, expected.len()),
        "the migrated text gives other kernels, so it was not written; amdgpu-build takes \
         `{file}` as it is"
    );
    output::write(args.output.as_deref(), &text)?;
    output::status(
        "Migrated",
        format_args!(
            "{file}, with the same descriptors and metadata on {}",
            before.target()
        ),
    );
    Ok(())
}

impl Args {
    fn object(&self, source: &Source, target: &str) -> Result<Vec<u8>> {
        build::only_object(self.preprocessing.build().source(source).targets([target]))
    }
}

fn same_code(before: &CodeObject, after: &CodeObject, kernels: usize) -> bool {
    let [before_code, after_code] =
        [before, after].map(|object| object.section(".text").unwrap_or_default().1);
    // Descriptors move among the constant data, if there is any, and so change its distances.
    let has_data =
        before.section(".rodata").unwrap_or_default().1.len() > kernels * KernelDescriptor::SIZE;
    if has_data {
        before_code.len() == after_code.len()
    } else {
        before_code == after_code
    }
}

/// What must not change about each kernel.
fn kernels(object: &CodeObject) -> Result<BTreeMap<String, (KernelDescriptor, KernelMetadata)>> {
    let mut kernels = BTreeMap::new();
    for kernel in object.metadata()?.kernels {
        let mut descriptor = object.descriptor(&kernel.symbol)?;
        let distance = std::mem::take(&mut descriptor.kernel_code_entry_byte_offset);
        let entry = object
            .symbol(&kernel.symbol)
            .map(|symbol| symbol.address.wrapping_add_signed(distance));
        let label = kernel.symbol.trim_end_matches(DESCRIPTOR_SUFFIX);
        ensure!(
            entry == object.symbol(label).map(|symbol| symbol.address),
            "the code depends on the 256 bytes of header after `{label}:`, or that label lacks \
             `.p2align 8`. Measure from a label after the header instead, or keep the file as it \
             is, which amdgpu-build takes"
        );
        kernels.insert(kernel.name.clone(), (descriptor, kernel));
    }
    Ok(kernels)
}
