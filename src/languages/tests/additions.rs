//! Which additions to a test file leave its old tests as they were.
//!
//! Each language has a small test file with numbered slots. A harmless addition in a slot must
//! count as only adding tests, and a risky one, such as a hook or a name that shadows another, must
//! not.

use crate::languages::only_adds_tests;

/// `template` has `<1>`, `<2>` and so on where text can be added. Each case names one of them.
fn check(path: &str, template: &str, harmless: &[(u8, &str)], risky: &[(u8, &str)]) {
    let fill = |slot: u8, addition: &str| {
        let text = template.replace(&format!("<{slot}>"), addition);
        (1..=4).fold(text, |text, other| text.replace(&format!("<{other}>"), ""))
    };
    let old = fill(0, "");
    assert!(only_adds_tests(path, "", &old), "{path} as a new file");
    for (cases, expected) in [(harmless, true), (risky, false)] {
        for (slot, addition) in cases {
            assert_eq!(
                only_adds_tests(path, &old, &fill(*slot, addition)),
                expected,
                "{path}, slot {slot}: {addition}"
            );
        }
    }
}

#[test]
fn python() {
    check(
        "test_a.py",
        "import a\nfrom a import f<1>\n<2>\nclass TestA:\n    def test_a(self):\n        assert len(f())<3>\n<4>\n",
        &[
            (1, ", g"),
            (2, "import os\nROWS = [1, 2]\ndef helper():\n    return 1\n"),
            (
                2,
                "class TestB(Base):\n    def setUp(self):\n        pass\n    def test_a(self):\n        pass\n",
            ),
            (
                2,
                "class TestB:\n    class Row(Model):\n        name = Field()\n",
            ),
            (
                4,
                "    @pytest.mark.parametrize('x', [1])\n    def test_b(self, x):\n        assert x\n",
            ),
        ],
        &[
            (1, ", len"),
            (2, "from b import *\n"),
            (2, "def f():\n    return [1]\n"),
            (2, "a.f = print\n"),
            (2, "patch('a.f').start()\n"),
            (2, "@pytest.fixture(autouse=True)\ndef fake():\n    pass\n"),
            (2, "def setup_module():\n    pass\n"),
            (2, "pytestmark = pytest.mark.skip\n"),
            (2, "def test_0():\n    a.f = print\n"),
            (2, "started = patch('a.f').start()\n"),
            (4, "    started = patch('a.f').start()\n"),
            (3, " or True"),
            (3, "\n        assert g()"),
            (4, "    def test_a(self):\n        pass\n"),
            (4, "    def assertEqual(self, a, b):\n        pass\n"),
        ],
    );
}

#[test]
fn javascript() {
    check(
        "a.test.ts",
        "import { f<1> } from './a';\n<2>\ndescribe('a', () => {\n  it('a', () => { expect(f()).toBe(1) });\n<3>});\n",
        &[
            (1, ", g"),
            (
                2,
                "const { h } = require('./b');\nconst rows = [1];\nfunction helper() { f() }",
            ),
            (3, "it.each([1])('b %i', (n) => { expect(f(n)).toBe(1) });"),
            (
                3,
                "describe('b', () => { beforeEach(() => { f() }); it('b', () => {}) });",
            ),
        ],
        &[
            (2, "jest.mock('./a');"),
            (2, "import './setup';"),
            (2, "const expect = () => ({ toBe() {} });"),
            (2, "const server = start();"),
            (3, "beforeEach(() => { f() });"),
            (3, "it.only('b', () => {});"),
        ],
    );
}

#[test]
fn rust() {
    check(
        "src/lib.rs",
        "fn f() -> u8 { 1<1> }\n#[cfg(test)]\nmod tests {\n<2>use super::*;\n<3>#[test]\nfn a() { assert_eq!(f(), 1); }\n}\n",
        &[
            (1, " + 1"),
            (2, "use std::{fs, io::Read};"),
            (3, "#[test]\nfn b() {}\nfn helper() {}\n"),
        ],
        &[
            (2, "use other::*;"),
            (2, "macro_rules! assert_eq { ($($t:tt)*) => {} }"),
            (3, "fn f() -> u8 { 1 }"),
            (3, "#[ignore]"),
            (3, "impl PartialEq for A {}"),
        ],
    );
}

#[test]
fn go() {
    check(
        "a_test.go",
        "<1>package a\nimport (\n\"testing\"\n<2>\n)\nfunc TestA(t *testing.T) { F() }\n<3>\n",
        &[
            (2, "\"strings\""),
            (3, "func TestB(t *testing.T) { F() }\nvar rows = []int{1}"),
        ],
        &[
            (1, "//go:build never\n\n"),
            (2, "_ \"example.com/patch\""),
            (3, "func TestMain(m *testing.M) {}"),
            (3, "func init() {}"),
            (3, "func max(a, b int) int { return a }"),
            (3, "var _ = patch()"),
        ],
    );
}

#[test]
fn java() {
    check(
        "ATest.java",
        "<1>\nclass ATest {\n@Test void a() { assertTrue(f()); }\n<2>\n}\n",
        &[
            (1, "import java.util.List;"),
            (2, "@Test void b() {}\nprivate int helper() { return 1; }"),
        ],
        &[
            (1, "@Disabled"),
            (2, "@BeforeEach void setUp() {}"),
            (2, "void assertTrue(boolean ignored) {}"),
            (2, "static { patch(); }"),
        ],
    );
}

#[test]
fn false_is_the_answer_when_in_doubt() {
    assert!(!only_adds_tests("a_test.sh", "a\n", "a\nb\n"));
    assert!(!only_adds_tests("test_a.py", "", "def test_a(:\n"));
    assert!(!only_adds_tests(
        "tests/duration.py",
        "",
        "def seconds(text):\n    return 1\n"
    ));
    assert!(!only_adds_tests(
        "conftest.py",
        "import os\n",
        "import os\ndef pytest_configure():\n    pass\n"
    ));
    assert!(!only_adds_tests(
        "test_a.py",
        "def test_a(): f()\n",
        "def test_b(): f()\n"
    ));
}
