//! One recorded operation, and its holds on memory and code.

use std::ops::Range;
use std::sync::{Arc, Weak};

use amdgpu_object::signature::Type;

use crate::backend::dispatch::Dispatch;
use crate::backend::raw::{Queued, RawKernel};
use crate::error::Result;
use crate::launch::arg::{Arg, ArgKind};
use crate::launch::command::Command;
use crate::launch::kernel::{LoadedKernel, in_kernel};
use crate::memory::allocation::Access;
use crate::memory::allocator::Allocator;
use crate::memory::kernels::{Kernels, PIECE, Which};
use crate::memory::lane::Lane;
use crate::memory::owned::Owned;
use crate::memory::transfer::Transfers;
use crate::module::loaded::LoadedModule;

/// A graph's one hold on a block, which its nodes share.
pub(crate) type Hold = Arc<Owned<Arc<Allocator>>>;

/// A temporary that a new recording may take over. It is empty in a turn that has none to give.
pub(crate) type Spare = Weak<Owned<Arc<Allocator>>>;

pub(super) struct Node {
    pub work: Work,
    pub touches: Vec<Touch>,
    pub reach: Reach,
}

pub(super) enum Work {
    Launch {
        command: Command<Arc<LoadedKernel>>,
        /// `None` for an embedded module, which lives as long as the device.
        _module: Option<Arc<LoadedModule>>,
    },
    /// A fill of the first touch with a pattern, or else a copy to it from the second.
    Transfer {
        pattern: Option<[u8; PIECE]>,
        kernel: Which,
        dispatch: Dispatch,
    },
}

/// A read or a write of some bytes.
#[derive(Clone)]
pub(super) struct Touch {
    pub hold: Hold,
    pub bytes: Range<usize>,
    pub writes: bool,
}

/// What an operation may touch besides its arguments.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Nothing,
    /// Anything, if the program has raw pointers: any bytes that a kernel reads could be one.
    Exposed,
    Anything,
}

impl Touch {
    #[inline]
    pub fn access(&self) -> Access<'_> {
        Access {
            span: self.hold.block().span(self.bytes.clone()),
            writes: self.writes,
        }
    }

    pub fn addresses(&self) -> Range<u64> {
        let start = self.access().span.start().address;
        start..start + self.bytes.len() as u64
    }
}

impl Reach {
    pub fn of_launch(kernel: &LoadedKernel, args: &[Arg<'_>]) -> Self {
        let is_pointer = |arg: &Arg<'_>| matches!(arg.kind, ArgKind::Address(1..));
        let params = kernel.signature.params.iter();
        let mut types = params.filter_map(|param| param.kind.element());
        if kernel.uses_variables
            || kernel.printing.is_some()
            || args.iter().any(is_pointer)
            || types.any(holds_pointer)
        {
            Self::Anything
        } else {
            Self::Exposed
        }
    }
}

fn holds_pointer(ty: &Type) -> bool {
    match ty {
        Type::Array { element, .. } => holds_pointer(element),
        Type::Struct(members) | Type::Overlay(members) => {
            members.fields.iter().any(|field| holds_pointer(&field.ty))
        }
        _ => matches!(ty, Type::Pointer(_)),
    }
}

impl Node {
    /// Whether the two have the same place in any order.
    pub fn touches_as(&self, other: &Self) -> bool {
        let key = |touch: &Touch| {
            (
                Arc::as_ptr(touch.hold.block()),
                touch.bytes.clone(),
                touch.writes,
            )
        };
        self.reach == other.reach
            && self
                .touches
                .iter()
                .map(key)
                .eq(other.touches.iter().map(key))
    }

    pub fn dispatch(&self) -> &Dispatch {
        match &self.work {
            Work::Launch { command, .. } => command.dispatch(),
            Work::Transfer { dispatch, .. } => dispatch,
        }
    }

    #[inline]
    pub fn kernel<'a>(&'a self, kernels: Option<&'a Kernels>) -> &'a RawKernel {
        match &self.work {
            Work::Launch { command, .. } => &command.kernel().raw,
            Work::Transfer { kernel, .. } => kernels
                .expect("they are loaded for a transfer")
                .get(*kernel),
        }
    }

    #[inline]
    pub fn queued<'a>(&'a self, kernels: Option<&'a Kernels>, waits: bool) -> Queued<'a> {
        Queued {
            kernel: self.kernel(kernels),
            dispatch: self.dispatch(),
            waits,
        }
    }

    /// Submits it as an ordinary call would.
    ///
    /// # Safety
    /// The lane is of its device, and a launch is sound to run.
    pub unsafe fn submit(&mut self, lane: &Lane) -> Result<()> {
        let span = |index: usize| self.touches[index].access().span;
        match &mut self.work {
            Work::Launch { command, .. } => {
                let accesses = self.touches.iter().map(Touch::access);
                // SAFETY: the node holds the module and the memory; the rest is the caller's promise.
                let submitted = unsafe { command.submit(&lane.timeline, accesses) };
                submitted.map_err(|cause| in_kernel(&command.kernel().info.name, cause))
            }
            Work::Transfer { pattern: None, .. } => lane.copy(span(0), span(1)),
            Work::Transfer {
                pattern: Some(pattern),
                ..
            } => {
                // A length that is no multiple of a piece is one of the pattern's own period.
                let period = 1 << span(0).len.trailing_zeros().min(PIECE.ilog2());
                lane.fill(span(0), &pattern[..period])
            }
        }
    }
}
