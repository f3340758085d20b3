//! Fits text into a number of bytes.
//!
//! Prompts, the records of runs and GitHub's API all limit the size of text. Each function here
//! cuts between characters, marks the cut with an ellipsis, and counts that mark within the limit.

use std::borrow::Cow;

use super::decode::printable;

/// What stands in place of the middle that was cut out.
const GAP: &str = "\n[…]\n";

/// The start of `text`, in at most `limit` bytes.
pub fn head(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let Some(room) = limit.checked_sub('…'.len_utf8()) else {
        return "".into();
    };
    format!("{}…", &text[..text.floor_char_boundary(room)]).into()
}

/// The end of `text`, in at most `limit` bytes.
pub fn tail(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let Some(room) = limit.checked_sub('…'.len_utf8()) else {
        return "".into();
    };
    format!("…{}", &text[text.ceil_char_boundary(text.len() - room)..]).into()
}

/// Both ends of `text`, in at most `limit` bytes.
pub fn truncate_middle(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit || limit <= GAP.len() {
        return head(text, limit);
    }
    let half = (limit - GAP.len()) / 2;
    let start = &text[..text.floor_char_boundary(half)];
    let end = &text[text.ceil_char_boundary(text.len() - half)..];
    format!("{start}{GAP}{end}").into()
}

/// `text` on one line of at most `limit` bytes, without colours or control characters.
pub fn one_line(text: &str, limit: usize) -> String {
    head(
        &printable(text)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
        limit,
    )
    .into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::util::seeded(256))]
        #[test]
        fn clipping_stays_within_the_limit(text in ".{0,80}", limit in 0usize..120) {
            for clipped in [head(&text, limit), tail(&text, limit), truncate_middle(&text, limit)] {
                prop_assert!(clipped.len() <= limit);
                prop_assert_eq!(clipped == text, text.len() <= limit);
            }
        }
    }
}
