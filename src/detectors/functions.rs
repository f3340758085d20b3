//! The named functions of a source file, and which of them the work rewrote.

use std::collections::{HashMap, HashSet};

use crate::languages::{Function, Source};

/// The functions outside the tests that have a name.
pub fn named_functions(source: &Source) -> impl Iterator<Item = Function<'_>> {
    let functions = source
        .product_nodes()
        .filter_map(|node| source.function(node));
    functions.filter(|function| !function.name.is_empty())
}

/// The names of the functions that were there before. A name that gained an overload is left out.
pub fn continued_names<'s>(old: &Source, new: &'s Source) -> HashSet<&'s str> {
    let before = count_names(old);
    let mut after = count_names(new);
    after.retain(|name, count| before.get(name).is_some_and(|old_count| old_count >= count));
    after.into_keys().collect()
}

fn count_names(source: &Source) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    for function in named_functions(source) {
        *counts.entry(function.name).or_default() += 1;
    }
    counts
}
