//! The hidden arguments that a launcher fills in.

use super::kernels::ArgMetadata;

/// A hidden argument for which zero will not do. The number in some is the axis, 0 to 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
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
    /// Four fields of 16 bits: how many axes the grid has, and a full work-group's size along each.
    AxesAndGroupSize,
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
    /// The buffer for calls to the host, or the heap that grows through them. See [`Hostcall`](crate::Hostcall).
    HostService,
}

impl ArgMetadata {
    /// Whether this is a hidden argument that neither has a known value nor may be left as zero.
    pub fn is_unknown_hidden(&self) -> bool {
        const ZERO: [&str; 4] = [
            "hidden_none",
            "hidden_default_queue",
            "hidden_completion_action",
            "hidden_multigrid_sync_arg",
        ];
        self.is_hidden() && self.hidden().is_none() && !ZERO.contains(&self.value_kind.as_str())
    }

    /// Which hidden argument this is, if it needs a value.
    pub fn hidden(&self) -> Option<Hidden> {
        let name = self.value_kind.strip_prefix("hidden_")?;
        let axis = |letter| match letter {
            "x" => Some(0),
            "y" => Some(1),
            "z" => Some(2),
            _ => None,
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
            ("hostcall_buffer" | "heap_v1", _) => Hidden::HostService,
            _ => return None,
        })
    }
}
