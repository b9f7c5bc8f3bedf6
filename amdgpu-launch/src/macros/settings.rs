//! A grid's optional settings, as a declared function's conditions meet them.

use crate::error::{Result, bail};
use crate::handles::grid::Grid;
use crate::launch::kernel::in_kernel;
use crate::launch::pack::default_stack;
use crate::launch::shape::Shape;
use crate::module::embedded::EmbeddedKernel;

/// Which settings the conditions of a safe function read.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each is the `Grid` method of the same name")]
pub struct Seen {
    pub offset: bool,
    pub workgroup: bool,
    pub dynamic_lds: bool,
    pub stack: bool,
}

impl EmbeddedKernel {
    /// Refuses a setting that changes the launch, and that the safe function `name` does not read.
    /// Its author's promise cannot have allowed for that. Gives the grid to launch.
    #[inline]
    pub fn refuse_unseen<'a>(&self, grid: Grid<'a>, name: &str, seen: Seen) -> Result<Grid<'a>> {
        let shape = &grid.shape;
        let has_unseen = (shape.offset.is_some() && !seen.offset)
            || (shape.workgroup.is_some() && !seen.workgroup)
            || (shape.dynamic_lds != 0 && !seen.dynamic_lds)
            || (shape.stack.is_some() && !seen.stack);
        if has_unseen {
            self.refuse_changes(grid, name, seen)
        } else {
            Ok(grid)
        }
    }

    #[cold]
    fn refuse_changes<'a>(&self, mut grid: Grid<'a>, name: &str, seen: Seen) -> Result<Grid<'a>> {
        let kernel = self.loaded(grid.stream)?;
        let shape = &grid.shape;
        let workgroup = |shape: &Shape| {
            let geometry = shape.resolve(&kernel.info).ok()??;
            Some(geometry.workgroup)
        };
        let mut plain = *shape;
        plain.workgroup = None;
        // An empty grid runs nothing, and the launch has its own words for one that is invalid.
        let Some(chosen) = workgroup(shape) else {
            return Ok(grid);
        };
        let is_small = |stack| kernel.info.dynamic_stack && stack < default_stack(kernel);
        let is_valid = |offset: [i64; 3]| offset.iter().all(|&start| start >= 0);
        let (setter, getter) = if !seen.offset && shape.offset.is_some_and(is_valid) {
            ("offset", "global_offset")
        } else if !seen.workgroup && workgroup(&plain) != Some(chosen) {
            ("workgroup", "workgroup_size")
        } else if !seen.dynamic_lds && shape.dynamic_lds != 0 {
            ("dynamic_lds", "dynamic_lds_bytes")
        } else if !seen.stack && shape.stack.is_some_and(is_small) {
            ("stack", "stack_bytes")
        } else {
            // A group that is larger than the grid runs as the default one does, but the kernel
            // could still ask for its size.
            if !seen.workgroup {
                grid.shape = plain;
            }
            return Ok(grid);
        };
        bail!(
            InvalidArgument,
            "kernel `{name}` is declared safe, and its conditions do not cover this grid's \
             `.{setter}(…)`; leave that out, or give the declaration a condition on \
             `grid.{getter}()`"
        );
    }

    /// `grid` with the work-group, the axes and the stack that this kernel will really get.
    #[inline]
    pub fn with_defaults<'a>(&self, mut grid: Grid<'a>) -> Result<Grid<'a>> {
        let kernel = self.loaded(grid.stream)?;
        let shape = &mut grid.shape;
        let geometry = shape
            .resolve(&kernel.info)
            .map_err(|cause| in_kernel(&kernel.info.name, cause))?;
        if let Some(geometry) = geometry {
            shape
                .workgroup
                .get_or_insert(geometry.workgroup.map(i64::from));
            shape.dimensions = geometry.dimensions;
        } else if shape.workgroup.is_none() {
            let size = kernel.info.required_workgroup.unwrap_or([1; 3]);
            shape.workgroup = Some(size.map(i64::from));
        }
        shape.stack.get_or_insert_with(|| default_stack(kernel));
        Ok(grid)
    }
}
