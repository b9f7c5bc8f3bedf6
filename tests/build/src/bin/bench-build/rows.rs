//! The rows of the table.

use crate::sides::{Sides, Time, Work};

pub fn heading() {
    println!(
        "{:60} {:>10} {:>10} {:>8} {:>8}",
        "", "clang", "ours", "wall", "CPU"
    );
}

pub fn row(case: &str, baseline: Time, ours: Time, note: &str) {
    let (wall, cpu) = (baseline.wall / ours.wall, baseline.cpu / ours.cpu);
    println!(
        "{case:60} {:8.3} s {:8.3} s {wall:7.2}x {cpu:7.2}x  {note}",
        baseline.wall, ours.wall
    );
}

/// The rows for an empty cache and for a full one. Gives our time for the first.
pub fn cold_and_warm(sides: &Sides, what: &str, work: &Work, goal: &str) -> Time {
    let (count, targets) = (work.programs.len(), work.targets.len());
    if count == 0 {
        println!("no {what} that plain clang builds");
        std::process::exit(1);
    }
    let baseline = sides.baseline(work);
    let cold = sides.cold(work).time;
    let case = format!("{count} {what}, {targets} targets, empty cache");
    row(&case, baseline, cold, &format!("goal {goal}"));

    let runs = (0..3).map(|_| sides.ours(work, None));
    let warm = runs.min_by(|a, b| a.time.wall.total_cmp(&b.time.wall));
    let warm = warm.expect("three runs");
    let processes = if warm.started_processes { "a" } else { "no" };
    let note = format!("goal 100x or 50 ms; {processes} process started");
    row("  warm, with no output folder", baseline, warm.time, &note);
    cold
}
