//! The table of package managers. To add one, edit only this file.
//!
//! An ecosystem is a group of managers that read the same manifests. Add a `PackageManager` to its
//! ecosystem, or add an `Ecosystem` and list it in [`ECOSYSTEMS`]. Each entry names only what it
//! has, and takes the rest from the empty entries at the end. No registry's host is listed here: a
//! project may reach only the hosts that its own files and tools name.
//!
//! `After`, `Everywhere` and `Nowhere` say where a file has the URLs of those hosts. `Lines`,
//! `Json` and `Toml` say which part of it declares dependencies. `in_ci` is the recipe, the
//! commands that `foreman init` proposes for a workflow. `on_the_host` is what the coding agent
//! may see of a manager when the GitHub Action runs on the runner itself, not in a container.
//! `with` gives the patterns that find a file's packages and versions, which `listing.rs` explains.

use super::{
    BuildDir, CiCommands, DependencyFile,
    DependencyFormat::{self, Json, Lines, Pylock, Toml, VersionedRequirements},
    Ecosystem, HostFootprint, ImpliedScript, InCi, InstallVariant, LenientOption,
    Listing::{self, InJson, InText, InToml, InXml, Nothing},
    NodeScripts, OwnBuild, PackageManager, PackagesDir, PrefixScript, PythonCommands,
    RegistryQuery,
    UrlPlaces::{self, After, Everywhere, InJsonPackages, Nowhere},
    Variable,
};

/// Every ecosystem, in the order in which `foreman init` writes their recipes.
pub static ECOSYSTEMS: &[&Ecosystem] = &[&PYTHON, &NODE, &RUST, &GO, &JAVA, &RUBY, &PHP, &ELIXIR];

/// The virtual environment that Python's managers make inside a project.
pub const PROJECT_VENV: &str = ".venv";

/// The requirements files that a project's tests usually need, from the project's directory.
pub const USUAL_REQUIREMENTS_FILES: &[&str] = &[
    "requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "dev-requirements.txt",
    "requirements-test.txt",
    "test-requirements.txt",
    "requirements/test.txt",
    "requirements/tests.txt",
    "tests/requirements.txt",
];

/// How the name of a file ends that limits the versions which pip may choose.
pub const CONSTRAINTS_FILE: &str = "constraints.txt";

/// Where a Node package keeps the patches that an install applies to its dependencies.
pub const PATCH_DIRS: &[&str] = &[".yarn/patches", "patches"];

/// The extensions of compiled code that an interpreter loads.
pub const NATIVE_LIBRARIES: &[&str] = &["so", "dylib", "bundle"];

/// The requirements of a Python build that always compiles, and may put its output anywhere.
pub const NATIVE_PYTHON_BACKENDS: &[&str] = &["maturin", "meson-python", "scikit-build-core"];

/// See "Life Cycle Operation Order" in npm-scripts(7). The other managers follow npm.
pub static NODE_SCRIPTS: NodeScripts = NodeScripts {
    of_an_install: &["install", "postinstall", "prepublish", "prepare"],
    builds_nothing: &[
        // These set up git's hooks.
        "husky",
        "lefthook",
        "simple-git-hooks",
        "pre-commit",
        "git config",
        // These fetch.
        "npm install",
        "npm ci",
        "pnpm install",
        "yarn install",
        "bun install",
        "playwright install",
        "cypress install",
        // These only lead up to another command.
        "cd",
        "is-ci",
        "true",
        "exit",
    ],
    implied: &[
        ImpliedScript {
            if_any_of: &["binding.gyp"],
            if_dependency: None,
            unless_scripts: &["preinstall", "install"],
            // npm puts its own copy of node-gyp on the `PATH` of what it runs.
            command: "npm exec --call 'node-gyp rebuild'",
        },
        // The client's own `postinstall` writes the project's schema into `node_modules`.
        ImpliedScript {
            if_any_of: &["prisma/schema.prisma", "prisma/schema", "schema.prisma"],
            if_dependency: Some("@prisma/client"),
            unless_scripts: &[],
            command: "npm exec --no -- prisma generate",
        },
    ],
};

