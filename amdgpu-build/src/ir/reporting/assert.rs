//! The code of a failed assertion: fill in the report, and end the wave.
//!
//! It is inlined, because a call would cost the whole kernel registers. It is not marked as never
//! returning, because the back end would then run it after all that the wave's other lanes do, and
//! those may wait for the lane that failed.

use amdgpu_object::internal::reporting::{ASSERT_VARIABLE, ReportWord};

use super::{TRAP, launcher_variable, load_address, pointer};
use crate::ir::module::Module;

/// The function that takes the place of a trap.
pub(super) const ABORT: &str = "__amdgpu_abort";
const FAIL: &str = "__amdgpu_fail";
const ATTRIBUTES: &str = "alwaysinline convergent nounwind";
const COUNTER: &str = "llvm.amdgcn.s.getpc";

/// Ends the wave, unless it has no active lane. A barrier waits only for the waves that are left,
/// and `s_sleep 0`, which does nothing, tells the simulator that this one leaves on purpose.
const END_WAVE: &str = r"s_cbranch_execz 2\0As_sleep 0\0As_endpgm";

const IDS: [(ReportWord, &str); 6] = [
    (ReportWord::GroupX, "llvm.amdgcn.workgroup.id.x"),
    (ReportWord::GroupY, "llvm.amdgcn.workgroup.id.y"),
    (ReportWord::GroupZ, "llvm.amdgcn.workgroup.id.z"),
    (ReportWord::ItemX, "llvm.amdgcn.workitem.id.x"),
    (ReportWord::ItemY, "llvm.amdgcn.workitem.id.y"),
    (ReportWord::ItemZ, "llvm.amdgcn.workitem.id.z"),
];

/// A function with the parameters of the C library's `__assert_fail`.
pub(super) fn assert_fail(name: &str) -> String {
    format!(
        "
define internal void @{name}(i8* %text, i8* %file, i32 %line, i8* %function) {ATTRIBUTES} {{
  call void @{FAIL}(i8* %text, i8* %file, i32 %line, i8* %function)
  ret void
}}
"
    )
}

/// A function that fails with no details.
pub(super) fn abort(name: &str) -> String {
    format!(
        "
define internal void @{name}() {ATTRIBUTES} {{
  call void @{FAIL}(i8* null, i8* null, i32 0, i8* null)
  ret void
}}
"
    )
}

/// [`ABORT`], and all that the functions above need.
///
/// The first work-item to fail is chosen in the variable's second word, since the report is in host
/// memory, where atomics may not work.
pub(super) fn definitions(module: &Module<'_>) -> String {
    let mut text = launcher_variable(ASSERT_VARIABLE, 0) + &abort(ABORT);
    let mut intrinsics = vec![("void", TRAP), ("i64", COUNTER)];
    intrinsics.extend(IDS.map(|(_, name)| ("i32", name)));
    for (result, name) in intrinsics {
        if !module.by_name.contains_key(name) {
            text += &format!("declare {result} @{name}()\n");
        }
    }
    let load = load_address(ASSERT_VARIABLE);
    let claim = pointer("claim", "i32", "%variable", 8);
    let failed = pointer("failed", "i32", "%address", offset(ReportWord::Failed));
    let complete = pointer("complete", "i32", "%address", offset(ReportWord::Complete));
    let details = details();
    text + &format!(
        "
define internal void @{FAIL}(i8* %text, i8* %file, i32 %line, i8* %function) {ATTRIBUTES} {{
  {load}
  %is_foreign = icmp eq i64 %address, 0
  br i1 %is_foreign, label %foreign, label %ours
foreign:
  call void @{TRAP}()
  unreachable
ours:
  {failed}
  store atomic i32 1, i32 addrspace(1)* %failed monotonic, align 4
  {claim}
  %earlier = atomicrmw xchg i32 addrspace(1)* %claim, i32 1 syncscope(\"agent\") monotonic
  %is_first = icmp eq i32 %earlier, 0
  br i1 %is_first, label %first, label %end
first:
  %counter = call i64 @{COUNTER}(){details}
  {complete}
  store atomic i32 1, i32 addrspace(1)* %complete release, align 4
  br label %end
end:
  call void asm sideeffect \"{END_WAVE}\", \"\"() convergent nounwind
  ret void
}}
"
    )
}

fn offset(word: ReportWord) -> u32 {
    4 * word as u32
}

/// The stores of the report's details. They are volatile so that they stay apart, and share
/// registers.
fn details() -> String {
    let values = [
        (ReportWord::Variable, "trunc i64 %variable to i32"),
        (ReportWord::Code, "trunc i64 %counter to i32"),
        (ReportWord::Line, "bitcast i32 %line to i32"),
        (ReportWord::Expression, "ptrtoint i8* %text to i32"),
        (ReportWord::File, "ptrtoint i8* %file to i32"),
        (ReportWord::Function, "ptrtoint i8* %function to i32"),
    ];
    let values = values.map(|(word, value)| (word, value.to_owned()));
    let ids = IDS.map(|(word, name)| (word, format!("call i32 @{name}()")));
    let mut text = String::new();
    for (word, value) in values.into_iter().chain(ids) {
        let place = pointer(&format!("{word:?}.at"), "i32", "%address", offset(word));
        text += &format!(
            "
  %{word:?} = {value}
  {place}
  store volatile i32 %{word:?}, i32 addrspace(1)* %{word:?}.at"
        );
    }
    text
}
