//! Makes sure that the checkout is of the repository that its work would be pushed to.

use anyhow::{Result, ensure};
use url::Url;

use crate::repo::Checkout;

/// `repository` is `owner/name`. A push from another repository's checkout would publish that
/// repository's history.
pub fn require_checkout_of(repository: &str, checkout: &Checkout) -> Result<()> {
    // git fails if there is no such remote.
    let origin = checkout
        .git
        .text(&["config", "remote.origin.url"])
        .unwrap_or_default();
    ensure!(
        !is_another_repository(&origin, repository),
        "the checkout is of another repository than {repository}, which its history would be pushed to: run the workflow in that repository"
    );
    Ok(())
}

/// The host is not compared, since a mirror or an SSH alias may stand for GitHub.
fn is_another_repository(origin: &str, repository: &str) -> bool {
    let Some(path) = path_on_server(origin) else {
        return false;
    };
    let path = path.to_lowercase();
    let path = path.trim_end_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    let segments: Vec<&str> = path.split('/').collect();
    let repository = repository.to_lowercase();
    let expected: Vec<&str> = repository.split('/').collect();
    !segments.ends_with(&expected)
}

/// `None` for a local path, which says nothing of the repository's name.
fn path_on_server(origin: &str) -> Option<String> {
    if origin.contains("://") {
        return match Url::parse(origin) {
            Ok(url) if url.scheme() == "file" => None,
            Ok(url) => Some(url.path().to_owned()),
            Err(_) => Some(origin.to_owned()),
        };
    }
    // As for git, `host:path` is an SSH address only if no slash comes before the colon.
    let (host, path) = origin.split_once(':')?;
    (!host.contains('/')).then(|| path.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_the_repository_passes() {
        for origin in [
            "https://github.com/octo/demo",
            "https://github.com/Octo/Demo.git",
            "https://github.com/octo/demo.git/",
            "https://x-access-token:abc@github.com/octo/demo/",
            "http://mirror.example:8080/github/octo/demo",
            "ssh://git@github.com:22/octo/demo.git",
            "git@github.com:octo/demo.git",
            "github-alias:/octo/demo",
        ] {
            assert!(!is_another_repository(origin, "octo/Demo"), "{origin}");
        }
    }

    #[test]
    fn a_name_that_only_ends_or_starts_alike_is_another_repository() {
        for origin in [
            "https://github.com/xocto/demo",
            "https://github.com/my-octo/demo.git",
            "https://github.com/octo/demo2",
            "https://github.com/octo/demo.git.git",
            "https://octo/demo",
            "ssh://git@github.com/xocto/demo",
            "git://github.com/xocto/demo",
            "git@github.com:xocto/demo.git",
            "github-alias:xocto/demo",
        ] {
            assert!(is_another_repository(origin, "octo/demo"), "{origin}");
        }
    }

    #[test]
    fn a_local_origin_or_none_passes() {
        for origin in ["", "/srv/cache@2/a:b", "../other", "file:///srv/other.git"] {
            assert!(!is_another_repository(origin, "octo/demo"), "{origin}");
        }
    }
}
