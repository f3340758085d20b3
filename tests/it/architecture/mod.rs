//! The rules of `docs/architecture.md`, checked against the source.

mod source;

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use self::source::{ModulePath, SOURCE};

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
    let modules = SOURCE.modules.keys().filter_map(|path| path.first());
    let modules: BTreeSet<_> = modules.cloned().collect();
    assert_eq!(modules, layers().into_iter().collect());
}

#[test]
fn a_module_imports_only_those_below_it_on_the_page() {
    let layers = layers();
    let depth = |path: &ModulePath| layers.iter().position(|name| Some(name) == path.first());
    let mut upward = Vec::new();
    for (path, module) in &SOURCE.modules {
        for imported in SOURCE.imports_of(path) {
            if depth(&imported) < depth(path) {
                let imported = &SOURCE.modules[&imported].file;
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
    let mut imports = BTreeSet::new();
    for path in SOURCE.modules.keys() {
        for imported in SOURCE.imports_of(path) {
            imports.extend(SOURCE.sibling_folders(path, &imported));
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
    let mut strays = Vec::new();
    for (path, module) in &SOURCE.modules {
        for owner in &module.types_with_methods {
            if SOURCE
                .resolve(path, owner)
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
    let mut undocumented = Vec::new();
    for module in SOURCE.modules.values() {
        for definition in module.types.iter().filter(|it| it.needs_a_comment) {
            undocumented.push(format!("{} in {}", definition.name, module.file));
        }
    }
    assert_eq!(undocumented, [""; 0]);
}

#[test]
fn no_two_types_share_a_name() {
    let mut files_by_name = BTreeMap::<_, Vec<_>>::new();
    for module in SOURCE.modules.values() {
        for definition in &module.types {
            let files = files_by_name.entry(&definition.name).or_default();
            files.push(&module.file);
        }
    }
    files_by_name.retain(|_, files| files.len() > 1);
    assert_eq!(files_by_name, BTreeMap::new());
}

/// The tests above would pass if no import were ever found.
#[test]
fn an_import_is_followed_through_a_re_export_to_its_file() {
    let imports = SOURCE.imports_of(&vec!["policy".into(), "machine".into()]);
    assert!(imports.contains(&vec!["model".to_owned(), "event".to_owned()]));
}
