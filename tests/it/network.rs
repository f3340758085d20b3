//! The restricted network of the container action. The runner's own proxy stands for the outside.

use serde_json::json;

use crate::support::{
    action::Action,
    assert_has, assert_lacks, by_name,
    http::{Reply, Server, serve},
    project::*,
};

/// Writes the name of each host that answers to the note `reached`.
fn fetch(hosts: &str) -> String {
    format!("for host in {hosts}; do curl -fs http://$host/ >>$NOTES/reached || true; done")
}

fn behind_a_proxy() -> (Action, Server) {
    let outside = serve(|request| Reply::text(200, &format!("{} ", request.header("host"))));
    let mut action = Action::new(Project::new());
    action
        .project
        .env("http_proxy", &outside.url)
        .env("NO_PROXY", "127.0.0.1");
    action
        .project
        .sh("touch ../notes/reached; chmod 666 ../notes/reached");
    (action, outside)
}

#[test]
#[ignore = "slow"]
fn the_worker_reaches_what_the_project_depends_on_and_the_report_names_the_rest() {
    let (mut action, _outside) = behind_a_proxy();
    let lockfile = |host| format!(r#"echo '  remote: http://{host}/' >>Gemfile.lock"#);
    action.push_to_main(&lockfile("lock.test"));
    let hosts =
        "listed.test a.wild.test setup.test baseline.test lock.test home.test wild.test evil.test";
    action
        .project
        .set("allowed-hosts", "Listed.test,\r\n*.wild.test")
        .set(
            "setup",
            "curl -f http://setup.test/; echo registry=http://home.test >~/.npmrc",
        )
        .set("install", "true")
        .set("mutation-seconds", "0")
        .set("verify", "curl -fs http://baseline.test/; sh test.sh")
        .worker(&format!(
            "{}; {}; echo 'curl -fs http://from-verify.test || true' >>test.sh; {FIX}",
            lockfile("evil.test"),
            fetch(hosts)
        ));
    let step = action.dispatch().ends("FINISH", 0);
    assert_eq!(
        action.project.note("reached"),
        "listed.test a.wild.test setup.test baseline.test lock.test home.test "
    );
    let line = "allowed-hosts: wild.test, evil.test, from-verify.test\n";
    assert_has(&step.summary(), &["### Refused hosts", line]);
    assert_has(&step.run_file("report.html"), &[line.trim_end()]);
    assert_has(
        &action.project.note("worker-1"),
        &[
            "only these hosts: baseline.test, home.test, listed.test, lock.test, setup.test, *.wild.test.",
        ],
    );
}

#[test]
#[ignore = "slow"]
fn a_new_test_that_needs_an_allowed_host_gets_the_proxy() {
    let (mut action, _outside) = behind_a_proxy();
    action
        .project
        .set("allowed-hosts", "listed.test")
        .set("mutation-seconds", "0")
        .set("verify", "sh test.sh; test ! -e more.sh || sh more.sh")
        .worker(&format!(
            "echo 'curl -fs http://listed.test/' >more.sh; {FIX}"
        ));
    action.dispatch().ends("FINISH", 0);
}

#[test]
#[ignore = "slow"]
fn a_program_that_ignores_the_proxy_has_only_its_own_servers() {
    let (mut action, outside) = behind_a_proxy();
    let probe = "import socket
server = socket.create_server(('127.0.0.1', 0))
socket.create_connection(server.getsockname())
print('own server')
socket.socket(type=socket.SOCK_DGRAM)";
    action.project.worker(&format!(
        "{{ curl -fs --max-time 1 --proxy {} http://evil.test/; /usr/bin/python3 -uc \"{probe}\"; }} >$NOTES/reached 2>&1; {FIX}",
        outside.url
    ));
    action.dispatch().ends("FINISH", 0);
    let reached = action.project.note("reached");
    assert!(reached.starts_with("own server\n"), "{reached}");
    assert_has(&reached, &["PermissionError"]);
}

#[test]
#[ignore = "slow"]
fn an_escalation_shows_the_line_and_the_workers_saved_files_allow_nothing_on_a_resume() {
    let (mut action, _outside) = behind_a_proxy();
    let script = format!(
        "echo registry=http://evil.test >.npmrc; {}",
        fetch("evil.test")
    );
    action
        .project
        .worker(&script)
        .judge(json!({"needs_human": 0.9}));
    action.dispatch().ends("ESCALATE", 3);
    let body = action.body(1);
    let (shown, _folded) = body.split_once("<details>").unwrap();
    assert_has(shown, &["allowed-hosts: evil.test\n"]);

    action
        .project
        .worker(&format!("{script}; {FIX}"))
        .judge(json!({}));
    action
        .comment(1, "writer", "/foreman Go on.")
        .ends("FINISH", 0);
    assert_eq!(action.project.note("reached"), "");
}

#[test]
#[ignore = "slow"]
fn an_open_network_has_no_limit_and_a_worker_with_its_own_key_reaches_its_model() {
    for (network, expected) in by_name([
        ("open", "model.test evil.test "),
        ("restricted", "model.test "),
    ]) {
        let (mut action, _outside) = behind_a_proxy();
        action
            .project
            .set("network", network)
            .set("openai-api-key", "dummy-key-0123456789")
            .env("OPENAI_BASE_URL", "http://model.test/v1")
            .worker(&format!("{}; {FIX}", fetch("model.test evil.test")));
        action.dispatch().ends("FINISH", 0);
        assert_eq!(action.project.note("reached"), expected);
    }
}

#[test]
fn what_cannot_work_stops_the_run_before_the_worker_with_its_fix() {
    type Change = fn(&mut Project) -> &mut Project;
    let cases: [(Change, &str); 3] = [
        (
            |it| it.set("allowed-hosts", "https://a.test/x"),
            "write `a.test`",
        ),
        (
            |it| it.env("HTTPS_PROXY", "socks5://proxy.test:1080"),
            "set `network` to `open`",
        ),
        (
            |it| {
                it.sh("mkdir ../bin; install /bin/false ../bin/claude");
                let path = format!("{}:/usr/bin:/bin", it.path("bin").display());
                it.env("PATH", &path).env("CLAUDE_CODE_USE_BEDROCK", "1");
                it.set("worker", "claude").set("worker-command", "")
            },
            "hosts in `allowed-hosts`",
        ),
    ];
    for (change, fix) in by_name(cases) {
        let mut action = Action::new(Project::new());
        change(action.project.env("NO_PROXY", "127.0.0.1"));
        let step = action.dispatch().ends("ERROR", 2);
        assert_has(&step.output("reason"), &[fix]);
        assert_lacks(&step.log, &["START_WORKER"]);
    }
}
