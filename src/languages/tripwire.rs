//! Adds a *tripwire* to a file: one statement that fails when it is executed, and only then.
//!
//! Foreman uses it to see whether the project's checks run a file. The statement is valid code in
//! the file's own style, so a tool that only reads the file has no reason to object. Its *disarmed*
//! form differs in one word and does no harm, which shows whether a tool objects all the same.

use self::TripwirePlace::{AfterHeader, AfterImports, AtTheEnd};
use super::{
    construct::{Construct, Function},
    source::Source,
    text::{PathParts, Pattern, last_word},
    tree::Node,
};

/// What a tripwire's error says. No tripwire spells it so, since a linter may quote the line.
pub const TRIPPED: &str = "foreman_ran_42";

/// The two forms of a file with a tripwire.
pub struct Tripwire {
    pub armed: String,
    pub disarmed: String,
}

/// How a tripwire is written in one language.
struct TripwireDialect {
    extensions: &'static [&'static str],
    /// The programs that a `#!` line may name.
    interpreters: &'static [&'static str],
    /// The statement, with [`SWITCH`] in place of the word in which its two forms differ.
    statement: &'static str,
    armed: &'static str,
    disarmed: &'static str,
    place: TripwirePlace,
}

/// Where a tripwire goes in a file. A file may end the process, so that is as early as it can be.
#[derive(Clone, Copy, PartialEq)]
enum TripwirePlace {
    /// After the imports. If there are none, a formatter wants this many blank lines to follow it.
    AfterImports(usize),
    /// After the lines of [`HEADER`].
    AfterHeader,
    /// Last, as a function that runs before the program does.
    AtTheEnd,
}

/// Stands for the word that arms a tripwire. No project's file has it.
const SWITCH: &str = "\0switch\0";

static PYTHON: TripwireDialect = TripwireDialect {
    extensions: &["py"],
    interpreters: &["python", "python3"],
    statement: "\0switch\0(\"FOREMAN_RAN_42\".lower())",
    armed: "int",
    disarmed: "str",
    place: AfterImports(2),
};
static JAVASCRIPT: TripwireDialect = TripwireDialect {
    extensions: &["js", "mjs", "cjs", "jsx", "ts", "tsx", "mts", "cts"],
    interpreters: &["node"],
    statement: "JSON.\0switch\0(\"FOREMAN_RAN_42\".toLowerCase());",
    armed: "parse",
    disarmed: "stringify",
    place: AfterImports(1),
};
static GO: TripwireDialect = TripwireDialect {
    extensions: &["go"],
    interpreters: &[],
    statement: "func init() { \0switch\0(\"foreman_ran_\" + \"42\") }",
    armed: "panic",
    disarmed: "func(string) {}",
    place: AtTheEnd,
};
static RUBY: TripwireDialect = TripwireDialect {
    extensions: &["rb", "rake"],
    interpreters: &["ruby"],
    statement: "\0switch\0(\"FOREMAN_RAN_42\".downcase)",
    armed: "Integer",
    disarmed: "String",
    place: AfterHeader,
};
static PHP: TripwireDialect = TripwireDialect {
    extensions: &["php"],
    interpreters: &[],
    statement: "\0switch\0(strtolower('FOREMAN_RAN_42'));",
    armed: "constant",
    disarmed: "defined",
    place: AfterHeader,
};
static SHELL: TripwireDialect = TripwireDialect {
    extensions: &["sh", "bash"],
    interpreters: &["sh", "bash"],
    statement: ": \"${FOREMAN_UNSET\0switch\0foreman_ran_$((6 * 7))}\"",
    armed: "?",
    disarmed: "-",
    place: AfterHeader,
};
static PERL: TripwireDialect = TripwireDialect {
    extensions: &["pl", "pm"],
    interpreters: &["perl"],
    statement: "die lc 'FOREMAN_RAN_42' if \0switch\0;",
    armed: "1",
    disarmed: "0",
    place: AfterHeader,
};
static LUA: TripwireDialect = TripwireDialect {
    extensions: &["lua"],
    interpreters: &["lua", "luajit"],
    statement: "assert(\0switch\0, string.lower(\"FOREMAN_RAN_42\"))",
    armed: "false",
    disarmed: "true",
    place: AfterHeader,
};
static R: TripwireDialect = TripwireDialect {
    extensions: &["r", "R"],
    interpreters: &["Rscript"],
    statement: "if (\0switch\0) stop(tolower(\"FOREMAN_RAN_42\"))",
    armed: "TRUE",
    disarmed: "FALSE",
    place: AfterHeader,
};
/// Only a migration gets this one. Another file of SQL may have to be a single query.
static SQL: TripwireDialect = TripwireDialect {
    extensions: &["sql"],
    interpreters: &[],
    statement: "SELECT \0switch\0;",
    armed: "FOREMAN_RAN_42",
    disarmed: "42",
    place: AfterHeader,
};

