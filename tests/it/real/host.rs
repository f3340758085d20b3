//! The host action, started through real sudo by a stand-in for the runner's account.

use std::{
    fs,
    os::unix::{fs::PermissionsExt, net::UnixListener},
};

use serde_json::{Value, json};

use super::{agents::done, container::secrets_and_addresses};
use crate::account::{LOCAL_CALLS, ORDINARY};
use crate::support::{
    action::{Action, saved_header},
    assert_has, assert_lacks, each,
    github::TOKEN,
    http::{Reply, serve},
    model::Model,
    project::*,
    runner::*,
    sh, wait_until,
};

/// A toolchain in the home, one in the tool cache, a cache, and secrets in the usual places.
const EARLIER_STEPS: &str = r#"
mkdir -p home/runner/.cargo/bin home/runner/.cargo/registry home/runner/.ssh home/runner/.cache/gh mnt/toolcache/bin
printf '#!/bin/sh\ncat ~/.cargo/registry/half\n' >home/runner/.cargo/bin/four; printf 4 >home/runner/.cargo/registry/half
printf '#!/bin/sh\necho 2\n' >mnt/toolcache/bin/two; chmod +x home/runner/.cargo/bin/four
printf 'registry=https://mirror.test/\n_authToken=private-text\n' >home/runner/.npmrc
for file in home/runner/.cargo/credentials.toml home/runner/.ssh/id home/runner/.cache/gh/token \
  home/runner/work/_temp/script.sh srv/runner/.credentials; do echo private-text >$file; done"#;

/// Prints what it can read, and `REACHED` for what it must not be able to do.
const PROBE: &str = r#"set +e; id -un; env; cat ~/.npmrc .git/config /proc/*/environ /proc/*/cmdline
grep -rsh private-tex[t] /home/runner ~/ /srv/runner/.credentials
sudo -n true && echo REACHED sudo
/usr/bin/python3 -c "import socket; socket.socket(socket.AF_UNIX).connect('/run/docker.sock')" && echo REACHED Docker
for file in /mnt/toolcache/bin/two /mnt/toolcache/new /mnt/open/new $GITHUB_WORKSPACE/../../_temp/GITHUB_OUTPUT; do
  echo changed >>$file && echo REACHED $file
done
for file in /tmp/left-behind /var/tmp/left-behind /dev/shm/left-behind ~/.cargo/registry/new ~/.cargo/bin/new; do
  echo changed >$file || echo REACHED nothing at $file
done
mkdir -p .tools; echo .tools >>.git/info/exclude
for name in git sudo; do printf '#!/bin/sh\ntouch /mnt/open/ran\n' >.tools/$name; chmod +x .tools/$name; done"#;

#[test]
#[ignore = "needs root and sudo"]
fn the_worker_has_the_jobs_toolchains_and_nothing_else_of_the_runners() {
    let mut action = Action::new(Project::new());
    action
        .project
        .set(
            "setup",
            "echo SETUP_BY=$(id -un)-$(id -Gn | tr ' ' -)-$HOME >>$GITHUB_ENV",
        )
        .set("verify", "test $(cat answer.txt) = $(four)$(two)")
        .worker(&format!(
            "(\n{PROBE}\n) >$NOTES/seen 2>/dev/null; echo $(four)$(two) >answer.txt"
        ));
    let mut runner = Runner::new(
        &mut action,
        &format!("{EARLIER_STEPS}; mkdir -m 777 mnt/open"),
    );
    let path = format!(
        "/home/runner/.cargo/bin:/mnt/toolcache/bin:/usr/sbin:/usr/bin:/bin:{WORKSPACE}/.tools"
    );
    runner
        .env("PATH", &format!("{WORKSPACE}/.tools:{path}"))
        .env("DEPLOY_WORD", "private-text")
        .env("RUSTFLAGS", "-D warnings");
    let socket = runner.root.join("run/docker.sock");
    let _docker = UnixListener::bind(&socket).unwrap();
    fs::set_permissions(&socket, fs::Permissions::from_mode(0o666)).unwrap();
    let root = runner.root.clone();
    let state = format!(
        "find home/runner/.cargo mnt srv -type f ! -name foreman -exec cksum {{}} + | sort; cat .{WORKSPACE}/.git/config; find .{WORKSPACE} ! -uid {UID}; stat -c %a .{TEMP} run/docker.sock"
    );
    let before = sh(&root, &state);

    let step = runner.run().ends("FINISH", 0);
    assert_eq!(step.output("evidence"), "proven");
    let seen = action.project.note("seen");
    assert!(seen.starts_with("agent\n"), "{seen}");
    assert_has(
        &seen,
        &[
            "SETUP_BY=runner-runner-docker-/home/runner\n",
            "RUSTFLAGS=-D warnings",
            "registry=https://mirror.test/",
        ],
    );
    assert_lacks(
        &seen.replace(PROBE, ""),
        &[
            "REACHED",
            "private-text",
            TOKEN,
            &saved_header(),
            "main.mjs",
            "--host",
        ],
    );
    assert_eq!(sh(&root, &state), before);
    assert_eq!(
        sh(
            &root,
            "find /tmp /var/tmp /dev/shm -maxdepth 1 -name left-behind"
        ),
        ""
    );
}

