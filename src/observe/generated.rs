//! Tells which files a program wrote.

const ENDINGS: [&str; 16] = [
    ".lock",
    ".lockb",
    ".lockfile",
    "-lock.json",
    "-lock.yaml",
    ".lock.json",
    "shrinkwrap.json",
    "go.sum",
    ".min.js",
    ".min.css",
    ".map",
    ".pb.go",
    "_pb2.py",
    ".svg",
    ".snap",
    ".ipynb",
];
const DIRS: [&str; 7] = [
    "vendor",
    "node_modules",
    "dist",
    "target",
    "third_party",
    "generated",
    "__generated__",
];

/// Lockfiles, build output and vendored code, which say little about the work.
pub fn is_generated(path: &str) -> bool {
    let path = path.to_lowercase();
    ENDINGS.iter().any(|ending| path.ends_with(ending))
        || path.contains(".generated.")
        || path.rsplit('/').skip(1).any(|dir| DIRS.contains(&dir))
}