/// The lines that must stay at the top of a file that is not parsed: comments, and PHP's opening.
static HEADER: Pattern = Pattern::new(
    r"\A(?:[ \t]*(?:#|(?:#[^\[\n]|--\[=*\[(?s:.*?)\]=*\]|--|//|<\?php|declare\(|namespace\b).*|/\*(?s:.*?)\*/)?\r?\n)*",
);
/// The names that migration tools give to the function which applies a migration.
static APPLYING_NAME: Pattern = Pattern::new(r"^(?:up|upgrade|change|forwards?|migrate|apply)$");
/// The opening of such a function in Ruby or PHP.
static APPLYING_OPENING: Pattern = Pattern::new(
    r"(?m)^[ \t]*(?:def (?:self\.)?(?:up|change)|(?:up|change) do)[ \t\r]*$|function (?:up|change)\([^{;]*\{",
);

impl Tripwire {
    /// A tripwire that goes off when the file is imported, or started as a program.
    ///
    /// `None` for a language that has none, such as C, and for a file that is not code.
    pub fn on_load(path: &str, text: &str) -> Option<Self> {
        let dialect = TripwireDialect::of(path, text)?;
        // A declaration file holds no statements, and a PHP template begins as text.
        let is_template = dialect.name() == "php" && !text.starts_with("<?php");
        if dialect.name() == "sql" || is_template || PathParts::of(path).stem.ends_with(".d") {
            return None;
        }
        let statement = dialect.statement_like(text);
        let edited = match dialect.place {
            AfterImports(blank_lines) => {
                // A script has no extension to choose its grammar by.
                let source = Source::parse_verbatim(path, text)
                    .or_else(|| Source::parse_verbatim(&format!("a.{}", dialect.name()), text))?;
                after_imports(&source, &statement, blank_lines)
            }
            AfterHeader => after_header(text, &statement),
            AtTheEnd => format!("{text}\n{statement}\n"),
        };
        Some(dialect.both_forms(&edited))
    }

    /// A tripwire that goes off when a database's migration is applied, and not when it is only
    /// loaded, as most tools do to find out what is pending.
    ///
    /// `None` if the place where it is applied cannot be found.
    pub fn in_migration(path: &str, text: &str) -> Option<Self> {
        let dialect = TripwireDialect::of(path, text)?;
        let statement = dialect.statement_like(text);
        let edited = match dialect.name() {
            "sql" => after_header(text, &statement),
            // Django's migrations are lists of operations.
            "py" if text.contains("(migrations.Migration)") => format!(
                "{text}\n\nMigration.operations.insert(\n    0,\n    migrations.RunPython(\n        \
                 lambda *_: {statement},\n        migrations.RunPython.noop,\n    ),\n)\n"
            ),
            "py" | "js" => in_applying_function(&Source::parse_verbatim(path, text)?, &statement)?,
            _ => {
                let opening = APPLYING_OPENING.regex().find(text)?;
                let indent = indent_at(text, opening.end());
                inserted(
                    text,
                    opening.end(),
                    &format!("\n{indent}{indent}{statement}"),
                )
            }
        };
        Some(dialect.both_forms(&edited))
    }
}

