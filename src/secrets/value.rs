//! Tells what a variable's value looks like: words, a path or a placeholder, or else something
//! random.
//!
//! Only a random value counts as a secret under a name that leaves doubt, such as `SORT_KEY`. There
//! is no dictionary: a word is a run of letters that could be pronounced. The limits here are tuned
//! together, and the test at the end measures how often random text slips through.

use std::path::Path;

use super::forms::MIN_SECRET_BYTES;

/// The characters that divide a value into segments, each of which is judged alone.
const SEPARATORS: &str = "-_./:,;@= \t\r\n|*%()[]{}<>\"'\\";
/// A longer run of letters in one case is no word.
const MAX_WORD_BYTES: usize = 20;
/// The longest run of consonants in a word. `https` is a word, and so is `strengths`.
const MAX_CONSONANTS_IN_A_ROW: usize = 5;

/// A value that has only these words, and digits, stands in for a secret.
const PLACEHOLDER_WORDS: &str = "a admin api app be change changeme db default demo dev \
    development disabled django do dummy empty example fake for goes here in insecure insert is \
    key lm local me mock my needed no none not null ollama only pass password placeholder \
    postgres prod production pw replace required root sample secret set sk studio test testing \
    and at characters jwt least long super the this to todo token undefined unset unused use used user value with your";

/// Among other words, one of these shows that a value is a default for development.
const DEFAULT_WORDS: &str = "change changeme changethis default dev development dummy example \
    fake insecure local mock placeholder replace sample test testing your";
/// The start of keys that their vendors publish for local emulators: Azurite's, Cosmos DB's and the
/// first account of Hardhat and Anvil.
const PUBLISHED_KEYS: [&str; 3] = [
    "Eby8vdM02xNOcqFlqUwJ",
    "C2y6yDjf5/R+ob0N8A7C",
    "0xac0974bec39a17e36b",
];
/// A random segment of this length is a key, however many words stand around it.
const LONG_SEGMENT_BYTES: usize = 16;

/// Whether `value` is made of words and numbers, as names, regions, versions and addresses are.
pub(super) fn is_words(value: &str) -> bool {
    segments(value).all(is_word_or_number)
}

/// Whether `value` looks generated, even under a name that points to no secret.
///
/// That takes more than not being words, since the names of models, classes and platforms have odd
/// parts too, such as `x86` or `A3B`. A UUID does not count, as most of them only name something.
pub(super) fn is_generated(value: &str) -> bool {
    let is_random = |it: &&str| !is_word_or_number(it) && !is_a_name(it) && !is_numeric(it);
    let random: Vec<_> = segments(value).filter(is_random).collect();
    let text = random.concat();
    // Names seldom mix the two cases outside words, so less of that is enough.
    let has_both_cases = text.contains(char::is_lowercase) && text.contains(char::is_uppercase);
    let thirds_needed = if has_both_cases { 1 } else { 2 };
    let all_bytes: usize = segments(value).map(str::len).sum();
    let is_random_enough = random.iter().any(|it| it.len() >= LONG_SEGMENT_BYTES)
        || (text.len() >= MIN_SECRET_BYTES && text.len() * 3 >= all_bytes * thirds_needed);
    let is_a_uuid = value.contains('-') && uuid::Uuid::try_parse(value).is_ok();
    is_random_enough && !is_a_uuid
}

/// Whether `segment` is a time, a size or a telephone number, such as `1920x1080` or `15JAN2024`.
fn is_numeric(segment: &str) -> bool {
    let others = segment.bytes().filter(|it| !it.is_ascii_digit()).count();
    others <= 3 && others * 3 <= segment.len()
}

