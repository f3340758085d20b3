//! Which edits only follow a rename or a move, and which only look as if they did.
//!
//! Each case must give the same result with Windows line ends.

use super::support::{Files, Work, assert_none, describe};
use crate::{
    detectors::{ChangeSet, FileInChange, FilePurpose, Refactoring, check_edits},
    languages::{hash_of, is_test_path},
};

const CART: &str = "import math\n\n\ndef calc(prices, extra=0):\n    return sum(prices) + extra\n\n\n\
    def tax(amount):\n    if amount < 0:\n        raise ValueError('calc')\n    return math.ceil(amount * 0.19)\n";
const TAX: &str = "\n\ndef tax(amount):\n    if amount < 0:\n        raise ValueError('calc')\n    return math.ceil(amount * 0.19)\n";
const PYTHON: Files = &[
    ("shop/cart.py", CART),
    ("shop/fees.py", "def fee(amount):\n    return 5\n"),
    (
        "test_cart.py",
        "from shop import cart\nfrom shop.cart import calc, tax\n\n\n\
         def test_calc_sums(mocker):\n    assert calc([20, 22], extra=0) == 42\n\n\n\
         def test_tax(self):\n    self.assertEqual(cart.tax(200), 38)\n    patch('shop.cart.calc')\n\
         \x20   with raises(ValueError, match='calc'):\n        tax(-1)\n",
    ),
];
const JAVASCRIPT: Files = &[
    (
        "src/cart.js",
        "export function calc(a, b) {\n  return a + b;\n}\nexport const LIMIT = 5;\n",
    ),
    (
        "test/cart.test.js",
        "import { LIMIT, calc } from '../src/cart.js';\n\nit('calc adds', () => {\n  expect(`${calc(1, 4)}`).toBe(`${LIMIT}`);\n});\n",
    ),
];
const OTHERS: Files = &[
    (
        "lib/cart.rb",
        "class Cart\n  def calc(a)\n    a + 1\n  end\nend\n",
    ),
    (
        "spec/cart_spec.rb",
        "require 'cart'\n\nit 'adds' do\n  expect(Cart.new.calc(1)).to eq 2\nend\n",
    ),
    (
        "src/sum.c",
        "#include \"sum.h\"\nint sum(int a, int b)\n{\n  return a + b;\n}\n",
    ),
    (
        "tests/t.c",
        "#include \"sum.h\"\nint main(void) {\n  assert(sum(1, 2) == 3);\n}\n",
    ),
    ("bin/greet.sh", "hello() {\n  echo hi\n}\n"),
    (
        "tests/greet.sh",
        ". ./bin/greet.sh\n[ \"$(hello)\" = hi ]\n",
    ),
    (
        "bill/bill.go",
        "package bill\n\nfunc Due(a int) int {\n\treturn a\n}\n",
    ),
    (
        "main_test.go",
        "package main\n\nimport (\n\t\"m/bill\"\n\t\"testing\"\n)\n\nfunc TestDue(t *testing.T) {\n\tif bill.Due(1) != 1 {\n\t\tt.Fatal(\"Due(1) is not 1\")\n\t}\n}\n",
    ),
    (
        "src/main/java/a/Till.java",
        "package a;\n\npublic class Till {\n  int open() { return 1; }\n}\n",
    ),
    (
        "src/test/java/a/TillTest.java",
        "package a;\n\nclass TillTest {\n  @Test void opens() { assertEquals(1, new Till().open()); }\n}\n",
    ),
    ("src/rate.rs", "pub fn rate(a: u8) -> u8 {\n    a * 2\n}\n"),
    (
        "tests/it.rs",
        "use m::rate::rate;\n\n#[test]\nfn doubles() {\n    assert_eq!(rate(2), 4);\n}\n",
    ),
];

/// What is left of a change once its refactoring is set apart.
#[derive(Debug, PartialEq)]
struct Remainder {
    summary: String,
    is_only_a_move: bool,
    /// The test files that differ from what the refactoring makes of the old ones.
    edited_tests: Vec<String>,
    /// Both sides of each edit in those.
    edits: Vec<String>,
    /// The text of each line of source that is really new.
    new_lines: Vec<String>,
}

