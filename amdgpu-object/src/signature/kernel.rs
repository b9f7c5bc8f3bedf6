//! A kernel's parameters.

use super::c_layout::OPAQUE_ARG_NAME;
use super::types::{LinkedStructs, Type};
use crate::metadata::{ArgMetadata, KernelMetadata};

/// A kernel's explicit parameters on one target.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signature {
    /// The name in the metadata.
    pub name: String,
    /// The C++ name with no parameter list, such as `math::scale<float>`, if `name` is mangled.
    pub source_name: Option<String>,
    /// The parameters, in order.
    pub params: Vec<Param>,
    /// For assembly that does not describe its arguments: how many bytes it takes. `params` is
    /// then empty, and callers lay their arguments out as C lays out a struct.
    pub opaque: Option<u32>,
    /// Whether the code assumes that every work-group is full. Code object v4 cannot say so itself.
    pub uniform_workgroups: bool,
    /// The structs that the parameters reach through stored pointers.
    pub linked: LinkedStructs,
}

/// One parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Param {
    /// Its name in the source, if known.
    pub name: Option<String>,
    /// Its place among the argument bytes.
    pub offset: u32,
    /// Its size there.
    pub size: u32,
    /// How it is passed, and its type.
    pub kind: ParamKind,
    /// The alignment of what it points to, where that is more than the type's.
    pub pointee_align: Option<u64>,
}

/// How a parameter is passed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParamKind {
    /// By value.
    Value(Type),
    /// A pointer to global or constant memory.
    Global {
        /// What it points to.
        pointee: Type,
        /// Whether the kernel writes there.
        access: Access,
    },
    /// A pointer to local memory, whose size the caller chooses.
    Local {
        /// What it points to.
        pointee: Type,
    },
    /// An `image`, `sampler`, `pipe` or `queue`.
    Unsupported(String),
}

impl ParamKind {
    /// The type of the value, or of what the pointer points to.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Self::Value(ty) | Self::Global { pointee: ty, .. } | Self::Local { pointee: ty } => {
                Some(ty)
            }
            Self::Unsupported(_) => None,
        }
    }
}

/// What a kernel does through a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// It never writes.
    ReadOnly,
    /// The object does not say, so the caller decides.
    Unknown,
    /// It may write.
    Written,
}

impl Signature {
    /// The kernel with this symbol and these parameters.
    pub fn new(name: impl Into<String>, params: Vec<Param>) -> Self {
        Self {
            name: name.into(),
            source_name: None,
            params,
            opaque: None,
            uniform_workgroups: false,
            linked: LinkedStructs::new(),
        }
    }

    /// As much of the signature as metadata tells: kinds, sizes, and built-in types by name.
    pub fn from_metadata(kernel: &KernelMetadata) -> Self {
        let args: Vec<_> = kernel.explicit_args().collect();
        let (params, opaque) = match args[..] {
            [arg] if arg.name.as_deref() == Some(OPAQUE_ARG_NAME) => (Vec::new(), Some(arg.size)),
            _ => (args.into_iter().map(Param::from_metadata).collect(), None),
        };
        Self {
            opaque,
            uniform_workgroups: kernel.uniform_work_group_size == Some(1),
            ..Self::new(&kernel.name, params)
        }
    }

    /// The name as the kernel's author wrote it.
    pub fn display_name(&self) -> &str {
        self.source_name.as_deref().unwrap_or(&self.name)
    }
}

impl Param {
    /// The parameter that takes `size` of the argument bytes, from `offset` on.
    pub fn new(name: Option<String>, offset: u32, size: u32, kind: ParamKind) -> Self {
        Self {
            name,
            offset,
            size,
            kind,
            pointee_align: None,
        }
    }

    /// As much of a parameter as its metadata tells.
    pub fn from_metadata(arg: &ArgMetadata) -> Self {
        let type_name = arg.type_name.as_deref().unwrap_or_default();
        let pointee = || {
            let name = type_name.strip_suffix('*').unwrap_or_default();
            Type::from_c_name(name).unwrap_or(Type::Unknown)
        };
        let kind = match arg.value_kind.as_str() {
            "by_value" => {
                let size = arg.size.into();
                let known = Type::from_c_name(type_name).filter(|ty| ty.size() == size);
                ParamKind::Value(known.unwrap_or(Type::Opaque {
                    name: type_name.to_owned(),
                    size,
                }))
            }
            "global_buffer" => {
                let constant = arg.address_space.as_deref() == Some("constant");
                let access = match arg.actual_access.as_deref() {
                    Some("read_only") => Access::ReadOnly,
                    Some(_) => Access::Written,
                    None if constant => Access::ReadOnly,
                    None => Access::Unknown,
                };
                ParamKind::Global {
                    pointee: pointee(),
                    access,
                }
            }
            "dynamic_shared_pointer" => ParamKind::Local { pointee: pointee() },
            other => ParamKind::Unsupported(other.to_owned()),
        };
        Self {
            name: arg.name.clone(),
            offset: arg.offset,
            size: arg.size,
            kind,
            pointee_align: None,
        }
    }
}

/// Shows the kernel as OpenCL C would declare it, with typedefs resolved.
impl std::fmt::Display for Signature {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let params: Vec<_> = match self.opaque {
            Some(size) => vec![format!("/* {size} bytes */")],
            None => self.params.iter().map(Param::to_string).collect(),
        };
        write!(
            f,
            "kernel void {}({})",
            self.display_name(),
            params.join(", ")
        )
    }
}

impl std::fmt::Display for Param {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.kind {
            ParamKind::Value(ty) => write!(f, "{ty}"),
            ParamKind::Global { pointee, .. } => write!(f, "global {pointee}*"),
            ParamKind::Local { pointee } => write!(f, "local {pointee}*"),
            ParamKind::Unsupported(kind) => f.write_str(kind),
        }?;
        match &self.name {
            Some(name) => write!(f, " {name}"),
            None => Ok(()),
        }
    }
}
