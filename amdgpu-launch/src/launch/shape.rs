//! The shape of a launch, and its check against a kernel's limits.

use std::fmt;

use super::info::KernelInfo;
use crate::backend::dispatch::Geometry;
use crate::error::{Result, bail};

/// A size large enough to fill a compute unit's SIMDs, and small enough for groups to share one.
const DEFAULT_WORKGROUP: u32 = 256;
const MAX_WORKGROUP: i64 = 1024;
/// A row of a default work-group with more axes: one wave's worth of neighbouring addresses.
const DEFAULT_ROW: u32 = 64;

mod sealed {
    pub trait Axes {
        /// The values, `unused` for the other axes, and how many are in use.
        fn axes(self, unused: i64) -> ([i64; 3], u8);
    }
}

/// A size or a position: an integer, or an array or a tuple of up to three.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a size in work-items",
    note = "write `n`, `[w, h]` or `[w, h, d]`, with `usize`, `u64`, `u32` or `i32`"
)]
pub trait Extent: sealed::Axes {}

macro_rules! extents {
    (@tuple $tuple:ty as $array:ty) => {
        impl Extent for $tuple {}
        impl sealed::Axes for $tuple {
            #[inline]
            fn axes(self, unused: i64) -> ([i64; 3], u8) {
                <$array>::from(self).axes(unused)
            }
        }
    };
    ($($integer:ty),*) => {$(
        impl Extent for $integer {}
        impl sealed::Axes for $integer {
            #[inline]
            fn axes(self, unused: i64) -> ([i64; 3], u8) {
                [self].axes(unused)
            }
        }
        extents!(@arrays $integer: 1 2 3);
        extents!(@tuple ($integer, $integer) as [$integer; 2]);
        extents!(@tuple ($integer, $integer, $integer) as [$integer; 3]);
    )*};
    (@arrays $integer:ty: $($len:literal)*) => {$(
        impl Extent for [$integer; $len] {}
        impl sealed::Axes for [$integer; $len] {
            #[inline]
            fn axes(self, unused: i64) -> ([i64; 3], u8) {
                let mut axes = [unused; 3];
                for (axis, value) in axes.iter_mut().zip(self) {
                    *axis = i64::try_from(value as i128).unwrap_or(i64::MAX);
                }
                (axes, $len)
            }
        }
    )*};
}

extents!(usize, u64, u32, i32);

/// What the user asked for, not yet checked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub size: [i64; 3],
    pub dimensions: u8,
    pub workgroup: Option<[i64; 3]>,
    /// `None` for an offset of zero.
    pub offset: Option<[i64; 3]>,
    pub dynamic_lds: usize,
    pub stack: Option<u32>,
}

/// Shows three sizes as `64x4x1`.
pub(crate) struct Sizes<T>(pub [T; 3]);

impl<T: fmt::Display> fmt::Display for Sizes<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = &self.0;
        write!(f, "{x}x{y}x{z}")
    }
}

impl Shape {
    #[inline]
    pub fn new(size: impl Extent) -> Self {
        let (size, dimensions) = size.axes(1);
        Self {
            size,
            dimensions,
            workgroup: None,
            offset: None,
            dynamic_lds: 0,
            stack: None,
        }
    }

    /// The shape with `blocks` full work-groups. What is out of range stays so, for
    /// [`resolve`](Self::resolve) to refuse.
    #[inline]
    pub fn of_blocks(blocks: impl Extent, threads: impl Extent) -> Self {
        let mut shape = Self::new(blocks);
        let (threads, dimensions) = threads.axes(1);
        for (size, threads) in shape.size.iter_mut().zip(threads) {
            *size = size.saturating_mul(threads.max(1));
        }
        shape.dimensions = shape.dimensions.max(dimensions);
        shape.workgroup = Some(threads);
        shape
    }

