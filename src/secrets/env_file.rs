//! Tells an environment file by its name, and reads the assignments in its text.
//!
//! There is no one format: dotenv libraries, Compose and the shells each have their own. A dotenv
//! library would also expand each `$`, and skip a key that is commented out but still valid.

use std::{path::Path, sync::LazyLock};

use regex::{Captures, Regex};

use super::{
    value,
    variable::{VariableSource, in_variable},
};

/// The endings of environment files, and of files that are one bare secret, such as `master.key`.
const ENDINGS: [&str; 7] = [
    ".env",
    ".flaskenv",
    ".dev.vars",
    ".key",
    ".secret",
    ".secrets",
    ".token",
];
/// After `env.`, these make an environment file. Most other endings there make source code.
const VARIANTS: &str =
    "backup bak dev development example local old prod production sample sh staging template test";

/// Besides white space, these end a word in a comment or a command.
const WORD_ENDS: &str = "\"'`“”‘’{}()[]<>,;:=";

/// Captures the name and the value of the assignment that a text begins with, even in a comment.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?x) ^[\ \t\#]* (?: (?i:export|set|readonly|declare\ -x)[\ \t]+ | \$[Ee]nv: )?
        (?: (?<name>[A-Za-z0-9_.-]+) [\ \t]*= | (?<key>[A-Za-z0-9_.-]+) :\  ) [\ \t]*
        (?: "(?<double>(?:\\(?s:.)|[^"\\])*)" | '(?<single>[^']*)' | `(?<ticked>[^`]*)`
          | (?<bare>.*) )"#,
    )
    .expect("the pattern is valid")
});

/// Whether the file's name is that of an environment file, in any letter case: `.env`,
/// `.env.local`, `prod.env` or `.envrc`.
pub fn is_env_file(path: &Path) -> bool {
    let name = lower_case_name(path);
    let is_a_variant = name.rsplit_once('.').is_some_and(|(stem, variant)| {
        (stem == "env" || stem.ends_with(".env") || stem == ".dev.vars")
            && VARIANTS.split(' ').any(|it| it == variant)
    });
    name.starts_with(".env")
        || ENDINGS.iter().any(|it| name.ends_with(it))
        || is_a_variant
        // Compose projects keep a file for each service there, under the service's name.
        || path.iter().rev().take(3).any(|it| it == ".envs")
}

/// Whether the path, from the project's root, says that the file is only there to be copied or for
/// tests, as `.env.example` and `fixtures/.env` do.
pub fn is_example(path: &Path) -> bool {
    let path = path.to_string_lossy().to_ascii_lowercase();
    let words = ["example", "sample", "template", "test", "fixture"];
    let mut parts = path.split(|c: char| !c.is_ascii_alphabetic());
    parts.any(|part| words.contains(&part.trim_end_matches('s')))
}

/// Whether the path, from the project's root, is by custom that of a file which is never committed.
pub fn is_private(path: &Path) -> bool {
    let name = lower_case_name(path);
    (name == ".env" || name.ends_with(".local")) && !is_example(path)
}

fn lower_case_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().to_ascii_lowercase()
}

/// The values that look secret in the text of an environment file.
pub fn in_env_file(text: &str) -> Vec<String> {
    // A bare key in base64 may end in `=`, which does not make it an assignment.
    let is_one_value = !text.trim().trim_end_matches('=').contains(['=', ' ', '\n']);
    if is_one_value {
        return in_variable("KEY", text, VariableSource::Chosen);
    }
    let mut secrets = Vec::new();
    let mut read_up_to = 0;
    // Each line is tried, even inside a value, so that a stray quote hides no later assignment.
    let line_starts = text.match_indices('\n').map(|(at, _)| at + 1);
    for start in [0].into_iter().chain(line_starts) {
        if let Some(found) = ASSIGNMENT.captures(&text[start..])
            && let Some(name) = name_of(&found)
        {
            secrets.extend(in_words("", &text[read_up_to.min(start)..start]));
            read_up_to = read_up_to.max(start + end_of_value(&found));
            let value = value_of(&found);
            secrets.extend(in_variable(name, &value, VariableSource::Chosen));
            // A shell would compute this value, perhaps from a default that is written in it.
            if value.contains("${") || value.contains("$(") {
                secrets.extend(in_words(name, &value));
            }
        }
    }
    secrets.extend(in_words("", &text[read_up_to..]));
    secrets
}