/// Whether `segment` is a name in code, such as `S3Boto3Storage` or `XMLHttpRequest`: it is mostly
/// words, or has one and falls into long pieces. Those of random text have two or three characters.
fn is_a_name(segment: &str) -> bool {
    let has_capitals = segment.contains(char::is_uppercase);
    // In one case, long random text has too many runs of letters that could be words.
    if !has_capitals && segment.len() >= LONG_SEGMENT_BYTES {
        return false;
    }
    let pieces = pieces_of(segment);
    let is_a_word = |it: &&str| it.len() >= 4 && is_a_camel_case_word(it);
    let words: String = pieces.iter().copied().filter(is_a_word).collect();
    let has_long_pieces = segment.len() >= pieces.len() * 4 && has_capitals;
    (words.len() * 3 >= segment.len() * 2 && has_enough_vowels(&words))
        || (words.len() >= 7 && has_long_pieces)
}

/// The words, acronyms and numbers of `text`, as far as they are ASCII.
fn pieces_of(text: &str) -> Vec<&str> {
    let runs = text.split(|c: char| !c.is_ascii_alphanumeric());
    let runs = runs.filter(|run| !run.is_empty());
    runs.flat_map(pieces_of_camel_case).collect()
}

/// Whether `text` has the form of the id of a git commit.
pub(super) fn is_a_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether `value` only stands in for a secret, as `not-needed`, `<your key>` and `${API_KEY}` do.
pub(super) fn is_placeholder(value: &str) -> bool {
    let is_a_blank = |open, close| value.starts_with(open) && value.ends_with(close);
    is_a_blank("<", ">")
        || is_a_blank("${", "}")
        || is_a_blank("$(", ")")
        || is_a_blank("{{", "}}")
        || segments(value).all(is_filler)
        || is_fillers_in_a_row(value)
        || is_a_default(value)
        || value.contains("EXAMPLE")
        || PUBLISHED_KEYS.iter().any(|it| value.starts_with(it))
}

/// Whether `value` is words that say so themselves, as in `dev-signing-secret-change-me`.
fn is_a_default(value: &str) -> bool {
    let is_the_sign = |word: &str| {
        DEFAULT_WORDS
            .split(' ')
            .any(|it| it.eq_ignore_ascii_case(word))
    };
    let is_no_key = |it: &str| is_word_or_number(it.trim_matches('!')) || is_a_name(it);
    pieces_of(value).into_iter().any(is_the_sign) && segments(value).all(is_no_key)
}

/// Whether `text` is a placeholder's words run together, as `mysecretpassword` is.
fn is_fillers_in_a_row(text: &str) -> bool {
    let words = PLACEHOLDER_WORDS.split(' ').filter(|word| word.len() > 1);
    let mut rests = words.filter_map(|word| text.strip_prefix(word));
    text.len() <= MAX_WORD_BYTES && rests.any(|rest| rest.is_empty() || is_fillers_in_a_row(rest))
}

/// Whether `segment` is a placeholder's word, a row of `x` or a number of up to four digits. Digits
/// may follow.
fn is_filler(segment: &str) -> bool {
    let word = segment.trim_end_matches(|c: char| c.is_ascii_digit() || c == '!');
    let word = word.to_ascii_lowercase();
    if word.is_empty() {
        return segment.len() <= 4;
    }
    word.bytes().all(|byte| byte == b'x') || PLACEHOLDER_WORDS.split(' ').any(|known| known == word)
}

/// Whether `value` is a file's path.
///
/// Base64 can begin with a slash too, so an absolute path counts only if its top directory exists.
pub(super) fn is_path(value: &str) -> bool {
    let top: Option<&Path> = Path::new(value)
        .ancestors()
        .filter(|it| it.parent().is_some())
        .last();
    let has_an_extension = Path::new(value).extension().is_some();
    ["./", "../", "~/"].iter().any(|it| value.starts_with(it))
        || (value.contains('/') && has_an_extension && is_words(value))
        || (value.starts_with('/') && top.is_some_and(Path::exists))
}

fn segments(value: &str) -> impl Iterator<Item = &str> {
    let all = value.split(|c| SEPARATORS.contains(c));
    all.filter(|segment| !segment.is_empty())
}

