//! The result of each test, from reports that have retries, varying names or a filtered environment.

use serde_json::json;

use super::kinds;
use crate::support::{each, project::*};

#[test]
fn a_retry_is_a_flaky_pass_and_a_varying_name_is_one_test() {
    // The first try fails on the base alone, or on the work alone.
    each(&["41", "42"], |retried_at| {
        let report = format!(
            r#"<testsuite name="all">
            <testcase name="is Answer@$(printf %08x $$)">$(grep -qx 42 answer.txt || echo '<failure/>')</testcase>
            $(! grep -qx {retried_at} answer.txt || echo '<testcase name="connects"><failure/></testcase>')
            <testcase name="connects"/></testsuite>"#
        );
        let verify = format!("cat >report.xml <<EOF\n{report}\nEOF\nsh test.sh");
        let mut project = Project::new();
        let run = project.set("verify", &verify).run().finishes("proven");
        let observed = &run.result["observed"];
        assert_eq!(kinds(&run.result["findings"]), "");
        assert_eq!(observed["proof"]["tests"], json!(["all > is Answer@#"]));
        let when = if *retried_at == "41" {
            "before"
        } else {
            "after"
        };
        assert_eq!(observed[when]["tests"]["flaky"], json!(["all > connects"]));
    });
}

#[test]
#[ignore = "slow"]
fn tests_are_recorded_behind_a_filter_of_the_environment_but_not_inside_a_test() {
    let mut project = Project::with_files(
        r#"echo 'VALUE = 41' >answer.py
cat >inner.py <<'EOF'
import unittest
class Inner(unittest.TestCase):
    def test_fails(self): self.fail()
EOF
cat >test_answer.py <<'EOF'
import answer, os, subprocess, unittest
class Answer(unittest.TestCase):
    def test_is_42(self):
        subprocess.run(["python3", "-m", "unittest", "inner"], env={"PATH": os.environ["PATH"]})
        self.assertEqual(answer.VALUE, 42)
EOF"#,
    );
    project.set("verify", r#"env -i PATH="$PATH" python3 -m unittest"#);
    project.worker("echo 'VALUE = 42' >answer.py");
    let run = project.run().finishes("proven");
    assert_eq!(
        run.result["observed"]["before"]["tests"]["failing"],
        json!(["test_answer.py > Answer > test_is_42"])
    );
}
