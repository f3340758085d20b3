//! A restricted network, with a second network namespace as the outside.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use serde_json::json;

use super::container::{IMAGE, Podman, in_the_image};
use crate::support::{
    action::Action, assert_has, assert_lacks, by_name, project::*, runner::Runner,
};

const OUTSIDE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/outside.py");
const WAYS_OUT: &str = include_str!("../../real/ways_out.py");

/// Its servers end when it is dropped, since that closes their stdin.
struct Outside {
    address: String,
    local_name_server: String,
    log: PathBuf,
    _servers: [Child; 2],
}

impl Outside {
    /// Each test has a `number` of its own.
    fn start(project: &Project, number: u8) -> Self {
        let routes = project.sh("ip route show default");
        assert_eq!(routes, "", "run this test under `unshare --net`");
        let (inside, address) = (
            format!("192.0.2.{}", number * 4 + 1),
            format!("192.0.2.{}", number * 4 + 2),
        );
        let (local_name_server, log) = (format!("127.0.{number}.11"), project.path("outside.log"));
        let path = log.to_str().unwrap();
        let far = serve(&["unshare", "--net", "python3", OUTSIDE, &address, path]);
        let near = serve(&["python3", OUTSIDE, &local_name_server, path, "5353"]);
        project.sh(&format!(
            "ip link add out{number} type veth peer name wire netns {pid}
            ip address add {inside}/30 dev out{number}; ip link set out{number} up
            nsenter -t {pid} -n sh -ec 'ip address add {address}/30 dev wire; ip link set wire up'",
            pid = far.id()
        ));
        Self {
            address,
            local_name_server,
            log,
            _servers: [far, near],
        }
    }

    /// Has the worker write the ways that work to the note `ways`.
    fn set_up(&self, project: &mut Project, network: &str) {
        let (address, name_server) = (&self.address, &self.local_name_server);
        project
            .set("network", network)
            .set("allowed-hosts", "listed.test")
            .worker(&format!(
                "python3 - {address} {name_server} >$NOTES/ways <<'END'\n{WAYS_OUT}END\n{FIX}"
            ));
    }

    fn resolv_conf(&self) -> String {
        format!(
            "nameserver {}\nnameserver {}\n",
            self.address, self.local_name_server
        )
    }

    fn received(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }
}

fn serve(words: &[&str]) -> Child {
    let mut command = Command::new(words[0]);
    command
        .args(&words[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut server = command.spawn().unwrap();
    let ready = BufReader::new(server.stdout.take().unwrap()).lines().next();
    assert_eq!(ready.unwrap().unwrap(), "ready");
    server
}

#[test]
#[ignore = "needs root and sudo"]
fn on_the_host_only_a_listed_host_is_reached_unless_the_network_is_open() {
    let all = "listed listed-tunnel unlisted unlisted-tunnel address tcp tcp-untied udp dns local-dns \
        local-dns-port fast-open own-server own-udp service service-http ";
    for (number, network, ways) in by_name([
        (1, "restricted", "listed listed-tunnel own-server own-udp "),
        (2, "open", all),
    ]) {
        let mut action = Action::new(Project::new());
        let outside = Outside::start(&action.project, number);
        outside.set_up(&mut action.project, network);
        let runner = Runner::new(&mut action, "");
        fs::write(runner.root.join("etc/resolv.conf"), outside.resolv_conf()).unwrap();
        runner.run().ends("FINISH", 0);
        assert_eq!(action.project.note("ways"), ways);
        assert_eq!(outside.received().contains("leak"), network == "open");
    }
}

#[test]
#[ignore = "needs Podman and the image"]
fn in_the_image_only_a_listed_host_and_the_jobs_service_are_reached() {
    let mut action = Action::new(Project::new());
    let outside = Outside::start(&action.project, 3);
    outside.set_up(&mut action.project, "restricted");
    let dir = action.project.path("");
    let _podman = Podman::serve(&dir.join("podman.sock"));
    // Only its ports are read, and Podman calls only a published one exposed. The outside answers for it.
    let id = podman(&["create", "--network=bridge", "--publish=8080:80", IMAGE]);
    let services = json!({"db": {"id": id, "ports": {"5432": "49153"}}});
    action.project.set("job-services", &services.to_string());
    fs::write(dir.join("resolv.conf"), outside.resolv_conf()).unwrap();
    let step = action.prepare("workflow_dispatch", &json!({}));
    let mut run = in_the_image(&action, &step);
    run.arg(format!(
        "--volume={}/resolv.conf:/etc/resolv.conf",
        dir.display()
    ))
    .arg(format!(
        "--volume={}/podman.sock:/var/run/docker.sock",
        dir.display()
    ));
    let output = run.arg(IMAGE).output().unwrap();
    podman(&["rm", &id]);

    let step = step.ended(output.into()).ends("FINISH", 0);
    assert_eq!(
        action.project.note("ways"),
        "listed listed-tunnel own-server service service-http "
    );
    assert_lacks(&outside.received(), &["leak"]);
    assert_has(
        &step.summary(),
        &[&format!("allowed-hosts: leak.test, {}\n", outside.address)],
    );
}

#[test]
#[ignore = "needs Podman and the image"]
fn where_seccomp_is_denied_no_worker_starts() {
    let mut action = Action::new(Project::new());
    let profile = json!({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["seccomp"], "action": "SCMP_ACT_ERRNO"}]});
    let file = action.project.path("profile.json");
    fs::write(&file, profile.to_string()).unwrap();
    let step = action.prepare("workflow_dispatch", &json!({}));
    let mut run = in_the_image(&action, &step);
    run.arg(format!("--security-opt=seccomp={}", file.display()));
    let step = step
        .ended(run.arg(IMAGE).output().unwrap().into())
        .ends("ERROR", 2);
    assert_has(&step.output("reason"), &["set `network` to `open`"]);
}

fn podman(args: &[&str]) -> String {
    let run = Run::from(Command::new("podman").args(args).output().unwrap());
    assert_eq!(run.status, 0, "{}", run.stderr);
    run.stdout.trim().into()
}
