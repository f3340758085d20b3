//! A stand-in for a hosted runner, with its accounts and modes, that starts the host action.
//!
//! The account, its home and the tool cache exist only in a mount namespace of the step's own.

use std::{
    path::PathBuf,
    process::{Command, Stdio},
};

use serde_json::json;

use super::{
    action::{Action, Step},
    project::FOREMAN,
    sh,
};

pub const WORKSPACE: &str = "/home/runner/work/demo/demo";
pub const TEMP: &str = "/home/runner/work/_temp";
/// The action, as the runner has downloaded it.
pub const ACTION: &str = "/home/runner/work/_actions/foreman/host";
/// The runner is installed outside its home, as a self-hosted one often is.
const NODE: &str = "/srv/runner/externals/node24/bin/node";
pub const UID: u32 = 41001;

/// Mounts the machine, and becomes the runner's account, which is in the group of Docker's socket.
const ENTER: &str = r#"cd "$0"
for path in home mnt srv run etc/passwd etc/group etc/sudoers etc/resolv.conf; do mount --bind $path /$path; done
mount --bind "$NODE_PREFIX" /srv/runner/externals/node24
cd /home/runner/work/demo/demo
exec setpriv --reuid 41001 --regid 41001 --groups 41002 "$@""#;

pub struct Runner {
    pub step: Step,
    /// Has `home`, `mnt`, `srv`, `run` and `etc`.
    pub root: PathBuf,
}

impl Runner {
    /// `earlier_steps` is a script that makes what they left, with `$PWD` for `/`.
    pub fn new(action: &mut Action, earlier_steps: &str) -> Self {
        // The worker can write nowhere else that outlasts the run.
        action.project.env("NOTES", &format!("{WORKSPACE}/.git"));
        let mut step = action.prepare("workflow_dispatch", &json!({}));
        let root = action.project.path("machine");
        let (workspace, temp) = (step.workspace.display(), step.temp.display());
        let source = env!("CARGO_MANIFEST_DIR");
        std::fs::create_dir(&root).unwrap();
        sh(
            &root,
            &format!(
                "mkdir -p etc run srv/runner/externals/node24 mnt/toolcache home/runner/work/demo .{ACTION}
                mv {workspace} .{WORKSPACE}; mv {temp} .{TEMP}; cp {source}/host/* .{ACTION}
                ln {FOREMAN} mnt/foreman || cp {FOREMAN} mnt/foreman
                grep -v ^runner: /etc/passwd >etc/passwd; echo 'runner:*:{UID}:{UID}::/home/runner:/bin/sh' >>etc/passwd
                printf 'root:x:0:\nrunner:x:{UID}:\ndocker:x:41002:runner\n' >etc/group; touch etc/resolv.conf
                printf 'Defaults !fqdn\nALL ALL=(ALL) NOPASSWD: ALL\n' >etc/sudoers; chmod 440 etc/sudoers
                {earlier_steps}
                chown -hR {UID}:{UID} home/runner srv/runner; chmod 750 home/runner; chmod -R 777 mnt/toolcache"
            ),
        );
        for value in step.env.values_mut() {
            *value = value.replace(&workspace.to_string(), WORKSPACE);
            *value = value.replace(&temp.to_string(), TEMP);
        }
        step.env.remove("TMPDIR");
        let variables = [
            ("HOME", "/home/runner"),
            ("PATH", "/usr/sbin:/usr/bin:/sbin:/bin"),
            ("RUNNER_TOOL_CACHE", "/mnt/toolcache"),
            ("FOREMAN_BINARY", "/mnt/foreman"),
        ];
        step.env
            .extend(variables.map(|(name, value)| (name.into(), value.into())));
        step.workspace = root.join(&WORKSPACE[1..]);
        step.temp = root.join(&TEMP[1..]);
        action.project.notes = step.workspace.join(".git");
        Self { step, root }
    }

    pub fn env(&mut self, name: &str, value: &str) -> &mut Self {
        self.step.env.insert(name.into(), value.into());
        self
    }

    /// Runs `program` as the runner's account. It keeps the process id.
    pub fn command(&self, program: &str) -> Command {
        let node = sh(&self.root, "node -p process.execPath");
        let mut command = Command::new("/usr/bin/unshare");
        command
            .args(["--mount", "/bin/bash", "-ec", ENTER])
            .args([self.root.as_os_str(), program.as_ref()])
            .env_clear()
            .envs(&self.step.env)
            .env("NODE_PREFIX", node.strip_suffix("/bin/node").unwrap());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// `script` is `main` or `post`.
    pub fn action(&self, script: &str) -> Command {
        let mut command = self.command(NODE);
        command.arg(format!("{ACTION}/{script}.mjs"));
        command
    }

    pub fn run(self) -> Step {
        let output = self.action("main").output().unwrap();
        self.step.ended(output.into())
    }
}
