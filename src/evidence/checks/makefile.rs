//! Reads the rules of a Makefile or a justfile, without running `make`.
//!
//! This is how Foreman finds the scripts behind a check command such as `make test`. It follows
//! variables and includes. It follows no function and no pattern rule, and reads both branches of a
//! conditional.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use regex::{Captures, Regex};

/// How often variables are expanded inside variables. They may refer to each other in a circle.
const MAX_EXPANSIONS: usize = 8;
/// A text of this length is expanded no further, since each round may multiply it.
const MAX_EXPANDED_BYTES: usize = 16 << 10;
/// The variables that Make sets by itself, and that name a program.
const BUILT_IN: [(&str, &str); 2] = [("MAKE", "make"), ("SHELL", "sh")];

/// Captures the name, the operator and the value of an assignment.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\s*(?:(?:export|override)\s+)*([\w.-]+)\s*(:*=|[?+]=)\s*(.*)")
        .expect("the pattern is valid")
});
/// Captures the files of an `include`.
static INCLUDE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[-s]?include\s+(.*)").expect("the pattern is valid"));
/// Captures the name in `$(NAME)`, `${NAME}` and just's `{{NAME}}`. It matches `$$` too, so that
/// the shell's `$${NAME}` is passed over.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\$|(?:\$[({]|\{\{ *)([\w.-]+)(?: *\}\}|[)}])").expect("the pattern is valid")
});

/// One rule, with its variables expanded.
pub(super) struct MakeRule {
    pub targets: Vec<String>,
    pub prerequisites: Vec<String>,
    /// The rule's commands, as a shell script.
    pub recipe: String,
}

/// A rule as it is written.
struct WrittenRule {
    targets: String,
    prerequisites: String,
    recipe: String,
}

/// What has been read of a Makefile and the files that it includes.
struct MakefileReader<'a> {
    /// Gives the text of a file that an `include` names.
    read_file: &'a dyn Fn(&str) -> Option<String>,
    included: HashSet<String>,
    variables: HashMap<String, String>,
    rules: Vec<WrittenRule>,
}

/// The rules of `makefile`. `read_file` gives the text of a file that it includes.
pub(super) fn rules(makefile: &str, read_file: &dyn Fn(&str) -> Option<String>) -> Vec<MakeRule> {
    let built_in = BUILT_IN.map(|(name, value)| (name.to_owned(), value.to_owned()));
    let mut reader = MakefileReader {
        read_file,
        included: HashSet::new(),
        variables: built_in.into(),
        rules: Vec::new(),
    };
    reader.read(makefile);
    // A rule may use a variable that is set further down.
    reader.rules.iter().map(|it| reader.expanded(it)).collect()
}

