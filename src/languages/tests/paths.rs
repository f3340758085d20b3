//! Tests of what a path alone says about a file: whether it is a test, and whether it is code.

use crate::languages::{is_code, is_parsed, is_test_path};

#[test]
fn tests_are_known_by_their_paths() {
    let tests = "
        test_a.py a_test.py conftest.py tests/add_tests.py tests/build/test_a.py tests/vendor/a.py
        a.test.js a.spec.tsx add_spec.js addSpec.js specs/add.js e2e/app.e2e-spec.ts login.cy.js
        packages/dist/a.test.js src/__mocks__/fs.js src/__snapshots__/a.js.snap a.snap
        tests/target/a.rs src/parser/tests.rs a_test.go pkg/testdata/in.txt ATest.java
        src/test/java/x/resources/UserResourceTest.java src/test/resources/a.json
        src/integrationTest/kotlin/A.kt spec/a_spec.rb App.Tests/A.cs test_a.sh t/a.t a.bats
        Fixtures/a.json __fixtures__/a.js test_data/a.py goldens/a.txt a.ambr a.approved.txt";
    let others = "
        a.py src/click/testing.py contest.py latest.js src/attestation/a.ts src/test_id.rs
        src/spec/parser.rs testing.go src/main/java/x/test/LoadTest.java src/main/java/OpenApiSpec.java
        .github/workflows/test.yml docs/test-plan.md pytest.ini src/target/mod.rs
        fixture/load.go samples/a.py data/a.json";
    for path in tests.split_whitespace() {
        assert!(is_test_path(path), "{path}");
    }
    for path in others.split_whitespace() {
        assert!(!is_test_path(path), "{path}");
    }
}

#[test]
fn code_is_known_by_its_extension() {
    assert!(is_parsed("a/b.mts") && is_code("a/b.mts"));
    assert!(!is_parsed("a.rb") && is_code("a.rb") && is_code("a.sh"));
    assert!(!is_code("a.md") && !is_code("a.py/README") && !is_code("a.json"));
}

#[test]
fn a_migration_is_told_from_the_code_around_it() {
    for (path, expected) in [
        ("shop/migrations/0002_item.py", true),
        ("app/alembic/versions/add_item.py", true),
        ("db/migrate/20260101_add_item.rb", true),
        ("prisma/migrations/20260101_item/migration.sql", true),
        ("sql/V2__add_item.sql", true),
        ("migrations/Version20260101120000.php", true),
        ("db/migration/V2__AddItem.java", true),
        ("migrate/s3.py", false),
        ("immigration/2024_rules.py", false),
        ("src/migration/i18n.ts", false),
        ("shop/migrations/__init__.py", false),
        ("migrations/0002_item.down.sql", false),
        ("drizzle/meta/0002_snapshot.json", false),
        ("django/db/migrations/executor.py", false),
    ] {
        assert_eq!(crate::languages::is_migration(path), expected, "{path}");
    }
}
