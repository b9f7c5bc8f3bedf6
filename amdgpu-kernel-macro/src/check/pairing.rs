//! Which declared parameter stands for which of the kernel's, so that one mistake is one error.

use amdgpu_object::internal::{Difference, difference, nodes, same_name};
use amdgpu_object::signature::{self as device, Layout, LinkedStructs, ParamKind, Scalar};
use syn::ext::IdentExt;

use crate::syntax::{Param, Passing, primitive};

/// A declared parameter, the index of one of the kernel's, or both.
pub(super) enum Pair<'a> {
    Both(&'a Param, usize),
    /// The two are in the same place, but the declared name is that of another place.
    Swapped(&'a Param, usize),
    Extra(&'a Param),
    Missing(usize),
}

/// Pairs parameters in order. Where the counts differ, names and kinds show which to pass over.
pub(super) fn pair_up<'a>(declared: &'a [Param], real: &[device::Param]) -> Vec<Pair<'a>> {
    let homes: Vec<_> = declared.iter().map(|param| namesake(param, real)).collect();
    let mut pairs = Vec::new();
    let mut place = 0;
    let mut index = 0;
    while let Some(param) = declared.get(place) {
        let declared_left = declared.len() - place;
        let real_left = real.len() - index;
        let fits = || match homes[place] {
            Some(home) => home == index,
            None => !homes.contains(&Some(index)) && could_be(param, &real[index]),
        };
        if real_left == declared_left || (real_left > 0 && fits()) {
            if declared.len() == real.len() && is_swapped(&homes, place) {
                pairs.push(Pair::Swapped(param, index));
            } else {
                pairs.push(Pair::Both(param, index));
            }
            place += 1;
            index += 1;
        } else if real_left > declared_left {
            pairs.push(Pair::Missing(index));
            index += 1;
        } else {
            pairs.push(Pair::Extra(param));
            place += 1;
        }
    }
    pairs.extend((index..real.len()).map(Pair::Missing));
    pairs
}

/// The device type to compare a parameter's element with, if the two are passed the same way.
pub(super) fn element_type<'a>(param: &Param, real: &'a device::Param) -> Option<&'a device::Type> {
    use Passing::{Borrowed, DevicePtr, Local, Raw, Value};
    match (param.passing, &real.kind) {
        (Value, ParamKind::Value(ty))
        | (Local, ParamKind::Local { pointee: ty })
        | (Borrowed { .. } | DevicePtr | Raw { .. }, ParamKind::Global { pointee: ty, .. }) => {
            Some(ty)
        }
        _ => None,
    }
}

/// How a Rust primitive differs from a device type. No struct behind a pointer bears on that.
pub(super) fn scalar_difference(host: Scalar, device: &device::Type) -> Option<Difference> {
    difference(&Layout::scalar(host), &nodes(device, &LinkedStructs::new()))
}

fn could_be(param: &Param, real: &device::Param) -> bool {
    match (element_type(param, real), primitive(param.compared())) {
        (Some(ty), Some(scalar)) => scalar_difference(scalar, ty).is_none(),
        (Some(_), None) => true,
        (None, _) => false,
    }
}

/// The index of the kernel's parameter that has this one's name.
fn namesake(param: &Param, real: &[device::Param]) -> Option<usize> {
    let name = param.name.unraw().to_string();
    let names = || real.iter().map(|real| real.name.as_deref());
    let exact = names().position(|real| real == Some(&name));
    exact.or_else(|| names().position(|real| real.is_some_and(|real| same_name(real, &name))))
}

/// Whether following names from place `start` to the places that they belong in leads back to it.
fn is_swapped(homes: &[Option<usize>], start: usize) -> bool {
    let walk = std::iter::successors(homes[start], |&place| homes[place]);
    homes[start] != Some(start) && walk.take(homes.len()).any(|place| place == start)
}