impl TripwireDialect {
    /// The dialect of a file, by its extension or else by its `#!` line.
    fn of(path: &str, text: &str) -> Option<&'static Self> {
        let extension = PathParts::of(path).extension;
        let first_line = text.lines().next().unwrap_or_default();
        let command = first_line.strip_prefix("#!").unwrap_or_default();
        let all = [
            &PYTHON,
            &JAVASCRIPT,
            &GO,
            &RUBY,
            &PHP,
            &SHELL,
            &PERL,
            &LUA,
            &R,
            &SQL,
        ];
        all.into_iter().find(|dialect| {
            let mut words = command.split(['/', ' ']);
            dialect.extensions.contains(&extension)
                || (extension.is_empty() && words.any(|it| dialect.interpreters.contains(&it)))
        })
    }

    /// The first of its extensions.
    fn name(&self) -> &'static str {
        self.extensions[0]
    }

    /// The statement with the quotes and the semicolons of `text`, which a formatter may insist on.
    fn statement_like(&self, text: &str) -> String {
        let mut statement = self.statement.to_owned();
        let extension = self.name();
        let prefers_single_quotes = text.matches('\'').count() > text.matches('"').count();
        if prefers_single_quotes && matches!(extension, "py" | "js" | "rb") {
            statement = statement.replace('"', "'");
        }
        if extension == "js" && !text.lines().any(|line| line.ends_with(';')) {
            statement.pop();
        }
        statement
    }

    fn both_forms(&self, edited: &str) -> Tripwire {
        Tripwire {
            armed: edited.replace(SWITCH, self.armed),
            disarmed: edited.replace(SWITCH, self.disarmed),
        }
    }
}

/// A file that no compiler or parser accepts, for a language without a tripwire.
pub fn unreadable(path: &str, text: &str) -> String {
    const MESSAGE: &str = "Foreman broke this file in its own copy, to see whether it is used";
    match PathParts::of(path).extension {
        // A formatter accepts this, so only a compiler can fail.
        "c" | "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" => {
            format!("#error {MESSAGE}\n{text}")
        }
        // A template may hold any text, but not a tag that never ends.
        _ => format!(")( {MESSAGE} {{% {{{{ <%\n"),
    }
}

fn after_header(text: &str, statement: &str) -> String {
    let end = HEADER.regex().find(text).map_or(0, |header| header.end());
    inserted(text, end, &format!("{statement}\n\n"))
}

/// The text with `statement` after the imports, the docstring and the directives at its top.
fn after_imports(source: &Source, statement: &str, blank_lines: usize) -> String {
    let text = source.text();
    let is_opening = |node: &Node| {
        node.text().starts_with("#!")
            || matches!(source.construct(*node), Construct::Import | Construct::NoOp)
    };
    let code = source.root().children().filter(|node| !node.is_comment());
    let Some(last) = code.take_while(is_opening).last() else {
        let first = source.root().children().find(|node| !node.is_comment());
        let gap = "\n".repeat(blank_lines + 1);
        return match first {
            Some(first) => inserted(text, first.range().start, &format!("{statement}{gap}")),
            None => format!("{text}\n{statement}\n").trim_start().to_owned(),
        };
    };
    let end = last.range().end;
    let line_end = text[end..].find('\n').map_or(text.len(), |at| end + at);
    // More code may follow on the line, such as the start of a long string.
    let is_alone = last
        .next()
        .is_none_or(|next| next.is_comment() || next.range().start > line_end);
    if is_alone {
        inserted(text, line_end, &format!("\n\n{statement}"))
    } else {
        inserted(text, end, &format!("; {}", statement.trim_end_matches(';')))
    }
}

