//! Picks the telling part out of a failed job's log, as that is downloaded.
//!
//! A log may have hundreds of megabytes, and its end is the job's clean-up. So this follows the steps
//! that the runner marks, and keeps only those that report an error: of each its command, the first
//! lines that speak of a failure, and its last output. Memory does not grow with the log.

use std::{collections::HashSet, future::poll_fn, mem, pin::pin, sync::LazyLock};

use bstr::ByteSlice;
use octocrab::FromResponse;
use regex::bytes::Regex;

use crate::{
    process::Tail,
    secrets::{self, Redactor, VariableSource},
    text,
};

/// The rest of a longer line is dropped.
const MAX_LINE_BYTES: usize = 16 * 1024;
/// How many of a job's steps with an error are kept. One that may fail can come before the one that
/// ended the job, and one that always runs after it.
const MAX_STEPS: usize = 3;
/// How many lines of a step are kept of each kind: marked as errors, and speaking of a failure.
const MAX_EARLY_LINES: usize = 15;
const SHOWN_LINE_BYTES: usize = 300;
/// How the runner begins a step's log, and marks an error (`ExecutionContext.cs` in actions/runner).
const STEP_STARTS: [&str; 2] = ["##[group]Run ", "Post job cleanup."];
const ERROR_MARK: &str = "##[error]";

/// The time before each line, and the byte order mark before some.
static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\u{feff}?[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+Z ?").expect("the pattern is valid")
});
/// The words with which compilers and test runners report a failure, perhaps after a colour's code. In
/// lower case and with no colon, they are as often a part of a passing test's name.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:(?-u:\b)|[0-9]m)(?:FAIL|ERROR|Traceback|panic|not ok)|[Ee]rror(?:\[[0-9A-Z]+\]| [0-9A-Z]+)?:|[✗✘✕✖]")
        .expect("the pattern is valid")
});

/// What is kept of one job's log. None of it is redacted yet.
#[derive(Default)]
pub struct JobLog {
    /// The start of the line that is being read.
    line: Vec<u8>,
    is_line_cut: bool,
    step: StepLog,
    failed_steps: Vec<StepLog>,
    /// The end of the whole log, for one that marks no error.
    end: Tail,
}

/// What is kept of one step.
#[derive(Default)]
struct StepLog {
    /// The line that names its command or its action.
    heading: Option<String>,
    marked_errors: Vec<String>,
    failure_lines: Vec<String>,
    end: Tail,
}

impl JobLog {
    /// Reads the next piece of the log, which may end anywhere.
    fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let room = MAX_LINE_BYTES - self.line.len();
            self.is_line_cut |= piece.len() > room;
            self.line.extend(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let mut whole = mem::take(&mut self.line);
        // Half of a secret would not be recognised, so no cut is left inside a word.
        if mem::take(&mut self.is_line_cut) {
            whole.truncate(whole.rfind_byteset(b" \t").unwrap_or(0));
            whole.extend(" …\n".as_bytes());
        }
        let line = &whole[TIMESTAMP.find(&whole).map_or(0, |it| it.end())..];
        if STEP_STARTS.iter().any(|start| line.starts_with_str(start)) {
            self.end_step();
            self.step.heading = Some(text::lossy(line));
        }
        self.step.add(line);
        self.end.push(line);
    }

    fn end_step(&mut self) {
        let step = mem::take(&mut self.step);
        if !step.marked_errors.is_empty() {
            // The first is kept, and the latest.
            if self.failed_steps.len() == MAX_STEPS {
                self.failed_steps.remove(1);
            }
            self.failed_steps.push(step);
        }
    }

    /// The telling part in at most `limit` bytes, with its secrets masked. `redactor` learns those
    /// that the log names as such.
    pub fn excerpt(mut self, redactor: &Redactor, limit: usize) -> String {
        self.end_line();
        self.end_step();
        // GitHub masks only the secrets that it was told of, and a job may fetch or derive others.
        let early = self
            .failed_steps
            .iter()
            .flat_map(|it| it.marked_errors.iter().chain(&it.failure_lines));
        let ends = self
            .failed_steps
            .iter()
            .map(|it| &it.end)
            .chain([&self.end]);
        let kept: Vec<_> = early.cloned().chain(ends.map(Tail::text)).collect();
        let plain = redactor.clean(&kept.join("\n"));
        redactor.learn(secrets::in_variable(
            "LOG",
            &plain,
            VariableSource::Environment,
        ));
        if self.failed_steps.is_empty() {
            return redactor
                .clean(&self.end.text())
                .trimmed()
                .tail(limit)
                .into();
        }
        let share = limit / self.failed_steps.len() - 1;
        let steps = self.failed_steps.iter();
        let steps: Vec<_> = steps.map(|step| step.excerpt(redactor, share)).collect();
        steps.join("\n")
    }
}

impl StepLog {
    fn add(&mut self, line: &[u8]) {
        if line.starts_with_str(ERROR_MARK) {
            if self.marked_errors.len() < MAX_EARLY_LINES {
                self.marked_errors.push(text::lossy(line));
            }
        } else if self.failure_lines.len() < MAX_EARLY_LINES && FAILURE.is_match(line) {
            self.failure_lines.push(text::lossy(line));
        }
        self.end.push(line);
    }