    /// Checks the shape for `kernel`. `None` if there is nothing to launch.
    // Inlined, because copying the result out costs a tenth of a launch.
    #[inline(always)]
    pub fn resolve(&self, kernel: &KernelInfo) -> Result<Option<Geometry>> {
        if self.size.iter().any(|&size| u32::try_from(size).is_err()) {
            bail!(
                InvalidArgument,
                "the grid is {} work-items, and each axis must be from 0 to {}",
                Sizes(self.size),
                u32::MAX
            );
        }
        let grid = self.size.map(|size| size as u32);
        if grid.contains(&0) {
            return Ok(None);
        }
        let workgroup = match (self.workgroup, kernel.required_workgroup) {
            (None, None) => default_workgroup(grid, kernel),
            (None, Some(required)) => checked_workgroup(required.map(i64::from), grid, kernel)?,
            (Some(chosen), _) => checked_workgroup(chosen, grid, kernel)?,
        };
        if grid[1].max(grid[2]) > kernel.max_groups_yz {
            check_group_counts(grid, workgroup, kernel)?;
        }
        // A required size may have more axes than the grid.
        let dimensions = self.dimensions.max(match workgroup {
            [_, 1, 1] => 1,
            [_, _, 1] => 2,
            _ => 3,
        });
        Ok(Some(Geometry {
            grid,
            workgroup,
            dimensions,
        }))
    }
}

#[cold]
fn check_group_counts(grid: [u32; 3], workgroup: [u32; 3], kernel: &KernelInfo) -> Result<()> {
    for (axis, name) in [(1, 'Y'), (2, 'Z')] {
        let groups = grid[axis].div_ceil(workgroup[axis]);
        if groups > kernel.max_groups_yz {
            bail!(
                InvalidArgument,
                "the grid {} has {groups} work-groups of {} along {name}, and this GPU counts at \
                 most {}; make the work-group longer there, or put the long axis first",
                Sizes(grid),
                Sizes(workgroup),
                kernel.max_groups_yz
            );
        }
    }
    Ok(())
}

#[inline]
fn checked_workgroup(chosen: [i64; 3], grid: [u32; 3], kernel: &KernelInfo) -> Result<[u32; 3]> {
    if let Some(required) = kernel.required_workgroup
        && required.map(i64::from) != chosen
    {
        bail!(
            InvalidArgument,
            "the work-group is {}, and the kernel requires {}; leave `.workgroup(…)` out to \
             get that",
            Sizes(chosen),
            Sizes(required)
        );
    }
    let total = chosen.into_iter().fold(1, i64::saturating_mul);
    if chosen.iter().any(|&size| size < 1) || total > kernel.max_workgroup.into() {
        let advice = match total {
            _ if chosen.iter().any(|&size| size < 1) => "make each axis at least 1".to_owned(),
            ..=MAX_WORKGROUP => format!(
                "to allow it, put `__attribute__((amdgpu_flat_work_group_size(1, {total})))` \
                 before the kernel"
            ),
            _ => format!("no AMD GPU takes over {MAX_WORKGROUP}"),
        };
        bail!(
            InvalidArgument,
            "the work-group is {}, which is {total} work-items, and the kernel takes 1 to {}; \
             {advice}",
            Sizes(chosen),
            kernel.max_workgroup
        );
    }
    let workgroup = chosen.map(|size| size as u32);
    if kernel.full_workgroups && (0..3).any(|axis| !grid[axis].is_multiple_of(workgroup[axis])) {
        bail!(
            InvalidArgument,
            "the grid {} is not a multiple of the work-group {}, and the kernel runs in full \
             work-groups only on this GPU; round the grid up and check bounds in the kernel, or \
             choose a work-group that divides it",
            Sizes(grid),
            Sizes(workgroup)
        );
    }
    // A required size is compiled in, so it stays.
    if kernel.required_workgroup.is_some() {
        return Ok(workgroup);
    }
    // HSA allows no group that is larger than its grid, and HIP shrinks one. The same work-items
    // run either way, and the hidden arguments have the size that was chosen.
    Ok(std::array::from_fn(|axis| workgroup[axis].min(grid[axis])))
}

#[inline]
fn default_workgroup(grid: [u32; 3], kernel: &KernelInfo) -> [u32; 3] {
    let fit = |axis: usize, most: u32| {
        let most = most.min(grid[axis]);
        if !kernel.full_workgroups {
            return most;
        }
        (1..=most)
            .rev()
            .find(|&size| grid[axis].is_multiple_of(size))
            .unwrap_or(1)
    };
    if let Some(hint) = kernel.workgroup_hint {
        return std::array::from_fn(|axis| fit(axis, hint[axis]));
    }
    let total = kernel.max_workgroup.min(DEFAULT_WORKGROUP);
    if grid[1] == 1 && grid[2] == 1 {
        return [fit(0, total), 1, 1];
    }
    let row = fit(0, total.min(DEFAULT_ROW));
    let y = fit(1, total / row);
    let z = fit(2, total / (row * y));
    [fit(0, total / (y * z)), y, z]
}
