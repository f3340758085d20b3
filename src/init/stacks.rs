//! Finds the stacks that a project uses. `docs/recipes.md` shows the recipes.

use std::path::Path;

use anyhow::Result;

use super::{
    node, python,
    recipe::{Files, Recipe},
};

const RUST: [&str; 3] = [
    "curl -fsSL https://sh.rustup.rs | sh -s -- -y --profile minimal",
    r#"echo "$HOME/.cargo/bin" >>"$GITHUB_PATH""#,
    r#""$HOME/.cargo/bin/cargo" --version"#,
];
const GO: [&str; 4] = [
    "version=$(curl -fsSL 'https://go.dev/VERSION?m=text' | head -n 1)",
    r#"curl -fsSL "https://go.dev/dl/$version.linux-$(dpkg --print-architecture).tar.gz" | tar -xzC /usr/local"#,
    r#"echo /usr/local/go/bin >>"$GITHUB_PATH""#,
    "/usr/local/go/bin/go mod download",
];
const APT_UPDATE: &str = "apt-get update";
const MAVEN: &str = "apt-get install -y --no-install-recommends default-jdk-headless maven";
const JDK: &str = "apt-get install -y --no-install-recommends default-jdk-headless";

/// A recipe for each stack in `dir` that has tests.
pub fn detect(dir: &Path) -> Result<Vec<Recipe>> {
    let files = Files(dir);
    let mut recipes = Vec::from_iter(python::recipe(files)?);
    recipes.extend(node::recipe(files)?);
    if files.has("Cargo.toml") {
        recipes.push(
            Recipe::new("Rust", &RUST, "cargo test --workspace").on_the_host(&["cargo fetch"]),
        );
    }
    if files.has("go.mod") {
        recipes.push(Recipe::new("Go", &GO, "go test ./...").on_the_host(&["go mod download"]));
    }
    if files.has("pom.xml") {
        let setup = [APT_UPDATE, MAVEN];
        recipes.push(Recipe::new("Java", &setup, "mvn --batch-mode test").on_the_host(&[]));
    } else if files.has("gradlew") {
        let setup = [APT_UPDATE, JDK];
        let gradle = Recipe::new("Java", &setup, "./gradlew --no-daemon test").on_the_host(&[]);
        recipes.push(Recipe {
            needs_udp: true,
            ..gradle
        });
    }
    if recipes.is_empty() {
        recipes.extend(with_make(files)?);
    }
    Ok(recipes)
}

fn with_make(files: Files) -> Result<Option<Recipe>> {
    let makefile = files.text("Makefile")? + "\n" + &files.text("makefile")?;
    let has_target = |target: &&str| {
        let mut targets = makefile.lines().filter_map(|line| line.split_once(':'));
        targets.any(|(name, _)| name.trim_end() == *target)
    };
    let target = ["test", "check"].into_iter().find(has_target);
    Ok(target.map(|target| Recipe::new("Make", &[], &format!("make {target}"))))
}
