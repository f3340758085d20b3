//! Tells which of two versions of a package is the earlier, in any ecosystem.
//!
//! Semantic versions, Python's, Maven's and RubyGems' agree on this much: the numbers decide, and a
//! pre-release comes before its release. A library for one of them refuses the others.

use std::sync::LazyLock;

use regex::Regex;

/// The numbers of a version, or of the lowest that a range allows, and what follows them.
static VERSION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[=^~>v ]*([0-9]+(?:\.[0-9]+)*)([\w.-]*)").expect("the pattern is valid")
});
/// What follows the numbers of a pre-release. Go's versions of a commit have a number there.
static PRE_RELEASE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^-[0-9]|^[._-]?(?:[abcm][0-9]|alpha|beta|rc|dev|pre|canary|next|snapshot)")
        .expect("the pattern is valid")
});

/// A version, in a form that sorts from the earliest to the latest.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VersionRank {
    /// The leading numbers, without the zeros at their end.
    release: Vec<u64>,
    is_released: bool,
    /// The first letter of a pre-release's label, which puts `alpha`, `beta` and `rc` in order. A
    /// development build has none, and so comes before them.
    stage: Option<char>,
    further_numbers: Vec<u64>,
}

impl VersionRank {
    /// The rank of `version`. `None` if it has no order, as a path, a URL or an upper limit has none.
    pub fn of(version: &str) -> Option<Self> {
        let (_, [release, rest]) = VERSION.captures(version)?.extract();
        let mut release = numbers_in(release);
        while release.last() == Some(&0) {
            release.pop();
        }
        let is_released = !PRE_RELEASE.is_match(rest);
        let label = rest.trim_start_matches(['.', '_', '-']).to_lowercase();
        let has_stage = !is_released && !label.starts_with("dev") && !label.starts_with("snapshot");
        Some(Self {
            release,
            is_released,
            stage: label
                .chars()
                .next()
                .filter(|it| has_stage && it.is_alphabetic()),
            further_numbers: further_numbers(rest),
        })
    }
}

/// The numbers in what follows a release's, up to any hash of a commit, which has no order.
fn further_numbers(rest: &str) -> Vec<u64> {
    let is_a_hash = |part: &&str| part.len() >= 7 && part.parse::<u64>().is_err();
    let is_hexadecimal = |part: &&str| part.chars().all(|it| it.is_ascii_hexdigit());
    let parts = rest.split(['.', '-']);
    let ordered = parts.take_while(|part| !(is_a_hash(part) && is_hexadecimal(part)));
    ordered.flat_map(numbers_in).collect()
}

fn numbers_in(text: &str) -> Vec<u64> {
    let runs = text.split(|it: char| !it.is_ascii_digit());
    runs.filter_map(|digits| digits.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_as_their_ecosystems_sort_them() {
        for ascending in [
            "0.9 ^1.2 ~1.9.1 1.10.0 >=2,<3 v10",
            "1.0.0-alpha.2 1.0.0-beta.9 1.0.0-beta.10 1.0.0-rc.1 1.0.0",
            "1.0.dev3 1.0a2 1.0b1 1.0rc1 1.0 1.0.post1 1.0.1",
            "3.0.0-SNAPSHOT 3.0.0-M5 3.0.0-RC1 3.0.0.RELEASE 32.1-jre 33.0-android",
            "v0.0.0-20230101000000-ff12ab34cd56 v0.0.0-20240101000000-0012ab34cd56 v0.1.0",
        ] {
            let ranks: Vec<_> = ascending.split(' ').map(VersionRank::of).collect();
            assert!(ranks[0].is_some(), "{ascending}");
            assert!(ranks.is_sorted_by(|a, b| a < b), "{ascending}");
        }
        assert_eq!(VersionRank::of("1.0"), VersionRank::of("1.0.0+build.5"));
        for unordered in ["*", "<2", "file:v1", "workspace:^", "${a.version}"] {
            assert_eq!(VersionRank::of(unordered), None, "{unordered}");
        }
    }
}
