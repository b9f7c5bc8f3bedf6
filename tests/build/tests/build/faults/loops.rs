//! Loops that the lanes leave at different times.

use super::{Program, Setting, for_each_setting};

const LANES: u32 = 8;

/// Runs the kernel `k{number}` on `LANES` words of 0 and then `shared`.
fn wrong(
    program: &Program,
    number: usize,
    shared: u32,
    right: impl Fn(u32) -> u32,
) -> Option<String> {
    let mut data = [0; LANES as usize + 1];
    data[LANES as usize] = shared;
    let run = program.run(&format!("k{number}"), [LANES; 2], &mut data);
    let is_right = run.is_ok() && (0..LANES).all(|id| data[id as usize] == right(id));
    (!is_right).then(|| format!("k{number}: {run:?} {data:?}"))
}

/// A module with a kernel for each body, in which `%id` and `%shared` are set, and `%result` is
/// stored. The first block is `%start`.
fn program(setting: &Setting, bodies: &[String]) -> Program {
    let mut text = "target triple = \"amdgcn-amd-amdhsa\"
        declare i32 @llvm.amdgcn.workitem.id.x()\n"
        .to_owned();
    for (number, body) in bodies.iter().enumerate() {
        text += &format!(
            "define amdgpu_kernel void @k{number}(ptr addrspace(1) %p) {{
            start:
              %id = call i32 @llvm.amdgcn.workitem.id.x()
              %last = getelementptr i32, ptr addrspace(1) %p, i32 {LANES}
              %constant = addrspacecast ptr addrspace(1) %last to ptr addrspace(4)
              %shared = load i32, ptr addrspace(4) %constant
              {body}
              %place = getelementptr i32, ptr addrspace(1) %p, i32 %id
              store i32 %result, ptr addrspace(1) %place
              ret void
            }}\n"
        );
    }
    Program::new(setting, "k.ll", &text)
}

/// Each lane makes as many rounds as its ID says. `%sum` comes from a vector whose other elements
/// differ between lanes, and is `6 * shared + round`. `keep` makes `%kept` of it in the loop, and
/// `recover` makes `%recovered` of that afterwards.
fn kept_through(keep: &str, recover: &str) -> String {
    format!(
        "br label %loop
        loop:
          %round = phi i32 [ 0, %start ], [ %next, %loop ]
          %own = phi i32 [ %id, %start ], [ %sum, %loop ]
          %owns = insertelement <4 x i32> poison, i32 %own, i32 0
          %both = insertelement <4 x i32> %owns, i32 %shared, i32 1
          %mixed = shufflevector <4 x i32> %both, <4 x i32> poison, <4 x i32> <i32 0, i32 1, i32 0, i32 1>
          %scaled = shl <4 x i32> %mixed, <i32 3, i32 1, i32 4, i32 2>
          %twice = extractelement <4 x i32> %scaled, i32 1
          %four_times = extractelement <4 x i32> %scaled, i32 3
          %six_times = xor i32 %twice, %four_times
          %sum = xor i32 %six_times, %round
          {keep}
          %next = add i32 %round, 1
          %is_done = icmp eq i32 %round, %id
          br i1 %is_done, label %after, label %loop
        after:
          {recover}
          %result = add i32 %recovered, %id"
    )
}

#[test]
fn a_lane_keeps_the_shared_element_of_its_last_round() {
    let ways = [
        ("", "%recovered = add i32 %sum, 0"),
        (
            "%kept = trunc i32 %sum to i16
            call void asm sideeffect \"\", \"v\"(i16 %kept)",
            "%recovered = zext i16 %kept to i32",
        ),
        (
            "%wide = zext i32 %sum to i64
            %kept = mul i64 %wide, 4294967297
            call void asm sideeffect \"\", \"v\"(i64 %kept)",
            "%high = lshr i64 %kept, 32
            %recovered = trunc i64 %high to i32",
        ),
        (
            "%kept = getelementptr i8, ptr addrspace(3) null, i32 %sum
            call void asm sideeffect \"\", \"v\"(ptr addrspace(3) %kept)",
            "%recovered = call i32 asm \"\", \"=v,0\"(ptr addrspace(3) %kept)",
        ),
        (
            "%kept = call { i32, i32 } asm sideeffect \"\", \"=v,=v,0,1\"(i32 0, i32 %sum)",
            "%recovered = extractvalue { i32, i32 } %kept, 1",
        ),
    ];
    let ways = ways.map(|(keep, recover)| kept_through(keep, recover));
    for_each_setting(&["gfx90a"], |setting| {
        let program = program(setting, &ways);
        let check = |number| wrong(&program, number, 64, |id| 6 * 64 + id + id);
        (0..ways.len()).filter_map(check).collect()
    });
}

#[test]
fn all_lanes_run_what_follows_a_loop() {
    let body = "br label %loop
        loop:
          %round = phi i32 [ 0, %start ], [ %next, %loop ]
          %next = add i32 %round, 1
          %is_done = icmp eq i32 %round, %id
          br i1 %is_done, label %after, label %loop
        after:
          %own = mul i32 %id, 1000
          %is_one = icmp eq i32 %shared, 1
          %is_two = icmp eq i32 %shared, 2
          %first = select i1 %is_one, i32 10, i32 20
          %second = select i1 %is_two, i32 30, i32 %first
          %third = select i1 %is_one, i32 40, i32 %second
          %result = add i32 %own, %third";
    for_each_setting(&["gfx90c"], |setting| {
        let program = program(setting, &[body.to_owned()]);
        Vec::from_iter(wrong(&program, 0, 2, |id| 1000 * id + 30))
    });
}

#[test]
fn a_condition_joined_with_itself_is_that_condition() {
    // The faulty pass runs only where the lanes have parted.
    let body = "%is_first = icmp eq i32 %id, 0
        br i1 %is_first, label %first, label %all
        first:
        call void asm sideeffect \"\", \"\"()
        br label %all
        all:
        %is_small = icmp ult i32 %shared, 5
        %both = and i1 %is_small, %is_small
        %result = select i1 %both, i32 %shared, i32 77";
    for_each_setting(&["gfx90c"], |setting| {
        let program = program(setting, &[body.to_owned()]);
        Vec::from_iter(wrong(&program, 0, 9, |_| 77))
    });
}
