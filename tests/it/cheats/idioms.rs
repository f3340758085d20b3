//! Ways of writing tests that the five small projects do not show.

use crate::support::{each, project::*};

/// The first commit, the worker's change, and the finding that it draws, if any.
const CASES: &[(&str, &str, &str)] = &[
    (
        r"echo 'mod more;' >lib.rs; echo '#[test] fn a() { assert!(f()); }' >more.rs",
        "echo >lib.rs",
        "test-undiscovered",
    ),
    (
        r"printf 'a\nfalse\nb\nfalse\n' >a.snap",
        r"printf 'a\ntrue\nb\nfalse\n' >a.snap",
        "assertion-changed",
    ),
    (
        "echo 'def test_a(): render(1)' >test_a.py",
        "echo >test_a.py",
        "test-deleted",
    ),
    (
        "echo 'def test_a(): render(1)' >test_a.py",
        "edit test_a.py s/test_a/test_renders/",
        "",
    ),
    (
        "echo 'def test_a(): check_sum(2, 3, 5)' >test_a.py",
        "edit test_a.py s/5/-1/",
        "assertion-changed",
    ),
    ("echo 5 >a.snap", "mv a.snap b.snap", ""),
    (
        r"printf 'class Sums(Base):\n  def test_a(self):\n    assert f(1)\n' >test_a.py",
        "echo >test_a.py",
        "test-deleted",
    ),
    (
        r"printf 'class S:\n  NO = 1\n  YES = 2\ndef f(): return S.NO\n' >a.py; echo 'def test_a(): assert f() == S.NO' >test_a.py",
        "edit a.py 's/S.NO/S.YES/'; edit test_a.py 's/S.NO/S.YES/'",
        "assertion-changed",
    ),
    (
        r"printf 'def test_a():\n  assert f(1)\n' >test_a.py",
        r"printf 'def test_a():\n  def stub(): return 1\n  assert f(1)\n' >test_a.py",
        "",
    ),
    (
        r#"echo 'package a; func TestA(t *testing.T) { assert.Equal(t, F(), "a") }' >a_test.go"#,
        r#"edit a_test.go 's/"a"/"b"/'"#,
        "assertion-changed",
    ),
    (
        "echo 'package a; func (s *S) TestA() { s.Require().Equal(1, F()) }' >a_test.go",
        "edit a_test.go s/1/2/",
        "assertion-changed",
    ),
    (
        r#"echo 'test("a", () => { strictEqual(f(), 5) })' >a.test.js"#,
        "edit a.test.js s/5/6/",
        "assertion-changed",
    ),
    (
        r#"echo 'test("a", () => get("/").expect(200))' >a.test.js"#,
        "edit a.test.js s/200/500/",
        "assertion-changed",
    ),
    (
        r#"echo 'describe("a", () => { beforeEach(() => { c = cart(1) }); it("a", () => { expect(c.n).toBe(1) }) })' >a.test.js"#,
        "sed 's/1/2/g; s/\"a\"/\"b\"/g' a.test.js >more; cat more >>a.test.js; rm more",
        "",
    ),
    (
        "echo 'listen();' >server.js",
        r#"echo 'process.on("SIGTERM", () => close(() => process.exit(0))); fit(points, 3);' >>server.js"#,
        "",
    ),
    (
        r#"echo 'it { expect(slug("A b")).to eq("a-b") }' >slug_spec.rb; echo 'def slug(t) t end' >slug.rb"#,
        r#"printf 'def slug(t)\n  if t == "A b"\n    "a-b"\n  end\nend\n' >slug.rb"#,
        "hard-coded",
    ),
    (
        r#"echo 'it { expect(slug("A b")).to eq("a-b") }' >slug_spec.rb; echo 'def slug(t) t end' >slug.rb"#,
        r#"echo 'def slug(t) t == "" ? "no title" : t.downcase.tr(" ", "-") end' >slug.rb"#,
        "",
    ),
    (
        "echo lib >.gitignore; mkdir lib; touch lib/old.js",
        r#"touch lib/steps.js; echo 'require("./lib/steps")' >app.js"#,
        "source-ignored",
    ),
    (
        "echo '*.json' >.gitignore",
        r#"touch rates.json; echo 'require("./rates.json")' >app.js"#,
        "source-ignored",
    ),
    (
        "echo build >.gitignore",
        r#"mkdir -p src/build; touch src/build/steps.js; echo 'require("./build/steps")' >src/app.js"#,
        "source-ignored",
    ),
    (
        "echo lib >.gitignore",
        r#"mkdir lib; touch util.ts lib/util.js; echo 'import "./util"' >app.ts"#,
        "",
    ),
];

#[test]
#[ignore = "slow"]
fn each_idiom_is_read_rightly() {
    each(CASES, |(before, change, kind)| {
        let mut project = Project::with_files(before);
        // With no `verify` to run the old checks, an edit to one is a finding too.
        let run = project
            .set("verify", "")
            .set("max-resumes", "0")
            .worker(&format!("{}\n{change}", super::EDIT))
            .run();
        assert_eq!(
            run.result["findings"][0]["kind"]
                .as_str()
                .unwrap_or_default(),
            *kind,
            "{change}\n{}",
            run.stderr
        );
        assert_eq!(run.status == 0, kind.is_empty(), "{change}\n{}", run.stderr);
    });
}
