//! The arguments that a source lists with `.set KERNEL.argN.KIND, BYTES`.
//!
//! AMD's OpenCL runtime sets only the arguments that the metadata lists, each at its listed size,
//! and no code tells a pointer from a number.

use std::collections::BTreeMap;

use amdgpu_object::internal::CLayout;

use super::legacy::metadata::Arg;

/// The arguments of `kernel`, laid out as a C struct, from an object's symbols and their values.
pub(super) fn listed(kernel: &str, symbols: &BTreeMap<&str, u64>) -> Result<Vec<Arg>, String> {
    let prefix = format!("{kernel}.arg");
    let mut found = Vec::new();
    let following = symbols.range(prefix.as_str()..);
    for (name, &bytes) in following.take_while(|(name, _)| name.starts_with(&prefix)) {
        if let Some((index, kind)) = name[prefix.len()..].split_once('.')
            && let Ok(index) = index.parse::<usize>()
        {
            found.push((index, name, kind, bytes));
        }
    }
    found.sort_unstable();

    let mut layout = CLayout::new();
    let mut args = Vec::new();
    for (index, name, kind, bytes) in found {
        if index != args.len() {
            return Err(format!(
                "expected `{prefix}{}`, found `{name}`; list each argument once, from 0 on",
                args.len()
            ));
        }
        let is_scalar = bytes.is_power_of_two() && bytes <= 128;
        let (kind, address_space, (size, align)) = match kind {
            "value" if is_scalar => ("by_value", None, (bytes, bytes)),
            "global" if bytes == 8 => ("global_buffer", Some("global"), CLayout::GLOBAL_POINTER),
            "local" if bytes == 4 => (
                "dynamic_shared_pointer",
                Some("local"),
                CLayout::LOCAL_POINTER,
            ),
            _ => {
                return Err(format!(
                    "`{name}` is {bytes}; an argument is `global, 8`, `local, 4`, or `value` with a \
                     power of two up to 128. Describe any other in `.amdgpu_metadata`"
                ));
            }
        };
        args.push(Arg {
            name: None,
            type_name: None,
            offset: layout.place(size, align) as u32,
            size: size as u32,
            kind,
            address_space,
            // The elements are not known, and no access to local memory is wider.
            pointee_align: (address_space == Some("local")).then_some(16),
            is_const: false,
        });
    }
    Ok(args)
}
