//! Guesses sizes and arguments for a kernel whose host program we do not run.

use amdgpu_object::signature::{ParamKind, Scalar, Signature};
use fastrand::Rng;

use crate::launch::{Argument, Launch};
use crate::program::Simulated;
use crate::report::Verdict;
use crate::values::{Number, fill, stride};

const BUFFER_BYTES: usize = 1 << 18;
/// OpenCL promises `constant` buffers of this size.
const CONSTANT_BYTES: usize = 64 << 10;
const LOCAL_BYTES: usize = 32 << 10;

/// One way to fill in a launch.
struct Style {
    /// Work-items in a group, as a power of two.
    group_bits: u32,
    /// Groups along each axis.
    groups: u64,
    /// Every integer argument; most are sizes. `None` gives them the grid's width.
    integer: Option<i128>,
    /// Integers in buffers, which are often indices, lie below this.
    index_limit: i128,
}

const fn style(group_bits: u32, groups: u64, integer: Option<i128>, index_limit: i128) -> Style {
    Style {
        group_bits,
        groups,
        integer,
        index_limit,
    }
}

const STYLES: [Style; 6] = [
    style(8, 2, None, 100),
    style(6, 2, None, 16),
    style(8, 1, Some(16), 8),
    style(6, 1, Some(2), 2),
    style(4, 1, Some(1), 16),
    style(0, 1, Some(4), 4),
];

/// Launches to try, the most demanding first.
pub fn launches<'a>(
    program: &Simulated,
    signature: &'a Signature,
) -> Result<impl Iterator<Item = Launch> + 'a, Verdict> {
    for param in &signature.params {
        if let ParamKind::Unsupported(kind) = &param.kind {
            return Err(Verdict::Skipped(format!(
                "it takes an argument of kind {kind}"
            )));
        }
    }
    let shape = (program.shape(&signature.name)).map_err(|error| Verdict::from(Err(error)))?;
    Ok(STYLES.iter().map(move |style| {
        let axes = shape.dimensions as u32;
        let bits = |axis| (style.group_bits + axes - 1 - axis) / axes;
        let workgroup = (shape.required_workgroup.clone())
            .unwrap_or_else(|| (0..axes).map(|axis| 1 << bits(axis)).collect());
        let grid: Vec<u64> = workgroup.iter().map(|size| size * style.groups).collect();
        Launch {
            kernel: signature.name.clone(),
            arguments: arguments(signature, &shape.constant, style, grid[0].into()),
            grid,
            workgroup: Some(workgroup),
            offset: None,
        }
    }))
}

fn arguments(
    signature: &Signature,
    constant: &[bool],
    style: &Style,
    width: i128,
) -> Vec<Argument> {
    let mut rng = Rng::with_seed(style.group_bits.into());
    let kinds = signature.params.iter().map(|param| &param.kind);
    let locals = kinds
        .clone()
        .filter(|kind| matches!(kind, ParamKind::Local { .. }));
    let local_bytes = LOCAL_BYTES / locals.count().next_power_of_two();
    let mut number = |scalar: Scalar, integer: Option<i128>| match scalar {
        Scalar::Bool => Number::Integer(rng.bool().into()),
        _ if scalar.is_integer() => {
            Number::Integer(integer.unwrap_or_else(|| rng.i128(0..style.index_limit)))
        }
        _ => Number::Float(0.25 + rng.f64()),
    };
    let argument = |(kind, constant): (&ParamKind, &bool)| match kind {
        ParamKind::Value(ty) => {
            let integer = style.integer.unwrap_or(width);
            Argument::Value(fill(ty, 1, |scalar| number(scalar, Some(integer))))
        }
        ParamKind::Global { pointee, .. } => {
            let bytes = if *constant {
                CONSTANT_BYTES
            } else {
                BUFFER_BYTES
            };
            let count = (bytes / stride(pointee)).max(1);
            Argument::Buffer(fill(pointee, count, |scalar| number(scalar, None)))
        }
        ParamKind::Local { .. } => Argument::Local(local_bytes),
        _ => Argument::Null,
    };
    kinds.zip(constant).map(argument).collect()
}
