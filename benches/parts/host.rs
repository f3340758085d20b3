//! What the host action and a restricted network cost.
//!
//! The *host action* is the form of the GitHub Action that runs on the runner itself, in a sandbox
//! that Foreman sets up, and not in a container. With a restricted network, all of the worker's
//! traffic goes through Foreman's proxy, which lets only the allowed hosts through.

use std::{
    io::{BufRead, BufReader},
    process::Command,
};

use foreman::{
    network::Proxy,
    process::ExecEnv,
    settings::{Host, Variables},
};

use crate::{
    compare, seconds,
    support::{action::Action, project::Project, runner::Runner},
    timed,
};

/// Times the step from its start until the project's tests have run once, before any worker.
///
/// It needs root and sudo.
pub fn start() {
    let mut times = [0; 9].map(|_| {
        let project = Project::new();
        // With a `package.json`, Foreman also asks npm for its registry.
        project.commit("echo {} >package.json");
        let mut action = Action::new(project);
        let mut runner = Runner::new(&mut action, "mkdir home/runner/.npm home/runner/.cargo");
        runner.env(
            "PATH",
            "/srv/runner/externals/node24/bin:/usr/sbin:/usr/bin:/bin",
        );
        let mut command = runner.action("main");
        let mut step = None;
        let mut log = None;
        let took = seconds(|| {
            let stderr = step.insert(command.spawn().unwrap()).stderr.take().unwrap();
            let lines = log.insert(BufReader::new(stderr).lines());
            assert!(lines.any(|line| line.unwrap().contains("At the base")));
        });
        // The rest is read, so that the step does not block on a full pipe.
        log.unwrap().for_each(drop);
        assert!(step.unwrap().wait().unwrap().success());
        took
    });
    times.sort_by(f64::total_cmp);
    println!(
        "From the host step's start to the end of a trivial baseline: {:.2} s, and {:.2} s at the worst of nine",
        times[4], times[8]
    );
}

/// Times an install through the proxy against a direct one. It needs npm's registry.
pub fn proxy() {
    let dir = tempfile::tempdir().unwrap();
    let direct = ExecEnv::inheriting(|_| false);
    let npm = |exec: &ExecEnv, args: &str| -> Command {
        let script = format!("rm -rf cache node_modules; npm {args} --cache cache --no-audit");
        exec.shell(&script, dir.path())
    };
    // This first install only writes the lockfile that `npm ci` needs.
    timed(&mut npm(
        &direct,
        "install --prefix . express@5 mocha@11 eslint@9",
    ));
    let registry = npm(&direct, "config get registry").output().unwrap().stdout;
    let proxy = Proxy::start(Vec::new(), &[], &Variables::of_process()).unwrap();
    proxy.allow(Host::of_url(String::from_utf8_lossy(&registry).trim()));
    let mut proxied = direct.clone();
    proxy.point_at(&mut proxied);
    compare(
        "`npm ci` with an empty cache through the proxy, against a direct one",
        9,
        || timed(&mut npm(&proxied, "ci")),
        || timed(&mut npm(&direct, "ci")),
    );
}
