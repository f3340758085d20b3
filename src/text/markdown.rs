//! Markdown that others wrote: made safe to post, or read as GitHub shows it.
//!
//! [`safe`] and [`sections`] are for an agent's description of its work and a repository's
//! pull-request template, which Foreman posts under its own name. They parse the text, disarm each
//! node so that it can hide, load or trigger nothing, and write it out again with its formatting.
//! [`without_comments`] goes the other way: it drops what a person reading an issue or a comment
//! would not have seen.

use std::{ops::Range, sync::LazyLock};

use comrak::{Arena, Node, Options, nodes::NodeValue};
use regex::Regex;

use super::{decode::printable, escape, truncate::one_line};

/// The languages of code blocks that GitHub renders as something other than their text. See
/// "Creating diagrams" in its docs for Mermaid, GeoJSON, TopoJSON and STL.
const DRAWN_LANGUAGES: [&str; 6] = [
    "mermaid",
    "math",
    "geojson",
    "topojson",
    "stl",
    "suggestion",
];

/// An HTML comment, a script or a style with its content, or any other tag.
static HTML_MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?is)<!--.*?(-->|\z)|<(script|style)\b.*?</(script|style)>|<[^>]*>")
        .expect("the pattern is valid")
});
/// The start of an HTML comment, or a link definition that serves as a comment.
static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)<!--|^ {0,3}\[[^\]\n]*\]: *(#|<>) .*").expect("the pattern is valid")
});

/// Who wrote a text, which decides how much of its markup is kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    /// An agent. Its HTML is shown as text, and it has no check boxes.
    Agent,
    /// The repository, in a template. Its HTML is dropped, apart from the words in it.
    Repository,
}

/// A heading and what follows it, as safe Markdown.
#[derive(Clone, Debug, Default)]
pub struct Section {
    /// The heading, on one line. It is empty for what comes before the first heading.
    pub title: String,
    pub body: String,
}

/// Makes an agent's `text` safe to post, and keeps its lists, emphasis, code and tables.
///
/// The result can mention nobody, close nothing, load nothing and hide nothing, and it has no
/// heading that could pass for one of Foreman's.
pub fn safe(text: &str) -> String {
    let sections = sections(text, Author::Agent);
    let parts: Vec<_> = sections.iter().map(Section::without_a_heading).collect();
    parts.join("\n\n")
}

/// Splits `text` at its headings, and makes each part safe to post.
pub fn sections(text: &str, author: Author) -> Vec<Section> {
    let (arena, options) = (Arena::new(), options(author));
    let root = comrak::parse_document(&arena, &printable(text), &options);
    // The nodes are collected first, because disarming one changes the tree.
    for node in root.descendants().collect::<Vec<_>>() {
        disarm(&arena, node, author);
    }
    let mut sections = vec![Section::default()];
    let mut body: Node = arena.alloc(NodeValue::Document.into());
    for block in root.children().collect::<Vec<_>>() {
        if matches!(block.data().value, NodeValue::Heading(_)) {
            end_section(&mut sections, body, &options);
            body = arena.alloc(NodeValue::Document.into());
            let title = comrak::escape_commonmark_inline(&one_line(&words_of(block), 200));
            sections.push(Section {
                title: escape::for_a_post(&title),
                body: String::new(),
            });
        } else {
            body.append(block);
        }
    }
    end_section(&mut sections, body, &options);
    sections.retain(|it| !it.title.is_empty() || !it.body.is_empty());
    sections
}

impl Section {
    /// The section as Markdown, with its title in bold in place of a heading.
    pub fn without_a_heading(&self) -> String {
        match self.title.as_str() {
            "" => self.body.clone(),
            title => format!("**{title}**\n\n{}", self.body)
                .trim_end()
                .to_owned(),
        }
    }
}

fn options(author: Author) -> Options<'static> {
    let mut options = Options::default();
    options.extension.table = true;
    options.extension.strikethrough = true;
    options.extension.tasklist = author == Author::Repository;
    options.render.prefer_fenced = true;
    options
}

/// Writes `body` as Markdown into the last of `sections`.
fn end_section(sections: &mut [Section], body: Node, options: &Options) {
    let mut written = String::new();
    // Writing to a string cannot fail.
    comrak::format_commonmark(body, options, &mut written).ok();
    // Comrak 1.5 puts this comment between two lists. Escaped below, it would become visible.
    let written = written
        .replace("<!-- end list -->\n\n", "")
        .replace("<!-- end list -->", "");
    if let Some(section) = sections.last_mut() {
        // Each node is escaped already, but a phrase such as `**Fixes** #1` spans two of them.
        section.body = escape::for_a_post(written.trim());
    }
}

