//! The faults of a declaration that do not depend on its kernel.

use syn::{Error, Type};

use crate::syntax::{Declaration, Param, Passing};

pub(super) fn errors(declaration: &Declaration) -> Vec<Error> {
    let is_safe = declaration.head.safe.is_some();
    let mut errors = Vec::new();
    for param in declaration.param_list() {
        if let Some(message) = fault(param, is_safe) {
            errors.push(Error::new_spanned(&param.ty, message));
        }
    }
    errors
}

fn fault(param: &Param, is_safe: bool) -> Option<&'static str> {
    let borrowed = matches!(param.passing, Passing::Borrowed { .. });
    let raw = matches!(param.passing, Passing::DevicePtr | Passing::Raw { .. });
    let message = if param.names_container {
        "declare this as a slice, `&[T]` or `&mut [T]`; callers can then pass a buffer, a range of \
         one, or a `Vec`"
    } else if param.nullable && !borrowed {
        "`Option` stands for a null pointer, so it must hold a slice or a reference"
    } else if param.derived.is_some() && borrowed {
        "only a value or a `Local` can be derived; remove the `= …`"
    } else if is_safe && raw {
        "a safe function cannot take a raw device pointer; use a slice, or remove `#[unsafe(safe)]`"
    } else if param.passing == Passing::Value && matches!(param.element, Type::Infer(_)) {
        "write this parameter's type, or leave out the whole list to infer it"
    } else {
        return None;
    };
    Some(message)
}
