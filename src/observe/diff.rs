//! The work (what the coding agent has changed) as a diff that shares a byte budget among its
//! files.
//!
//! A model is shown the diff in a prompt of limited size. Cutting it at the end would let one large
//! file hide all the others, so each file gets a share, and source comes before lockfiles and other
//! generated files. The diff is made and cleared of secrets once, and can then be rendered for any
//! budget.

use anyhow::Result;

use super::generated::is_generated;
use crate::{
    repo::{Change, Objects},
    secrets::{Redacted, Redactor},
    text,
};

/// The smallest part of a file's diff that is worth showing.
const MIN_SHARE_BYTES: usize = 400;
/// The least room that any file takes in a diff, which bounds how many are worth comparing.
const MIN_FILE_DIFF_BYTES: usize = 100;
/// The size of the largest generated file that is compared.
const MAX_GENERATED_BYTES: usize = 64 * 1024;

/// The changed files, ready to be shown in more or less room.
pub struct Diff {
    /// The source files, followed by the generated ones.
    files: Vec<FileDiff>,
}

/// The change to one file.
struct FileDiff {
    /// The file's name, and whether it was added, deleted or modified.
    heading: String,
    is_generated: bool,
    /// The changed lines with their context, or `None` if the file was not compared.
    hunks: Option<Redacted>,
    /// Whether it was not compared for lack of room.
    is_skipped: bool,
}

impl Diff {
    /// Compares as many of the changed files as `budget` bytes could show, and names the others.
    pub fn new(
        objects: &Objects,
        changes: &[Change],
        redactor: &Redactor,
        budget: usize,
    ) -> Result<Self> {
        let (generated, source): (Vec<_>, Vec<_>) = changes
            .iter()
            .partition(|change| is_generated(&change.name()));
        let source_files = source.len();
        let mut files = Vec::new();
        for change in source.into_iter().chain(generated) {
            let is_generated = files.len() >= source_files;
            let has_room = files.len() < budget / MIN_FILE_DIFF_BYTES;
            let is_worth_comparing = has_room && !(is_generated && is_large(objects, change));
            let hunks = if is_worth_comparing {
                hunks(objects, change)?
            } else {
                None
            };
            // The name is cut to 300 bytes.
            let name = redactor.clean(&change.name()).one_line(300);
            let note = if is_generated {
                ", lockfile or generated"
            } else {
                ""
            };
            files.push(FileDiff {
                heading: format!("{name} ({}{note})", status(change)),
                is_generated,
                // Secrets are removed before the cut, which could leave half of one unrecognised.
                hunks: hunks.map(|hunks| redactor.clean(&hunks).head(budget)),
                is_skipped: !is_worth_comparing,
            });
        }
        Ok(Self { files })
    }

    /// Renders the diff in at most `budget` bytes.
    ///
    /// Source gets its shares first, and the files that get none are named at the end.
    pub fn render(&self, budget: usize) -> String {
        if self.files.is_empty() {
            return "Nothing has changed.".into();
        }
        let room_for_names = self.room_for_names(budget);
        let mut shown = String::new();
        let mut left_out = Vec::new();
        for group in self.files.chunk_by(|a, b| a.is_generated == b.is_generated) {
            let room = budget - room_for_names - shown.len();
            let texts: Vec<_> = group.iter().map(FileDiff::text).collect();
            let sizes: Vec<_> = texts.iter().flatten().map(String::len).collect();
            let mut shares = shares(&sizes, room).into_iter();
            for (file, text) in group.iter().zip(&texts) {
                if let Some(text) = text
                    && let Some(share) = shares.next()
                {
                    shown += &fit(text, share);
                } else {
                    left_out.push(file);
                }
            }
        }
        shown + &name_files(&left_out, room_for_names)
    }

    /// Whether [`Self::render`] shows every changed line in `budget` bytes.
    pub fn fits(&self, budget: usize) -> bool {
        self.has_room_for(self.files.iter(), budget)
    }

    /// The same for the source alone, without lockfiles and other generated files.
    pub fn source_fits(&self, budget: usize) -> bool {
        self.has_room_for(self.files.iter().filter(|it| !it.is_generated), budget)
    }

    /// All of the diff of `changes`, however long, with its secrets masked.
    pub fn whole(objects: &Objects, changes: &[Change], redactor: &Redactor) -> Result<String> {
        let mut whole = String::new();
        for change in changes {
            let hunks = hunks(objects, change)?;
            let hunks = hunks.as_deref().unwrap_or("(binary, or over 4 MiB)\n");
            let part = format!("=== {} ({})\n{hunks}", change.name(), status(change));
            whole += &redactor.clean(&part);
        }
        Ok(whole)
    }