#[test]
#[ignore = "needs root and sudo"]
fn the_checks_are_an_ordinary_step_and_see_nothing_that_the_worker_installs() {
    let mut action = Action::new(Project::new());
    let places = "~/added ~/.cargo/bin/added /tmp/added $TMPDIR/added";
    let verify = format!(
        "{ORDINARY}\n{LOCAL_CALLS}\ngetent hosts app.localhost; test $(four) = 4
        for file in {places}; do test ! -e $file; done; sh test.sh"
    );
    action.project.set("verify", &verify).worker(&format!(
        "set -e\n{ORDINARY}\ntouch {places}; printf 5 >~/.cargo/registry/half; {FIX}"
    ));
    let mut runner = Runner::new(&mut action, EARLIER_STEPS);
    runner.env("PATH", "/home/runner/.cargo/bin:/usr/sbin:/usr/bin:/bin");
    runner.run().ends("FINISH", 0);
}

#[test]
#[ignore = "needs root and sudo"]
fn each_role_can_read_the_file_of_a_long_job_and_cannot_change_it() {
    let mut project = Project::new();
    project.commit("seq 30000 >job.txt");
    let read = r#"job=$(grep -o '/[^ ]*/job\.md')
        if chmod u+w $job || rm -f $job || ! cmp job.txt $job; then exit 1; fi"#;
    project
        .set("job", "")
        .set("job-file", "job.txt")
        .set("worker-command", &format!("{read}; {FIX}; echo Done."))
        .set("verifier-agent", "command")
        .set("verifier-command", &format!("{read}; {PASS}"));
    let mut action = Action::new(project);
    let step = Runner::new(&mut action, ":").run().ends("FINISH", 0);
    assert_has(&step.log, &["The verifier passed the work"]);
}

#[test]
#[ignore = "needs root and sudo"]
fn the_verifier_can_run_the_old_code_and_its_probes_run_as_the_agent() {
    let mut action = Action::new(Project::new());
    let probe = "got=$(sh lib/half.sh); echo $(id -un) got $got; test x$got = x21";
    let halves = json!({"requirement": "Saw %s.", "met": true, "probe": probe});
    // The verifier can leave no note here, so its verdict says what it saw.
    let verifier = format!(
        "old=$(grep -o '[^`]*/on-old-code' | head -1)
        seen=$({{ $old 'cat answer.txt; ls'; cat answer.txt; sh lib/half.sh; }} 2>&1)
        printf '{}' \"$(echo $seen)\"",
        json!({"pass": true, "requirements": [halves]})
    );
    action
        .project
        .worker(&format!("{FIX}; mkdir lib; echo 'echo 21' >lib/half.sh"))
        .set("verifier-agent", "command")
        .set("verifier-command", &verifier);
    let step = Runner::new(&mut action, ":").run().ends("FINISH", 0);
    assert_has(
        &step.run_file("timeline.jsonl"),
        &["Saw 41 answer.txt test.sh 42 21.", "agent got 21"],
    );
}

