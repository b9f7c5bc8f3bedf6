//! What the metadata asks of whoever launches a kernel.

use std::borrow::Cow;

use rmpv::Value;

use crate::{ArgMetadata, CodeObject, CodeObjectVersion, KernelMetadata, Result};

/// A hidden argument that needs a value other than zero. The number in some is the axis, 0 to 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hidden {
    /// How many full work-groups there are.
    BlockCount(u8),
    /// The size of a full work-group.
    GroupSize(u8),
    /// The size of the last work-group if it is partial, or else 0.
    Remainder(u8),
    /// The global ID of the first work-item.
    GlobalOffset(u8),
    /// How many axes the grid has.
    GridDims,
    /// The address of a [`printf`](crate::printf) buffer.
    PrintfBuffer,
    /// Bytes of LDS beyond the fixed part.
    DynamicLdsSize,
    /// The upper half of flat addresses in scratch.
    PrivateBase,
    /// The upper half of flat addresses in LDS.
    SharedBase,
    /// The address of the queue.
    QueuePtr,
}

impl ArgMetadata {
    /// Which hidden argument this is, if it needs a value.
    pub fn hidden(&self) -> Option<Hidden> {
        let name = self.value_kind.strip_prefix("hidden_")?;
        let axis = |axis| {
            ["x", "y", "z"]
                .iter()
                .position(|&known| known == axis)
                .map(|index| index as u8)
        };
        Some(match (name, name.rsplit_once('_')?) {
            (_, ("block_count", last)) => Hidden::BlockCount(axis(last)?),
            (_, ("group_size", last)) => Hidden::GroupSize(axis(last)?),
            (_, ("remainder", last)) => Hidden::Remainder(axis(last)?),
            (_, ("global_offset", last)) => Hidden::GlobalOffset(axis(last)?),
            ("grid_dims", _) => Hidden::GridDims,
            ("printf_buffer", _) => Hidden::PrintfBuffer,
            ("dynamic_lds_size", _) => Hidden::DynamicLdsSize,
            ("private_base", _) => Hidden::PrivateBase,
            ("shared_base", _) => Hidden::SharedBase,
            ("queue_ptr", _) => Hidden::QueuePtr,
            _ => return None,
        })
    }

    /// Whether this is a `local` pointer, which holds an offset into LDS.
    pub fn is_local_pointer(&self) -> bool {
        self.value_kind == "dynamic_shared_pointer"
    }
}

impl KernelMetadata {
    /// Whether the launcher must add a stack to the fixed scratch size. In v4 the compiler has.
    pub fn needs_stack(&self, version: CodeObjectVersion) -> bool {
        self.uses_dynamic_stack && version >= CodeObjectVersion::V5
    }
}

impl<'a> CodeObject<'a> {
    /// Whether `kernel` calls the host, as HIP's `printf`, `assert` and `malloc` do.
    ///
    /// A kernel that the compiler did not analyse lists every hidden argument, needed or not. Its
    /// calls were not inlined either, so the symbols tell.
    pub fn needs_hostcall(&self, kernel: &KernelMetadata) -> bool {
        let lists = |kind| kernel.args.iter().any(|arg| arg.value_kind == kind);
        let analysed = !(lists("hidden_multigrid_sync_arg") && lists("hidden_completion_action"));
        lists("hidden_hostcall_buffer")
            && (analysed
                || self
                    .symbols()
                    .any(|symbol| symbol.name.starts_with("__ockl_hostcall")))
    }

    /// This object for a launcher that works through a runtime, yet prints, runs the init and fini
    /// kernels and fills the arguments that `is_own` picks by itself. The runtime sees no `printf`
    /// formats, only ordinary kernels, and those arguments as plain values. The code is unchanged.
    pub fn for_own_launcher(&self, is_own: impl Fn(&ArgMetadata) -> bool) -> Result<Cow<'a, [u8]>> {
        let metadata = self.metadata()?;
        let is_plain =
            |kernel: &KernelMetadata| kernel.is_normal() && !kernel.args.iter().any(&is_own);
        // Runtimes read only the first note.
        if metadata.printf.is_empty()
            && metadata.kernels.iter().all(is_plain)
            && self.metadata_notes()?.len() == 1
        {
            return Ok(self.bytes().into());
        }
        let mut document = self.metadata_document()?;
        remove(&mut document, &["amdhsa.printf"]);
        for (entry, kernel) in list(&mut document, "amdhsa.kernels")
            .iter_mut()
            .zip(&metadata.kernels)
        {
            remove(entry, &[".kind"]);
            for (entry, _) in list(entry, ".args")
                .iter_mut()
                .zip(&kernel.args)
                .filter(|(_, arg)| is_own(arg))
            {
                remove(entry, &[".value_kind", ".address_space", ".pointee_align"]);
                if let Value::Map(keys) = entry {
                    keys.push((".value_kind".into(), "by_value".into()));
                }
            }
        }
        self.with_metadata_document(&document).map(Cow::Owned)
    }
}

fn remove(map: &mut Value, keys: &[&str]) {
    if let Value::Map(entries) = map {
        entries.retain(|(key, _)| !key.as_str().is_some_and(|key| keys.contains(&key)));
    }
}

fn list<'v>(map: &'v mut Value, wanted: &str) -> &'v mut [Value] {
    let Value::Map(entries) = map else {
        return &mut [];
    };
    match entries
        .iter_mut()
        .find(|(key, _)| key.as_str() == Some(wanted))
    {
        Some((_, Value::Array(items))) => items,
        _ => &mut [],
    }
}