/// The random-looking words of a comment, a command or an expression, each judged as the value of a
/// variable called `name`.
fn in_words(name: &str, text: &str) -> Vec<String> {
    let words = text.split(|c: char| c.is_whitespace() || WORD_ENDS.contains(c));
    words
        .map(|word| word.trim_matches(['-', '.', '#']))
        .filter(|word| word.bytes().all(|it| it.is_ascii_graphic()) && value::is_generated(word))
        .flat_map(|word| in_variable(name, word, VariableSource::Chosen))
        .collect()
}

/// Where the assignment ends, before any comment.
fn end_of_value(found: &Captures) -> usize {
    let comment = found.name("bare").and_then(|bare| {
        let at = found[0].replace('\t', " ")[bare.start() - 1..].find(" #")?;
        Some(bare.start() - 1 + at)
    });
    comment.unwrap_or(found[0].len())
}

/// The variable's name, or `None` for a comment such as `# Note: see below`.
fn name_of<'a>(found: &Captures<'a>) -> Option<&'a str> {
    let is_a_comment = found[0].trim_start().starts_with('#');
    let key = found.name("key").map(|it| it.as_str());
    let key = key.filter(|key| !is_a_comment || key.contains('_'));
    found.name("name").map(|it| it.as_str()).or(key)
}

fn value_of(found: &Captures) -> String {
    if let Some(quoted) = found.name("double") {
        let escapes = [("\\\n", ""), (r"\n", "\n"), (r#"\""#, "\""), (r"\$", "$")];
        let unescape = |text: String, (old, new): (&str, &str)| text.replace(old, new);
        return escapes.into_iter().fold(quoted.as_str().into(), unescape);
    }
    if let Some(quoted) = found.name("single").or(found.name("ticked")) {
        return quoted.as_str().into();
    }
    let line = found["bare"].replace('\t', " ");
    let value = line.split(" #").next().unwrap_or_default();
    if value.starts_with("# ") {
        return String::new();
    }
    // A word processor curls the quotes, and a shell script may end a line with `;`.
    let is_no_part_of_it = |c: char| c.is_whitespace() || "\"'“”‘’;".contains(c);
    value.trim_matches(is_no_part_of_it).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_write_a_value_is_read() {
        for (text, secret) in [
            ("Zq7Xk29Lm40=\n", "Zq7Xk29Lm40="),
            ("db_password: Zq7Xk29Lm40\n", "Zq7Xk29Lm40"),
            ("export\tA=Zq7$Xk29Lm40\t# live\nB=", "Zq7$Xk29Lm40"),
            ("A = 'Zq7 #Xk29Lm40'", "Zq7 #Xk29Lm40"),
            ("#A=\"Zq7\\\"Xk29Lm40\"", "Zq7\"Xk29Lm40"),
            ("A=\"Zq7Xk29d\nZq7Xk29e\"\nPORT=3000", "Zq7Xk29d\nZq7Xk29e"),
            ("A=`Zq7Xk29Lm40`", "Zq7Xk29Lm40"),
            ("SET A=“Zq7Xk29Lm40”;", "Zq7Xk29Lm40"),
            ("$env:A = \"Zq7Xk29Lm40\"", "Zq7Xk29Lm40"),
            ("TITLE=\"My shop\nA=\"Zq7Xk29Lm40\"", "Zq7Xk29Lm40"),
            ("# old token: Zq7Xk29Lm40.\nPORT=3000", "Zq7Xk29Lm40"),
            ("A_HOST=db # was Zq7Xk29Lm40\nB=1", "Zq7Xk29Lm40"),
            ("A= # was Zq7Xk29Lm40", "Zq7Xk29Lm40"),
            ("export A_TOKEN=\"${A_TOKEN:-Zq7Xk29Lm40}\"", "Zq7Xk29Lm40"),
            (
                ": ${A:=Zq7Xk29Lm40}\nB_ID=${B_ID:-Zq7Xk29Lm41}",
                "Zq7Xk29Lm40",
            ),
            ("[ -z \"$CI\" ] && export A=Zq7Xk29Lm40\n", "Zq7Xk29Lm40"),
            ("# CLIENT_ID=Zq7Xk29Lm41\nA=Zq7Xk29Lm40", "Zq7Xk29Lm40"),
            ("B_PASSWORD= # ask Ann\nA=Zq7Xk29Lm40", "Zq7Xk29Lm40"),
        ] {
            assert_eq!(in_env_file(text), [secret], "{text}");
        }
    }
}
