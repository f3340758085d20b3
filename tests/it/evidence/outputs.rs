//! Ignored build output, which must never stand in for the work.

use crate::support::{assert_has, assert_lacks, each, project::*};

/// `check.sh` runs what `build.sh` has made of `src/` in the ignored directory `out`. The checkout
/// has been built, and the checks pass.
fn built_into(out: &str) -> Project {
    let mut project = Project::with_files(&format!(
        "echo {out} >.gitignore; mkdir src; echo 'echo 42' >src/value.sh
        echo '. {out}/value.sh' >src/main.sh
        echo 'mkdir -p {out}; cp src/* {out}' >build.sh; sh build.sh
        echo 'sh {out}/main.sh | grep -qx 42' >check.sh"
    ));
    project.set("verify", "sh check.sh").set("max-resumes", "0");
    project
}

const MOVE: &str = "mv src/value.sh src/number.sh; sh build.sh";
const TIDY: &str = "echo 'echo $((6 * 7))' >src/value.sh; sh build.sh";

#[test]
#[ignore = "slow"]
fn the_output_of_a_moved_file_is_gone_whoever_builds() {
    let cases = [
        ("dist", "verify", "sh build.sh; sh check.sh"),
        ("compiled", "verify", "sh build.sh; sh check.sh"),
        ("dist", "install", "sh build.sh"),
    ];
    each(&cases, |(out, setting, command)| {
        let mut project = built_into(out);
        project.set(setting, command);
        project.worker(MOVE).run().escalates("resumes-spent");
        project.sh("git checkout -q .; git clean -fq src");
        let run = project.worker(TIDY).run().finishes("checked");
        assert_lacks(&run.result["unchecked"].to_string(), &[out]);
    });
}

#[test]
fn an_install_that_generates_code_runs_again() {
    let cases = [("answer.txt", "node_modules/client/a"), ("*.txt", "a.py")];
    each(&cases, |(input, output)| {
        let mut project = Project::with_files(&format!(
            "printf 'node_modules\\na.py' >.gitignore; echo 41 >answer.txt
            echo 'mkdir -p node_modules/client; cat {input} >{output}' >generate.sh; sh generate.sh"
        ));
        project
            .set("install", "sh ./generate.sh")
            .set("verify", &format!("grep -qx 42 {output}"))
            .run()
            .finishes("proven");
    });
}

#[test]
fn new_output_that_verify_makes_too_is_no_ignored_source() {
    let mut project = built_into("stage");
    let worker = "echo true >src/extra.sh; echo '. stage/extra.sh' >>src/main.sh; sh build.sh";
    project
        .set("verify", "sh build.sh; sh check.sh")
        .worker(worker)
        .run()
        .finishes("checked");
}

#[test]
fn a_rebuild_that_breaks_the_base_is_left_out_and_named() {
    let mut project = Project::with_files(
        r#"echo '{"scripts": {"postinstall": "./generate"}}' >package.json
        mkdir ../bin; printf '#!/bin/sh\n[ "$1" != run ] || touch broken' >../bin/npm; chmod +x ../bin/npm"#,
    );
    let path = format!(
        "{}:{}",
        project.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    let run = project
        .env("PATH", &path)
        .set("verify", "test ! -e broken")
        .worker("touch README.md")
        .run()
        .finishes("checked");
    assert_has(
        &run.result["unchecked"].to_string(),
        &["fails after `npm run postinstall`"],
    );
}

#[test]
fn output_that_nothing_builds_is_used_as_it_was_and_named() {
    let mut project = built_into("dist");
    project.sh("echo other >>.git/info/exclude; mkdir other; touch other/a.js");
    let run = project.worker(TIDY).run().exits(0);
    let unchecked = run.result["unchecked"].to_string();
    assert_has(&unchecked, &["`verify` needs `dist`, which", "`install`"]);
}

#[test]
fn very_large_data_is_copied_only_if_verify_needs_it() {
    let mut project = Project::with_files(
        "echo data >.gitignore; mkdir data; truncate -s 3G data/all; echo 41 >answer.txt",
    );
    project
        .set(
            "verify",
            "test ! -e data; mkdir data; cp answer.txt data/copy",
        )
        .worker("echo Hello >README.md")
        .run()
        .finishes("checked");
    assert_eq!(project.sh("ls data"), "all");
}

/// A stand-in for CMake, which notes each time that it starts afresh.
const CONFIGURE: &str = "test -e build/CMakeCache.txt || echo >>$NOTES/fresh
    mkdir -p build; touch build/CMakeCache.txt; cp *.sh build";

#[test]
fn a_configured_build_stays_until_a_file_is_taken_away() {
    let cases = [
        ("echo Hello >README.md", "", 0, 1),
        ("rm value.sh", "", 3, 2),
        ("echo Hello >README.md", "mkdir build", 0, 2),
    ];
    each(&cases, |(work, first, status, fresh_builds)| {
        let mut project = Project::with_files("echo build >.gitignore; echo true >value.sh");
        project
            .set(
                "verify",
                &format!("{first}\n{CONFIGURE}; sh build/value.sh"),
            )
            .set("max-resumes", "0")
            .worker(work)
            .run()
            .exits(*status);
        let count = project.note("fresh").len();
        assert!(
            count == *fresh_builds || (*status == 3 && count > 2),
            "{count}"
        );
    });
}

#[test]
fn what_a_first_install_builds_is_built_again() {
    let mut project = built_into("dist");
    project.commit(
        r#"echo node_modules >>.gitignore; echo '{"dependencies": {"a": "1"}}' >package.json"#,
    );
    project.sh("rm -r dist");
    project
        .set("install", "mkdir -p node_modules; echo sh check.sh >node_modules/run; chmod +x node_modules/run; sh build.sh")
        .set("verify", "node_modules/run")
        .worker("echo 'echo 41' >src/value.sh")
        .run()
        .escalates("resumes-spent");
}

#[test]
fn an_old_database_is_used_only_if_verify_cannot_make_its_own() {
    let create = "test -e app.db || { printf 'SQLite format 3\\0'; cat schema.txt; } >app.db";
    each(&[(create, 3), ("true", 0)], |(first, status)| {
        let mut project = Project::with_files(&format!(
            "echo app.db >.gitignore; echo name >schema.txt; {create}"
        ));
        let run = project
            .set("verify", &format!("{first}; grep -q name app.db"))
            .set("max-resumes", "0")
            .worker("echo title >schema.txt")
            .run()
            .exits(*status);
        let unchecked = run.result["unchecked"].to_string();
        assert_eq!(unchecked.contains("database `app.db`"), *status == 0);
    });
}

#[test]
fn a_submodule_has_the_output_that_verify_needs_and_goes_when_the_work_removes_it() {
    let mut project = Project::with_files(
        "git init -q ../lib; (cd ../lib; echo dist >.gitignore; touch a; git add .; git commit -qm One)
        git -c protocol.file.allow=always submodule -q add ../lib lib
        mkdir lib/dist; (cd lib/dist; seq -f %g.js 1000 | xargs touch)",
    );
    project
        .set("verify", "cat lib/a lib/dist/1.js")
        .set("max-resumes", "0")
        .worker("touch README.md")
        .run()
        .finishes("checked");
    project.sh("rm README.md");
    project
        .worker("git rm -qf lib")
        .run()
        .escalates("resumes-spent");
}
