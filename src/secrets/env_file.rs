//! The secrets in an `.env` file.

use std::{path::Path, sync::LazyLock};

use regex::Regex;

use super::variable::{VariableSource, in_variable};

/// A dotenv library would expand each `$`, and skip a key that is commented out but still valid.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?mx) ^[\ \t\#]* (?:export\ +)? (?<name>[\w.-]+) (?:[\ \t]*=|:\ )[\ \t]*
        (?: "(?<double>(?:\\.|[^"\\])*)" | '(?<single>[^']*)' | (?<bare>.*?)(?:\ \#|$) )"#,
    )
    .expect("the pattern is valid")
});

/// Such as `.env`, `.env.local`, `prod.env` and `.envrc`, but not `.env.example`. A file that is
/// one bare secret, such as `master.key`, counts too.
pub fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.to_lowercase();
    let is_a_template = ["example", "sample", "template"]
        .iter()
        .any(|word| name.contains(word));
    let endings = [".env", ".dev.vars", ".key", ".secret", ".token"];
    !is_a_template && (name.starts_with(".env") || endings.iter().any(|it| name.ends_with(it)))
}

pub fn in_env_file(text: &str) -> Vec<String> {
    let is_one_value = !text.trim().trim_end_matches('=').contains(['=', ' ', '\n']);
    if is_one_value {
        return in_variable("", text, VariableSource::Chosen);
    }
    let mut secrets = Vec::new();
    for found in ASSIGNMENT.captures_iter(text) {
        let value = match found.name("double") {
            Some(quoted) => quoted.as_str().replace(r"\n", "\n").replace(r#"\""#, "\""),
            None => {
                let value = found.name("single").or(found.name("bare"));
                value.map_or("", |value| value.as_str()).to_owned()
            }
        };
        secrets.extend(in_variable(&found["name"], &value, VariableSource::Chosen));
    }
    secrets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_key_and_a_line_of_yaml_are_read() {
        assert_eq!(in_env_file("Zq7Xk29Lm40=\n"), ["Zq7Xk29Lm40="]);
        assert_eq!(in_env_file("DB_PASSWORD: Zq7Xk29Lm40\n"), ["Zq7Xk29Lm40"]);
    }

    #[test]
    fn each_way_to_write_a_value_is_read() {
        let text = "# Keys\nexport A=Zq7$Xk29a # live\nB = 'Zq7 #Xk29b'\n#C=\"Zq7\\\"Xk29c\"\n\
                    PORT=3000\nD=\"Zq7Xk29d\nZq7Xk29e\"\nEMPTY=\nNODE_ENV=development\n";
        assert_eq!(
            in_env_file(text),
            [
                "Zq7$Xk29a",
                "Zq7 #Xk29b",
                "Zq7\"Xk29c",
                "Zq7Xk29d\nZq7Xk29e"
            ]
        );
    }
}
