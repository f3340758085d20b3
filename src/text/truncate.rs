//! Fits text into a number of bytes.
//!
//! Prompts, the records of runs and GitHub's API all limit the size of text. Each function here
//! cuts between characters, marks the cut with an ellipsis, and counts that mark within the limit.
//!
//! Half of a secret matches nothing, so text is redacted before it is cut. Where that cannot be,
//! [`shorten`] and [`truncate_between_words`] keep each word whole or leave it out.

use std::borrow::Cow;

use super::decode::printable;

/// What stands in place of the middle that was cut out.
const GAP: &str = "\n[…]\n";
/// How many more characters [`shorten`] takes to finish a word.
const MAX_REST_OF_WORD: usize = 100;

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

/// `text` on one line of about `most` characters. The word that the cut falls in is finished, or
/// left out if it goes on for much longer.
pub fn shorten(text: &str, most: usize) -> String {
    let words = text.split_whitespace();
    let characters = words.flat_map(|word| " ".chars().chain(word.chars()));
    let mut characters = characters.skip(1).peekable();
    let mut short: String = characters.by_ref().take(most).collect();
    if short.ends_with(is_in_a_word) {
        let rest = std::iter::from_fn(|| characters.next_if(|it| is_in_a_word(*it)));
        short.extend(rest.take(MAX_REST_OF_WORD));
    }
    match characters.next() {
        None => short,
        Some(next) if is_in_a_word(next) => format!("{}…", short.trim_end_matches(is_in_a_word)),
        Some(_) => format!("{short}…"),
    }
}

/// Both ends of `text` in at most `limit` bytes, without the two words that the cuts fall in.
pub fn truncate_between_words(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let half = limit.saturating_sub(GAP.len()) / 2;
    let start = text[..text.floor_char_boundary(half)].trim_end_matches(is_in_a_word);
    let end = text[text.ceil_char_boundary(text.len() - half)..].trim_start_matches(is_in_a_word);
    format!("{start}{GAP}{end}").into()
}

/// Whether `character` may be in a key, a token or a password. Quotation marks stand around those.
fn is_in_a_word(character: char) -> bool {
    character.is_ascii_graphic() && !"\"'`".contains(character)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_cut_before_redaction_leaves_no_part_of_a_token() {
        for token in ["Zq8-".repeat(10), "Zq8-".repeat(90)] {
            let text = format!("проверь key(\"{token}\") and then {}", "more ".repeat(9));
            for limit in 0..2 * text.len() {
                let middle_out = truncate_between_words(&text, limit).into_owned();
                for cut in [shorten(&text, limit), middle_out] {
                    assert!(!cut.replace(&token, "").contains(['Z', 'q', '8']), "{cut}");
                }
            }
        }
        assert_eq!(shorten(" one\n two three", 5), "one two…");
        assert_eq!(shorten("one two", 5), "one two");
    }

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
