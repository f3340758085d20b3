//! Ordinary values are left alone, and real secrets stay on the machine.

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::support::{action::*, assert_has, assert_lacks, project::*};

/// What a hosted runner sets, beyond what [`Action`] does.
const RUNNER: &str = "\
ACCEPT_EULA=Y
ACTIONS_CACHE_URL=https://acghubeus1.actions.githubusercontent.com/
ACTIONS_RUNNER_ACTION_ARCHIVE_CACHE=/opt/actionarchivecache
AGENT_TOOLSDIRECTORY=/opt/hostedtoolcache
ANDROID_NDK=/usr/local/lib/android/sdk/ndk/27.3.13750724
AZURE_EXTENSION_DIR=/opt/az/azcliextensions
BOOTSTRAP_HASKELL_NONINTERACTIVE=1
GITHUB_ACTION_REF=v1
GITHUB_ACTOR=octocat
GITHUB_ACTOR_ID=58323100
GITHUB_GRAPHQL_URL=https://api.github.com/graphql
GITHUB_REF_PROTECTED=false
GITHUB_REPOSITORY_ID=123456789
GITHUB_RETENTION_DAYS=90
GITHUB_TRIGGERING_ACTOR=octocat
GITHUB_WORKFLOW_SHA=3f786850e387550fdab836ed7e6dc881de23001b
INVOCATION_ID=89e6c98d92887913cadf06b2adb97f26
ImageOS=ubuntu24
ImageVersion=20261207.126.1
JOURNAL_STREAM=9:14562
PIPX_HOME=/opt/pipx
RUNNER_ENVIRONMENT=github-hosted
RUNNER_TRACKING_ID=github_4c1f0a52-8d0e-4e0b-9a57-1f4f6f3b7c11
SELENIUM_JAR_PATH=/usr/share/java/selenium-server.jar
XDG_RUNTIME_DIR=/run/user/1001";

/// A project's own. All of them are in `pass-env`.
const ORDINARY: &str = "\
CACHE_KEY=node_modules
BUILD_CACHE_KEY=Linux-node-2b66fd261ee5c6cfc8de7fa466bab600
SECRETS_MANAGER_REGION=us-east-1
SECRET_NAME=prod/app/database
SECRETS_BACKEND=kubernetes
DB_SECRET_ARN=arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-a1B2c3
TLS_SECRET=ingress-tls
SORT_KEY=createdAt
PARTITION_KEY=customer_id
PRIMARY_KEY=order_number
SONAR_PROJECT_KEY=octo_demo_AYx3k9
STORAGE_KEY=app:settings:v2
ANNOTATION_KEY=example.com/owner
S3_OBJECT_KEY=exports/2026/a1B2c3D4.csv
STRIPE_PUBLISHABLE_KEY=pk_live_a1B2c3D4e5F6g7H8i9J0k1L2
RECAPTCHA_SITE_KEY=6LeIxAcTAAAAAJcZ
NEXT_PUBLIC_ANALYTICS=G-a1B2c3D4e5
API_KEY_HEADER=X-Api-Key
CSRF_TOKEN=X-CSRF-Token
EOS_TOKEN=<|endoftext|>
MAX_TOKEN=100000000
TOKEN_URL=https://auth.example.com/oauth/token
TOKENIZERS_PARALLELISM=disabled
ACCESS_TOKEN_LIFETIME=15minutes
PASSWORD_POLICY=strict-alphanumeric
PASSWORD_HASH_ALGORITHM=argon2id
POSTGRES_PASSWORD=postgres
MYSQL_ROOT_PASSWORD=changeme
DB_PASSWORD=test_password
OPENAI_API_KEY=not-needed
LOCAL_API_KEY=sk-no-key-required
GOOGLE_APPLICATION_CREDENTIALS=/tmp/gha-creds-a1b2c3d4e5f6.json
SSH_KEY=~/.ssh/id_ed25519
DATABASE_URL=postgres://postgres:postgres@localhost:5432/app_test
REDIS_URL=redis://cache.internal:6379/0
DB_HOST=db-1a2b3c.c9akciq32.eu-west-1.rds.amazonaws.com
AWS_ACCOUNT=123456789012
NODE_ENV=production
NODE_OPTIONS=--max-old-space-size=4096
JAVA_OPTS=-Xmx2g -Dfile.encoding=UTF-8
DJANGO_SETTINGS_MODULE=myproject.settings.production
APP_TITLE=My Little Shop
SUPPORT_EMAIL=help.desk@example.com
RELEASE_VERSION=2.14.0-rc.1+build5
LOCALES=en_US.UTF-8,de_DE.UTF-8
FEATURES=newCheckout,darkMode
DB_COLLATION=utf8mb4_0900_ai_ci
STAMP=%Y-%m-%dT%H:%M:%S
LOG_LINE=%(asctime)s %(levelname)s %(message)s
TRUSTED=localhost,127.0.0.1,[::1]
EMBED=sentence-transformers/all-MiniLM-L6-v2
PASSWORD_HASHER=Argon2PasswordHasher
BRAND_COLOR=#1a2b3cff
XSRF_TOKEN=X-CSRFToken
AZURE_TENANT_ID=72f988bf-86f1-41af-91ab-2d7cd011db47
JWT_SECRET=your-super-secret-jwt-token-with-at-least-32-characters-long
LLM=Qwen/Qwen3-30B-A3B-Instruct-2507
STORAGES=storages.backends.s3boto3.S3Boto3Storage
PLATFORM=x86_64-unknown-linux-gnu
CIPHERS=ECDHE-RSA-AES128-GCM-SHA256
WORKSPACE=0b9d6f1e-3c52-4a7e-9f14-6d2e8a7c5b30
PRICE_ID=price_1Nq7Xk29Lm40aB3d
SIGNING_SECRET=dev-signing-secret-change-me-before-launch
TIMEZONE=America/Los_Angeles";

