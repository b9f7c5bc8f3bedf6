//! The device libraries, cut down to the functions that a build calls.
//!
//! Reading the whole libraries is much of a small job, and linking takes the same functions from
//! either.

use std::collections::BTreeSet;

use amdgpu_object::TRIPLE;

use crate::cache::Key;
use crate::clang::batch::link_modules;
use crate::clang::diagnostics::JobResult;
use crate::clang::flags::{NO_PASSES, strings};
use crate::clang::session::Session;
use crate::clang::wide_chars;
use crate::sys::files::utf8;
use crate::sys::temporary::Temporary;

/// One module with those of the functions `called` that the libraries have, and all that they need.
pub(super) fn cut(session: &Session, called: BTreeSet<&str>) -> JobResult<Temporary> {
    let is_in_reach = |name: &&str| {
        !name.starts_with("__oclc_") && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')
    };
    let mut stub = String::new();
    for (n, name) in called.into_iter().filter(is_in_reach).enumerate() {
        stub += &format!("void __f{n}(void) __asm__(\"{name}\"); void *__root{n} = __f{n};\n");
    }
    let functions = session.toolchain.device_libraries()?.functions()?;
    let key = Key::new("library")
        .with(session.toolchain.identity)
        .with(&stub);
    let key = session.memo.with_files(key, &functions)?;
    let library = session.memo.cached(&key, None, || {
        // The libraries' functions are `linkonce`, so linking takes only those referred to.
        let source = session.scratch_file("c", stub.as_bytes())?;
        let mut args = strings(&["-target", TRIPLE, "-nogpulib", "-w", "-c", "-emit-llvm"]);
        args.extend(strings(&[
            "-Xclang",
            "-mcode-object-version=none",
            "-fno-ident",
        ]));
        args.extend(strings(&NO_PASSES));
        args.extend(wide_chars::flag(session));
        args.extend(link_modules(&functions));
        session.clang(&args, &[utf8(&source)?])
    })?;
    Ok(session.scratch_file("bc", &library.bytes)?)
}
