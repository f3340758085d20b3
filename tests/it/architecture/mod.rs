//! The rules of `docs/architecture.md`, checked against the source.

mod source;

use std::collections::BTreeSet;

use regex::Regex;
use syn::Item;

use self::source::{ModulePath, Source, segments};

/// The modules in the page's table, from top to bottom.
fn layers() -> Vec<String> {
    let page = fs_err::read_to_string("docs/architecture.md").unwrap();
    let section = page.split("\n## ").find(|text| text.starts_with("Modules"));
    let row = Regex::new(r"(?m)^\| `(\w+)(?:/|\.rs)` \|").unwrap();
    let rows = row.captures_iter(section.unwrap());
    rows.map(|row| row[1].to_owned()).collect()
}

#[test]
fn the_page_lists_every_module() {
    let source = Source::read();
    let modules = source.modules.keys().filter_map(|path| path.first());
    let modules: BTreeSet<_> = modules.cloned().collect();
    assert_eq!(modules, layers().into_iter().collect());
}

#[test]
fn a_module_imports_only_those_below_it_on_the_page() {
    let source = Source::read();
    let layers = layers();
    let depth = |path: &ModulePath| layers.iter().position(|name| Some(name) == path.first());
    let mut upward = Vec::new();
    for (path, module) in &source.modules {
        for imported in source.imports_of(path) {
            if depth(&imported) < depth(path) {
                let imported = &source.modules[&imported].file;
                upward.push(format!("{} imports {imported}", module.file));
            }
        }
    }
    assert_eq!(upward, [""; 0]);
}

/// The files of one folder may import each other, so that a type which two of them share needs no
/// third file.
#[test]
fn no_two_folders_import_each_other() {
    let source = Source::read();
    let mut imports = BTreeSet::new();
    for path in source.modules.keys() {
        for imported in source.imports_of(path) {
            imports.extend(source.sibling_folders(path, &imported));
        }
    }
    let mut pairs = Vec::new();
    for (from, to) in &imports {
        if from < to && imports.contains(&(to.clone(), from.clone())) {
            pairs.push(format!("{} and {}", from.join("/"), to.join("/")));
        }
    }
    assert_eq!(pairs, [""; 0]);
}

#[test]
fn the_methods_of_a_type_are_in_the_file_that_defines_it() {
    let source = Source::read();
    let mut strays = Vec::new();
    for (path, module) in &source.modules {
        for item in &module.items {
            if let Item::Impl(block) = item
                && block.trait_.is_none()
                && let syn::Type::Path(owner) = &*block.self_ty
                && let owner = segments(&owner.path)
                && source
                    .resolve(path, &owner)
                    .is_some_and(|home| home != *path)
            {
                strays.push(format!("impl {} in {}", owner.join("::"), module.file));
            }
        }
    }
    assert_eq!(strays, [""; 0]);
}

#[test]
fn each_type_says_what_it_is() {
    let source = Source::read();
    let mut undocumented = Vec::new();
    for module in source.modules.values() {
        for item in &module.items {
            let (name, attributes) = match item {
                Item::Struct(item) => (&item.ident, &item.attrs),
                Item::Enum(item) => (&item.ident, &item.attrs),
                Item::Trait(item) => (&item.ident, &item.attrs),
                _ => continue,
            };
            if !attributes.iter().any(|found| found.path().is_ident("doc")) {
                undocumented.push(format!("{name} in {}", module.file));
            }
        }
    }
    assert_eq!(undocumented, [""; 0]);
}

/// The tests above would pass if no import were ever found.
#[test]
fn an_import_is_followed_through_a_re_export_to_its_file() {
    let imports = Source::read().imports_of(&vec!["policy".into(), "machine".into()]);
    assert!(imports.contains(&vec!["model".to_owned(), "event".to_owned()]));
}