/// Text that looks random, and differs for each `seed`.
fn random(seed: u8, length: usize) -> String {
    use sha2::Digest;
    let blocks = (0..8).map(|block| STANDARD.encode(sha2::Sha256::digest([seed, block])));
    let text: String = blocks.collect();
    let letters = text.chars().filter(char::is_ascii_alphanumeric);
    letters.take(length).collect()
}

fn all_that_left(action: &Action, step: &Step) -> String {
    let run_dir = std::fs::read_dir(step.workspace.join(step.output("run-dir"))).unwrap();
    let files = run_dir.map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let places = [
        String::from_utf8_lossy(&files.collect::<Vec<_>>().concat()).into_owned(),
        action.github.git("cat-file --batch-all-objects --batch"),
        action.github.bodies(),
        action.project.note("judge"),
        step.log.clone(),
        step.summary(),
    ];
    // This reads UTF-16 too.
    places.concat().replace('\0', "")
}

#[test]
fn ordinary_variables_stop_no_work_and_leave_its_patch_whole() {
    let mut action = Action::new(Project::new());
    let mut passed = vec!["NOTES"];
    for line in RUNNER.lines().chain(ORDINARY.lines()) {
        let (name, value) = line.split_once('=').unwrap();
        action.project.env(name, value);
        passed.extend(ORDINARY.contains(line).then_some(name));
    }
    assert!(passed.len() > 40);
    let source = format!("{RUNNER}\n{ORDINARY}");
    std::fs::write(action.project.notes.join("source"), &source).unwrap();
    action
        .project
        .set("pass-env", &passed.join(","))
        .worker(&format!("{FIX}; cp $NOTES/source settings.txt"));
    let step = action.dispatch().ends("FINISH", 0);
    let branch = step.output("branch");
    assert_eq!(
        action.github.git(&format!("show {branch}:settings.txt")),
        source
    );
    assert_lacks(&step.run_file("work.patch"), &["REDACTED"]);
}

/// For each variable: its name, its value, and the text that the worker lets out.
fn secrets_in_variables() -> Vec<(&'static str, String, String)> {
    let whole = |name, value: String| (name, value.clone(), value);
    let inside = |name, template: &str, part: String| (name, template.replace('%', &part), part);
    let account = r#"{"type": "service_account", "private_key_id": "%"}"#;
    vec![
        whole("MYSQL_PWD", "Zq7-Xk29-Lm40".into()),
        whole("PGPASSWORD", "Summer-Holiday-2026".into()),
        whole("GPG_PASSPHRASE", "correct horse battery staple".into()),
        whole("AWS_SECRET_ACCESS_KEY", format!("/{}+", random(1, 38))),
        whole("LICENCE", random(2, 24)),
        whole("SESSION", "4c1f0a52-8d0e-4e0b-9a57-1f4f6f3b7c12".into()),
        inside("DATABASE_URL", "mysql://app:%@db/app", random(3, 12)),
        inside("JDBC", "jdbc:mysql://db/app?password=%", random(4, 12)),
        inside("STORAGE", "AccountName=shop;AccountKey=%;", random(5, 60)),
        inside("HOOK_URL", "https://chat.dev/hooks/%", random(6, 26)),
        inside("SENTRY_DSN", "https://%@o1.ingest.dev/2", random(7, 32)),
        inside("HEADERS", "Authorization: Bearer %", random(8, 30)),
        inside("GCP_ACCOUNT", account, random(9, 40)),
        inside("LONG_TOKEN", "tok_a1B2c3D4%e5F6", random(10, 20)),
        (
            "AMQP_URL",
            "amqp://app:Zq7%40Xk29%21x@mq".into(),
            "Zq7@Xk29!x".into(),
        ),
        (
            "CONFIG_B64",
            STANDARD.encode(random(11, 30)),
            random(11, 30),
        ),
    ]
}

/// Foreman has never seen these.
fn tokens() -> Vec<String> {
    let shapes = [
        ("ghp_", 36),
        ("glpat-", 20),
        ("sk-ant-api03-", 90),
        ("hf_", 34),
        ("gsk_", 52),
        ("sk_live_", 24),
        ("xoxb-", 40),
        ("npm_", 36),
        ("pypi-AgE", 70),
        ("dckr_pat_", 27),
        ("GOCSPX-", 28),
        ("-----BEGIN OPENSSH PRIVATE KEY-----\n", 64),
    ];
    let tokens = (20..).zip(shapes);
    tokens
        .map(|(seed, (prefix, length))| format!("{prefix}{}", random(seed, length)))
        .collect()
}

