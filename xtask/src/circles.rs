//! Checks that no file of a crate depends on itself by way of what it imports.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use syn::{Ident, Item, UseTree, Visibility, visit::Visit};
use xshell::Shell;

use crate::workspace;

/// The segments of a Rust path. A module is named by its path from the crate's root.
type Segments = Vec<String>;

/// For each module, the other modules of its crate that it imports from.
type ImportGraph = BTreeMap<Segments, BTreeSet<Segments>>;

/// Fails if the files of any crate in the workspace import each other in a circle.
pub(crate) fn check(sh: &Shell) -> Result<()> {
    let mut faults = Vec::new();
    for package in workspace::metadata(sh)?.packages {
        let folder = package.manifest_path.with_file_name("src");
        let mut sources = BTreeMap::new();
        for file in workspace::rust_files(sh, folder.as_std_path())? {
            let module = module_of(file.strip_prefix(&folder)?);
            sources.insert(module, sh.read_file(&file)?);
        }
        let graph = import_graph(&sources).with_context(|| format!("in {}", package.name))?;
        for circle in circles(&graph) {
            faults.push(format!("{}: {}", package.name, describe(&circle)));
        }
    }
    ensure!(
        faults.is_empty(),
        "these modules import each other in a circle:\n  {}",
        faults.join("\n  ")
    );
    println!("No imports go in a circle.");
    Ok(())
}

/// The module that a file defines, from the file's path within `src`.
fn module_of(file: &Path) -> Segments {
    let mut module: Segments = file
        .with_extension("")
        .iter()
        .map(|name| name.to_string_lossy().into_owned())
        .collect();
    if file.ends_with("mod.rs") || file == "lib.rs" || file == "main.rs" {
        module.pop();
    }
    module
}

/// The paths that one file mentions, as they are written.
#[derive(Default)]
struct Mentions {
    paths: Vec<Segments>,
    /// The path of each item that the file re-exports, by the name that it exports.
    re_exports: BTreeMap<String, Segments>,
    /// The path of each module that the file re-exports with `*`.
    glob_re_exports: Vec<Segments>,
    /// The names of the items that the file defines.
    items: BTreeSet<String>,
}

impl Mentions {
    fn may_re_export(&self, name: &str) -> bool {
        self.re_exports.contains_key(name) || !self.glob_re_exports.is_empty()
    }

    fn add_import(&mut self, tree: &UseTree, mut path: Segments, is_re_export: bool) {
        let (item, name) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                self.add_import(&step.tree, path, is_re_export);
                return;
            }
            UseTree::Group(group) => {
                for item in &group.items {
                    self.add_import(item, path.clone(), is_re_export);
                }
                return;
            }
            UseTree::Glob(_) => {
                if is_re_export {
                    self.glob_re_exports.push(path.clone());
                }
                self.paths.push(path);
                return;
            }
            UseTree::Name(leaf) => (&leaf.ident, &leaf.ident),
            UseTree::Rename(leaf) => (&leaf.ident, &leaf.rename),
        };
        path.push(item.to_string());
        if is_re_export {
            self.re_exports.insert(name.to_string(), path.clone());
        }
        self.paths.push(path);
    }
}

impl Visit<'_> for Mentions {
    fn visit_item(&mut self, item: &Item) {
        match item {
            // Inline modules hold unit tests, which may import anything.
            Item::Mod(_) => {}
            Item::Use(import) => {
                let is_re_export = !matches!(import.vis, Visibility::Inherited);
                self.add_import(&import.tree, Segments::new(), is_re_export);
            }
            other => {
                if let Some(name) = name_of(other) {
                    self.items.insert(name.to_string());
                }
                syn::visit::visit_item(self, other);
            }
        }
    }

    // The path in `pub(in crate::a)` imports nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            let segments = path.segments.iter().map(|step| step.ident.to_string());
            self.paths.push(segments.collect());
        }
        syn::visit::visit_path(self, path);
    }
}

fn name_of(item: &Item) -> Option<&Ident> {
    match item {
        Item::Const(item) => Some(&item.ident),
        Item::Enum(item) => Some(&item.ident),
        Item::Fn(item) => Some(&item.sig.ident),
        Item::Static(item) => Some(&item.ident),
        Item::Struct(item) => Some(&item.ident),
        Item::Trait(item) => Some(&item.ident),
        Item::Type(item) => Some(&item.ident),
        _ => None,
    }
}

fn import_graph(sources: &BTreeMap<Segments, String>) -> Result<ImportGraph> {
    let mut modules = BTreeMap::new();
    for (module, source) in sources {
        let mut mentions = Mentions::default();
        mentions.visit_file(&syn::parse_file(source)?);
        modules.insert(module.clone(), mentions);
    }

    let mut graph = ImportGraph::new();
    for (module, mentions) in &modules {
        let imported = mentions
            .paths
            .iter()
            .filter_map(|path| defining_module(&modules, module, path))
            .filter(|other| other != module);
        graph.insert(module.clone(), imported.collect());
    }
    Ok(graph)
}

