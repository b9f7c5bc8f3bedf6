//! The code of `printf`: a record in the launcher's buffer for the format and for each argument.
//!
//! Clang calls `begin`, and then an `append` for each, which it gives the previous call's result.
//! The lower half of that is the place of the message's latest record, and the upper half counts
//! its records. The last result is `printf`'s: the number of arguments, as in CUDA, or -1 if there
//! is no buffer or no room.

use amdgpu_object::internal::reporting::PRINTF_VARIABLE;
use amdgpu_object::printf::{
    HEADER_BYTES, PIECE_ID, PIECE_IS_LAST, PIECE_IS_TEXT, PIECE_LENGTH_SHIFT,
};

use super::{launcher_variable, load_address, pointer};
use crate::ir::module::{Function, Module};

pub(super) const BEGIN: &str = "__ockl_printf_begin";
const VALUES: &str = "__ockl_printf_append_args";
const TEXT: &str = "__ockl_printf_append_string_n";
/// The library's functions that [`definitions`] replace.
pub(super) const REPLACED: [&str; 3] = [BEGIN, VALUES, TEXT];

const START: &str = "__amdgpu_printf_start";
const RECORD: &str = "__amdgpu_printf_record";
/// The bytes of a record before its contents.
const PREFIX: u32 = 12;
/// More than any buffer holds, and too little to make its counter wrap.
const TOO_LONG: u32 = 1 << 23;
const MOST_VALUES: usize = 7;

pub(super) fn definitions(module: &Module<'_>) -> String {
    [
        launcher_variable(PRINTF_VARIABLE, calls_through_pointers(module).into()),
        entry_points(),
        record(),
        start(),
    ]
    .concat()
}

fn calls_through_pointers(module: &Module<'_>) -> bool {
    let instructions = module.functions.iter().flat_map(Function::instructions);
    let mut calls = instructions.filter(|instruction| instruction.is_call());
    calls.any(|call| call.call().is_none() && !call.text.contains(" asm "))
}

/// These are inlined so that their names, which mean calls to the host, are gone. Clang passes
/// [`VALUES`] one value, so the rest of it is optimised away.
fn entry_points() -> String {
    let mut params = String::new();
    let mut calls = String::new();
    for n in 0..MOST_VALUES {
        let next = n + 1;
        params += &format!("i64 %value{n}, ");
        calls += &format!(
            "
at{n}:
  %ends{n} = icmp ule i32 %count, {next}
  %last{n} = select i1 %ends{n}, i32 %last, i32 0
  %so_far{next} = call i64 @{RECORD}(i64 %so_far{n}, i32 %last{n}, i32 0, i8* null, i64 %value{n})
  br i1 %ends{n}, label %done{n}, label %at{next}
done{n}:
  ret i64 %so_far{next}"
        );
    }
    format!(
        "
define internal i64 @{BEGIN}(i64 %version) alwaysinline nounwind {{
  ret i64 0
}}

define internal i64 @{TEXT}(i64 %so_far, i8* %text, i64 %len, i32 %last) alwaysinline nounwind {{
  %result = call i64 @{RECORD}(i64 %so_far, i32 %last, i32 {PIECE_IS_TEXT}, i8* %text, i64 %len)
  ret i64 %result
}}

define internal i64 @{VALUES}(i64 %so_far0, i32 %count, {params}i32 %last) alwaysinline nounwind {{
  br label %at0{calls}
at{MOST_VALUES}:
  ret i64 -1
}}
"
    )
}

