//! Reads the file that a script names as `$GITHUB_ENV`.

use anyhow::{Result, bail};

/// A variable that the script set.
#[derive(Debug, PartialEq)]
pub(super) struct Assignment {
    pub name: String,
    pub value: String,
}

/// The runner's format: `NAME=value`, or `NAME<<END` followed by lines up to `END`.
pub(super) fn parse(text: &str) -> Result<Vec<Assignment>> {
    let mut lines = text.lines();
    let mut assignments = Vec::new();
    while let Some(line) = lines.find(|line| !line.is_empty()) {
        if let Some((name, end)) = line.split_once("<<")
            && !name.contains('=')
        {
            let value: Vec<_> = lines.by_ref().take_while(|line| *line != end).collect();
            assignments.push(Assignment {
                name: name.into(),
                value: value.join("\n"),
            });
        } else if let Some((name, value)) = line.split_once('=') {
            assignments.push(Assignment {
                name: name.into(),
                value: value.into(),
            });
        } else {
            bail!("`setup` wrote a line to GITHUB_ENV that is not NAME=value: correct it");
        }
    }
    Ok(assignments)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_one_line_or_end_at_their_delimiter() {
        let parsed = parse("SHIFT=1<<2\n\nTEXT<<END\na=b\n\nc\nEND\n").unwrap();
        let expected = [
            Assignment {
                name: "SHIFT".into(),
                value: "1<<2".into(),
            },
            Assignment {
                name: "TEXT".into(),
                value: "a=b\n\nc".into(),
            },
        ];
        assert_eq!(parsed, expected);
    }

    #[test]
    fn a_line_that_sets_nothing_is_refused() {
        assert!(parse("export PATH").is_err());
    }
}
