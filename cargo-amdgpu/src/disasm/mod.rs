//! `disasm`: a code object as assembly that builds back into the same code and data.

mod image;
mod instructions;
mod listing;
mod rebuild;
mod references;

use std::path::PathBuf;

use amdgpu_build::Toolchain;
use amdgpu_object::internal::metadata_directive;
use amdgpu_object::{CodeObject, Family, TRIPLE};
use anyhow::Result;

use crate::input::Selection;
use crate::output;
use image::Image;
use listing::Listing;
use references::Labels;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Where to write the assembly [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let bytes = args.selection.object()?;
    let object = CodeObject::parse(&bytes)?;
    let image = Image::read(&object)?;
    let text = disassemble(&object, &image, &Toolchain::find()?)?;
    let text = rebuild::with_same_layout(text, &object, &image);
    output::write(args.output.as_deref(), text.as_bytes())
}

fn disassemble(object: &CodeObject, image: &Image, toolchain: &Toolchain) -> Result<String> {
    let (target, processor) = (object.target(), object.target().processor());
    let wave64 = processor.family() >= Family::Gfx10
        && !image.descriptors.is_empty()
        && image
            .descriptors
            .values()
            .all(|(_, descriptor)| descriptor.wave_size() == 64);
    let mut instructions = instructions::read(object, wave64, toolchain)?;

    let mut labels = Labels::new(image);
    let unresolved = labels.apply(&mut instructions);
    if !unresolved.is_empty() {
        output::warning(format_args!(
            "what is computed from the program counter at {} is not understood, so it will not \
             follow edits",
            output::list(unresolved.iter().map(|address| format!("{address:#x}")))
        ));
    }
    let pointers = (image
        .pointers
        .iter()
        .filter(|(address, _)| !image.offset_table.contains(address)))
    .map(|(&address, &target)| {
        (
            address,
            <[String; 2]>::from(labels.for_loader(target)).concat(),
        )
    })
    .collect();

    let version = object.version().number();
    let mut text = format!(
        "\t.amdgcn_target \"{TRIPLE}--{target}\"\n\t.amdhsa_code_object_version {version}\n\n"
    );
    // `.amdhsa_kernel` copies the kernel's binding, so that has to come first.
    for symbol in image.sections.iter().flat_map(|section| &section.symbols) {
        for attribute in &symbol.attributes {
            text += &format!("\t{attribute} {}\n", quoted(&symbol.name));
        }
    }
    let listing = Listing {
        image,
        processor,
        instructions: &instructions,
        pointers: &pointers,
        labels: &labels,
    };
    let mut order: Vec<_> = (0..image.sections.len()).collect();
    order.sort_by_key(|&index| !image.sections[index].executable);
    text.extend(order.into_iter().map(|index| listing.section(index)));
    if !object.metadata_notes()?.is_empty() {
        text += "\n";
        text += &metadata_directive(&object.metadata_document()?)?;
    }
    Ok(text)
}

/// A symbol's name as the assembler takes it.
fn quoted(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$'));
    if is_plain {
        name.to_owned()
    } else {
        format!("\"{name}\"")
    }
}
