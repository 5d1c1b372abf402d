//! This machine's cores and memory, within the limits of this process's affinity mask and its control groups.

use std::fs;
use std::num::NonZero;
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::thread::{CpuSet, sched_getaffinity};
use sysinfo::System;

use crate::units::Bytes;

type Recent<T> = Mutex<Option<(Instant, T)>>;

/// The limits may change while a program runs, but reading them takes several files, and a small call asks many times.
fn recent<T: Copy>(known: &Recent<T>, find: impl FnOnce() -> T) -> T {
    let mut known = known.lock();
    let fresh = known.filter(|(found_at, _)| found_at.elapsed() < Duration::from_secs(1));
    known.insert(fresh.unwrap_or_else(|| (Instant::now(), find()))).1
}

pub fn threads() -> usize {
    static KNOWN: Recent<usize> = Mutex::new(None);
    recent(&KNOWN, || std::thread::available_parallelism().map_or(1, NonZero::get))
}

pub fn cores() -> Vec<usize> {
    let allowed = |mask: CpuSet| (0..CpuSet::MAX_CPU).filter(|core| mask.is_set(*core)).collect();
    sched_getaffinity(None).map_or_else(|_| (0..threads()).collect(), allowed)
}

pub fn memory() -> Bytes {
    static KNOWN: Recent<Bytes> = Mutex::new(None);
    recent(&KNOWN, find_memory)
}

fn find_memory() -> Bytes {
    let mut system = System::new();
    system.refresh_memory();
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    Bytes(group_limit(Path::new("/sys/fs/cgroup"), &groups).min(system.total_memory()))
}

/// The least limit of the process's group and those above it: Slurm, for one, limits a job and not each task.
fn group_limit(root: &Path, groups: &str) -> u64 {
    let hierarchies = groups.lines().filter_map(|line| match line.split_once(':')?.1.split_once(':')? {
        ("", group) => Some(("", group, "memory.max")),
        ("memory", group) => Some(("memory", group, "memory.limit_in_bytes")),
        _ => None,
    });
    let files = hierarchies.flat_map(|(mount, group, name)| {
        Path::new(group.trim_start_matches('/')).ancestors().map(move |group| root.join(mount).join(group).join(name))
    });
    files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).min().unwrap_or(u64::MAX)
}

pub fn name() -> Option<String> {
    System::host_name()
}

/// The same for all processes under one kernel, though containers give them names of their own.
pub fn machine() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().or_else(name).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jobs_limit_binds_its_tasks_in_either_version_of_control_groups() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("job/memory.max", "4096\n"),
            ("job/task/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "9223372036854771712\n"),
            ("memory/job/memory.limit_in_bytes", "8192\n"),
        ] {
            fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
            fs::write(root.path().join(file), limit).unwrap();
        }
        assert_eq!(group_limit(root.path(), "0::/job/task\n"), 4096);
        assert_eq!(group_limit(root.path(), "5:cpu,cpuacct:/job\n4:memory:/job/task\n0::/\n"), 8192);
        assert_eq!(group_limit(root.path(), "0::/other\n"), u64::MAX);
    }
}
