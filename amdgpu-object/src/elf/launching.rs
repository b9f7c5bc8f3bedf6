//! What a code object asks of whoever launches a kernel.

use rmpv::Value;

use super::code_object::CodeObject;
use crate::error::Result;
use crate::metadata::{ArgMetadata, Hidden, KernelMetadata};

/// Whether a kernel calls the host, as HIP's `printf`, `assert` and `malloc` do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hostcall {
    /// It does not, though it may list the arguments for that.
    No,
    /// The compiler did not follow its calls, and the object has such code.
    Maybe,
    /// The compiler found that it can.
    Yes,
}

impl CodeObject<'_> {
    /// Whether `kernel` calls the host.
    pub fn hostcall(&self, kernel: &KernelMetadata) -> Hostcall {
        const USERS: [&str; 4] = [
            "__ockl_hostcall",
            "__ockl_printf",
            "__ockl_fprintf",
            "__ockl_dm_",
        ];
        let args = &kernel.args;
        if !args
            .iter()
            .any(|arg| arg.hidden() == Some(Hidden::HostService))
        {
            return Hostcall::No;
        }
        // Without optimisation, or with an indirect call, a kernel lists every hidden argument.
        if !args
            .iter()
            .any(|arg| arg.value_kind == "hidden_multigrid_sync_arg")
        {
            return Hostcall::Yes;
        }
        for symbol in self.symbols() {
            if USERS.iter().any(|user| symbol.name.starts_with(user)) {
                return Hostcall::Maybe;
            }
        }
        Hostcall::No
    }

    /// Whether `name` is a `__managed__` variable, which is a pointer that only HIP's loader fills.
    pub fn is_managed(&self, name: &str) -> bool {
        self.managed_variables()
            .any(|managed| managed == name.trim_end_matches(".managed"))
    }

    /// The names of the `__managed__` variables.
    pub fn managed_variables(&self) -> impl Iterator<Item = &str> {
        self.symbols()
            .filter_map(|symbol| symbol.name.strip_suffix(".managed"))
    }

    /// This object for a launcher that works through a runtime, yet prints, runs the init and fini
    /// kernels and packs the arguments that `is_own` picks by itself. The runtime sees no `printf`
    /// formats, only ordinary kernels, and each run of those arguments as one plain value, which it
    /// copies with its padding. The code is unchanged.
    pub fn for_own_launcher(
        &self,
        is_own: impl Fn(&KernelMetadata, &ArgMetadata) -> bool,
    ) -> Result<Vec<u8>> {
        let kernels = self.metadata()?.kernels;
        let mut document = self.metadata_document()?;
        remove(&mut document, "amdhsa.printf");
        let entries = list(&mut document, "amdhsa.kernels").into_iter().flatten();
        for (entry, kernel) in entries.zip(&kernels) {
            let is_own = |arg| is_own(kernel, arg);
            remove(entry, ".kind");
            let Some(entries) = list(entry, ".args") else {
                continue;
            };
            let mut args: Vec<_> = kernel.args.iter().zip(std::mem::take(entries)).collect();
            args.sort_by_key(|(arg, _)| arg.offset);
            for run in args.chunk_by(|(a, _), (b, _)| is_own(a) && is_own(b)) {
                let (first, entry) = &run[0];
                let ends = run
                    .iter()
                    .map(|(arg, _)| u64::from(arg.offset) + u64::from(arg.size));
                let size = ends.max().unwrap_or_default() - u64::from(first.offset);
                entries.push(if is_own(first) {
                    plain_value(first.offset, size)
                } else {
                    entry.clone()
                });
            }
        }
        self.with_metadata_document(&document)
    }
}

fn plain_value(offset: u32, size: u64) -> Value {
    Value::Map(vec![
        (".offset".into(), offset.into()),
        (".size".into(), size.into()),
        (".value_kind".into(), "by_value".into()),
    ])
}

fn remove(map: &mut Value, unwanted: &str) {
    if let Value::Map(entries) = map {
        entries.retain(|(key, _)| key.as_str() != Some(unwanted));
    }
}

fn list<'v>(map: &'v mut Value, wanted: &str) -> Option<&'v mut Vec<Value>> {
    let Value::Map(entries) = map else {
        return None;
    };
    match entries
        .iter_mut()
        .find(|(key, _)| key.as_str() == Some(wanted))
    {
        Some((_, Value::Array(items))) => Some(items),
        _ => None,
    }
}
