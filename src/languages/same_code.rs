//! Whether two versions of a file differ only in layout and ordinary comments.

use super::{source::Source, text::clean};

/// Whether two texts are equal apart from layout and the comments that no tool reads.
///
/// A file that is not parsed, or has syntax errors, may differ only in line ends, trailing blanks
/// and blank lines.
pub fn same_code(path: &str, old: &str, new: &str) -> bool {
    if old == new {
        return true;
    }
    match (Source::parse(path, old), Source::parse(path, new)) {
        (Some(old), Some(new)) if !old.has_errors() && !new.has_errors() => {
            let old_tokens = old.tokens().map(|token| token.text);
            old_tokens.eq(new.tokens().map(|token| token.text)) && shape(&old).eq(shape(&new))
        }
        _ => filled_lines(&clean(old)).eq(filled_lines(&clean(new))),
    }
}

/// The kind and depth of each inner node. Indentation and line breaks can change these alone.
fn shape(source: &Source) -> impl Iterator<Item = (&str, usize)> {
    let inner = source
        .nodes()
        .filter(|node| !node.is_leaf() && !node.is_comment());
    inner
        .filter(|node| !node.ancestors().any(|outer| outer.is_comment()))
        .map(|node| (node.kind(), node.ancestors().count()))
        .skip(1)
}

fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .map(str::trim_end)
        .filter(|line| !line.is_empty())
}
