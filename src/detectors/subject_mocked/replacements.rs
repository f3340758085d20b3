//! The places where test code puts a stand-in for something.

use std::ops::Range;

use crate::languages::{Construct, Item, Mock, Node, Outline, Source, hash_of, words};

/// A place in test code where something is replaced.
pub struct Replacement {
    pub mock: Mock,
    pub line: usize,
    /// The bytes of the file that it applies to.
    pub reach: Range<usize>,
    /// The fixture or helper that it is in. Then it applies only to tests that name that.
    pub helper: Option<String>,
    /// The names of the groups and the test around it, which say whether it is new.
    pub place: u64,
}

impl Replacement {
    pub fn applies_to(&self, test: &Item) -> bool {
        let reach = &self.reach;
        reach.start < test.range.end && test.range.start < reach.end && self.is_used_by(test)
    }

    pub fn is_used_by(&self, test: &Item) -> bool {
        self.helper
            .as_deref()
            .is_none_or(|helper| test.mentions(hash_of(helper)))
    }
}

pub fn replacements(source: &Source, outline: &Outline) -> Vec<Replacement> {
    let mut found = Vec::new();
    for node in source.nodes().filter(|node| source.is_test_code(*node)) {
        let Some(mock) = replaced_by(source, node) else {
            continue;
        };
        // A class that is defined here reaches the tests around it, and not only its own.
        let is_class = matches!(source.construct(node), Construct::Type(_));
        let holds = |group: &&Item| {
            group.range.contains(&node.range().start) && !(is_class && group.name == mock.name)
        };
        let test = outline.test_at(node.line());
        let started = outline
            .groups
            .partition_point(|it| it.range.start <= node.range().start);
        let scope = test.or(outline.groups[..started].iter().rev().take(64).find(holds));
        let helper = source
            .functions_around(node)
            .filter(|it| !it.name.is_empty())
            .last();
        let helper =
            helper.filter(|it| test.is_none() && (source.language.testing.part)(it.node).is_some());
        // A variable of a helper is not seen outside it.
        if helper.is_some() && mock.owner.is_empty() {
            continue;
        }
        found.push(Replacement {
            mock,
            line: node.line(),
            reach: scope.map_or(source.root().range(), |scope| scope.range.clone()),
            helper: helper.map(|it| it.name.to_owned()),
            place: hash_of(scope.map(|scope| (&scope.group, &scope.name))),
        });
    }
    found
}

/// What a call of a mocking library, an assignment or a definition takes the place of.
fn replaced_by(source: &Source, node: Node) -> Option<Mock> {
    match source.construct(node) {
        Construct::Binding {
            target,
            value: Some(value),
        } => {
            let mut path = words(target.text())
                .rev()
                .filter(|word| *word != "prototype");
            let name = path.next()?;
            // `add = calc.add` is another name for the real thing.
            let is_alias = words(value.text()).next_back() == Some(name);
            let is_plain = target
                .text()
                .chars()
                .all(|c| c.is_alphanumeric() || "_.$".contains(c));
            (is_plain && !is_alias).then(|| Mock::new(path.next().unwrap_or_default(), name))
        }
        Construct::Function(function) if node.field("name").is_some() => {
            Some(Mock::new("", function.name))
        }
        Construct::Type(name) => Some(Mock::new("", name)),
        _ => (source.language.testing.mock)(node),
    }
}