impl MakefileReader<'_> {
    fn read(&mut self, makefile: &str) {
        let text = crate::languages::clean(makefile).replace("\\\n", " ");
        for line in text.lines() {
            let code = line.split('#').next().unwrap_or_default();
            if !line.starts_with('\t')
                && let Some(assignment) = ASSIGNMENT.captures(code)
            {
                self.assign(&assignment[1], &assignment[2], assignment[3].trim());
                // In a justfile this may as well be a command, such as `CI=1 sh check.sh`.
                if line.starts_with(' ') {
                    self.add_command(line);
                }
            } else if line.starts_with([' ', '\t']) {
                self.add_command(line);
            } else if let Some(include) = INCLUDE.captures(code) {
                self.include(&include[1]);
            } else if let Some((targets, rest)) = code.split_once(':') {
                let (prerequisites, command) = rest.split_once(';').unwrap_or((rest, ""));
                self.rules.push(WrittenRule {
                    targets: targets.into(),
                    prerequisites: prerequisites.trim_start_matches(':').into(),
                    recipe: String::new(),
                });
                self.add_command(command);
            }
        }
    }

    fn assign(&mut self, name: &str, operator: &str, value: &str) {
        let value = match (operator, self.variables.get(name)) {
            ("?=", Some(_)) => return,
            ("+=", Some(old)) => format!("{old} {value}"),
            ("=" | "?=" | "+=", _) => value.to_owned(),
            // `:=` expands its value at once, so that value may name the variable itself.
            _ => self.expand(value),
        };
        self.variables.insert(name.into(), value);
    }

    fn add_command(&mut self, line: &str) {
        if let Some(rule) = self.rules.last_mut() {
            rule.recipe += line;
            rule.recipe.push('\n');
        }
    }

    fn include(&mut self, files: &str) {
        for file in self.expand(files).split_whitespace() {
            if self.included.insert(file.into())
                && let Some(text) = (self.read_file)(file)
            {
                self.read(&text);
            }
        }
    }

    fn expanded(&self, rule: &WrittenRule) -> MakeRule {
        let words = |text| Vec::from_iter(self.expand(text).split_whitespace().map(String::from));
        let prerequisites = words(&rule.prerequisites);
        let first = prerequisites.first().map_or("", String::as_str);
        let mut recipe = String::new();
        for line in rule.recipe.lines() {
            let line = self.expand(line).replace("$<", first);
            // Make takes `@`, `-` and `+` off a command before the shell sees it.
            let command = line.trim_start_matches([' ', '\t', '@', '-', '+']);
            recipe += &(command.replace("$$", "$") + "\n");
        }
        MakeRule {
            targets: words(&rule.targets),
            prerequisites,
            recipe,
        }
    }

    /// `text` with the value of each variable that is set. Any other stays as it is written.
    fn expand(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for _ in 0..MAX_EXPANSIONS {
            let mut length = text.len();
            let expanded = VARIABLE.replace_all(&text, |found: &Captures| {
                let name = found.get(1).map_or("", |name| name.as_str());
                match self.variables.get(name) {
                    Some(value) if length + value.len() <= MAX_EXPANDED_BYTES => {
                        length += value.len();
                        value.clone()
                    }
                    _ => found[0].to_owned(),
                }
            });
            if expanded == text {
                break;
            }
            text = expanded.into_owned();
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The commands of the target `test`.
    fn recipe(makefile: &str) -> String {
        let read_file = |path: &str| match path {
            "rules.mk" => Some("include rules.mk\ntest:\n\t$(RUN) gate.sh\n".to_owned()),
            _ => None,
        };
        let mut rules = rules(makefile, &read_file);
        rules.retain(|rule| rule.targets.contains(&"test".to_owned()));
        let recipes: String = rules.into_iter().map(|rule| rule.recipe).collect();
        Vec::from_iter(recipes.split_whitespace()).join(" ")
    }

    #[test]
    fn each_usual_way_to_write_a_rule_gives_its_command() {
        for makefile in [
            "test: ## Run the tests; V=1 for more\n\tsh gate.sh\n",
            "test:\n\t$(SHELL) gate.sh\n",
            "test: ; @sh gate.sh\n",
            "test: V = 1\ntest:\n\tsh gate.sh\n",
            "test:: gate.sh\n\tsh $<\n",
            "\u{feff}test: a \\\r\n  b\r\n\tsh \\\r\n\t  gate.sh\r\n",
            "Q := @\nT = test\n$(T):\n\t$(Q)${RUN}\nRUN ?= sh\nRUN += gate.sh\nRUN ?= no\n",
            "RUN = sh\nRUN := $(RUN) gate.sh # A note: this.\ntest:\n\t$(RUN)\n",
            "ifdef CI\n  RUN = sh\nendif\n-include rules.mk missing.mk\n",
            "gate := gate.sh\ntest level='1':\n    sh {{ gate }}\n",
        ] {
            assert_eq!(recipe(makefile), "sh gate.sh", "{makefile}");
        }
    }

    #[test]
    fn a_variable_of_the_shell_is_left_to_it() {
        assert_eq!(recipe("t = a\ntest:\n\tsh $${t}\n"), "sh ${t}");
    }

    #[test]
    fn variables_that_multiply_each_other_stay_small() {
        let makefile = format!("A = {}\ntest:\n\t$(A)\n", "$(A)".repeat(100));
        assert!(recipe(&makefile).len() <= MAX_EXPANDED_BYTES);
    }
}