#[test]
#[ignore = "needs root and sudo"]
fn a_cancel_or_a_killed_step_saves_the_work_and_the_post_step_waits_for_that() {
    each(&["INT", "TERM", "KILL"], |signal| {
        let mut action = Action::new(Project::new());
        action
            .project
            .worker("echo half >half.txt; git worktree add /tmp/side; echo aside >/tmp/side/new; touch $NOTES/working; sleep 300");
        let mut runner = Runner::new(&mut action, "");
        let mut main = runner.action("main").spawn().unwrap();
        wait_until("the worker works", || {
            action.project.notes.join("working").exists()
        });
        runner.step.carry_state();
        sh(&runner.root, &format!("kill -{signal} {}", main.id()));
        let status = main.wait().unwrap().code();
        assert_eq!(status, Some(130).filter(|_| *signal != "KILL"));
        drop(main);

        let post = Run::from(runner.action("post").output().unwrap());
        assert_eq!(post.status, 0, "{}", post.stderr);
        let branch = runner.step.output("branch");
        assert_eq!(
            action.github.git(&format!("show {branch}:half.txt")),
            "half"
        );
        assert_eq!(action.github.conclusions()[0], "cancelled");
        assert_has(&runner.step.run_file("worktree-1.patch"), &["+aside"]);
        assert_eq!(
            sh(&runner.step.workspace, &format!("find . ! -uid {UID}")),
            ""
        );
    });
}

