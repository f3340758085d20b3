//! Finds tokens and private keys by their shape, without knowing their values.
//!
//! A match is masked in all output, and an agent's change that holds one is not delivered. So each
//! shape has a prefix that its issuer uses for live credentials alone. Test keys and JSON web
//! tokens, which fixtures are full of, are not listed.

use std::{ops::Range, sync::LazyLock};

use bstr::ByteSlice;
use regex::bytes::Regex;

/// Each issuer with the pattern of its tokens, which must begin at the start of a word.
const TOKENS: [(&str, &str); 36] = [
    // The first pattern that matches wins, so this longer form stands before the general one.
    ("GitHub", r"ghs_[0-9]+_[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}"),
    ("GitHub", r"gh[pousr]_[\w-]{36,}(?:\.[\w-]{10,})*"),
    ("GitHub", r"github_pat_\w{40,}"),
    ("GitLab", r"gl(?:pat|dt|rt|ptt|oas)-[\w-]{20,}(?:\.\w+)*"),
    (
        "Anthropic, OpenAI, OpenRouter",
        r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{32,}",
    ),
    ("OpenAI", r"sk-[A-Za-z0-9]{40,}"),
    ("Groq", r"gsk_[A-Za-z0-9]{48,}"),
    ("xAI", r"xai-[A-Za-z0-9]{70,}"),
    ("Perplexity", r"pplx-[A-Za-z0-9]{48,}"),
    ("Hugging Face", r"hf_[A-Za-z0-9]{34,}"),
    ("Replicate", r"r8_[A-Za-z0-9]{37,}"),
    ("Google", r"AIza[\w-]{35}"),
    ("Google", r"GOCSPX-[\w-]{28}"),
    ("Google", r"ya29\.[\w.-]{50,}"),
    ("AWS", r"(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("AWS Bedrock", r"ABSK[A-Za-z0-9+/]{100,}=*"),
    ("DigitalOcean", r"do[por]_v1_[a-f0-9]{64}"),
    ("Slack", r"(?:xox[abeprs]|xapp)-[\w-]{24,}"),
    ("Slack", r"hooks\.slack\.com/services/T\w+/B\w+/\w{24}"),
    ("Discord", r"discord\.com/api/webhooks/\d+/[\w-]{60,}"),
    ("Stripe", r"[sr]k_live_[A-Za-z0-9]{24,}"),
    ("Shopify", r"shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32}"),
    ("SendGrid", r"SG\.[\w-]{22}\.[\w-]{43}"),
    ("npm", r"npm_[A-Za-z0-9]{36}"),
    ("PyPI", r"pypi-AgE[\w-]{50,}"),
    ("RubyGems", r"rubygems_[a-f0-9]{48}"),
    ("Docker", r"dckr_[po]at_[\w-]{27,}"),
    ("Vault", r"hv[sb]\.[\w-]{90,}"),
    ("Terraform", r"[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,}"),
    ("Doppler", r"dp\.(?:pt|st|sa|ct)\.[\w.-]{40,}"),
    ("Databricks", r"dapi[a-f0-9]{32}\b"),
    ("Grafana", r"glsa_[A-Za-z0-9]{32}_[a-f0-9]{8}"),
    ("Sentry", r"sntry[su]_[\w+/=]{60,}"),
    ("Linear", r"lin_api_[A-Za-z0-9]{40}"),
    ("Atlassian", r"ATATT3[\w=-]{150,}"),
    ("age", r"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
];

/// Matches the header and the body of a key in PEM, as a file or a string in code has it.
///
/// The footer is optional, since output may be cut off. The body ends at its last full line, or
/// with a short one that the footer follows.
const PRIVATE_KEY: &str = r"(?x)
    -----BEGIN\ [A-Z\ ]*PRIVATE\ KEY(?:\ BLOCK)?-----
    (?: (?:\s|\\[nr])+ (?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]* )*
    (?: (?:\s|\\[nr])+ [A-Za-z0-9+/]{40,}=* )+
    (?: (?: (?:\s|\\[nr])+ [A-Za-z0-9+/=]+ ){0,2} (?:\s|\\[nr])+ -----END\ [A-Z\ ]*----- )?";

/// Documentation and tests write these in a token that is not real.
const PLACEHOLDERS: [&str; 7] = [
    "example",
    "placeholder",
    "dummy",
    "xxxxxxxx",
    "00000000",
    "your-",
    "your_",
];

static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let tokens = TOKENS.map(|(_issuer, pattern)| pattern).join("|");
    Regex::new(&format!(r"(?-u)\b(?:{tokens})|(?:{PRIVATE_KEY})")).expect("the pattern is valid")
});

/// Where the tokens and private keys in `bytes` are. Those that are plainly examples are left out.
pub(super) fn find(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let found = SHAPES.find_iter(bytes);
    let real = found.filter(|token| !is_placeholder(token.as_bytes()));
    real.map(|token| token.range())
}

fn is_placeholder(token: &[u8]) -> bool {
    // A key is long enough to hold a word by chance, and its comment may name `example.com`.
    let is_a_key = token.starts_with(b"-----");
    let token = token.to_ascii_lowercase();
    !is_a_key && PLACEHOLDERS.iter().any(|word| token.contains_str(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<&str> {
        find(text.as_bytes()).map(|range| &text[range]).collect()
    }

    #[test]
    fn a_long_installation_token_is_found_whole() {
        let part = "aB3-d_9Z".repeat(21);
        let token = format!("ghs_12345_{part}.{part}.{part}");
        assert_eq!(found(&format!("use {token} now")), [token]);
    }

    #[test]
    fn placeholders_and_test_keys_are_not_secrets() {
        let text = format!(
            "ghp_{} AKIAIOSFODNN7EXAMPLE task-ant-hill sk-ant-your-key-goes-here-and-nowhere-else-ok sk_test_{}",
            "x".repeat(36),
            "a1B2".repeat(6)
        );
        assert_eq!(found(&text), [""; 0]);
    }

    #[test]
    fn a_private_key_ends_where_its_body_does() {
        let line = "aB3d".repeat(16);
        let (begin, end) = ("-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----");
        for key in [
            format!("{begin}\n{line}\n{line}\nAb==\n{end}"),
            format!(r"{begin}\n{line}\nAb==\n{end}"),
            format!("{begin}\r\nProc-Type: 4,ENCRYPTED\r\n\r\n{line}\r\n{end}"),
            format!("{begin}\n{line}"),
        ] {
            assert_eq!(
                found(&format!("{key}\nand the text goes on")),
                [&key],
                "{key}"
            );
        }
    }
}