/// The module that defines what `path` names in `from`, if it is in this crate.
fn defining_module(
    modules: &BTreeMap<Segments, Mentions>,
    from: &Segments,
    path: &[String],
) -> Option<Segments> {
    let mut module = from.clone();
    for (position, segment) in path.iter().enumerate() {
        let mut child = module.clone();
        child.push(segment.clone());
        match segment.as_str() {
            "crate" => module.clear(),
            "super" => _ = module.pop(),
            "self" => {}
            _ if modules.contains_key(&child) => module = child,
            _ if position == 0 => return None,
            _ if modules.get(&module)?.may_re_export(segment) => {
                return origin_of(modules, &module, segment);
            }
            _ => break,
        }
    }
    Some(module)
}

/// The module that defines the item which `module` offers as `name`, if it is in this crate.
fn origin_of(
    modules: &BTreeMap<Segments, Mentions>,
    module: &Segments,
    name: &str,
) -> Option<Segments> {
    let mentions = modules.get(module)?;
    if let Some(path) = mentions.re_exports.get(name) {
        return defining_module(modules, module, path);
    }
    if mentions.items.contains(name) {
        return Some(module.clone());
    }
    mentions
        .glob_re_exports
        .iter()
        .filter_map(|path| defining_module(modules, module, path))
        // Only globs that lead downward are followed, so that the search ends.
        .filter(|other| other.len() > module.len())
        .find_map(|other| origin_of(modules, &other, name))
}

/// Enough circles to show each module that lies on one.
fn circles(graph: &ImportGraph) -> Vec<Vec<&Segments>> {
    let mut circles: Vec<Vec<&Segments>> = Vec::new();
    for module in graph.keys() {
        let is_shown = circles.iter().any(|circle| circle.contains(&module));
        if !is_shown && let Some(circle) = shortest_circle(graph, module) {
            circles.push(circle);
        }
    }
    circles
}

/// The shortest chain of imports that leads from `start` back to it.
fn shortest_circle<'a>(graph: &'a ImportGraph, start: &'a Segments) -> Option<Vec<&'a Segments>> {
    let mut visited = BTreeSet::new();
    let mut chains = VecDeque::from([vec![start]]);
    while let Some(chain) = chains.pop_front() {
        for next in graph.get(*chain.last()?).into_iter().flatten() {
            let mut longer = chain.clone();
            longer.push(next);
            if next == start {
                return Some(longer);
            }
            if visited.insert(next) {
                chains.push_back(longer);
            }
        }
    }
    None
}

fn describe(circle: &[&Segments]) -> String {
    let names: Vec<String> = circle
        .iter()
        .map(|module| match module.as_slice() {
            [] => "crate".to_owned(),
            segments => segments.join("::"),
        })
        .collect();
    names.join(" → ")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The circles of a crate whose module `a` imports from `b`, and whose `b` has this source.
    fn circles_with(b: &str) -> Vec<String> {
        let files = [
            (
                "lib.rs",
                "pub use a::{A, B as Renamed}; pub use a::*; pub use std::io::Error; struct Root;",
            ),
            (
                "a.rs",
                "use crate::{b::{self, B}, c::C}; pub struct Starred;",
            ),
            ("b/mod.rs", b),
            ("c.rs", ""),
        ];
        let sources = files.map(|(file, source)| (module_of(file.as_ref()), source.to_owned()));
        let graph = import_graph(&sources.into()).unwrap();
        let circles = circles(&graph);
        circles.iter().map(|circle| describe(circle)).collect()
    }

    #[test]
    fn a_circle_is_found_through_a_re_export_and_a_path_in_code() {
        assert_eq!(circles_with("fn f() { super::A::new(); }"), ["a → b → a"]);
    }

    #[test]
    fn a_circle_is_found_through_a_renamed_re_export() {
        assert_eq!(circles_with("use crate::Renamed;"), ["a → b → a"]);
    }

    #[test]
    fn a_circle_is_found_through_a_glob_re_export() {
        assert_eq!(circles_with("use crate::Starred;"), ["a → b → a"]);
    }

    #[test]
    fn a_circle_is_found_through_the_root() {
        assert_eq!(circles_with("use crate::Root;"), ["crate → a → b → crate"]);
    }

    #[test]
    fn an_import_from_another_crate_makes_no_circle() {
        assert!(circles_with("use std::io;").is_empty());
        assert!(circles_with("use crate::Error;").is_empty());
    }

    #[test]
    fn unit_tests_make_no_circle() {
        assert!(circles_with("mod tests { use crate::A; }").is_empty());
    }
}
