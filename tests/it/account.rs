//! The worker's account in the container action: as good as a step's, and apart from the checks.

use crate::support::{action::Action, assert_has, project::*};

/// Things that pass in any step of a workflow. The host action has to pass them too.
pub const ORDINARY: &str = r#"echo a >/dev/stderr; echo b >/dev/stdout; echo c | tee /dev/fd/2; cat /dev/stdin
test "$USER $LOGNAME" = "$(id -un) $(id -un)"; test -x "$SHELL"; test "$GITHUB_REF" = refs/heads/main
echo name=value >>"$GITHUB_OUTPUT"; test -z "$JAVA_TOOL_OPTIONS"; mkdir "$RUNNER_TEMP/only-once""#;

/// Calls a server of its own by several names, and a host that exists only as a mock.
pub const LOCAL_CALLS: &str = r#"/usr/bin/python3 - <<'END'
import socket, threading, urllib.request
server = socket.create_server(('', 0))
port = server.getsockname()[1]
def serve():
    while client := server.accept()[0]:
        client.recv(9999); client.sendall(b'HTTP/1.0 204 Empty\r\n\r\n'); client.close()
threading.Thread(target=serve, daemon=True).start()
for name in ['localhost', '127.0.0.77', '0.0.0.0', socket.gethostname()]:
    urllib.request.urlopen(f'http://{name}:{port}/')
mocks, connect = {('shop.test', 80): ('127.0.0.1', port)}, socket.create_connection
socket.create_connection = lambda address, *rest: connect(mocks[address])
urllib.request.urlopen('http://shop.test/')
END"#;

#[test]
fn what_passes_in_a_step_passes_for_the_worker_and_the_checks() {
    let mut action = Action::new(Project::new());
    let short = format!(
        "test ${{#TMPDIR}} -le {}",
        action.project.env["TMPDIR"].len() + 4
    );
    action
        .project
        .set("mutation-seconds", "0")
        .set(
            "verify",
            &format!("{ORDINARY}\n{short}\n{LOCAL_CALLS}\nsh test.sh"),
        )
        .worker(&format!("set -e\n{ORDINARY}\n{FIX}"));
    action.dispatch().ends("FINISH", 0);
}

#[test]
fn the_checks_have_the_home_that_setup_left_and_the_worker_keeps_its_own() {
    let mut action = Action::new(Project::new());
    let look = "$(cat ~/tool) $(ls ~ $TMPDIR | grep -c added || true)";
    action
        .project
        .set("mutation-seconds", "0")
        .set(
            "setup",
            "echo old >~/tool; echo TOOL=$HOME/tool >>$GITHUB_ENV",
        )
        .set(
            "verify",
            &format!("test \"{look} $(cat $TOOL)\" = 'old 0 old'; sh test.sh"),
        )
        .worker(&format!(
            "if test -e ~/added; then echo {look} >$NOTES/seen; {FIX}
            else echo new >~/tool; touch ~/added $TMPDIR/added; echo 40 >answer.txt; fi"
        ));
    action.dispatch().ends("FINISH", 0);
    assert_has(&action.project.note("seen"), &["new 2"]);
}