    /// All of the step if it fits in `limit` bytes. Otherwise its end, below the earlier lines that tell
    /// the most.
    fn excerpt(&self, redactor: &Redactor, limit: usize) -> String {
        const GAP: &str = "\n[…]\n";
        let kept = redactor.clean(&self.end.text()).trimmed();
        if kept.len() <= limit {
            return kept.into();
        }
        let last_half = kept.tail(limit / 2);
        let mut seen = HashSet::new();
        let mut early = Vec::new();
        for line in self
            .heading
            .iter()
            .chain(&self.marked_errors)
            .chain(&self.failure_lines)
        {
            let line = redactor.clean(line).trimmed();
            if !last_half.contains(line.as_str()) && seen.insert(line.to_string()) {
                early.push(line.head(SHOWN_LINE_BYTES).to_string());
            }
        }
        let early = text::head(&early.join("\n"), limit / 2 - GAP.len()).into_owned();
        let end = kept.tail(limit - early.len() - GAP.len());
        format!("{early}{GAP}{end}")
    }
}

impl FromResponse for JobLog {
    async fn from_response<B>(response: http::Response<B>) -> octocrab::Result<Self>
    where
        B: http_body::Body<Data = bytes::Bytes, Error = octocrab::Error> + Send,
    {
        let mut log = Self::default();
        let mut body = pin!(response.into_body());
        while let Some(frame) = poll_fn(|context| body.as_mut().poll_frame(context)).await {
            if let Some(bytes) = frame?.data_ref() {
                log.push(bytes);
            }
        }
        Ok(log)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "hunter2-0f9e8d7c6b5a";

    /// The excerpt of a log with these `lines`, which arrives in pieces that end anywhere.
    fn excerpt(lines: &str, limit: usize) -> String {
        let stamped = lines
            .lines()
            .map(|it| format!("2027-01-02T03:04:05.0000000Z {it}\r\n"));
        let whole = format!("\u{feff}{}", stamped.collect::<String>());
        let mut log = JobLog::default();
        whole
            .as_bytes()
            .chunks(1001)
            .for_each(|piece| log.push(piece));
        let excerpt = log.excerpt(&Redactor::new([SECRET.to_owned()]), limit);
        assert!(excerpt.len() <= limit, "{} bytes", excerpt.len());
        excerpt
    }

    #[test]
    fn a_short_failed_step_is_shown_whole_and_no_other() {
        let log = "##[group]Run npm ci\nERROR in a step that passed\n\
            ##[group]Run npm run lint\n\x1b[31ma.js: no-undef\x1b[0m\n##[error]Process completed with exit code 1.\n\
            Post job cleanup.\nCleaning up orphan processes";

        assert_eq!(
            excerpt(log, 1000),
            "##[group]Run npm run lint\na.js: no-undef\n##[error]Process completed with exit code 1."
        );
    }

    #[test]
    fn a_failure_in_the_middle_of_a_long_step_is_shown_above_its_end() {
        let passing = "ok   test_error_handling\n".repeat(10_000);
        let log = format!(
            "##[group]Run go test\n{passing}--- FAIL: TestSum {SECRET}\n{passing}##[error]a.go:3: unused\n{passing}##[error]Exit 1."
        );

        let excerpt = excerpt(&log, 600);

        let start =
            "##[group]Run go test\n##[error]a.go:3: unused\n--- FAIL: TestSum [REDACTED]\n[…]\n";
        assert!(excerpt.starts_with(start), "{excerpt}");
        assert!(excerpt.ends_with("test_error_handling\n##[error]Exit 1."));
    }

    #[test]
    fn of_many_failed_steps_the_first_and_the_last_are_kept() {
        let steps = (1..=9).map(|it| format!("##[group]Run step{it}\n##[error]fault{it}\n"));

        let excerpt = excerpt(&steps.collect::<String>(), 1000);

        let faults: Vec<_> = (1..=9)
            .filter(|it| excerpt.contains(&format!("fault{it}")))
            .collect();
        assert_eq!(faults, [1, 8, 9]);
    }

    #[test]
    fn a_log_that_marks_no_error_gives_its_end() {
        let log = format!("{}The runner lost contact.", "filler\n".repeat(1000));

        assert!(excerpt(&log, 100).ends_with("filler\nThe runner lost contact."));
    }

    #[test]
    fn a_secret_that_only_its_name_or_its_url_shows_is_masked_and_a_hash_is_not() {
        let log = "##[group]Run env\nconnecting to postgres://app:Xk29fPw81Lq@db/app\n  DB_PASSWORD: \x1b[1mq7Rt0pLm44z\n\
            AWS_SECRET_ACCESS_KEY=wJa1rXUtnFEM7K7MDENG9bPxRfiCY3zQpLm0Vt8c\n> Authorization: Bearer 9f86d081884c7d659a2feaa0c55ad015\n\
            ##[error]expected 2c26b46b68ffc68ff99b453c1d304134, with q7Rt0pLm44z";

        let excerpt = excerpt(log, 1000);

        assert_eq!(excerpt.matches("[REDACTED]").count(), 5, "{excerpt}");
        assert!(excerpt.contains("2c26b46b68ffc68ff99b453c1d304134"));
    }

    #[test]
    fn no_cut_of_a_long_line_leaves_a_part_of_a_secret() {
        for padding in MAX_LINE_BYTES - 70..MAX_LINE_BYTES - 30 {
            let log = format!("##[error]{} {SECRET} and more", "x".repeat(padding));

            assert!(!excerpt(&log, 2 * MAX_LINE_BYTES).contains("hunt"));
        }
    }
}
