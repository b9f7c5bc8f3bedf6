//! The MessagePack metadata of code objects v4 to v6.

use serde::Deserialize;

use crate::target::CodeObjectVersion;

/// What a code object says about its kernels.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Metadata {
    /// The kernels.
    #[serde(rename = "amdhsa.kernels")]
    pub kernels: Vec<KernelMetadata>,
    /// OpenCL `printf` formats, each as `id:count:size…:format`.
    #[serde(rename = "amdhsa.printf")]
    pub printf: Vec<String>,
}

/// One kernel's arguments, limits and resources. Each field is the key of the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct KernelMetadata {
    /// The kernel's name, mangled if it is C++.
    #[serde(rename = ".name")]
    pub name: String,
    /// The symbol of its descriptor, usually `name.kd`.
    #[serde(rename = ".symbol")]
    pub symbol: String,
    /// `init` or `fini` for a kernel that runs at load or unload.
    #[serde(rename = ".kind")]
    pub kind: Option<String>,
    /// The source language, such as `OpenCL C`.
    #[serde(rename = ".language")]
    pub language: Option<String>,
    /// Explicit arguments, then hidden ones.
    #[serde(rename = ".args")]
    pub args: Vec<ArgMetadata>,
    /// Bytes of arguments, hidden ones included.
    #[serde(rename = ".kernarg_segment_size")]
    pub kernarg_segment_size: u32,
    /// The alignment that the arguments need.
    #[serde(rename = ".kernarg_segment_align")]
    pub kernarg_segment_align: u32,
    /// Bytes of statically allocated LDS.
    #[serde(rename = ".group_segment_fixed_size")]
    pub group_segment_fixed_size: u32,
    /// Bytes of scratch for each work-item.
    #[serde(rename = ".private_segment_fixed_size")]
    pub private_segment_fixed_size: u32,
    /// Whether the stack can outgrow the fixed scratch size. Dependable from v5.
    #[serde(rename = ".uses_dynamic_stack")]
    pub uses_dynamic_stack: bool,
    /// Lanes in a wave.
    #[serde(rename = ".wavefront_size")]
    pub wavefront_size: u32,
    /// The most work-items that a group may have.
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_flat_workgroup_size: u32,
    /// The only group shape allowed. All zeros means none.
    #[serde(rename = ".reqd_workgroup_size")]
    pub reqd_workgroup_size: Option<[u32; 3]>,
    /// The group shape that the author suggests.
    #[serde(rename = ".workgroup_size_hint")]
    pub workgroup_size_hint: Option<[u32; 3]>,
    /// 1 if the code assumes that every group is full. Absent before v5.
    #[serde(rename = ".uniform_work_group_size")]
    pub uniform_work_group_size: Option<u32>,
    /// The work-groups along each axis of a cluster, if the kernel states them.
    #[serde(rename = ".cluster_dims")]
    pub cluster_dims: Option<[u32; 3]>,
    /// For a block that `enqueue_kernel` launches, the variable through which kernels name it.
    #[serde(rename = ".device_enqueue_symbol")]
    pub device_enqueue_symbol: Option<String>,
    /// Scalar registers.
    #[serde(rename = ".sgpr_count")]
    pub sgpr_count: u32,
    /// Vector registers.
    #[serde(rename = ".vgpr_count")]
    pub vgpr_count: u32,
    /// Accumulation registers.
    #[serde(rename = ".agpr_count")]
    pub agpr_count: u32,
    /// Scalar register spills.
    #[serde(rename = ".sgpr_spill_count")]
    pub sgpr_spill_count: u32,
    /// Vector register spills.
    #[serde(rename = ".vgpr_spill_count")]
    pub vgpr_spill_count: u32,
}

/// One argument. Each field is the key of the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ArgMetadata {
    /// The name in the source.
    #[serde(rename = ".name")]
    pub name: Option<String>,
    /// The type as the source spells it.
    #[serde(rename = ".type_name")]
    pub type_name: Option<String>,
    /// Its place among the argument bytes.
    #[serde(rename = ".offset")]
    pub offset: u32,
    /// Its size in bytes.
    #[serde(rename = ".size")]
    pub size: u32,
    /// `by_value`, `global_buffer`, `dynamic_shared_pointer`, `image`, `hidden_block_count_x`, …
    #[serde(rename = ".value_kind")]
    pub value_kind: String,
    /// `global`, `constant`, `local` or `generic`, for a pointer.
    #[serde(rename = ".address_space")]
    pub address_space: Option<String>,
    /// The alignment of what a `local` pointer points to.
    #[serde(rename = ".pointee_align")]
    pub pointee_align: Option<u32>,
    /// `read_only`, `write_only` or `read_write`, where the compiler proved it.
    #[serde(rename = ".actual_access")]
    pub actual_access: Option<String>,
    /// Whether the source says `const`. The kernel may still cast that away.
    #[serde(rename = ".is_const")]
    pub is_const: bool,
}

impl Metadata {
    /// The kernel called `name`.
    pub fn kernel(&self, name: &str) -> Option<&KernelMetadata> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }
}

impl KernelMetadata {
    /// Whether users launch this kernel, unlike the `init` and `fini` ones.
    pub fn is_normal(&self) -> bool {
        !matches!(self.kind.as_deref(), Some("init" | "fini"))
    }

    /// Whether the launcher must add a stack to the fixed scratch size. In v4 the compiler has.
    pub fn needs_stack(&self, version: CodeObjectVersion) -> bool {
        self.uses_dynamic_stack && version >= CodeObjectVersion::V5
    }

    /// Whether the compiler may not have followed its calls. Without optimisation, or with an
    /// indirect call, a kernel lists every hidden argument, of which this one has hardly any use.
    pub(crate) fn has_unknown_calls(&self) -> bool {
        let mut args = self.args.iter();
        args.any(|arg| arg.value_kind == "hidden_multigrid_sync_arg")
    }

    /// The arguments that the caller supplies.
    pub fn explicit_args(&self) -> impl Iterator<Item = &ArgMetadata> {
        self.args.iter().filter(|arg| !arg.is_hidden())
    }
}

impl ArgMetadata {
    /// Whether the runtime supplies this argument.
    pub fn is_hidden(&self) -> bool {
        self.value_kind.starts_with("hidden_")
    }
}