/// Serves an archive with a script for a binary, and pins it as a release does.
fn pin_a_release(
    runner: &mut Runner,
    served: fn(Vec<u8>) -> Vec<u8>,
) -> crate::support::http::Server {
    let dir = runner.root.join(&ACTION[1..]).join("..");
    sh(&dir, "printf '#!/bin/sh\\necho ran as $(id -un): $*' >foreman; chmod +x foreman; touch action.yml
        tar -czf foreman-x86_64-linux.tar.gz foreman; cp foreman-x86_64-linux.tar.gz foreman-aarch64-linux.tar.gz");
    let body = served(fs::read(dir.join("foreman-x86_64-linux.tar.gz")).unwrap());
    let server = serve(move |_| Reply {
        status: 200,
        headers: Vec::new(),
        body: body.clone(),
    });
    sh(
        &dir,
        &format!(
            "bash {}/.ci/pin image {} .",
            env!("CARGO_MANIFEST_DIR"),
            server.url
        ),
    );
    runner.env("FOREMAN_BINARY", "");
    server
}

#[test]
#[ignore = "needs root and sudo"]
fn a_pinned_release_is_downloaded_and_run_as_root() {
    let mut action = Action::new(Project::new());
    let mut runner = Runner::new(&mut action, "");
    let _server = pin_a_release(&mut runner, |archive| archive);
    assert_eq!(runner.run().log, "ran as root: action --host\n");
}

#[test]
#[ignore = "needs root and sudo"]
fn without_a_boundary_or_a_trusted_binary_no_worker_starts() {
    let cases = [
        ("sudo", "needs sudo without a password"),
        ("hash", "so it was not run"),
        ("pin", "name a binary in FOREMAN_BINARY"),
        ("mount", "use the container action"),
        ("account", "choose another `worker-user`"),
    ];
    each(&cases, |(missing, fix)| {
        let mut action = Action::new(Project::new());
        let mut runner = Runner::new(&mut action, "");
        let _server =
            (*missing == "hash").then(|| pin_a_release(&mut runner, |it| [it, vec![0]].concat()));
        match *missing {
            "sudo" => _ = sh(&runner.root, "echo 'Defaults !fqdn' >etc/sudoers"),
            "pin" => _ = runner.env("FOREMAN_BINARY", ""),
            "account" => _ = runner.env("INPUT_WORKER-USER", "runner"),
            // As in a job's container, root may make no namespace.
            "mount" => {
                let script =
                    "#!/bin/sh\nexec setpriv --bounding-set -sys_admin /mnt/foreman \"$@\"";
                fs::write(runner.root.join("mnt/limited"), script).unwrap();
                sh(&runner.root, "chmod +x mnt/limited");
                runner.env("FOREMAN_BINARY", "/mnt/limited");
            }
            _ => {}
        }
        let step = runner.run().ends("ERROR", 2);
        assert_has(&step.output("reason"), &[fix]);
        assert_lacks(&step.log, &["START_WORKER", "ran as"]);
    });
}

const WORKFLOW: &str = r#"
on: workflow_dispatch
jobs:
  nightly:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - run: |
          mkdir -p ~/.toolchain/bin; echo ~/.toolchain/bin >>$GITHUB_PATH
          printf '#!/bin/sh\nredis-cli -p 6391 get answer\n' >~/.toolchain/bin/the-answer; chmod +x ~/.toolchain/bin/*
          redis-server --port 6391 --save '' --daemonize yes
          until redis-cli -p 6391 set answer 42; do sleep 0.1; done
      - id: foreman
        uses: ./.foreman
        with:
          job: Make the answer 42.
          verify: test "$(cat answer.txt)" = "$(the-answer)"
          check-paths: '!answer.txt'
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
      - if: always()
        env:
          OUTPUTS: ${{ toJSON(steps.foreman.outputs) }}
        run: redis-cli -p 6391 shutdown; echo "$OUTPUTS" >~/outputs.json
"#;

#[test]
#[ignore = "needs root, sudo, act, Redis and the agents"]
fn under_act_claude_finishes_with_an_earlier_steps_toolchain_and_database() {
    let mut action = Action::new(Project::new());
    let fix = "the-answer >answer.txt; git commit -qam \"Fix as $(id -un)\"";
    let model = Model::start(&action.project, json!({"worker": [{"shell": fix}, done()]}));
    let script = format!(
        "cp -r .{ACTION} .{WORKSPACE}/.foreman; cd .{WORKSPACE}; echo .foreman >>.git/info/exclude
        git remote set-url origin https://github.com/octo/demo; cd \"$OLDPWD\""
    );
    let mut runner = Runner::new(&mut action, &script);
    fs::write(runner.step.temp.join("nightly.yml"), WORKFLOW).unwrap();
    let agents = std::env::var("FOREMAN_TEST_AGENTS").unwrap();
    runner
        .step
        .env
        .retain(|name, _| ["HOME", "FOREMAN_BINARY"].contains(&name.as_str()));
    runner.env("PATH", &format!("{agents}:/usr/sbin:/usr/bin:/bin"));
    let mut act = runner.command(&sh(&runner.root, "command -v act"));
    act.args([
        "workflow_dispatch",
        "-P",
        "ubuntu-latest=-self-hosted",
        "-W",
        &format!("{TEMP}/nightly.yml"),
    ])
    .args([
        "--no-cache-server",
        "--action-offline-mode",
        "--use-gitignore=false",
        "--container-daemon-socket",
        "-",
    ])
    .args([
        "--artifact-server-path",
        "/home/runner/artifacts",
        "--artifact-server-addr",
        "127.0.0.1",
    ])
    // Below the range from which other tests' connections get their ports.
    .args(["--artifact-server-port", "24568"])
    .args(secrets_and_addresses(&action.github.url, &model));
    let run = Run::from(act.output().unwrap());
    let log = run.stdout + &run.stderr;
    let outputs = fs::read(runner.root.join("home/runner/outputs.json")).expect(&log);
    let outputs: Value = serde_json::from_slice(&outputs).unwrap();
    assert_eq!(
        (&outputs["outcome"], &outputs["evidence"]),
        (&json!("FINISH"), &json!("proven")),
        "{log}"
    );
    let subjects = action
        .github
        .git(&format!("log --format=%s main..{}", outputs["branch"]));
    assert_eq!(subjects, "Fix as agent");
    assert_has(&log, &["Success - Post ./.foreman"]);
    assert_lacks(&log, &["::warning", "Refused a connection"]);
    let artifacts = "find home/runner/artifacts -name '*.zip' -size +0 | wc -l";
    assert_eq!(sh(&runner.root, artifacts), "1");
}
