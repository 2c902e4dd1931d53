//! The memory limits of Linux's control groups, versions 1 and 2.
//!
//! A limit on any ancestor binds, and all that lives under that ancestor uses it up: sibling groups
//! and /dev/shm too. sysinfo sets an ancestor's limit against the usage of the leaf alone.

use std::fs;
use std::path::{Path, PathBuf};

/// What one version calls its files, and the lines of `memory.stat`.
struct Names {
    limits: &'static [&'static str],
    usage: &'static str,
    /// Cached files, which the kernel drops before it kills. Shared memory is not among them.
    reclaimable: [&'static str; 2],
}

const VERSION_1: Names = Names {
    limits: &["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    reclaimable: ["total_active_file", "total_inactive_file"],
};

/// Beyond `memory.high` the kernel stalls the process instead of killing it.
const VERSION_2: Names = Names {
    limits: &["memory.max", "memory.high"],
    usage: "memory.current",
    reclaimable: ["active_file", "inactive_file"],
};

/// The machine's total and available bytes, within the groups of the process whose /proc directory is `process`.
pub fn restrict(mut memory: (f64, f64), process: &Path) -> (f64, f64) {
    let Some((names, mount, leaf)) = locate(process) else {
        return memory;
    };
    for group in leaf.ancestors().take_while(|group| group.starts_with(&mount)) {
        let read = |name: &str| fs::read_to_string(group.join(name)).unwrap_or_default();
        let number = |name: &str| read(name).trim().parse::<f64>().ok();
        let own = names.limits.iter().filter_map(|name| number(name)).fold(f64::INFINITY, f64::min);
        if own.is_infinite() {
            continue;
        }
        let stat = read("memory.stat");
        let field = |name: &str| {
            stat.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
        };
        // Version 1 also tells the limit of ancestors that a container cannot see.
        let limit = own.min(field("hierarchical_memory_limit").unwrap_or(own));
        let reclaimable: f64 = names.reclaimable.into_iter().filter_map(field).sum();
        let used = (number(names.usage).unwrap_or(0.0) - reclaimable).max(0.0);
        memory = (memory.0.min(limit), memory.1.min((limit - used).max(0.0)));
    }
    memory
}

/// The version that controls memory, where it is mounted, and the directory of the process's group.
fn locate(process: &Path) -> Option<(&'static Names, PathBuf, PathBuf)> {
    let has_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let groups = fs::read_to_string(process.join("cgroup")).ok()?;
    let mut groups = groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let old = groups.clone().find(|(controllers, _)| has_memory(controllers));
    let (_, group) = old.or_else(|| groups.find(|(controllers, _)| controllers.is_empty()))?;

    let mounts = fs::read(process.join("mountinfo")).ok()?;
    let mounts = String::from_utf8_lossy(&mounts);
    let places = mounts.lines().filter_map(|line| {
        // "id parent device root mount-point … - type source options"
        let (place, system) = line.split_once(" - ")?;
        let fits = match old {
            Some(_) => system.starts_with("cgroup ") && has_memory(system.rsplit(' ').next()?),
            None => system.starts_with("cgroup2 "),
        };
        let mut fields = place.split(' ').skip(3).filter(|_| fits).map(unescape);
        let (root, mount) = (fields.next()?, fields.next()?);
        let leaf = mount.join(Path::new(group).strip_prefix(root).ok()?);
        Some((if old.is_some() { &VERSION_1 } else { &VERSION_2 }, mount, leaf))
    });
    // Of several mounts, the one that shows the most ancestors.
    places.max_by_key(|(_, mount, leaf)| leaf.components().count() - mount.components().count())
}

/// systemd's names hold backslashes, which `mountinfo` writes in octal, as it does spaces.
fn unescape(path: &str) -> PathBuf {
    path.replace("\\040", " ").replace("\\134", "\\").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const V1: &str = "cgroup cgroup rw,memory";
    const V2: &str = "cgroup2 cgroup2 rw";
    const NO_V1_LIMIT: &str = "9223372036854771712";

    /// Total and available bytes on a machine of 24,000, with `files` mounted from `root`.
    fn measure(groups: &str, root: &str, system: &str, files: &[(&str, &str)]) -> (f64, f64) {
        let process = tempfile::tempdir().unwrap();
        let mount = process.path().join("control groups");
        for (name, text) in files {
            fs::create_dir_all(mount.join(name).parent().unwrap()).unwrap();
            fs::write(mount.join(name), format!("{text}\n")).unwrap();
        }
        let mount = mount.display().to_string().replace(' ', "\\040");
        let mounts = format!(
            "3 1 0:3 / /cpu rw - cgroup cgroup rw,cpu\n4 1 0:4 {root} {mount} rw shared:9 - {system}\n"
        );
        fs::write(process.path().join("mountinfo"), mounts).unwrap();
        fs::write(process.path().join("cgroup"), groups).unwrap();
        restrict((24_000.0, 20_000.0), process.path())
    }

    #[test]
    fn siblings_use_up_a_parents_limit() {
        let files = [
            ("pod/memory.max", "3000"),
            ("pod/memory.current", "2500"),
            ("pod/job/memory.max", "max"),
            ("pod/job/memory.current", "100"),
        ];
        assert_eq!(measure("0::/pod/job", "/", V2, &files), (3000.0, 500.0));
        let files = [
            ("pod/memory.limit_in_bytes", "3000"),
            ("pod/memory.usage_in_bytes", "2500"),
            ("pod/job/memory.limit_in_bytes", "2000"),
            ("pod/job/memory.usage_in_bytes", "100"),
        ];
        assert_eq!(measure("4:memory:/pod/job\n1:cpu:/\n0::/", "/", V1, &files), (2000.0, 500.0));
    }

    #[test]
    fn shared_memory_is_used_but_cached_files_are_free() {
        let stat = "anon 100\nfile 2800\nshmem 2400\ninactive_file 300\nactive_file 100";
        let files = [("memory.max", "3000"), ("memory.current", "2900"), ("memory.stat", stat)];
        assert_eq!(measure("0::/", "/", V2, &files), (3000.0, 500.0));
    }

    #[test]
    fn version_1_tells_the_limit_of_a_hidden_ancestor() {
        let stat = "inactive_file 7\nhierarchical_memory_limit 3000\ntotal_inactive_file 400";
        let files = [
            ("memory.limit_in_bytes", NO_V1_LIMIT),
            ("memory.usage_in_bytes", "500"),
            ("memory.stat", stat),
        ];
        let found = measure("4:memory:/pod\\x2d1/job", "/pod\\134x2d1/job", V1, &files);
        assert_eq!(found, (3000.0, 2900.0));
    }

    #[test]
    fn a_throttle_is_a_limit_and_may_be_exceeded() {
        let files = [("memory.max", "max"), ("memory.high", "1000"), ("memory.current", "1100")];
        assert_eq!(measure("0::/", "/", V2, &files), (1000.0, 0.0));
    }

    #[test]
    fn without_a_limit_the_machine_counts() {
        let files = [("memory.limit_in_bytes", NO_V1_LIMIT), ("memory.usage_in_bytes", "9000")];
        assert_eq!(measure("4:memory:/", "/", V1, &files), (24_000.0, 20_000.0));
        assert_eq!(measure("", "/", V2, &[]), (24_000.0, 20_000.0));
    }
}