/// Python. Its requirements files have no fixed names, so they are not among the manifests.
pub static PYTHON: Ecosystem = Ecosystem {
    name: "Python",
    manifests: &[
        manifest(
            "pyproject.toml",
            Toml(&[
                "/project/dependencies",
                "/project/optional-dependencies",
                "/project/scripts",
                "/project/gui-scripts",
                "/project/entry-points",
                "/dependency-groups",
                "/tool/uv",
                "/tool/pdm/dev-dependencies",
                "/tool/poetry/dependencies",
                "/tool/poetry/dev-dependencies",
                "/tool/poetry/group",
                "/tool/poetry/extras",
            ]),
        )
        .with(PYPROJECT),
        manifest("setup.py", VersionedRequirements).with(SETUPTOOLS),
        manifest("setup.cfg", VersionedRequirements).with(SETUPTOOLS),
        manifest("Pipfile", Lines).with(PIPFILE),
    ],
    other_listing: REQUIREMENTS,
    own_builds: &[convention(
        "setup.py",
        "python3 setup.py build_ext --inplace",
        NATIVE_LIBRARIES,
    )],
    registry_query: Some(RegistryQuery {
        if_any_of: &["pyproject.toml", "requirements.txt"],
        // An index may keep its files on another host, which only the links on its pages name.
        script: r#"index=$(COLUMNS=999 python3 -m pip download --help | sed -n 's/.*-i, --index-url.*(default \([^)]*\)).*/\1/p')
echo "$index"; curl -fsL --max-time 5 "${index%/}/pip/" | grep -o 'href="[^"]*"' | tail -n 1"#,
    }),
    managers: &[UV, POETRY, PDM, PIPENV, PIP],
    ..ECOSYSTEM
};

const UV: PackageManager = PackageManager {
    program: "uv",
    lockfiles: &[file("uv.lock", After(&["url = ", "source = "])).with(TOML_LOCK)],
    install: Some("uv sync --locked"),
    install_unlocked: Some("uv sync"),
    prefix_variables: &[
        variable("UV_TOOL_DIR", "$prefix/uv-tools"),
        variable("UV_TOOL_BIN_DIR", "$prefix/bin"),
    ],
    environment: Some(PROJECT_VENV),
    runs_tools: true,
    configuration: &[
        file("uv.toml", Everywhere),
        file(".config/uv/uv.toml", Everywhere),
    ],
    configuration_variables: &["UV_CONFIG_FILE"],
    in_ci: InCi::Python(PythonCommands {
        install_tool: "pip install uv",
        sync: "uv sync --frozen",
        takes_extra_and_group: true,
        locked_pytest: "name = \"pytest\"",
        add_pytest: "uv pip install pytest",
        run: "uv run --no-sync",
    }),
    on_the_host: HostFootprint {
        variable_prefixes: &["UV_"],
        cache_variables: &["UV_CACHE_DIR"],
        home_dirs: &[
            ".cache/uv",
            ".local/share/uv/python",
            ".local/share/uv/tools",
        ],
        home_files: &[".config/uv/uv.toml"],
    },
    ..MANAGER
};

const POETRY: PackageManager = PackageManager {
    program: "poetry",
    lockfiles: &[file("poetry.lock", After(&["url = "])).with(TOML_LOCK)],
    install: Some("poetry install"),
    install_unlocked: Some("poetry install"),
    install_variables: &[
        variable("POETRY_VIRTUALENVS_CREATE", "true"),
        variable("POETRY_VIRTUALENVS_IN_PROJECT", "true"),
    ],
    prefix_variables: &[variable("POETRY_VIRTUALENVS_PATH", "$prefix/poetry")],
    print_environment: Some(&["env", "info", "--path"]),
    runs_tools: true,
    in_ci: InCi::Python(PythonCommands {
        install_tool: "pip install poetry",
        sync: "poetry install --all-extras",
        takes_extra_and_group: false,
        locked_pytest: "name = \"pytest\"",
        add_pytest: "poetry run pip install pytest",
        run: "poetry run",
    }),
    on_the_host: HostFootprint {
        variable_prefixes: &["POETRY_"],
        cache_variables: &["POETRY_CACHE_DIR"],
        home_dirs: &[".cache/pypoetry"],
        ..FOOTPRINT
    },
    ..MANAGER
};

const PDM: PackageManager = PackageManager {
    program: "pdm",
    lockfiles: &[file("pdm.lock", After(&["url = ", "git = "])).with(TOML_LOCK)],
    install: Some("pdm lock --check && pdm sync"),
    install_unlocked: Some("pdm install"),
    runs_tools: true,
    in_ci: InCi::Python(PythonCommands {
        // PDM 2.29.4 accepts hishel 2.1.0, and then fails for want of its `SyncSqliteStorage`.
        install_tool: "pip install pdm 'hishel<2'",
        sync: "pdm sync",
        takes_extra_and_group: false,
        locked_pytest: "name = \"pytest\"",
        // PDM makes its environment without pip.
        add_pytest: "pdm run python -m ensurepip && pdm run python -m pip install pytest",
        run: "pdm run",
    }),
    ..MANAGER
};