/// Replaces `node` by a harmless one, if it could hide, load or trigger anything.
fn disarm<'a>(arena: &'a Arena<'a>, node: Node<'a>, author: Author) {
    let value = node.data().value.clone();
    let replacement = match value {
        NodeValue::Text(text) => text_node(&text),
        NodeValue::HtmlInline(html) => text_node(&shown_of(&html, author)),
        NodeValue::HtmlBlock(html) => {
            let words = one_line(&shown_of(&html.literal, author), usize::MAX);
            if words.is_empty() {
                return node.detach();
            }
            node.append(arena.alloc(text_node(&words).into()));
            NodeValue::Paragraph
        }
        NodeValue::Link(link) | NodeValue::Image(link) => {
            // A reader is to see where a link goes. GitHub links the bare address.
            let words = match words_of(node) {
                words if words == link.url || !link.url.starts_with("http") => words,
                words => format!("{words} ({})", link.url),
            };
            for child in node.children().collect::<Vec<_>>() {
                child.detach();
            }
            text_node(&words)
        }
        NodeValue::CodeBlock(mut block) => {
            let language = block.info.to_lowercase();
            let is_plain = language.chars().all(|c| c.is_ascii_alphanumeric());
            if language.is_empty() || !is_plain || DRAWN_LANGUAGES.contains(&language.as_str()) {
                block.info = "text".into();
            }
            NodeValue::CodeBlock(block)
        }
        // A heading inside a list or a quotation starts no section, so it would stay a heading.
        // Only such a heading has a grandparent.
        NodeValue::Heading(_) if node.ancestors().nth(2).is_some() => NodeValue::Paragraph,
        other => other,
    };
    node.data_mut().value = replacement;
}

/// A node of plain, escaped text.
fn text_node(text: &str) -> NodeValue {
    // Other bots take a line that begins with `/` for a command, such as `/lgtm`. A zero-width
    // space in front prevents that.
    let guard = if text.starts_with('/') {
        "\u{200b}"
    } else {
        ""
    };
    NodeValue::Text(format!("{guard}{}", escape::plain(text)).into())
}

/// The text that a reader is shown in place of `html`.
fn shown_of(html: &str, author: Author) -> String {
    match author {
        Author::Agent => html.to_owned(),
        Author::Repository => HTML_MARKUP.replace_all(html, " ").into_owned(),
    }
}

/// The text under `node`, without its markup.
fn words_of(node: Node) -> String {
    let mut words = String::new();
    for part in node.descendants() {
        match &part.data().value {
            NodeValue::Text(text) => words += text,
            NodeValue::Code(code) => words += &code.literal,
            NodeValue::SoftBreak | NodeValue::LineBreak => words += " ",
            _ => {}
        }
    }
    words
}

/// `text` without the comments that GitHub hides from its readers. Those in code are shown, and
/// stay.
pub fn without_comments(text: &str) -> String {
    let text = printable(&text.replace("\r\n", "\n"));
    let code = code_ranges(&text);
    let prose = ranges_of(&text, NodeValue::contains_inlines);
    // `copied` is how far `text` has been dealt with, and `position` is where the search goes on.
    let (mut shown, mut copied, mut position) = (String::new(), 0, 0);
    while let Some(found) = HIDDEN.find_at(&text, position) {
        position = found.end();
        if code.iter().any(|range| range.contains(&found.start())) {
            continue;
        }
        if found.as_str() == "<!--" {
            // Inside a paragraph, a comment must close there, or else it is plain text. One that
            // begins a block and is never closed hides the rest.
            let paragraph = prose.iter().find(|range| range.contains(&found.start()));
            let limit = paragraph.map_or(text.len(), |range| range.end);
            let rest = text.get(position..limit).unwrap_or(&text[position..]);
            match rest.find("-->") {
                Some(end) => position += end + "-->".len(),
                None if paragraph.is_some() => continue,
                None => position = text.len(),
            }
        }
        shown += &text[copied..found.start()];
        copied = position;
    }
    shown + &text[copied..]
}

/// Where the code spans and code blocks of `text` are, in bytes.
pub fn code_ranges(text: &str) -> Vec<Range<usize>> {
    ranges_of(text, |node| {
        matches!(node, NodeValue::Code(_) | NodeValue::CodeBlock(_))
    })
}

