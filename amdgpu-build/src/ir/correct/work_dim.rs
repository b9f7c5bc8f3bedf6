//! The built-ins that tell how a kernel was enqueued, in code object v4.
//!
//! The library reads the dispatch packet, which always has 3 axes under HIP, and never a group that
//! is larger than its grid. These first read a hidden argument that `amdgpu-launch` sets, and that
//! every other launcher of OpenCL kernels leaves zero.

use amdgpu_object::internal::SHAPE_FUNCTIONS;

use crate::ir::edits::Edits;
use crate::ir::module::Module;

/// The offset of `hidden_multigrid_sync_arg` among the hidden arguments of v4.
const OFFSET: u32 = 48;
/// The result, name and parameters of each function that ours may call.
const CALLEES: [[&str; 3]; 4] = [
    ["i8 addrspace(4)*", "llvm.amdgcn.implicitarg.ptr", ""],
    ["i32", "llvm.amdgcn.wavefrontsize", ""],
    ["i32", "__ockl_get_work_dim", ""],
    ["i64", "__ockl_get_enqueued_local_size", "i32"],
];

pub(super) fn correct<'a>(module: &Module<'a>, edits: &mut Edits<'a>) {
    // Clang 15 states the version only from v5.
    if module.flag("code_object_version").unwrap_or(400) != 400 {
        return;
    }
    let mut undeclared = CALLEES.to_vec();
    undeclared.retain(|[_, name, _]| !module.by_name.contains_key(name));
    let [axes, group_size, sub_groups] = SHAPE_FUNCTIONS;
    let definitions: [(_, _, _, fn() -> String); 3] = [
        ("i32", axes, "", axes_body),
        ("i64", group_size, "i32 %axis", group_size_body),
        ("i32", sub_groups, "", sub_groups_body),
    ];
    for (result, name, params, body) in definitions {
        let function = module.by_name.get(name).map(|at| &module.functions[*at]);
        let Some(function) = function.filter(|function| function.body.is_none()) else {
            continue;
        };
        // It is never inlined, because its symbol tells the launcher to set the argument. Every LLVM
        // reads typed pointers, and only the later ones read `ptr`.
        let mut text = format!(
            "define internal {result} @{name}({params}) {} noinline norecurse {{
  %hidden = call i8 addrspace(4)* @llvm.amdgcn.implicitarg.ptr()
  %place = getelementptr i8, i8 addrspace(4)* %hidden, i64 {OFFSET}
  %word = bitcast i8 addrspace(4)* %place to i64 addrspace(4)*
  %shape = load i64, i64 addrspace(4)* %word
  %is_unset = icmp eq i64 %shape, 0
{}
}}",
            function.suffix,
            body()
        );
        let is_called = |[_, name, _]: &mut [&str; 3]| text.contains(*name);
        let called: Vec<_> = undeclared.extract_if(.., is_called).collect();
        for [result, name, params] in called {
            text += &format!("\ndeclare {result} @{name}({params})");
        }
        edits.replace(function.line, text);
    }
}

fn axes_body() -> String {
    "  %field = trunc i64 %shape to i16
  %stated = zext i16 %field to i32
  %packet = call i32 @__ockl_get_work_dim()
  %axes = select i1 %is_unset, i32 %packet, i32 %stated
  ret i32 %axes"
        .to_owned()
}

fn group_size_body() -> String {
    size_along("%axis", "%size") + "  ret i64 %size"
}

fn sub_groups_body() -> String {
    let sizes = [("0", "%x"), ("1", "%y"), ("2", "%z")].map(|(axis, to)| size_along(axis, to));
    sizes.concat()
        + "  %area = mul i64 %x, %y
  %volume = mul i64 %area, %z
  %items = trunc i64 %volume to i32
  %last = sub i32 %items, 1
  %lanes = call i32 @llvm.amdgcn.wavefrontsize()
  %is_wide = icmp eq i32 %lanes, 64
  %shift = select i1 %is_wide, i32 6, i32 5
  %last_wave = lshr i32 %last, %shift
  %waves = add i32 %last_wave, 1
  ret i32 %waves"
}

/// The instructions that make the value `to` a full group's size along `axis`.
fn size_along(axis: &str, to: &str) -> String {
    format!(
        "  {to}.packet = call i64 @__ockl_get_enqueued_local_size(i32 {axis})
  {to}.axis = zext i32 {axis} to i64
  {to}.before = shl i64 {to}.axis, 4
  {to}.shift = add i64 {to}.before, 16
  {to}.field = lshr i64 %shape, {to}.shift
  {to}.stated = and i64 {to}.field, 65535
  {to}.is_no_axis = icmp ugt i32 {axis}, 2
  {to}.is_unknown = or i1 %is_unset, {to}.is_no_axis
  {to} = select i1 {to}.is_unknown, i64 {to}.packet, i64 {to}.stated
"
    )
}
