//! Parses `src/`, and finds the file that defines each name that another file uses.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::LazyLock,
};

use syn::{Attribute, Item, UseTree, visit::Visit};

/// A path from the crate's root, such as `["policy", "gates"]`.
pub type ModulePath = Vec<String>;

/// Parsing takes seconds, so the tests share the result.
pub static SOURCE: LazyLock<Source> = LazyLock::new(Source::read);

/// A struct, an enum, a trait or an alias.
pub struct TypeDefinition {
    pub name: String,
    pub needs_a_comment: bool,
}

/// One file, without its tests.
#[derive(Default)]
pub struct Module {
    pub file: String,
    pub types: Vec<TypeDefinition>,
    /// The type of each `impl` block that has no trait, as it was written.
    pub types_with_methods: Vec<Vec<String>>,
    /// The names of the file's constants, functions and types.
    names: BTreeSet<String>,
    /// What `use` brings into scope: the name, and the path as it was written.
    aliases: BTreeMap<String, Vec<String>>,
    /// Every path that the file spells out, in a `use` or in its code.
    paths: Vec<Vec<String>>,
}

/// The library's files.
pub struct Source {
    pub modules: BTreeMap<ModulePath, Module>,
}

impl Source {
    fn read() -> Self {
        let mut source = Self {
            modules: BTreeMap::new(),
        };
        source.add(&[], "src/lib.rs".into());
        source
    }

    fn add(&mut self, path: &[String], file: String) {
        let parsed = syn::parse_file(&fs_err::read_to_string(&file).unwrap()).unwrap();
        let mut module = Module {
            file,
            ..Module::default()
        };
        for item in parsed.items.into_iter().filter(|item| !is_test(item)) {
            if let Item::Mod(child) = &item
                && child.content.is_none()
            {
                let child = [path, &[child.ident.to_string()]].concat();
                self.add(&child, file_of(&child));
            }
            module.visit_item(&item);
            module.add_definition(&item);
        }
        self.modules.insert(path.to_vec(), module);
    }

    /// The other modules that define something which `module` uses or re-exports.
    pub fn imports_of(&self, module: &ModulePath) -> BTreeSet<ModulePath> {
        let paths = self.modules[module].paths.iter();
        paths
            .filter_map(|path| self.resolve(module, path))
            .filter(|imported| imported != module)
            .collect()
    }

    /// The two folders, side by side, that hold `one` and `other`. `None` if one folder holds both
    /// modules, or if either of them is a file beside the other's folder.
    pub fn sibling_folders(
        &self,
        one: &[String],
        other: &[String],
    ) -> Option<(ModulePath, ModulePath)> {
        let parting = one.iter().zip(other).position(|(a, b)| a != b)?;
        let (one, other) = (one[..=parting].to_vec(), other[..=parting].to_vec());
        let is_folder = |path: &ModulePath| self.modules[path].file.ends_with("/mod.rs");
        (is_folder(&one) && is_folder(&other)).then_some((one, other))
    }

    /// The module that defines `path`, as it is written in `module`. `None` for another crate's.
    pub fn resolve(&self, module: &[String], path: &[String]) -> Option<ModulePath> {
        let Some((first, rest)) = path.split_first() else {
            return Some(module.to_vec());
        };
        let child = [module, std::slice::from_ref(first)].concat();
        let scope = &self.modules[module];
        match first.as_str() {
            "crate" => self.resolve(&[], rest),
            "self" => self.resolve(module, rest),
            "super" => self.resolve(&module[..module.len() - 1], rest),
            _ if self.modules.contains_key(&child) => self.resolve(&child, rest),
            name if scope.names.contains(name) => Some(module.to_vec()),
            name => {
                let alias = scope.aliases.get(name)?;
                // As in `use anyhow::anyhow`, where the name is also that of its crate.
                if alias[0] == name {
                    return None;
                }
                self.resolve(module, &[alias, rest].concat())
            }
        }
    }
}

impl Module {
    fn add_definition(&mut self, item: &Item) {
        self.names.extend(name_of(item));
        let lacks_a_comment =
            |attributes: &[Attribute]| !attributes.iter().any(|it| it.path().is_ident("doc"));
        let (name, needs_a_comment) = match item {
            Item::Struct(item) => (&item.ident, lacks_a_comment(&item.attrs)),
            Item::Enum(item) => (&item.ident, lacks_a_comment(&item.attrs)),
            Item::Trait(item) => (&item.ident, lacks_a_comment(&item.attrs)),
            Item::Type(item) => (&item.ident, false),
            Item::Impl(block) if block.trait_.is_none() => {
                if let syn::Type::Path(owner) = &*block.self_ty {
                    self.types_with_methods.push(segments(&owner.path));
                }
                return;
            }
            _ => return,
        };
        self.types.push(TypeDefinition {
            name: name.to_string(),
            needs_a_comment,
        });
    }

    fn add_use(&mut self, prefix: &[String], tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Path(path) => {
                return self.add_use(&[prefix, &[path.ident.to_string()]].concat(), &path.tree);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.add_use(prefix, tree));
            }
            UseTree::Glob(_) => return self.paths.push(prefix.to_vec()),
            UseTree::Name(used) => (&used.ident, &used.ident),
            UseTree::Rename(used) => (&used.ident, &used.rename),
        };
        let path = [prefix, &[name.to_string()]].concat();
        let alias = if alias == "self" {
            prefix.last().unwrap().clone()
        } else {
            alias.to_string()
        };
        self.aliases.insert(alias, path.clone());
        self.paths.push(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        // One word alone is a local name, or is counted at its `use`.
        if path.segments.len() > 1 {
            self.paths.push(segments(path));
        }
        syn::visit::visit_path(self, path);
    }

    /// `pub(in crate::a)` names a module without using it.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn segments(path: &syn::Path) -> Vec<String> {
    let segments = path.segments.iter();
    segments.map(|segment| segment.ident.to_string()).collect()
}

fn file_of(module: &[String]) -> String {
    let file = format!("src/{}.rs", module.join("/"));
    if Path::new(&file).exists() {
        file
    } else {
        format!("src/{}/mod.rs", module.join("/"))
    }
}

fn is_test(item: &Item) -> bool {
    let Item::Mod(module) = item else {
        return false;
    };
    module.attrs.iter().any(|attribute| {
        let condition = attribute.parse_args::<syn::Ident>();
        attribute.path().is_ident("cfg") && condition.is_ok_and(|name| name == "test")
    })
}

fn name_of(item: &Item) -> Option<String> {
    match item {
        Item::Const(item) => Some(item.ident.to_string()),
        Item::Enum(item) => Some(item.ident.to_string()),
        Item::Fn(item) => Some(item.sig.ident.to_string()),
        Item::Static(item) => Some(item.ident.to_string()),
        Item::Struct(item) => Some(item.ident.to_string()),
        Item::Trait(item) => Some(item.ident.to_string()),
        Item::Type(item) => Some(item.ident.to_string()),
        _ => None,
    }
}