/// The function that writes one record: `%number` bytes of `%text`, or else `%number` itself.
fn record() -> String {
    let contents = pointer("contents", "i64", "%record", PREFIX);
    let to = pointer("to", "i8", "%contents.n", "%index");
    format!(
        "
define internal i64 @{RECORD}(i64 %so_far, i32 %last, i32 %kind, i8* %text, i64 %number) \
noinline nounwind {{
  %is_text = icmp ne i32 %kind, 0
  %is_long = icmp ugt i64 %number, {TOO_LONG}
  %text_len = select i1 %is_long, i64 {TOO_LONG}, i64 %number
  %len = select i1 %is_text, i64 %text_len, i64 8
  %is_last = icmp ne i32 %last, 0
  %end = select i1 %is_last, i32 {PIECE_IS_LAST}, i32 0
  %flags = or i32 %kind, %end
  %started = call {{ i64, i64 }} @{START}(i64 %so_far, i32 %flags, i64 %len)
  %record = extractvalue {{ i64, i64 }} %started, 0
  {contents}
  %is_lost = icmp eq i64 %record, 0
  br i1 %is_lost, label %lost, label %fill
lost:
  ret i64 -1
fill:
  br i1 %is_text, label %test, label %value
value:
  store i64 %number, i64 addrspace(1)* %contents, align 4
  br label %done
test:
  %index = phi i64 [ 0, %fill ], [ %next, %copy ]
  %has_more = icmp ult i64 %index, %len
  br i1 %has_more, label %copy, label %done
copy:
  %from = getelementptr i8, i8* %text, i64 %index
  %byte = load i8, i8* %from
  {to}
  store volatile i8 %byte, i8 addrspace(1)* %to
  %next = add i64 %index, 1
  br label %test
done:
  %place = extractvalue {{ i64, i64 }} %started, 1
  %arguments = lshr i64 %so_far, 32
  %records = add i64 %arguments, 1
  %upper = shl i64 %records, 32
  %message = or i64 %upper, %place
  %result = select i1 %is_last, i64 %arguments, i64 %message
  ret i64 %result
}}
"
    )
}

/// The function that takes room for a record and writes its prefix. It gives the record's address,
/// or 0, and its place. A full buffer's counter is left alone, so that it cannot wrap.
fn start() -> String {
    let load = load_address(PRINTF_VARIABLE);
    let used = pointer("used.at", "i32", "%address", 0);
    let capacity = pointer("capacity.at", "i32", "%address", 4);
    let id = pointer("id.at", "i32", "%record", 0);
    let previous = pointer("previous.at", "i32", "%record", 4);
    let flags = pointer("flags.at", "i32", "%record", 8);
    format!(
        "
define internal {{ i64, i64 }} @{START}(i64 %so_far, i32 %flags, i64 %len) alwaysinline nounwind {{
  {load}
  %is_foreign = icmp eq i64 %address, 0
  br i1 %is_foreign, label %lost, label %look
look:
  {used}
  {capacity}
  %capacity = load i32, i32 addrspace(1)* %capacity.at
  %used = load atomic i32, i32 addrspace(1)* %used.at syncscope(\"agent\") monotonic, align 4
  %is_full = icmp ugt i32 %used, %capacity
  br i1 %is_full, label %lost, label %take
take:
  %short = trunc i64 %len to i32
  %unaligned = add i32 %short, {padded}
  %size = and i32 %unaligned, -4
  %first = atomicrmw add i32 addrspace(1)* %used.at, i32 %size syncscope(\"agent\") monotonic
  %room = sub i32 %capacity, %first
  %starts_inside = icmp ule i32 %first, %capacity
  %ends_inside = icmp ule i32 %size, %room
  %fits = and i1 %starts_inside, %ends_inside
  br i1 %fits, label %write, label %lost
write:
  %offset = zext i32 %first to i64
  %records = add i64 %address, {HEADER_BYTES}
  %record = add i64 %records, %offset
  {id}
  store i32 {PIECE_ID}, i32 addrspace(1)* %id.at
  %previous = trunc i64 %so_far to i32
  {previous}
  store i32 %previous, i32 addrspace(1)* %previous.at
  %shifted = shl i32 %short, {PIECE_LENGTH_SHIFT}
  %word = or i32 %shifted, %flags
  {flags}
  store i32 %word, i32 addrspace(1)* %flags.at
  %place = add i64 %offset, 1
  %half = insertvalue {{ i64, i64 }} zeroinitializer, i64 %record, 0
  %both = insertvalue {{ i64, i64 }} %half, i64 %place, 1
  ret {{ i64, i64 }} %both
lost:
  ret {{ i64, i64 }} zeroinitializer
}}
",
        padded = PREFIX + 3,
    )
}
