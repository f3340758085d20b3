//! Writes counts and times for people to read, in reports and messages.

/// A number with its noun: "1 file", "2 files". The plural only adds an "s".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few `names`, each in backticks, and how many more there are.
pub fn code_list(names: &[impl AsRef<str>]) -> String {
    const MAX_NAMED: usize = 5;
    let first = names.iter().take(MAX_NAMED);
    let mut parts: Vec<_> = first.map(|name| format!("`{}`", name.as_ref())).collect();
    parts.extend(and_more(names.len(), MAX_NAMED));
    parts.join(", ")
}

/// "and 3 more", for a list of which `shown` entries are given. `None` if that is all of `total`.
pub fn and_more(total: usize, shown: usize) -> Option<String> {
    (total > shown).then(|| format!("and {} more", total - shown))
}

/// A length of time in words: "4.2 s", "12 min 5 s", "2 h 3 min".
pub fn duration(millis: u64) -> String {
    let seconds = millis / 1000;
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, 0..10) => format!("{:.1} s", millis as f64 / 1000.0),
        (0, 0, seconds) => format!("{seconds} s"),
        (0, minutes, 0) => format!("{minutes} min"),
        (0, minutes, seconds) => format!("{minutes} min {seconds} s"),
        (hours, 0, _) => format!("{hours} h"),
        (hours, minutes, _) => format!("{hours} h {minutes} min"),
    }
}

/// The time since the start of a run, as a stopwatch shows it: "1:05", "2:00:00".
pub fn clock(millis: u64) -> String {
    let seconds = millis / 1000;
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}
