//! Finds the imports of a file in any language, and lists what each one brings in.
//!
//! After a rename or a move, imports are sorted again, split and merged. So they are compared by
//! their *items*, and not by their text. An item is one imported thing, as the words of its module
//! and its name: `from shop.cart import total, tax` has `shop cart total` and `shop cart tax`.

use std::ops::Range;

use super::layout::{FileLayout, TextKind};
use crate::languages::Pattern;

/// Whole lines that import, export or name a module. None has room for a call or a second
/// statement, so no code can hide in one.
static IMPORT: Pattern = Pattern::new(
    r#"(?mx)^\u{feff}?[\ \t]*(?:
        from\ +[\w.]+\ +import\ *(?:\([\w\s,]*\)|[\w\ ,*]+)
      | (?:import|export)\ +(?:type\ +)?(?:\w+\ *,\ *)?\{[\w\s,$]*\}(?:\s*from\ *["'][^"'\n]+["'])?
      | export\ +\*[\w\ ]*from\ *["'][^"'\n]+["']
      | (?:const|let|var|local)\ +(?:\{[\w\s,:$]*\}|\w+)\ *=\ *require\(["'][^"'\n]+["']\)[\w.]*
      | (?:pub(?:\([\w\ ]+\))?\ +)?(?:use\ [\w\s:{},*\\]+;|mod\ +\w+;)
      | import\ *\([\w\s"./-]*\)
      | (?:import|package|using|namespace|require|require_relative|require_once|\#\ *include)
          \ [\w\ .,*:/\\@~"'<>-]+
      | module\.exports\ *=\ *\{[\w\s,]*\}
      | __all__\ *=\ *[\[(][\w\s,"']*[\])]
    );?[\ \t]*(?:(?:\#|//)\ .*)?\r?(?:\n|\z)"#,
);
/// The words of an import that name nothing.
static KEYWORD: Pattern = Pattern::new(
    r"(?x)^(?:from|import|export|type|const|let|var|local|require|require_relative|require_once
      |pub|use|mod|package|using|namespace|include|static|module\.exports|__all__)$",
);

/// The words of one imported thing.
pub type ImportItem<'t> = Vec<&'t str>;

/// The bytes of each import in `text`, with the end of its last line.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let imports = IMPORT.regex().find_iter(text);
    imports.map(|it| it.range()).collect()
}

/// The items of the import at `range`.
pub fn items<'t>(layout: &FileLayout<'t>, range: &Range<usize>) -> Vec<ImportItem<'t>> {
    let (mut strings, mut names): (Vec<ImportItem>, Vec<ImportItem>) = Default::default();
    let mut is_an_alias = false;
    for piece in layout.pieces(range.clone()) {
        match (piece.kind, piece.text) {
            (TextKind::Comment, _) | (_, "#") if !names.is_empty() || !strings.is_empty() => {
                break;
            }
            (TextKind::Code, "as" | ":") => is_an_alias = true,
            (TextKind::Code, "*") => names.push(vec!["*"]),
            _ if !piece.is_a_reference() => {}
            (TextKind::Value, _) => strings.push(piece.words()),
            _ if KEYWORD.is_match(piece.text) => {}
            _ => match names
                .last_mut()
                .filter(|_| std::mem::take(&mut is_an_alias))
            {
                Some(name) => name.extend(piece.words()),
                None => names.push(piece.words()),
            },
        }
    }
    let module = match strings.len() {
        0 if names.is_empty() => return Vec::new(),
        0 => names.remove(0),
        1 => strings.remove(0),
        // Go lists several packages in one import.
        _ => return [strings, names].concat(),
    };
    if names.is_empty() {
        return vec![module];
    }
    let with_module = names.iter().map(|name| [&module[..], name].concat());
    with_module.collect()
}