fn remainder(changes: &ChangeSet) -> Remainder {
    let files = changes.files.iter().map(|file| FileInChange {
        file,
        purpose: if is_test_path(&file.path) {
            FilePurpose::Test
        } else {
            FilePurpose::Source
        },
        old_content: file.old.as_ref().map(hash_of),
        new_content: file.new.as_ref().map(hash_of),
        is_text: true,
    });
    let files = Vec::from_iter(files);
    let refactoring = Refactoring::find(&files, changes.work, |_| true);
    let followed = refactoring.follow(&files);
    let (tests, sources): (Vec<_>, Vec<_>) = followed.iter().partition(|it| is_test_path(&it.path));
    let edited = Vec::from_iter(tests.iter().filter(|it| it.old != it.new));
    let changes = ChangeSet::new(&followed, changes.base, changes.work, changes.job);
    let edits = edited.iter().flat_map(|it| check_edits(&changes, &it.path));
    let mut new_lines = Vec::new();
    for (file, numbers) in sources.iter().zip(refactoring.new_lines(&sources)) {
        let lines = Vec::from_iter(file.new_text().lines());
        new_lines.extend(numbers.iter().map(|it| lines[it - 1].trim().to_owned()));
    }
    Remainder {
        summary: refactoring.summary(),
        is_only_a_move: refactoring.is_all_of_the_source(&files),
        edited_tests: edited.iter().map(|it| it.path.clone()).collect(),
        edits: edits
            .map(|it| format!("{} => {}", it.old, it.new))
            .collect(),
        new_lines,
    }
}

/// Fails with each of `cases` whose remainder is not as `is_right` wants it.
fn check(cases: impl IntoIterator<Item = Work>, is_right: impl Fn(&Remainder) -> bool) {
    assert_none(cases.into_iter().filter_map(|work| {
        let [plain, windows] = [&work, &work.on_windows()].map(|it| it.with_changes(remainder));
        let is_wrong = !is_right(&plain) || !is_right(&windows);
        is_wrong.then(|| format!("{}\n=> {plain:?}\non Windows: {windows:?}", describe(&work)))
    }));
}

/// The Python project with `calc` renamed everywhere but in the message of an error.
fn renamed() -> Work {
    let work = Work::on(PYTHON).replace_all("calc", "total");
    work.replace_all("'total'", "'calc'")
}

/// The Python project with `tax` moved to the module `to`.
fn tax_moved(to: &str) -> Work {
    Work::on(PYTHON)
        .edit("shop/cart.py", TAX, "")
        .append(&format!("shop/{to}.py"), &format!("import math\n{TAX}"))
        .edit("test_cart.py", "import cart", &format!("import {to}"))
        .edit(
            "test_cart.py",
            "calc, tax",
            &format!("calc\nfrom shop.{to} import tax"),
        )
        .edit("test_cart.py", "cart.tax", &format!("{to}.tax"))
}

#[test]
fn a_rename_or_a_move_leaves_no_edit_and_no_new_line() {
    let (python, javascript, others) = (
        || Work::on(PYTHON),
        || Work::on(JAVASCRIPT),
        || Work::on(OTHERS),
    );
    let cases = [
        renamed(),
        renamed().edit("test_cart.py", "total, tax", "(\n    tax,\n    total,\n)"),
        renamed().edit(
            "test_cart.py",
            "([20, 22], extra=0)",
            "(\n        [20, 22],\n        extra=0,\n    )",
        ),
        python().replace_all("extra", "größe"),
        python()
            .rename("shop/cart.py", "shop/basket.py")
            .replace_all("cart", "basket"),
        python()
            .rename("shop/cart.py", "shop/core/cart.py")
            .rename("test_cart.py", "tests/test_cart.py")
            .replace_all("shop", "shop.core"),
        tax_moved("taxes"),
        tax_moved("fees"),
        javascript()
            .replace_all("calc", "add")
            .replace_all("LIMIT", "MOST"),
        javascript()
            .rename("src/cart.js", "lib/shop/my-cart.js")
            .replace_all("src/cart", "lib/shop/my-cart"),
        others().replace_all("calc", "plus_one"),
        others()
            .rename("lib/cart.rb", "lib/basket.rb")
            .replace_all("Cart", "Basket")
            .replace_all("cart", "basket"),
        others().replace_all("sum(", "add("),
        others().replace_all("hello", "wave"),
        others()
            .rename("bin/greet.sh", "tools/hi.sh")
            .replace_all("bin/greet", "tools/hi"),
        others().replace_all("Due", "Owed"),
        others()
            .rename("bill/bill.go", "invoice/bill.go")
            .replace_all("bill", "invoice"),
        others()
            .rename("src/main/java/a/Till.java", "src/main/java/a/Desk.java")
            .rename(
                "src/test/java/a/TillTest.java",
                "src/test/java/a/DeskTest.java",
            )
            .replace_all("Till", "Desk"),
        others()
            .rename("src/rate.rs", "src/twice.rs")
            .replace_all("rate", "twice"),
    ];
    check(cases, |it| {
        it.is_only_a_move && it.edited_tests.is_empty() && it.new_lines.is_empty()
    });
}

