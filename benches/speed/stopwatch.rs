//! Wall time, CPU time, and the memory of a process with all its descendants.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const SAMPLING_PERIOD: Duration = Duration::from_millis(25);

/// Runs a command and returns its standard output. A failure ends the benchmark.
pub fn run(command: &mut Command) -> String {
    let output = command.output().expect("the program starts");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// The CPU time of this thread, which other work on the machine does not add to.
pub fn processor_seconds() -> f64 {
    let statistics = fs::read_to_string("/proc/thread-self/schedstat").expect("Linux has this file");
    statistics.split(' ').next().and_then(|it| it.parse::<f64>().ok()).expect("it starts with nanoseconds") / 1e9
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub struct Cost {
    pub seconds: f64,
    /// The peak resident memory of the process tree. A library counts for each process that maps it.
    pub mebibytes: f64,
}

pub fn cost(command: &mut Command) -> Cost {
    let (start, mut peak) = (Instant::now(), 0);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("the program starts");
    let process = child.id().to_string();
    let seconds = std::thread::scope(|scope| {
        let waiter = scope.spawn(|| (child.wait().expect("it was started"), start.elapsed()));
        while !waiter.is_finished() {
            peak = peak.max(resident_kibibytes(&process));
            std::thread::sleep(SAMPLING_PERIOD);
        }
        let (status, elapsed) = waiter.join().expect("it only waits");
        assert!(status.success(), "{command:?} ended with {status}");
        elapsed.as_secs_f64()
    });
    Cost { seconds, mebibytes: peak as f64 / 1024.0 }
}

fn resident_kibibytes(process: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let own = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse().ok());
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    own.unwrap_or(0) + children.split_whitespace().map(resident_kibibytes).sum::<u64>()
}
