//! Runs the current test again in other processes, since a runtime is chosen once for each.

use std::cell::Cell;
use std::process::{self, Command};
use std::time::Duration;
use std::{env, thread};

use super::{Machine, Rocm};

/// Tells a child which call of [`on_each`], and which of its machines, it is to run.
const SELECTED: &str = "TEST_SUPPORT_MACHINE";
/// Proves that the child reached the end of the body: a filter that matches nothing also exits with 0.
const FINISHED: &str = "[finished on this machine]";
const HANG: Duration = Duration::from_secs(300);

thread_local!(static CALLS: Cell<u32> = const { Cell::new(0) });

/// Runs `body` once for each machine, each time in a new process that repeats the current `#[test]`.
///
/// The test's code outside `body` runs in every one of those processes too. If releases are
/// [chosen](Rocm::chosen), the machines with others are left out.
///
/// # Panics
/// With the output of every process that failed, or hung for five minutes.
pub fn on_each(machines: impl IntoIterator<Item = Machine>, body: impl FnOnce(&Machine)) {
    let call = CALLS.replace(CALLS.get() + 1);
    let mut machines = (0..)
        .map(|index| format!("{call}.{index}"))
        .zip(machines)
        .peekable();
    assert!(machines.peek().is_some(), "no machine to run on");
    let chosen = Rocm::chosen().unwrap_or(Rocm::ALL.into());
    let mut machines = machines.filter(|(_, machine)| {
        let release = machine.runtime.rocm();
        release.is_none_or(|rocm| chosen.contains(&rocm))
    });

    if let Ok(selected) = env::var(SELECTED) {
        if let Some((_, machine)) = machines.find(|(key, _)| *key == selected) {
            thread::spawn(|| {
                thread::sleep(HANG);
                eprintln!("still running after {HANG:?}");
                process::abort();
            });
            body(&machine);
            println!("{FINISHED}");
        }
        return;
    }

    let failures: Vec<String> = machines
        .filter_map(|(key, machine)| run_child(&key, &machine).err())
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn run_child(key: &str, machine: &Machine) -> Result<(), String> {
    let thread = thread::current();
    let test = thread.name().expect("call this on the test's own thread");
    let mut command = Command::new(env::current_exe().expect("the test has a path"));
    command
        .args([test, "--exact", "--nocapture", "--include-ignored"])
        .env(SELECTED, key);
    let output = machine.apply(&mut command).output();
    let output = output.expect("the test can start itself");
    let stdout = String::from_utf8_lossy(&output.stdout);
    if output.status.success() && stdout.contains(FINISHED) {
        return Ok(());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    Err(format!(
        "==== {test} failed on {machine} ({})\n{stdout}{stderr}",
        output.status
    ))
}
