//! What generated constants call to check types that the macro cannot see into.

use amdgpu_object::internal::{CLayout, Difference, Node, difference};
use amdgpu_object::signature::Layout;

/// A compile error's text, built in a constant.
pub type Message = Difference<4096>;

/// The error to show if the Rust type `host` is not the device's type.
pub const fn type_error(
    host: &Layout,
    device: &[Node<'_>],
    before: &str,
    after: &str,
) -> Option<Message> {
    match difference(host, device) {
        Some(how) => Some(Message::new().text(before).text(how.as_str()).text(after)),
        None => None,
    }
}

/// The error to show if arguments of these sizes and alignments do not take `wanted` bytes.
pub const fn size_error(
    args: &[(u64, u64)],
    wanted: u32,
    before: &str,
    after: &str,
) -> Option<Message> {
    let mut layout = CLayout::new();
    let mut index = 0;
    while index < args.len() {
        layout.place(args[index].0, args[index].1);
        index += 1;
    }
    if layout.fills(wanted) {
        return None;
    }
    Some(Message::new().text(before).number(layout.end()).text(after))
}

/// The error to show if arguments of these sizes and alignments do not fall at `offsets`.
pub const fn offset_error(args: &[(u64, u64)], offsets: &[u32]) -> Option<Message> {
    let mut layout = CLayout::new();
    let mut index = 0;
    while index < args.len() {
        let found = layout.place(args[index].0, args[index].1);
        let wanted = offsets[index] as u64;
        index += 1;
        if found != wanted {
            let start = Message::new().text("argument ").number(index as u64);
            let start = start.text(" belongs at offset ").number(wanted);
            let start = start
                .text(", but the kernel's assembly would get it at ")
                .number(found);
            return Some(start.text("; declare a type with the device's alignment"));
        }
    }
    None
}
