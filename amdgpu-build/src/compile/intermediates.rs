//! The files that `keep_intermediates` leaves for the user to read.

use std::path::PathBuf;

use crate::diagnostics::JobResult;
use crate::flags::UNOPTIMISED;
use crate::plan::Part;
use crate::session::{Product, Session};
use crate::{Result, files};

/// A bundle's folder for them, if they are wanted.
pub(crate) struct Intermediates(pub Option<PathBuf>);

impl Intermediates {
    pub fn save(&self, part: &Part<'_>, extension: &str, bytes: &[u8]) -> Result<()> {
        let Some(dir) = &self.0 else { return Ok(()) };
        let name = part
            .input
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        // Windows has no colons in file names.
        let target = part.flags.target.to_string().replace(':', "_");
        files::write(dir.join(target).join(format!("{name}.{extension}")), bytes)
    }

    fn emit(
        &self,
        session: &Session,
        part: &Part<'_>,
        extension: &str,
        args: &[String],
        more: &[&str],
    ) -> JobResult<()> {
        if self.0.is_some() {
            self.save(part, extension, &session.clang(args, more)?.bytes)?;
        }
        Ok(())
    }

    /// The IR as the front end makes it.
    pub fn front_end(&self, session: &Session, part: &Part<'_>) -> JobResult<()> {
        let form = [
            &["-S", "-emit-llvm", "-fno-discard-value-names"][..],
            &UNOPTIMISED,
        ]
        .concat();
        self.emit(session, part, "ll", &part.arguments(session), &form)
    }

    /// The optimised IR and the assembly that clang makes with `args`, and the object.
    pub fn final_stages(
        &self,
        session: &Session,
        part: &Part<'_>,
        args: &[String],
        object: &Product,
    ) -> JobResult<()> {
        self.emit(session, part, "opt.ll", args, &["-S", "-emit-llvm"])?;
        self.emit(session, part, "s", args, &["-S"])?;
        Ok(self.save(part, "o", &object.bytes)?)
    }
}
