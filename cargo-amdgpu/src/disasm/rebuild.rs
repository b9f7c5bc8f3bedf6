//! Builds a listing again, to make sure that it gives the bytes that it came from.

use amdgpu_build::{Build, Source};
use amdgpu_object::{CodeObject, TargetId};
use anyhow::Result;

use super::image::{Image, Section};
use crate::build;
use crate::output::{self, list};

/// The linker keeps the distances between sections if they all move by a multiple of this.
const PAGE: u64 = 4096;

/// `text`, with any padding that it takes to put the sections where `object` has them.
///
/// Code holds its distance from the data. That changes with the size of what the linker puts in
/// front, such as the separate metadata notes of an object that had several sources.
pub fn with_same_layout(mut text: String, object: &CodeObject, image: &Image) -> String {
    let mut compared = compare(&text, object.target(), image);
    if let Ok((shift @ 1.., _)) = compared {
        let padding = format!(
            "\n\t// Only keeps every distance, and so every byte of code, as it was.\n\
             \t.section .padding,\"a\",@progbits\n\t.zero {shift}\n"
        );
        text.insert_str(text.find("\n\t.section").unwrap_or(0), &padding);
        compared = compare(&text, object.target(), image);
    }
    match compared {
        Ok((_, changed)) if changed.is_empty() => {}
        Ok((_, changed)) => output::warning(format_args!(
            "building this gives other bytes in {}; references follow their labels, so that is \
             harmless if the linker only placed the sections differently",
            list(changed)
        )),
        Err(cause) => output::warning(format_args!("this does not build as it is: {cause:#}")),
    }
    text
}

/// How much too early the rebuilt sections start, and the names of those whose bytes differ.
fn compare(text: &str, target: TargetId, image: &Image) -> Result<(u64, Vec<String>)> {
    let mut build = Build::new();
    build
        .source(Source::string("listing.s", text))
        .targets([target.to_string()]);
    let bytes = build::only_object(build.flag("-w").no_cache())?;
    let rebuilt = CodeObject::parse(&bytes)?;
    let start = |section: &Section| {
        Some(
            section
                .range
                .start
                .wrapping_sub(rebuilt.section(section.name)?.0),
        )
    };
    let shift = image.sections.first().and_then(start).unwrap_or(0) % PAGE;
    let differs =
        |section: &&Section| rebuilt.section(section.name).unwrap_or_default().1 != section.data;
    let changed = image
        .sections
        .iter()
        .filter(differs)
        .map(|section| section.name.to_owned());
    Ok((shift, changed.collect()))
}