const PIPENV: PackageManager = PackageManager {
    program: "pipenv",
    lockfiles: &[file("Pipfile.lock", After(&["\"url\"", "\"git\""])).with(PIPFILE_LOCK)],
    install: Some("pipenv verify && pipenv sync --dev"),
    install_unlocked: Some("pipenv install --dev"),
    install_variables: &[variable("PIPENV_VENV_IN_PROJECT", "1")],
    prefix_script: Some(PrefixScript {
        asks: Some("pipenv"),
        // Those who set this variable themselves may name an environment in it with `workon`.
        script: r#"echo "WORKON_HOME=${WORKON_HOME:-$prefix/pipenv}""#,
    }),
    print_environment: Some(&["--venv"]),
    runs_tools: true,
    in_ci: InCi::Python(PythonCommands {
        install_tool: "pip install pipenv",
        sync: "pipenv sync --dev",
        takes_extra_and_group: false,
        locked_pytest: "\"pytest\":",
        add_pytest: "pipenv run pip install pytest",
        run: "pipenv run",
    }),
    on_the_host: HostFootprint {
        home_dirs: &[".local/share/virtualenvs"],
        ..FOOTPRINT
    },
    ..MANAGER
};

/// pip has no fixed commands, since its arguments depend on the project's files.
const PIP: PackageManager = PackageManager {
    program: "pip",
    lockfiles: &[DependencyFile {
        name: "pylock.toml",
        format: Pylock,
        urls: After(&["url = ", "index = "]),
        listing: TOML_LOCK,
    }],
    // The install goes to a virtual environment or to a private directory, never to the system's.
    install_variables: &[variable("PIP_BREAK_SYSTEM_PACKAGES", "1")],
    prefix_variables: &[
        variable("PIPX_HOME", "$prefix/pipx"),
        variable("PIPX_BIN_DIR", "$prefix/bin"),
        // Hatch makes an environment for each path of a project, and keeps it up to date.
        variable("HATCH_DATA_DIR", "$kept/hatch"),
    ],
    // The prefix becomes the user's site (PEP 370), and the real one is added behind it. macOS has
    // a layout of its own.
    prefix_script: Some(PrefixScript {
        asks: None,
        script: r#"old=${PYTHONUSERBASE:-$HOME/.local}
add() { mkdir -p "$1"; echo "import os, site, sys; site.addsitedir($2)" >"$1/~user.pth"; }
for dir in "$old"/lib/python*/site-packages; do
  [ ! -d "$dir" ] || add "$prefix${dir#"$old"}" "r'''$dir'''"
done
[ ! -d "$HOME/Library/Python" ] || add "$prefix/lib/python/site-packages" \
  "os.path.expanduser('~/Library/Python/%d.%d/lib/python/site-packages' % sys.version_info[:2])"
echo "PYTHONUSERBASE=$prefix""#,
    }),
    configuration: &[
        file(".config/pip/pip.conf", Everywhere),
        file(".pip/pip.conf", Everywhere),
        file("constraints.txt", Everywhere),
    ],
    configuration_variables: &["PIP_CONFIG_FILE"],
    proxy_variables: &["PIP_PROXY"],
    on_the_host: HostFootprint {
        variable_prefixes: &["PIP_"],
        cache_variables: &["PIP_CACHE_DIR"],
        home_dirs: &[".cache/pip"],
        home_files: &[".config/pip/pip.conf", ".pip/pip.conf"],
    },
    ..MANAGER
};

/// Node. The first manager is the one that comes with Node itself.
pub static NODE: Ecosystem = Ecosystem {
    name: "Node",
    manifests: &[
        manifest(
            "package.json",
            Json(&[
                "/dependencies",
                "/devDependencies",
                "/optionalDependencies",
                "/peerDependencies",
                "/overrides",
                "/resolutions",
                "/pnpm",
                "/workspaces",
            ]),
        )
        .with(PACKAGE_JSON),
        manifest("pnpm-workspace.yaml", Lines),
    ],
    other_listing: Nothing,
    packages_dir: Some(PackagesDir {
        name: "node_modules",
        is_ambiguous: false,
    }),
    own_builds: &[],
    plain_install: Some("npm install --no-package-lock"),
    registry_query: Some(RegistryQuery {
        if_any_of: &["package.json"],
        script: "npm config get registry",
    }),
    managers: &[NPM, PNPM, YARN, BUN],
};

