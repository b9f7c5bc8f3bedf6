//! What a code object asks of whoever launches a kernel.

use rmpv::Value;

use super::code_object::CodeObject;
use super::loadable::MANAGED_SUFFIX;
use crate::error::Result;
use crate::metadata::{ArgMetadata, Hidden, KernelMetadata};
use crate::target::CodeObjectVersion;

/// Whether a kernel calls the host, as HIP's `malloc` does, and its `printf` and `assert` in an
/// object from another build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hostcall {
    /// It does not, though it may list the arguments for that.
    No,
    /// The compiler did not follow its calls, and the object has such code.
    Maybe,
    /// The compiler found that it can.
    Yes,
}

/// The symbols of OpenCL's `get_work_dim`, `get_enqueued_local_size` and
/// `get_enqueued_num_sub_groups`. Linking may add a suffix to a file's own copy.
pub const SHAPE_FUNCTIONS: [&str; 3] = [
    "_Z12get_work_dimv",
    "_Z23get_enqueued_local_sizej",
    "_Z27get_enqueued_num_sub_groupsv",
];

impl CodeObject<'_> {
    /// Which hidden argument `arg` is to this object's code, if it needs a value.
    ///
    /// Code object v4 has a launch's shape only in the dispatch packet, where HIP always puts 3
    /// axes and no group is larger than its grid. So the build gives it built-ins that first look
    /// in an argument that OpenCL never uses.
    pub fn hidden(&self, arg: &ArgMetadata) -> Option<Hidden> {
        let holds_shape = arg.value_kind == "hidden_multigrid_sync_arg"
            && self.version() == CodeObjectVersion::V4
            && SHAPE_FUNCTIONS
                .iter()
                .any(|name| self.has_symbol_like(name));
        if holds_shape {
            Some(Hidden::AxesAndGroupSize)
        } else {
            arg.hidden()
        }
    }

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
        if !kernel.has_unknown_calls() {
            return Hostcall::Yes;
        }
        if USERS.iter().any(|user| self.has_symbol_like(user)) {
            return Hostcall::Maybe;
        }
        Hostcall::No
    }

    /// Whether `name` is a `__managed__` variable, which is a pointer that only HIP's loader fills.
    pub fn is_managed(&self, name: &str) -> bool {
        self.managed_variables()
            .any(|managed| managed == name.trim_end_matches(MANAGED_SUFFIX))
    }

    /// The names of the `__managed__` variables.
    pub fn managed_variables(&self) -> impl Iterator<Item = &str> {
        self.symbols()
            .filter_map(|symbol| symbol.name.strip_suffix(MANAGED_SUFFIX))
    }

    /// This object for a launcher that works through a runtime, yet prints, runs the init and fini
    /// kernels and packs the arguments that `is_own` picks by itself. The runtime sees no `printf`
    /// formats, only ordinary kernels, and each run of those arguments as one plain value, which it
    /// copies with its padding. The code is unchanged.
    ///
    /// The metadata is written anew from what was understood of it, because HIP does not check the
    /// types of what it reads.
    pub fn for_own_launcher(
        &self,
        is_own: impl Fn(&KernelMetadata, &ArgMetadata) -> bool,
    ) -> Result<Vec<u8>> {
        let kernels = self.metadata()?.kernels;
        let kernels = kernels
            .iter()
            .map(|kernel| plain_kernel(kernel, |arg| is_own(kernel, arg)));
        let minor = if self.version() == CodeObjectVersion::V4 {
            1
        } else {
            2
        };
        self.with_metadata_document(&map([
            ("amdhsa.version", [1, minor].into_iter().collect()),
            ("amdhsa.kernels", kernels.collect()),
        ]))
    }
}

/// What a runtime needs to know to dispatch a kernel.
fn plain_kernel(kernel: &KernelMetadata, is_own: impl Fn(&ArgMetadata) -> bool) -> Value {
    let mut sorted: Vec<_> = kernel.args.iter().collect();
    sorted.sort_by_key(|arg| arg.offset);
    let mut args = Vec::new();
    let mut segment_size = kernel.kernarg_segment_size;
    for run in sorted.chunk_by(|a, b| is_own(a) && is_own(b)) {
        let first = run[0];
        let ends = run.iter().map(|arg| arg.offset.saturating_add(arg.size));
        let end = ends.max().unwrap_or_default();
        let kind = if is_own(first) {
            "by_value"
        } else {
            &first.value_kind
        };
        segment_size = segment_size.max(end);
        args.push(map([
            (".offset", first.offset.into()),
            (".size", (end - first.offset).into()),
            (".value_kind", kind.into()),
        ]));
    }
    // HIP refuses the whole object if one kernel states no limit.
    let max_workgroup = match kernel.max_flat_workgroup_size {
        0 => 1024,
        stated => stated,
    };
    let required_workgroup = kernel.reqd_workgroup_size.filter(|size| !size.contains(&0));
    map([
        (".name", kernel.name.as_str().into()),
        (".symbol", kernel.symbol.as_str().into()),
        (".args", Value::Array(args)),
        (".kernarg_segment_size", segment_size.into()),
        (
            ".kernarg_segment_align",
            kernel.kernarg_segment_align.into(),
        ),
        (
            ".group_segment_fixed_size",
            kernel.group_segment_fixed_size.into(),
        ),
        (
            ".private_segment_fixed_size",
            kernel.private_segment_fixed_size.into(),
        ),
        (".wavefront_size", kernel.wavefront_size.into()),
        (".sgpr_count", kernel.sgpr_count.into()),
        (".vgpr_count", kernel.vgpr_count.into()),
        (".max_flat_workgroup_size", max_workgroup.into()),
        // Zeros mean that no size is required.
        (
            ".reqd_workgroup_size",
            required_workgroup.unwrap_or_default().into_iter().collect(),
        ),
    ])
}

fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Map(entries.map(|(key, value)| (key.into(), value)).into())
}