/// Whether `segment` reads like `east`, `MyApp`, `python3`, `2024` or `30s`.
fn is_word_or_number(segment: &str) -> bool {
    let letters = segment.trim_matches(|c: char| c.is_ascii_digit());
    let digits = segment.len() - letters.len();
    // Two bytes are too few to look random.
    if letters.is_empty() || segment.len() <= 2 {
        return true;
    }
    // A long word may begin with a capital, as `Instruct` does. Random text has short ones too.
    let first = usize::from(letters.len() >= 5);
    let has_capitals = letters.chars().skip(first).any(char::is_uppercase);
    let has_one_case = !has_capitals || !letters.contains(char::is_lowercase);
    // A word may have as many digits at its ends as a year has.
    if digits > 4 || !letters.chars().all(char::is_alphanumeric) {
        false
    } else if !letters.is_ascii() {
        // The rules below know only English vowels.
        letters.chars().all(char::is_alphabetic)
    } else if has_one_case {
        let is_letters = letters.chars().all(char::is_alphabetic);
        is_letters
            && letters.len() <= MAX_WORD_BYTES
            && longest_consonant_run(letters) <= MAX_CONSONANTS_IN_A_ROW
    } else {
        is_camel_case(letters)
    }
}

/// Whether `text` is words in camel case with at most one other piece, as `createdAt`, `CSRFToken`
/// and `Argon2Hasher` are.
fn is_camel_case(text: &str) -> bool {
    let (words, others): (Vec<_>, Vec<_>) = pieces_of_camel_case(text)
        .into_iter()
        .partition(|piece| is_a_camel_case_word(piece));
    let letters = words.concat();
    others.len() <= 1
        && letters.len() * 2 > text.len()
        && (has_enough_vowels(&letters) || words.len() == 1)
}

/// About one random letter in four is a vowel, and real words together have more: at least three in
/// ten are required.
fn has_enough_vowels(letters: &str) -> bool {
    letters.matches(is_vowel).count() * 10 >= letters.len() * 3
}

/// Whether `piece` is a word. The test is stricter than for text in one case, because random text
/// in mixed case falls into many short pieces.
fn is_a_camel_case_word(piece: &str) -> bool {
    piece.len() >= 3
        && piece.ends_with(char::is_lowercase)
        && piece.contains(is_vowel)
        && longest_consonant_run(piece) <= 3
}

/// Splits ASCII `text` into its words, acronyms and numbers.
fn pieces_of_camel_case(text: &str) -> Vec<&str> {
    let starts = (1..text.len()).filter(|at| starts_a_piece(text.as_bytes(), *at));
    let bounds: Vec<_> = [0].into_iter().chain(starts).chain([text.len()]).collect();
    bounds.windows(2).map(|it| &text[it[0]..it[1]]).collect()
}

/// Whether a word, an acronym or a number begins at `at`, which must not be 0.
fn starts_a_piece(bytes: &[u8], at: usize) -> bool {
    let (before, this) = (bytes[at - 1], bytes[at]);
    // In `CSRFToken`, the last capital belongs to the word after the acronym.
    let begins_a_word = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
    before.is_ascii_digit() != this.is_ascii_digit()
        || (this.is_ascii_uppercase() && (before.is_ascii_lowercase() || begins_a_word))
}

fn longest_consonant_run(letters: &str) -> usize {
    letters.split(is_vowel).map(str::len).max().unwrap_or(0)
}

fn is_vowel(letter: char) -> bool {
    "aeiouy".contains(letter.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha256};

    use super::*;

    #[test]
    fn random_text_is_almost_never_taken_for_words() {
        let alphabet: Vec<_> = ('a'..='z').chain('A'..='Z').chain('0'..='9').collect();
        for (length, most_in_10_000) in [(12, 60), (16, 10), (24, 1)] {
            let random = |seed: u32| -> String {
                let bytes = Sha256::digest(seed.to_le_bytes()).into_iter().take(length);
                bytes.map(|it| alphabet[usize::from(it) % 62]).collect()
            };
            let missed = (0..10_000).filter(|seed| is_words(&random(*seed))).count();
            assert!(missed <= most_in_10_000, "{missed} of length {length}");
        }
    }
}