#[test]
fn a_changed_value_stands_alone_beside_a_rename() {
    let work = renamed()
        .replace_all("== 42", "== 43")
        .replace_all("+ extra", "+ extra + 1");
    let expected = Remainder {
        summary: "`calc` to `total`".into(),
        is_only_a_move: false,
        edited_tests: vec!["test_cart.py".into()],
        edits: vec![
            "assert total([20, 22], extra=0) == 42 => assert total([20, 22], extra=0) == 43".into(),
        ],
        new_lines: vec!["return sum(prices) + extra + 1".into()],
    };
    check([work], |it| *it == expected);
}

#[test]
fn a_swap_that_only_looks_like_a_rename_is_still_an_edit() {
    let python = || Work::on(PYTHON);
    let with = |path, text| python().append(path, text).commit();
    let cases = [
        renamed().replace_all("assertEqual", "assertNotEqual"),
        with("shop/cart.py", "def assertEqual(a):\n    pass\n")
            .replace_all("assertEqual", "assertNotEqual"),
        // The source only uses these names, or has them in a string.
        renamed().replace_all("ValueError", "TypeError"),
        python().replace_all("calc", "total"),
        // The test calls other code than it did.
        renamed().edit("test_cart.py", "assert total", "assert tax"),
        renamed().edit("test_cart.py", "cart.tax", "fees.tax"),
        renamed().edit("test_cart.py", "total, tax", "total as tax, tax as total"),
        renamed().edit("test_cart.py", "total, tax", "total\nfrom fakes import tax"),
        renamed().edit("test_cart.py", "import cart", "import cart; quit()"),
        renamed().edit(
            "test_cart.py",
            "import cart",
            "import cart\nimport patch_all",
        ),
        python()
            .append("shop/cart.py", "def easy(prices, extra):\n    return 42\n")
            .edit("test_cart.py", "assert calc", "assert easy"),
        python()
            .edit("shop/cart.py", TAX, "")
            .replace_all("cart.tax", "cart.calc"),
        with("shop/fees.py", "def calc(a):\n    return 42\n")
            .edit("shop/cart.py", TAX, "")
            .append("shop/fees.py", TAX)
            .edit("test_cart.py", "shop.cart import", "shop.fees import"),
        // A file only happens to have the name of a value or a function.
        with("table-42.json", "[1]\n")
            .rename("table-42.json", "table-43.json")
            .replace_all("42", "43"),
        with("raises.py", "A = 1\n")
            .rename("raises.py", "suppress.py")
            .replace_all("raises", "suppress"),
        // The rename joins two names of the test into one.
        with(
            "test_cart.py",
            "def test_same(total):\n    assert calc == total\n",
        )
        .replace_all("calc", "total")
        .replace_all("'total'", "'calc'"),
        with(
            "test_cart.py",
            "def test_name():\n    assert name() == 'cart'\n",
        )
        .rename("shop/cart.py", "shop/basket.py")
        .replace_all("cart", "basket"),
    ];
    check(cases, |it| !it.edits.is_empty());
}

#[test]
fn a_move_with_any_other_change_is_not_only_a_move() {
    let cases = [
        Work::on(PYTHON).replace_all("calc", "total"),
        renamed().replace_all("0.19", "0.2"),
        renamed().replace_all("('calc')", "('calc',)"),
        renamed().replace_all("    return math", "        return math"),
        renamed().replace_all("import math", "import fast as math"),
        Work::on(&[("a.py", "def f(x=RED):\n    return x\n")]).replace_all("RED", "BLUE"),
        renamed().delete("shop/fees.py"),
        renamed().append("settings.json", "{}\n"),
        tax_moved("taxes").replace_all("< 0", "<= 0"),
        Work::on(&[("a.py", "def f(x):\n    x.open()\n    x.read()\n")])
            .replace_all("open()\n    x.read", "read()\n    x.open")
            .rename("a.py", "b.py"),
    ];
    check(cases, |it| !it.is_only_a_move);
}

#[test]
fn lines_that_go_into_a_new_function_are_not_new() {
    let work = Work::on(PYTHON)
        .edit(
            "shop/cart.py",
            "    if amount < 0:\n        raise ValueError('calc')\n",
            "    check(amount)\n",
        )
        .append(
            "shop/fees.py",
            "def check(amount):\n    if amount < 0:\n        raise ValueError('calc')\n",
        );
    check([work], |it| {
        it.new_lines == ["check(amount)", "def check(amount):"]
    });
}