/// Where the nodes of `text` are that `is_wanted` accepts, in bytes.
fn ranges_of(text: &str, is_wanted: fn(&NodeValue) -> bool) -> Vec<Range<usize>> {
    let line_ends = text.match_indices('\n').map(|(index, _)| index + 1);
    let line_starts: Vec<_> = [0].into_iter().chain(line_ends).collect();
    let offset = |line: usize, column: usize| {
        let start = line_starts.get(line.saturating_sub(1));
        start.map_or(text.len(), |start| start + column)
    };
    let arena = Arena::new();
    let root = comrak::parse_document(&arena, text, &options(Author::Repository));
    let mut ranges = Vec::new();
    for node in root.descendants() {
        let node = node.data();
        if is_wanted(&node.value) {
            let (start, end) = (node.sourcepos.start, node.sourcepos.end);
            // Comrak's lines and columns count from 1, and the end is inclusive.
            let first = offset(start.line, start.column).saturating_sub(1);
            ranges.push(first..offset(end.line, end.column));
        }
    }
    ranges
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Parser, Tag};

    use super::*;

    #[test]
    fn an_agents_summary_keeps_its_lists_and_code() {
        let summary = "`add()` **subtracted**.\n\n- one\n- two\n\n```python\nx = 1\n```";
        assert_eq!(safe(summary), summary);
        assert_eq!(
            safe("## Why\nIt is a Vec<u8>."),
            "**Why**\n\nIt is a Vec\\<u8\\>."
        );
        assert_eq!(
            safe("[the docs](https://a.example)"),
            "the docs (https://a.example)"
        );
    }

    #[test]
    fn markup_does_not_hide_a_mention_a_closing_word_or_a_command() {
        for (given, shown) in [
            ("&#64;ann _@bob_", "@\u{200b}ann *@\u{200b}bob*"),
            ("**Fixes** #1", "**Fixes** issue \\#1"),
            ("Closes [#2](x)", "Closes issue \\#2"),
            ("/lgtm", "\u{200b}/lgtm"),
        ] {
            assert_eq!(safe(given), shown, "{given:?}");
        }
    }

    #[test]
    fn a_template_loses_its_html_and_keeps_its_boxes() {
        let template = "<!-- Say why -->\n## Why\n<details><summary>More</summary>\n\n- [ ] Docs";
        let sections = sections(template, Author::Repository);
        assert_eq!(sections.len(), 1);
        assert_eq!(
            sections[0].without_a_heading(),
            "**Why**\n\nMore\n\n- [ ] Docs"
        );
    }

    #[test]
    fn only_hidden_comments_are_left_out() {
        for (given, shown) in [
            ("a <!-- b\r\nc --> d", "a  d"),
            ("é `<!--` a <!-- b --> c", "é `<!--` a  c"),
            ("```\n<!-- a -->\n```\n<!-- b", "```\n<!-- a -->\n```\n"),
            ("\\`<!-- a -->\\`", "\\`\\`"),
            ("> <!-- a\n> b -->c", "> c"),
            (
                "It breaks on <!-- here.\n\nAnd --> too.",
                "It breaks on <!-- here.\n\nAnd --> too.",
            ),
            ("- é <!-- a\n- b <!-- c -->", "- é <!-- a\n- b "),
            ("a\n<!-- b\n\nc --> d", "a\n d"),
            ("<pre>\n\na <!-- b", "<pre>\n\na "),
            ("a\n\n[//]: # (b)\n", "a\n\n\n"),
        ] {
            assert_eq!(without_comments(given), shown, "{given:?}");
        }
    }

    fn hostile_text() -> impl Strategy<Value = String> {
        let pieces = [
            "`",
            "```",
            "~~~",
            "\n",
            "\n\n",
            "\r",
            "    ",
            "<b>",
            "<details>",
            "<!--",
            "-->",
            "[a](http://b)",
            "![a](http://b)",
            "[a]: b",
            "[a]",
            "# ",
            "===",
            "---",
            "- ",
            "1. ",
            "> ",
            "|",
            "*",
            "_",
            "\\",
            "&lt;",
            "a",
        ];
        prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..16)
            .prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(crate::util::seeded(3000))]
        #[test]
        fn another_parser_finds_no_html_link_or_heading_in_it(text in hostile_text()) {
            let page = format!("{}\n\n### Own\n", safe(&text));
            prop_assert!(!page.contains("<!--"));
            let mut headings = 0;
            for event in Parser::new_ext(&page, pulldown_cmark::Options::ENABLE_TABLES) {
                headings += usize::from(matches!(event, Event::Start(Tag::Heading { .. })));
                let is_active = matches!(
                    event,
                    Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. })
                );
                prop_assert!(!is_active, "{}", page);
            }
            prop_assert_eq!(headings, 1, "{}", page);
        }
    }
}
