//! Tells a table that is looked up from a map or a list that is only passed around.

use std::collections::HashSet;

use crate::languages::{Construct, Node, Pattern, Source, words};

/// What follows a table that is looked up by a variable, or searched.
static LOOKUP: Pattern = Pattern::new(
    r#"^[\s)]*(?:\??\.?\[[a-z_(`&]|\??\.(?:get|getOrDefault|has|contains\w*)\(\s*[^"'\s]|\.(?:iter|into_iter|find|items)\()"#,
);
/// A loop over a name, or a test for a key in it.
static SEARCH: Pattern = Pattern::new(r"(?:\b(?:in|of|range)|\s:)\s+&?$");

/// The names that a file indexes by a variable, or searches.
pub struct Lookups<'s>(HashSet<&'s str>);

impl<'s> Lookups<'s> {
    pub fn of(source: &'s Source) -> Self {
        Self(looked_up_names(source))
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// Whether the table is looked up where it is written, or through the name that it is given.
    pub fn has_table(&self, source: &Source, table: Node) -> bool {
        if LOOKUP.is_match(table.text_after()) {
            return true;
        }
        for outer in table.ancestors() {
            match source.construct(outer) {
                Construct::Binding { target, .. } => {
                    return words(target.text())
                        .next_back()
                        .is_some_and(|it| self.has_name(it));
                }
                Construct::Loop(_) => return true,
                Construct::Block | Construct::Collection | Construct::Function(_) => return false,
                _ => {}
            }
        }
        false
    }
}

fn looked_up_names(source: &Source) -> HashSet<&str> {
    let leaves = source.product_nodes().filter(|node| node.is_leaf());
    leaves
        .filter(|name| {
            let before = name.text_before();
            let nearby = &before[before.floor_char_boundary(before.len().saturating_sub(10))..];
            LOOKUP.is_match(name.text_after()) || SEARCH.is_match(nearby)
        })
        .map(Node::text)
        .collect()
}