/// The text with `statement` first in the function that applies a migration.
fn in_applying_function(source: &Source, statement: &str) -> Option<String> {
    let text = source.text();
    let mut functions = source.nodes().filter_map(|node| source.function(node));
    let Function { body, .. } = functions.find(|it| APPLYING_NAME.is_match(last_word(it.name)))?;
    let expression = statement.trim_end_matches(';');
    if !matches!(source.construct(body), Construct::Block) {
        let closed = inserted(text, body.range().end, ")");
        return Some(inserted(
            &closed,
            body.range().start,
            &format!("({expression}, "),
        ));
    }
    let statements = || body.children().filter(|node| !node.is_comment());
    let first = statements()
        .find(|node| !matches!(source.construct(*node), Construct::NoOp))
        .or(statements().last())?;
    let start = first.range().start;
    let indent = indent_at(text, start);
    Some(if text[..start].ends_with(&format!("\n{indent}")) {
        inserted(text, start, &format!("{statement}\n{indent}"))
    } else {
        inserted(text, start, &format!("{expression}; "))
    })
}

/// The blanks at the start of the line that has the byte `at`.
fn indent_at(text: &str, at: usize) -> &str {
    let line = text[..at].rsplit('\n').next().unwrap_or_default();
    &line[..line.len() - line.trim_start().len()]
}

fn inserted(text: &str, at: usize, addition: &str) -> String {
    [&text[..at], addition, &text[at..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks that `place` puts the tripwire where `marked` has an `@`, whatever blanks surround it.
    fn assert_placed(place: fn(&str, &str) -> Option<Tripwire>, path: &str, marked: &str) {
        let text = marked.replace('@', "");
        let Tripwire { armed, disarmed } = place(path, &text).expect(path);
        let before = marked.split('@').next().unwrap().trim_end();
        let rest = armed.strip_prefix(before).expect(&armed);
        let line = rest.trim_start().lines().next().unwrap();
        assert!(line.to_lowercase().contains("foreman_ran"), "{armed}");
        assert!(armed != disarmed && !armed.contains(TRIPPED), "{armed}");
        let parsed = Source::parse(path, &armed);
        assert!(parsed.is_none_or(|it| !it.has_errors()), "{armed}");
    }

    #[test]
    fn a_tripwire_comes_after_what_must_be_first() {
        for (path, marked) in [
            (
                "a.py",
                "'''A.'''\nfrom __future__ import x  # y\n@\nexit()\n",
            ),
            ("a.py", "# coding: utf-8\n@def f(): pass\n"),
            ("a.py", "import a@; b = '''\n'''\n"),
            ("a.py", "@"),
            ("run", "#!/usr/bin/env node\n@main()\n"),
            (
                "a.tsx",
                "'use client';\nimport a from 'a';\n@\nconst b = <a />;\n",
            ),
            ("a.go", "package a\n@"),
            ("a.rb", "# frozen_string_literal: true\n\n@module A\nend\n"),
            (
                "a.php",
                "<?php\n/*\n A\n*/\ndeclare(strict_types=1);\nnamespace A;\n@return 1;\n",
            ),
            ("a.pm", "# A\n@package A;\n1;\n"),
            ("a.lua", "--[[\nA\n]]\n@return {}\n"),
            ("a.R", "# A\n@a <- 1\n"),
            ("a.sh", "#!/bin/sh\n@exec true\n"),
        ] {
            assert_placed(Tripwire::on_load, path, marked);
        }
    }

    #[test]
    fn a_migrations_tripwire_is_where_it_is_applied() {
        for (path, marked) in [
            ("1.sql", "-- +goose Up\n@create table a (b);\n"),
            (
                "1.py",
                "def downgrade(): pass\ndef upgrade():\n    '''A.'''\n    @op.a()\n",
            ),
            ("1.py", "def up(db): @db.a()\n"),
            ("1.js", "exports.up = (knex) => @knex.raw('a');\n"),
            (
                "1.js",
                "module.exports = {\n  up: async (q) => {\n    @await q.a();\n  },\n};\n",
            ),
            (
                "1.ts",
                "export class A {\n  async up(q: Q) { @await q.a(); }\n}\n",
            ),
            ("1.rb", "class A < B\n  def change@\n    a\n  end\nend\n"),
            (
                "1.php",
                "<?php\nclass A {\n  function up(): void\n  {@\n  }\n}\n",
            ),
        ] {
            assert_placed(Tripwire::in_migration, path, marked);
        }
        assert!(Tripwire::in_migration("1.py", "steps = []\n").is_none());
    }
}