    fn has_room_for<'a>(&self, files: impl Iterator<Item = &'a FileDiff>, budget: usize) -> bool {
        let mut needed = self.room_for_names(budget);
        for file in files {
            if file.is_skipped {
                return false;
            }
            needed += file.text().map_or(0, |text| text.len());
        }
        needed <= budget
    }

    /// Up to a sixth is set aside for the names: 3 bytes around each, and 60 for the line above.
    fn room_for_names(&self, budget: usize) -> usize {
        let all_names: usize = self.files.iter().map(|file| file.heading.len() + 3).sum();
        (budget / 6).min(all_names + 60)
    }
}

impl FileDiff {
    /// The file's whole part of the diff, or `None` if it was not compared.
    fn text(&self) -> Option<String> {
        Some(format!("=== {}\n{}", self.heading, self.hunks.as_ref()?))
    }
}

/// Divides `room` among files of the given `sizes`, and returns their shares in the same order.
///
/// Only as many of the first files get one as can each get a useful share. Small ones get all that
/// they need, and the others equal parts of the rest.
fn shares(sizes: &[usize], room: usize) -> Vec<usize> {
    let mut shares = Vec::new();
    let mut least_needed = 0;
    for size in sizes {
        least_needed += MIN_SHARE_BYTES.min(*size);
        if least_needed > room {
            break;
        }
        shares.push(*size);
    }
    // Going from the smallest lets the larger files divide what the smaller ones leave.
    let mut smallest_first: Vec<_> = shares.iter_mut().collect();
    smallest_first.sort();
    let mut room_left = room;
    let count = smallest_first.len();
    for (position, share) in smallest_first.into_iter().enumerate() {
        *share = (*share).min(room_left / (count - position));
        room_left -= *share;
    }
    shares
}

/// Cuts `text` to `share` bytes, with a note of how much is left out.
fn fit(text: &str, share: usize) -> String {
    if text.len() <= share {
        return text.to_owned();
    }
    let lines_left = text[text.floor_char_boundary(share)..].lines().count();
    let note = format!("\n[{lines_left} more lines of this file are left out]\n");
    // A share that needs a cut is at least `MIN_SHARE_BYTES`, so the note always fits.
    format!("{}{note}", text::head(text, share - note.len()))
}

/// Lists the files that got no share, in at most `room` bytes.
fn name_files(left_out: &[&FileDiff], room: usize) -> String {
    if left_out.is_empty() {
        return String::new();
    }
    let mut list = format!(
        "Left out for size, or binary: {}\n",
        text::count(left_out.len(), "file")
    );
    for file in left_out {
        if list.len() > room {
            break;
        }
        list += &format!("- {}\n", file.heading);
    }
    text::head(&list, room).into_owned()
}

fn status(change: &Change) -> &'static str {
    match (change.old, change.new) {
        (None, _) => "added",
        (_, None) => "deleted",
        _ => "modified",
    }
}

/// Whether either side of `change` is too large for a generated file to be compared.
fn is_large(objects: &Objects, change: &Change) -> bool {
    let mut sizes = [change.old, change.new]
        .into_iter()
        .flatten()
        .filter_map(|entry| objects.size(entry));
    sizes.any(|size| size > MAX_GENERATED_BYTES)
}

/// The hunks of a unified diff of `change`, or `None` for a file that is binary or too large.
fn hunks(objects: &Objects, change: &Change) -> Result<Option<String>> {
    let (Some(old), Some(new)) = (objects.text(change.old), objects.text(change.new)) else {
        return Ok(None);
    };
    // The `None`s are the two paths and the options.
    let patch =
        git2::Patch::from_buffers(old.as_bytes(), None, new.as_bytes(), None, None)?.to_buf()?;
    let patch = text::lossy(&patch);
    // The patch's own header is dropped, since it was made without the file's name.
    Ok(Some(match patch.find("\n@@") {
        Some(start) => patch[start + 1..].to_owned(),
        None => {
            "(no line differs: an empty file, or a change of mode, encoding or line ends)\n".into()
        }
    }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn small_files_get_all_that_they_need_and_the_rest_is_shared_equally() {
        assert_eq!(shares(&[5000, 100, 9000], 2100), [1000, 100, 1000]);
        assert_eq!(shares(&[5000, 100, 9000], 899), [799, 100]);
        assert_eq!(shares(&[5000], 399), [0; 0]);
    }

    proptest! {
        #![proptest_config(crate::util::seeded(200))]
        #[test]
        fn any_diff_fits_its_budget(lines in prop::collection::vec(0..300usize, 1..12), budget in 0..9000usize) {
            let redactor = Redactor::new([]);
            let files = lines.iter().enumerate().map(|(index, lines)| FileDiff {
                heading: format!("{index}.txt (added)"),
                is_generated: index > 6,
                is_skipped: false,
                hunks: (*lines > 0).then(|| redactor.redact(&"+строка\n".repeat(*lines))),
            });
            let diff = Diff { files: files.collect() };
            let rendered = diff.render(budget);
            prop_assert!(rendered.len() <= budget);
            let is_whole = rendered.matches("+строка\n").count() == lines.iter().sum::<usize>();
            prop_assert!(is_whole || !diff.fits(budget));
        }
    }
}
