//! What a value looks like: words, a path or a placeholder, or else something random.

use std::path::Path;

const SEPARATORS: &str = "-_./:,@= \t\r\n|*";
const MAX_WORD_BYTES: usize = 20;
/// `https` is a word, and so is `strengths`.
const MAX_CONSONANTS_IN_A_ROW: usize = 5;

/// A value that has only these words, and digits, stands in for a secret.
const PLACEHOLDER_WORDS: &str = "a admin api app be change changeme db default demo dev \
    development disabled django do dummy empty example fake for goes here in insecure insert is \
    key lm local me mock my needed no none not null ollama only pass password placeholder \
    postgres prod production pw replace required root sample secret set sk studio test testing \
    the this to todo token undefined unset unused use used user value with your";

/// Whether it is made of words and numbers, as names, regions, versions and addresses are.
pub(super) fn is_words(value: &str) -> bool {
    segments(value).all(is_word_or_number)
}

/// Such as `not-needed`, `<your key>` and `${API_KEY}`.
pub(super) fn is_placeholder(value: &str) -> bool {
    let is_a_blank = |open, close| value.starts_with(open) && value.ends_with(close);
    let is_filler = |segment: &str| {
        let word = segment.trim_end_matches(|c: char| c.is_ascii_digit());
        let word = word.to_ascii_lowercase();
        let is_a_long_number = word.is_empty() && segment.len() > 4;
        !is_a_long_number
            && (word.bytes().all(|byte| byte == b'x')
                || PLACEHOLDER_WORDS.split(' ').any(|known| known == word))
    };
    is_a_blank("<", ">")
        || is_a_blank("${", "}")
        || is_a_blank("$(", ")")
        || is_a_blank("{{", "}}")
        || segments(value).all(is_filler)
}

/// Base64 can begin with a slash too, so an absolute path counts only if its top directory exists.
pub(super) fn is_path(value: &str) -> bool {
    let top: Option<&Path> = Path::new(value)
        .ancestors()
        .filter(|it| it.parent().is_some())
        .last();
    ["./", "../", "~/"].iter().any(|it| value.starts_with(it))
        || (value.starts_with('/') && top.is_some_and(Path::exists))
}

fn segments(value: &str) -> impl Iterator<Item = &str> {
    let all = value.split(|c| SEPARATORS.contains(c));
    all.filter(|segment| !segment.is_empty())
}

/// Such as `east`, `MyApp`, `python3`, `2024` and `30s`.
fn is_word_or_number(segment: &str) -> bool {
    let letters = segment.trim_matches(|c: char| c.is_ascii_digit());
    let digits = segment.len() - letters.len();
    if letters.is_empty() {
        return true;
    }
    if digits > 4 || !letters.chars().all(char::is_alphabetic) {
        return false;
    }
    let has_one_case =
        !letters.chars().any(char::is_uppercase) || !letters.chars().any(char::is_lowercase);
    if !letters.is_ascii() {
        true
    } else if has_one_case {
        letters.len() <= MAX_WORD_BYTES && can_be_spoken(letters)
    } else {
        words_of_camel_case(letters).all(is_a_word_in_camel_case)
    }
}

fn words_of_camel_case(letters: &str) -> impl Iterator<Item = &str> {
    let capitals = letters.match_indices(char::is_uppercase).map(|(at, _)| at);
    let mut bounds: Vec<_> = [0].into_iter().chain(capitals).collect();
    bounds.push(letters.len());
    bounds.dedup();
    (1..bounds.len()).map(move |index| &letters[bounds[index - 1]..bounds[index]])
}

fn is_a_word_in_camel_case(word: &str) -> bool {
    word.len() >= 2 && word.contains(is_vowel) && can_be_spoken(word)
}

fn can_be_spoken(letters: &str) -> bool {
    let mut consonants = letters.split(is_vowel);
    consonants.all(|run| run.len() <= MAX_CONSONANTS_IN_A_ROW)
}

fn is_vowel(letter: char) -> bool {
    "aeiouy".contains(letter.to_ascii_lowercase())
}