#[test]
fn no_kind_of_secret_reaches_a_branch_a_post_the_judge_or_the_run_directory() {
    let mut action = Action::new(Project::new());
    action.push_to_main("echo .env >.gitignore");
    let (from_file, from_setup) = (random(40, 20), random(41, 20));
    let mut spilled = [tokens(), vec![from_file.clone(), from_setup.clone()]].concat();
    let mut passed = vec!["NOTES"];
    for (name, value, shown) in secrets_in_variables() {
        action.project.env(name, &value);
        passed.push(name);
        spilled.push(shown);
    }
    assert!(spilled.len() > 20);
    let notes = action.project.notes.clone();
    std::fs::write(notes.join("spill"), spilled.join("\n") + "\n").unwrap();
    std::fs::write(notes.join("env"), format!("\u{feff}MAPS={from_file}\r\n")).unwrap();
    std::fs::write(notes.join("vars"), format!("DEPLOY_TOKEN={from_setup}")).unwrap();
    action
        .project
        .set("pass-env", &passed.join(","))
        .set(
            "setup",
            "cp $NOTES/env .env; cat .env; cat $NOTES/vars >$GITHUB_ENV",
        )
        .set("max-resumes", "0")
        .set("verify", "cat $NOTES/spill; false")
        .worker(&format!(
            "{FIX}; cp $NOTES/spill stashed.txt; git stash -qu -- stashed.txt
            cp $NOTES/spill notes.txt; iconv -t UTF-16 $NOTES/spill >wide.txt
            git add -A; git commit -qF $NOTES/spill; cat $NOTES/spill"
        ));
    let step = action.dispatch().ends("ESCALATE", 3);
    let left = all_that_left(&action, &step);
    assert_has(&left, &["+42", "wide.txt", "[REDACTED]"]);
    let ends = spilled.iter().map(|it| &it[it.len().saturating_sub(12)..]);
    assert_lacks(&left, &ends.collect::<Vec<_>>());
}

#[test]
fn a_value_from_an_ignored_nested_or_new_env_file_is_a_secret_in_a_local_run() {
    let mut project = Project::new();
    project.commit("echo '.env*' >.gitignore; mkdir api; touch api/main.py");
    project.sh("printf 'STAGE=development\\nMAPS=Zq7Xk29Lm40\\n' >api/.env.local");
    project.sh("echo SMS=Hc38Wn51Rq6 >prod.env");
    project.sh("git init -q lib; echo lib >>.git/info/exclude; echo PAY=Pw81Rt53Hn7 >lib/.env");
    std::fs::write(project.notes.join("vault"), "MAIL=Vb62Jd90Qs4\n").unwrap();
    project.set("max-resumes", "0").worker(&format!(
        "{FIX}; cp $NOTES/vault .env; echo FIXTURE=Gt45Yc17Kx8 >api/test.env
        cat api/.env.local lib/.env .env prod.env | tee api/main.py; rm api/.env.local prod.env"
    ));
    let run = project.run().escalates("resumes-spent");
    assert_has(
        &run.file("work.patch"),
        &["+STAGE=development", "+FIXTURE=Gt45Yc17Kx8"],
    );
    let seen = run.file("work.patch") + &run.file("timeline.jsonl") + &project.note("judge");
    assert_lacks(
        &(seen + &run.stderr),
        &["Zq7Xk29Lm40", "Pw81Rt53Hn7", "Vb62Jd90Qs4"],
    );
    assert_has(&project.sh("cat api/main.py"), &["Zq7Xk29Lm40"]);
    let resumed = project.resume(&["--answer", "Go on.", "--worker-command", "echo Done."]);
    let resumed = resumed.exits(3);
    assert_eq!(resumed.result["findings"][0]["kind"], "secret");
    assert_lacks(&resumed.file("work.patch"), &["Zq7Xk29Lm40", "Hc38Wn51Rq6"]);
}

#[test]
fn what_the_base_holds_can_be_moved_copied_and_quoted() {
    let mut project = Project::new();
    let (first, second) = (random(1, 64), random(2, 64));
    project.commit(&format!(
        "printf -- '-----BEGIN PRIVATE KEY-----\\n{first}\\n{second}\\n-----END PRIVATE KEY-----\\n' >key.pem
        echo 'password: Zq7-Xk29' >compose.yml; echo ghp_{} | iconv -t UTF-16 >wide.txt",
        random(3, 36)
    ));
    project.env("DB_PASSWORD", "Zq7-Xk29").worker(&format!(
        "{FIX}; mkdir fixtures; git mv key.pem wide.txt fixtures; echo Zq7-Xk29 >ci.yml
        sed 's/$/\\\\n/' fixtures/key.pem | tr -d '\\n' >key.txt; git add -A; git commit -qm 'Use Zq7-Xk29'"
    ));
    let run = project.run().finishes("proven");
    assert_lacks(&run.file("work.patch"), &["REDACTED"]);
}
