//! The work as a diff that shares a byte budget among its files.

use anyhow::Result;

use crate::{
    repo::{Change, Objects},
    secrets::Redactor,
    text,
};

/// Less of a file than this says nothing.
const SMALLEST_SHARE: usize = 400;
/// A generated file is compared only if it is small.
const LARGEST_GENERATED: usize = 64 * 1024;

pub struct Diff {
    /// Source first.
    files: Vec<FileDiff>,
}

struct FileDiff {
    heading: String,
    generated: bool,
    /// `None` when it was not compared.
    hunks: Option<String>,
}

impl Diff {
    /// Compares only as many files as `budget` could show.
    pub fn new(
        objects: &Objects,
        changes: &[Change],
        redactor: &Redactor,
        budget: usize,
    ) -> Result<Self> {
        let mut ordered: Vec<_> = changes
            .iter()
            .map(|change| (is_generated(&change.name()), change))
            .collect();
        ordered.sort_by_key(|(generated, _)| *generated);
        let mut files = Vec::new();
        for (generated, change) in ordered {
            let sizes = || {
                [change.old, change.new]
                    .into_iter()
                    .flatten()
                    .filter_map(|entry| objects.size(entry))
            };
            let wanted = files.len() < budget / 100
                && !(generated && sizes().any(|size| size > LARGEST_GENERATED));
            let hunks = if wanted {
                hunks(objects, change)?
            } else {
                None
            };
            let status = match (change.old, change.new) {
                (None, _) => "added",
                (_, None) => "deleted",
                _ => "modified",
            };
            let note = if generated {
                ", lockfile or generated"
            } else {
                ""
            };
            files.push(FileDiff {
                heading: format!(
                    "{} ({status}{note})",
                    redactor.clean(&change.name()).one_line(300)
                ),
                generated,
                hunks: hunks.map(|hunks| text::head(&redactor.clean(&hunks), budget).into_owned()),
            });
        }
        Ok(Self { files })
    }

    pub fn render(&self, budget: usize) -> String {
        if self.files.is_empty() {
            return "Nothing has changed.".into();
        }
        let whole = |file: &FileDiff| {
            file.hunks
                .as_ref()
                .map(|hunks| format!("=== {}\n{hunks}", file.heading))
        };
        let mut texts: Vec<_> = self.files.iter().map(whole).collect();
        let omitted_room = (budget / 6).min(
            self.files
                .iter()
                .map(|file| file.heading.len() + 3)
                .sum::<usize>()
                + 60,
        );
        let mut room = budget - omitted_room;
        let mut shown = String::new();
        for generated in [false, true] {
            let group = (0..texts.len()).filter(|index| self.files[*index].generated == generated);
            let sizes: Vec<_> = group
                .filter_map(|index| Some((index, texts[index].as_ref()?.len())))
                .collect();
            for (index, share) in shares(&sizes, room) {
                let text = texts[index].take().filter(|_| share > 0);
                let Some(text) = &text else { continue };
                let note = format!(
                    "\n[{} more lines of this file are left out]\n",
                    text[text.floor_char_boundary(share)..].lines().count()
                );
                let part = if text.len() <= share {
                    text.clone()
                } else {
                    format!("{}{note}", text::head(text, share - note.len()))
                };
                room -= part.len();
                shown += &part;
                texts[index] = Some(String::new());
            }
        }
        let omitted: Vec<_> = (0..texts.len())
            .filter(|index| texts[*index].is_none())
            .collect();
        if !omitted.is_empty() {
            let names: String = omitted
                .iter()
                .take(omitted_room / 10)
                .map(|index| format!("- {}\n", self.files[*index].heading))
                .collect();
            let list = format!(
                "Left out for size, or binary: {}\n{names}",
                text::count(omitted.len(), "file")
            );
            shown += &text::head(&list, omitted_room);
        }
        shown
    }
}

/// Small files get all that they need, and the others equal parts of the rest.
fn shares(sizes: &[(usize, usize)], room: usize) -> Vec<(usize, usize)> {
    let mut least = 0;
    let fits = |(_, size): &&(usize, usize)| {
        least += (*size).min(SMALLEST_SHARE);
        least <= room
    };
    let mut admitted: Vec<_> = sizes.iter().take_while(fits).copied().collect();
    let refused: Vec<_> = sizes[admitted.len()..]
        .iter()
        .map(|(index, _)| (*index, 0))
        .collect();
    admitted.sort_by_key(|(_, size)| *size);
    let (mut room, count) = (room, admitted.len());
    for (position, (_, size)) in admitted.iter_mut().enumerate() {
        *size = (*size).min(room / (count - position));
        room -= *size;
    }
    admitted.extend(refused);
    admitted.sort_unstable();
    admitted
}

fn hunks(objects: &Objects, change: &Change) -> Result<Option<String>> {
    let (Some(old), Some(new)) = (objects.text(change.old), objects.text(change.new)) else {
        return Ok(None);
    };
    let patch =
        git2::Patch::from_buffers(old.as_bytes(), None, new.as_bytes(), None, None)?.to_buf()?;
    let patch = text::lossy(&patch);
    Ok(Some(match patch.find("\n@@") {
        Some(start) => patch[start + 1..].to_owned(),
        None => {
            "(no line differs: an empty file, or a change of mode, encoding or line ends)\n".into()
        }
    }))
}

/// Lockfiles, build output and vendored code, which say little about the work.
pub fn is_generated(path: &str) -> bool {
    const ENDINGS: [&str; 16] = [
        ".lock",
        ".lockb",
        ".lockfile",
        "-lock.json",
        "-lock.yaml",
        ".lock.json",
        "shrinkwrap.json",
        "go.sum",
        ".min.js",
        ".min.css",
        ".map",
        ".pb.go",
        "_pb2.py",
        ".svg",
        ".snap",
        ".ipynb",
    ];
    const DIRS: [&str; 7] = [
        "vendor",
        "node_modules",
        "dist",
        "target",
        "third_party",
        "generated",
        "__generated__",
    ];
    let path = path.to_lowercase();
    ENDINGS.iter().any(|ending| path.ends_with(ending))
        || path.contains(".generated.")
        || path.rsplit('/').skip(1).any(|dir| DIRS.contains(&dir))
}
