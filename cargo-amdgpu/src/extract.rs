//! `extract`: one target's code object, out of a bundle or a program.

use std::path::PathBuf;

use amdgpu_object::CodeObject;
use anyhow::Result;

use crate::input::Selection;
use crate::output;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Where to write the code object, or `-` for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let bytes = args.selection.object()?;
    let object = CodeObject::parse(&bytes)?;
    output::write(Some(&args.output), &bytes)?;
    let (target, version) = (object.target(), object.version());
    output::status(
        "Extracted",
        format_args!(
            "{target}, code object {version}, to {}",
            args.output.display()
        ),
    );
    Ok(())
}
