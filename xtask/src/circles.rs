//! No file of these crates may come back to itself by way of what it imports.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Result, ensure};
use syn::{Item, UseTree, visit::Visit};
use xshell::Shell;

const CRATES: [&str; 4] = ["runtime", "tools", "providers", "panel"];

/// A module's or an item's path from its crate's root.
type Name = Vec<String>;

/// What one file mentions, with each path as it was written.
#[derive(Default)]
struct Mentions {
    paths: Vec<Name>,
    /// What it hands on with `pub use`, by the name that it gives it.
    exports: BTreeMap<String, Name>,
}

fn leaves(tree: &UseTree, prefix: &[String]) -> Vec<Name> {
    let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
    match tree {
        UseTree::Path(path) => leaves(&path.tree, &with(&path.ident)),
        UseTree::Name(syn::UseName { ident }) | UseTree::Rename(syn::UseRename { ident, .. }) => {
            vec![with(ident)]
        }
        UseTree::Glob(_) => vec![prefix.to_vec()],
        UseTree::Group(group) => group
            .items
            .iter()
            .flat_map(|item| leaves(item, prefix))
            .collect(),
    }
}

impl Visit<'_> for Mentions {
    fn visit_item(&mut self, item: &Item) {
        match item {
            // Unit tests are no part of the structure.
            Item::Mod(_) => {}
            Item::Use(import) => {
                let paths = leaves(&import.tree, &[]);
                if !matches!(import.vis, syn::Visibility::Inherited) {
                    self.exports.extend(
                        paths
                            .iter()
                            .filter_map(|path| Some((path.last()?.clone(), path.clone()))),
                    );
                }
                self.paths.extend(paths);
            }
            other => syn::visit::visit_item(self, other),
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(
                path.segments
                    .iter()
                    .map(|segment| segment.ident.to_string())
                    .collect(),
            );
        }
        syn::visit::visit_path(self, path);
    }
}

/// The file in which what `path` names is written, if that is in this crate.
fn source(files: &BTreeMap<Name, Mentions>, from: &Name, path: &[String]) -> Option<Name> {
    let mut module = from.clone();
    for (position, step) in path.iter().enumerate() {
        let inner = [&module[..], std::slice::from_ref(step)].concat();
        match step.as_str() {
            "crate" => module.clear(),
            "super" => drop(module.pop()),
            "self" => {}
            _ if files.contains_key(&inner) => module = inner,
            _ if position == 0 => return None,
            _ => {
                return files
                    .get(&module)?
                    .exports
                    .get(step)
                    .and_then(|it| source(files, &module, it))
                    .or(Some(module));
            }
        }
    }
    Some(module)
}

/// The files that lie on a circle, or between two.
fn tangled(sources: &BTreeMap<Name, String>) -> Result<Vec<String>> {
    let mut files = BTreeMap::new();
    for (name, text) in sources {
        files
            .entry(name.clone())
            .or_insert_with(Mentions::default)
            .visit_file(&syn::parse_file(text)?);
    }
    let imports_of = |(file, mentions): (&Name, &Mentions)| {
        let sources = mentions
            .paths
            .iter()
            .filter_map(|path| source(&files, file, path));
        Vec::from_iter(
            sources
                .filter(|other| other != file)
                .map(|other| (file.clone(), other)),
        )
    };
    let mut imports = Vec::from_iter(files.iter().flat_map(imports_of));
    loop {
        let all = imports.clone();
        imports.retain(|(from, to)| {
            all.iter().any(|it| it.0 == *to) && all.iter().any(|it| it.1 == *from)
        });
        if imports.len() == all.len() {
            let mut names = Vec::from_iter(
                imports
                    .iter()
                    .map(|(from, _)| format!("crate::{}", from.join("::"))),
            );
            names.dedup();
            return Ok(names);
        }
    }
}

fn read(
    sh: &Shell,
    folder: &Path,
    module: &Name,
    sources: &mut BTreeMap<Name, String>,
) -> Result<()> {
    for path in sh.read_dir(folder)? {
        let stem = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let name = if stem == "lib" || stem == "mod" {
            module.clone()
        } else {
            [module.clone(), vec![stem]].concat()
        };
        if path.is_dir() {
            read(sh, &path, &name, sources)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            sources.insert(name, sh.read_file(path)?);
        }
    }
    Ok(())
}

pub(crate) fn check(sh: &Shell) -> Result<()> {
    for name in CRATES {
        let mut sources = BTreeMap::new();
        read(
            sh,
            format!("crates/depute-{name}/src").as_ref(),
            &Name::new(),
            &mut sources,
        )?;
        let tangled = tangled(&sources)?;
        ensure!(
            tangled.is_empty(),
            "in depute-{name}, these import each other in a circle: {}",
            tangled.join(", ")
        );
    }
    println!("No imports go in a circle.");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_circle_is_found_through_re_exports_and_paths_in_code() {
        for (b, expected) in [
            ("fn f() { super::A::new(); }", vec!["crate::a", "crate::b"]),
            ("use std::io;", vec![]),
        ] {
            let files = [
                ("", "pub use a::A;"),
                ("a", "use crate::{b::{self, B}, c::C};"),
                ("b", b),
                ("c", ""),
            ];
            let sources = files.map(|(name, text)| {
                (
                    name.split_whitespace().map(Into::into).collect(),
                    text.into(),
                )
            });
            assert_eq!(tangled(&sources.into()).unwrap(), expected);
        }
    }
}
