//! The size of `wchar_t` that the device libraries were built with.
//!
//! They never use the type, but LLVM links only modules that agree on it. AMD builds them with
//! `-fshort-wchar` on Windows.

use amdgpu_object::TRIPLE;

use super::diagnostics::JobResult;
use super::flags::{NO_PASSES, strings};
use super::session::Session;
use crate::cache::Product;
use crate::ir::{self, Module};
use crate::sys::files::utf8;

/// The flag that gives a module the libraries' size, if that is not clang's default.
pub(crate) fn flag(session: &Session) -> Option<String> {
    (size(session) == 2).then(|| "-fshort-wchar".to_owned())
}

/// The size in bytes.
pub(crate) fn size(session: &Session) -> u32 {
    // Libraries that cannot be read will say so when they are linked.
    let ask = || ask(session).ok().flatten().unwrap_or(4);
    *session.wide_char_size.get_or_init(ask)
}

fn ask(session: &Session) -> JobResult<Option<u32>> {
    let library = session.toolchain.device_libraries()?.smallest();
    let mut args = strings(&["-target", TRIPLE, "-nogpulib", "-w", "-S", "-emit-llvm"]);
    args.extend(strings(&NO_PASSES));
    let key = session.key("wide characters", &args);
    let key = session.memo.with_files(key, [&library])?;
    let product = session.memo.cached(&key, None, || {
        let text = ir::text(session.clang(&args, &["-xir", utf8(&library)?])?.bytes);
        JobResult::Ok(Product::of(&Module::parse(&text).flag("wchar_size")))
    })?;
    Ok(product.value()?)
}