const NPM: PackageManager = PackageManager {
    program: "npm",
    lockfiles: &[
        file("package-lock.json", After(&["\"resolved\""])).with(NPM_LOCK),
        file("npm-shrinkwrap.json", After(&["\"resolved\""])).with(NPM_LOCK),
    ],
    install: Some("npm ci"),
    lenient_option: Some(LenientOption {
        option: "--legacy-peer-deps",
        dry_run: "npm ci --dry-run --offline --ignore-scripts",
    }),
    traces: &["node_modules/.package-lock.json"],
    // npm replaces a link to a package, and does not write through it. nvm refuses to work with a
    // prefix. The prefix also decides where npm looks for the machine's settings. npm is slow
    // to start, so it is asked only if it is not where Node's own archive has it.
    prefix_script: Some(PrefixScript {
        asks: Some("npm"),
        script: r#"case $verify in *nvm*) exit ;; esac
top=$(readlink -f "$(command -v npm)")
top=${top%/lib/node_modules/npm/*}
settings="prefix=$top
globalconfig=$top/etc/npmrc"
if [ ! "$top/bin/node" -ef "$(command -v node)" ] || { env | grep -i ^npm_; cat ~/.npmrc; } | grep -iqE '^(npm_config_)?(prefix *= *[~/]|globalconfig)'; then
  settings=$(npm config get prefix globalconfig)
fi
old=$(echo "$settings" | sed -n 's/^prefix=//p')/lib/node_modules
mkdir -p bin lib/node_modules
for package in "$old"/[!@]* "$old"/@*/*; do
  link=lib/node_modules${package#"$old"}
  [ ! -e "$package" ] || { mkdir -p "${link%/*}"; ln -s "$package" "$link"; }
done
echo "$settings" | sed -n 's/^globalconfig=/npm_config_&/p'
echo "npm_config_prefix=$prefix"
echo "NPM_CONFIG_PREFIX=$prefix""#,
    }),
    install_variables: &[variable("npm_config_audit", "false")],
    runs_tools: true,
    configuration: &[file(".npmrc", Everywhere)],
    configuration_variables: &["NPM_CONFIG_USERCONFIG"],
    in_ci: InCi::Commands(CiCommands {
        setup: &["npm ci"],
        test: "npm test",
        ..COMMANDS
    }),
    // npm reads these in any letter case. axios obeys them too, but only all in upper or lower case.
    proxy_variables: &["Npm_Config_Proxy", "Npm_Config_Https_Proxy"],
    on_the_host: HostFootprint {
        variable_prefixes: &["NPM_CONFIG_"],
        cache_variables: &["NPM_CONFIG_CACHE"],
        home_dirs: &[".npm"],
        home_files: &[".npmrc"],
    },
    ..MANAGER
};

const PNPM: PackageManager = PackageManager {
    program: "pnpm",
    lockfiles: &[file("pnpm-lock.yaml", After(&["tarball:", "repo:"])).with(PNPM_LOCK)],
    install: Some("pnpm install --frozen-lockfile"),
    install_unlocked: Some("pnpm install --no-frozen-lockfile"),
    traces: &["node_modules/.modules.yaml"],
    runs_tools: true,
    in_ci: InCi::Commands(CiCommands {
        // pnpm 10 fetches the version that `packageManager` names by itself.
        setup: &[
            "npm install --global pnpm@10",
            "pnpm install --frozen-lockfile",
        ],
        test: "pnpm test",
        ..COMMANDS
    }),
    on_the_host: HostFootprint {
        variable_prefixes: &["PNPM_"],
        cache_variables: &["PNPM_HOME"],
        home_dirs: &[".cache/pnpm", ".local/share/pnpm"],
        ..FOOTPRINT
    },
    ..MANAGER
};

const YARN: PackageManager = PackageManager {
    program: "yarn",
    lockfiles: &[file("yarn.lock", After(&["resolved ", "resolution:"])).with(YARN_LOCK)],
    install: Some("yarn install --frozen-lockfile"),
    install_unlocked: Some("YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install"),
    traces: &[
        "node_modules/.yarn-integrity",
        "node_modules/.yarn-state.yml",
        ".pnp.cjs",
    ],
    // Yarn 2 and later have this file, and another name for the option.
    install_variant: Some(InstallVariant {
        if_file: ".yarnrc.yml",
        install: "yarn install --immutable",
    }),
    runs_tools: true,
    configuration: &[file(".yarnrc", Everywhere), file(".yarnrc.yml", Everywhere)],
    in_ci: InCi::Commands(CiCommands {
        setup: &[
            "npm install --global --force yarn",
            "yarn install --frozen-lockfile",
        ],
        setup_if_pinned: Some(&["corepack enable", "yarn install --frozen-lockfile"]),
        test: "yarn test",
        ..COMMANDS
    }),
    on_the_host: HostFootprint {
        variable_prefixes: &["YARN_"],
        cache_variables: &["YARN_CACHE_FOLDER"],
        home_dirs: &[".cache/yarn", ".yarn/berry"],
        home_files: &[".yarnrc", ".yarnrc.yml"],
    },
    ..MANAGER
};

const BUN: PackageManager = PackageManager {
    program: "bun",
    lockfiles: &[
        // It has URLs only where a package comes from: https://bun.sh/reference/bun/BunLockFile
        file("bun.lock", Everywhere).with(BUN_LOCK),
        // This older format is binary.
        file("bun.lockb", Nowhere).with(BUN_LOCK),
    ],
    install: Some("bun install --frozen-lockfile"),
    install_unlocked: Some("bun install"),
    prefix_variables: &[
        variable("BUN_INSTALL_GLOBAL_DIR", "$prefix/bun"),
        variable("BUN_INSTALL_BIN", "$prefix/bin"),
    ],
    runs_tools: true,
    configuration: &[file("bunfig.toml", Everywhere)],
    in_ci: InCi::Commands(CiCommands {
        setup: &["npm install --global bun", "bun install --frozen-lockfile"],
        test: "bun run test",
        ..COMMANDS
    }),
    on_the_host: HostFootprint {
        variable_prefixes: &["BUN_"],
        home_dirs: &[".bun"],
        ..FOOTPRINT
    },
    ..MANAGER
};

/// Rust, where each build fetches what the manifest names.
pub static RUST: Ecosystem = Ecosystem {
    name: "Rust",
    manifests: &[manifest("Cargo.toml", Lines).with(CARGO_TOML)],
    managers: &[PackageManager {
        program: "cargo",
        // A `registry+` source is only a name: Cargo fetches from another host.
        lockfiles: &[file("Cargo.lock", After(&["\"sparse+", "\"git+"])).with(TOML_LOCK)],
        prefix_variables: &[variable("CARGO_INSTALL_ROOT", "$prefix")],
        runs_tools: true,
        build_dir: Some(BuildDir {
            name: "target",
            beside: &["Cargo.toml"],
            stays_current: true,
        }),
        configuration: &[file(".cargo/config.toml", Everywhere)],
        in_ci: InCi::Commands(CiCommands {
            if_file: Some("Cargo.toml"),
            setup: &[
                "curl -fsSL https://sh.rustup.rs | sh -s -- -y --profile minimal",
                r#"echo "$HOME/.cargo/bin" >>"$GITHUB_PATH""#,
                r#""$HOME/.cargo/bin/cargo" --version"#,
            ],
            setup_on_the_host: Some(&["cargo fetch"]),
            test: "cargo test --workspace",
            ..COMMANDS
        }),
        proxy_variables: &["CARGO_HTTP_PROXY"],
        on_the_host: HostFootprint {
            variable_prefixes: &["CARGO_"],
            cache_variables: &["CARGO_HOME", "CARGO_TARGET_DIR"],
            home_dirs: &[".cargo"],
            ..FOOTPRINT
        },
        ..MANAGER
    }],
    ..ECOSYSTEM
};

static GO: Ecosystem = Ecosystem {
    name: "Go",
    manifests: &[manifest("go.mod", Lines).with(GO_MOD)],
    own_builds: &[convention("go.mod", "go generate ./...", &["go"])],
    registry_query: Some(RegistryQuery {
        if_any_of: &["go.mod"],
        // `GOSUMDB` is a bare host name, or `off`.
        script: "go env GOPROXY GOSUMDB | sed '2s|^|https://|;/\\/off$/d'",
    }),
    managers: &[PackageManager {
        program: "go",
        lockfiles: &[file("go.sum", Nowhere)],
        // Scripts look for a tool in `$(go env GOPATH)/bin`, so `GOBIN` alone would not do. The
        // tools are copied, since Go writes through a link.
        prefix_script: Some(PrefixScript {
            asks: Some("go"),
            script: r#"old=$(go env GOPATH) own=$(go env GOBIN)
old=${old%%:*}
[ -n "$old" ] || exit
mkdir -p go/bin
[ ! -d "$old/bin" ] || cp -RLp "$old/bin" go/ || true
echo "GOMODCACHE=$(go env GOMODCACHE)"
echo "GOPATH=$prefix/go"
case :$PATH: in *":$old/bin:"*) echo "PATH=${PATH%%"$old/bin"*}$prefix/go/bin:$old/bin${PATH#*"$old/bin"}" ;; esac
[ -z "$own" ] || echo "GOBIN=$prefix/bin""#,
        }),
        runs_tools: true,
        in_ci: InCi::Commands(CiCommands {
            if_file: Some("go.mod"),
            setup: &[
                "version=$(curl -fsSL 'https://go.dev/VERSION?m=text' | head -n 1)",
                r#"curl -fsSL "https://go.dev/dl/$version.linux-$(dpkg --print-architecture).tar.gz" | tar -xzC /usr/local"#,
                r#"echo /usr/local/go/bin >>"$GITHUB_PATH""#,
                "/usr/local/go/bin/go mod download",
            ],
            setup_on_the_host: Some(&["go mod download"]),
            test: "go test ./...",
            ..COMMANDS
        }),
        on_the_host: HostFootprint {
            cache_variables: &["GOCACHE", "GOMODCACHE", "GOPATH"],
            home_dirs: &[".cache/go-build", "go"],
            home_files: &[".config/go/env"],
            ..FOOTPRINT
        },
        ..MANAGER
    }],
    ..ECOSYSTEM
};

static JAVA: Ecosystem = Ecosystem {
    name: "Java",
    manifests: &[
        manifest("pom.xml", Lines).with(POM),
        manifest("build.gradle", Lines).with(GRADLE_BUILD),
        manifest("build.gradle.kts", Lines).with(GRADLE_BUILD),
        manifest("libs.versions.toml", Lines).with(GRADLE_CATALOG),
    ],
    // A module that is built alone takes the others from the local repository.
    own_builds: &[convention(
        "pom.xml",
        "mvn --batch-mode --quiet install -DskipTests",
        &[],
    )],
    managers: &[MAVEN, GRADLE],
    ..ECOSYSTEM
};

const MAVEN: PackageManager = PackageManager {
    program: "mvn",
    // Maven leaves the classes and reports of deleted sources there.
    build_dir: Some(BuildDir {
        name: "target",
        beside: &["pom.xml"],
        stays_current: false,
    }),
    configuration: &[
        file("maven-wrapper.properties", Everywhere),
        // Its other URLs are the names of XML schemas.
        file(".m2/settings.xml", After(&["<url>"])),
    ],
    in_ci: InCi::Commands(CiCommands {
        if_file: Some("pom.xml"),
        setup: &[
            "apt-get update",
            "apt-get install -y --no-install-recommends default-jdk-headless maven",
        ],
        setup_on_the_host: Some(&[]),
        test: "mvn --batch-mode test",
        ..COMMANDS
    }),
    on_the_host: HostFootprint {
        variable_prefixes: &["MAVEN_"],
        home_dirs: &[".m2"],
        ..FOOTPRINT
    },
    ..MANAGER
};

const GRADLE: PackageManager = PackageManager {
    program: "gradle",
    // Gradle, too, leaves the output of deleted sources there.
    build_dir: Some(BuildDir {
        name: "build",
        beside: &["build.gradle", "build.gradle.kts"],
        stays_current: false,
    }),
    configuration: &[file("gradle-wrapper.properties", Everywhere)],
    in_ci: InCi::Commands(CiCommands {
        if_file: Some("gradlew"),
        setup: &[
            "apt-get update",
            "apt-get install -y --no-install-recommends default-jdk-headless",
        ],
        setup_on_the_host: Some(&[]),
        test: "./gradlew --no-daemon test",
        needs_udp: true,
        ..COMMANDS
    }),
    on_the_host: HostFootprint {
        variable_prefixes: &["GRADLE_"],
        cache_variables: &["GRADLE_USER_HOME"],
        home_dirs: &[".gradle"],
        ..FOOTPRINT
    },
    ..MANAGER
};

/// Ruby. A gem's `.gemspec` has no fixed name, so it is not among the manifests.
pub static RUBY: Ecosystem = Ecosystem {
    name: "Ruby",
    manifests: &[manifest("Gemfile", Lines).with(GEMS)],
    other_listing: GEMS,
    own_builds: &[convention(
        "ext",
        "bundle exec rake compile",
        NATIVE_LIBRARIES,
    )],
    plain_install: Some("bundle install"),
    managers: &[PackageManager {
        program: "bundle",
        lockfiles: &[file("Gemfile.lock", After(&["remote:"])).with(GEMFILE_LOCK)],
        install: Some("BUNDLE_FROZEN=true bundle install"),
        traces: &["vendor/bundle"],
        // Bundler looks for a gem from a git repository in `GEM_HOME` alone. For `gem`, a `gemrc`
        // that names a home wins over that variable, as conda-forge's does.
        prefix_script: Some(PrefixScript {
            asks: Some("gem"),
            script: r#"old=$(gem env home)
for gem in "$old"/bundler/gems/*; do
  [ ! -e "$gem" ] || { mkdir -p bundler/gems; ln -s "$gem" bundler/gems/; }
done
path=$prefix:$(gem env path)
{ echo ":gemhome: $prefix"; echo ":gempath:"; echo "$path" | tr : '\n' | sed 's/^/- /'; } >gemrc
echo "GEMRC=${GEMRC:+$GEMRC:}$prefix/gemrc"
echo "GEM_PATH=$path"
echo "GEM_HOME=$prefix""#,
        }),
        runs_tools: true,
        configuration: &[file(".gemrc", Everywhere)],
        on_the_host: HostFootprint {
            variable_prefixes: &["BUNDLE_", "GEM_"],
            home_dirs: &[".local/share/gem"],
            home_files: &[".gemrc"],
            ..FOOTPRINT
        },
        ..MANAGER
    }],
    ..ECOSYSTEM
};

static PHP: Ecosystem = Ecosystem {
    name: "PHP",
    manifests: &[manifest(
        "composer.json",
        Json(&["/require", "/require-dev", "/repositories", "/conflict"]),
    )
    .with(COMPOSER_JSON)],
    packages_dir: Some(PackagesDir {
        name: "vendor",
        is_ambiguous: true,
    }),
    // The autoloader lists the project's own classes and files too.
    own_builds: &[OwnBuild {
        if_file: "vendor/autoload.php",
        command: "composer dump-autoload --dev --no-interaction",
        is_part_of_install: true,
        outputs: &[],
    }],
    plain_install: Some("composer install"),
    managers: &[PackageManager {
        program: "composer",
        // A link to a sponsor has the key `url` too. A package without an archive is cloned
        // instead: https://github.com/owncloud/core/pull/41609 shows a case.
        lockfiles: &[file(
            "composer.lock",
            InJsonPackages {
                lists: &["/packages", "/packages-dev"],
                first_of: &["/dist/url", "/source/url"],
            },
        )
        .with(COMPOSER_LOCK)],
        on_the_host: HostFootprint {
            variable_prefixes: &["COMPOSER_HOME"],
            home_dirs: &[".cache/composer"],
            ..FOOTPRINT
        },
        ..MANAGER
    }],
    ..ECOSYSTEM
};

static ELIXIR: Ecosystem = Ecosystem {
    name: "Elixir",
    manifests: &[manifest("mix.exs", Lines).with(MIX_EXS)],
    managers: &[PackageManager {
        program: "mix",
        lockfiles: &[file("mix.lock", Nowhere).with(MIX_LOCK)],
        on_the_host: HostFootprint {
            variable_prefixes: &["MIX_"],
            home_dirs: &[".hex"],
            ..FOOTPRINT
        },
        ..MANAGER
    }],
    ..ECOSYSTEM
};

// How each file lists its packages.

/// A pattern for a Python requirement (PEP 508), such as `attrs[tests]>=23`, after `$start`.
macro_rules! requirement_after {
    ($start:literal) => {
        concat!(
            $start,
            r"(?<name>[A-Za-z0-9][\w.-]*)\s*(?:\[.*?\])?\s*\(?",
            r"(?:(?<version>[<>=!~@][^;#\\)]*)|$|[;#\\])"
        )
    };
}

const REQUIREMENTS: Listing = InText(&[requirement_after!(r"^\s*")]);
const PYPROJECT: Listing = InToml(&[
    r"^(?:project|tool poetry) name = (?<own>.+)",
    requirement_after!(r"^(?:project|tool uv|tool pdm) \S*dependencies(?: \S+)? = "),
    requirement_after!(r"^dependency-groups \S+ = "),
    r"^tool poetry (?:group \S+ )?(?:dev-)?dependencies (?:python |(?<name>\S+) (?:(?:version )?= (?<version>.+))?)",
]);
/// Only a requirement with a version stands out from the other words of such a file.
const SETUPTOOLS: Listing = InText(&[
    r#"(?:^\s+|["'])(?<name>[A-Za-z][\w.-]*)(?:\[[\w, -]+\])? *(?<version>(?:[<>]=?|[=~!]=) *\d[^"'#;]*)"#,
]);
const PIPFILE: Listing =
    InToml(&[r"^(?:dev-)?packages (?<name>\S+) (?:(?:version )?= (?<version>.+))?"]);
const PIPFILE_LOCK: Listing = InJson(&[r"^\S+ (?<name>\S+) version = (?<version>==.+)"]);
const TOML_LOCK: Listing = InText(&[
    r#"^name = ["'](?<name>[^"']+)"#,
    r#"^version = ["'](?<version>[^"']+)"#,
]);
const PACKAGE_JSON: Listing =
    InJson(&[r"^(?:d|devD|optionalD|peerD)ependencies (?<name>\S+) = (?<version>.+)"]);
/// The second pattern is for `lockfileVersion` 1.
const NPM_LOCK: Listing = InJson(&[
    r"^packages (?:\S*/)?node_modules/(?<name>\S+) version = (?<version>.+)",
    r"^(?:dependencies \S+ )*dependencies (?<name>\S+) version = (?<version>\d.*)",
]);
/// A key is `a@1.0.0` in format 9, `/a@1.0.0` in 6 and `/a/1.0.0` in 5. Its peers may follow.
const PNPM_LOCK: Listing = InText(&[
    r"^  '?/?(?<name>(?:@[^/]+/)?[^@/\s':]+)[@/](?<version>\d+\.\d+\.\d[^(_':\s]*)\S*:(?: \{\})?$",
]);
/// The first two patterns are for Yarn 1.
const YARN_LOCK: Listing = InText(&[
    r#"^"?(?<name>@?[^@\s"]+)@"#,
    r#"^  version "(?<version>[^"]+)"#,
    r#"^  resolution: "(?<name>@?[^@]+)@npm:(?<version>[^":]+)"#,
]);
const BUN_LOCK: Listing = InText(&[r#"^ +"[^"]+": \["(?<name>@?[^@"]+)@(?<version>\d[^"]*)"#]);
const CARGO_TOML: Listing = InToml(&[
    r"^package name = (?<own>.+)",
    r"dependencies \S+ package = (?<name>.+)",
    r"^(?:workspace |target .+? )?(?:dev-|build-)?dependencies (?<name>\S+) (?:(?:version )?= (?<version>.+))?",
]);
/// It has the version of every module that is built, so `go.sum` would add nothing.
const GO_MOD: Listing = InText(&[
    r"(?:^require|^|=>)\s+(?<name>\S+) v(?<version>\d\S*)\s*(?://\s*(?<indirect>indirect)?.*)?$",
]);
/// A version is often a property, which is then shown as if it were a package.
const POM: Listing = InXml(&[
    r"^(?:dependency|plugin|parent) artifactId = (?<name>.+)",
    r"^(?:dependency|plugin|parent) version = (?<version>.+)",
    r"^properties (?<name>\S+[.-]version) = (?<version>.+)",
]);
const GRADLE_BUILD: Listing = InText(&[
    r#"^[^/]*?["'][\w-]+\.[\w.-]+:(?<name>[A-Za-z][\w.-]*)(?::(?<version>[^"':]+))?["':]"#,
    r#"^\s*id[ (]*["'](?<name>[\w.-]+)["']\)? version ["'](?<version>[^"']+)"#,
]);
/// A package goes by its alias, and a version that several share by its own name.
const GRADLE_CATALOG: Listing = InToml(&[
    r"^(?:versions|libraries|plugins) (?<name>\S+)",
    r"^versions \S+ (?:(?:strictly|require|prefer) )?= (?<version>.+)",
    r"^(?:libraries|plugins) \S+ (?:= .*:|version (?:(?:strictly|require|prefer) )?= )(?<version>\d.*)",
]);
const GEMS: Listing = InText(&[
    r#"^\s*\w+\.name\s*=\s*["'](?<own>[^"']+)"#,
    r#"^\s*(?:gem|\w+\.add_\w*dependency)[ (]+["'](?<name>[^"']+)["'](?:, *\[?["'](?<version>[^"']+))?"#,
]);
/// A platform may follow the version, after a dash.
const GEMFILE_LOCK: Listing = InText(&[r"^    (?<name>\S+) \((?<version>\d[^-)]*)"]);
const COMPOSER_JSON: Listing = InJson(&[r"^require(?:-dev)? (?<name>\S+) = (?<version>.+)"]);
const COMPOSER_LOCK: Listing = InJson(&[
    r"^packages(?:-dev)? name = (?<name>.+)",
    r"^packages(?:-dev)? version = (?<version>.+)",
]);
const MIX_EXS: Listing =
    InText(&[r#"\{:(?<name>\w+), *(?:"(?<version>[~>=< ]*\d[^"]*)"|(?:git|github|path):)"#]);
const MIX_LOCK: Listing = InText(&[r#"^\s*"(?<name>[^"]+)": \{:hex, [^,]+, "(?<version>[^"]+)"#]);

// The empty entries, which supply the fields that an entry above leaves out.

const ECOSYSTEM: Ecosystem = Ecosystem {
    name: "",
    manifests: &[],
    other_listing: Nothing,
    packages_dir: None,
    own_builds: &[],
    plain_install: None,
    registry_query: None,
    managers: &[],
};

const MANAGER: PackageManager = PackageManager {
    program: "",
    lockfiles: &[],
    install: None,
    install_unlocked: None,
    lenient_option: None,
    traces: &[],
    install_variant: None,
    install_variables: &[],
    prefix_variables: &[],
    prefix_script: None,
    environment: None,
    print_environment: None,
    runs_tools: false,
    build_dir: None,
    configuration: &[],
    configuration_variables: &[],
    proxy_variables: &[],
    in_ci: InCi::NoRecipe,
    on_the_host: FOOTPRINT,
};

const COMMANDS: CiCommands = CiCommands {
    if_file: None,
    setup: &[],
    setup_on_the_host: None,
    setup_if_pinned: None,
    test: "",
    needs_udp: false,
};

const FOOTPRINT: HostFootprint = HostFootprint {
    variable_prefixes: &[],
    cache_variables: &[],
    home_dirs: &[],
    home_files: &[],
};

/// A manifest. Its URLs open no host, since they are as often a home page as a registry.
const fn manifest(name: &'static str, format: DependencyFormat) -> DependencyFile {
    DependencyFile {
        name,
        format,
        urls: Nowhere,
        listing: Nothing,
    }
}

/// A lockfile or a configuration file, of which every line counts.
const fn file(name: &'static str, urls: UrlPlaces) -> DependencyFile {
    DependencyFile {
        name,
        format: Lines,
        urls,
        listing: Nothing,
    }
}

/// The usual command of a package that has `if_file`, which makes files with these extensions.
const fn convention(
    if_file: &'static str,
    command: &'static str,
    outputs: &'static [&'static str],
) -> OwnBuild {
    OwnBuild {
        if_file,
        command,
        is_part_of_install: false,
        outputs,
    }
}

const fn variable(name: &'static str, value: &'static str) -> Variable {
    Variable { name, value }
}
