//! Checks two house rules: nothing public is hidden from the docs, and every crate has tests.

use anyhow::{Context, Result, ensure};
use syn::{Attribute, ItemMacro, ItemMod, Meta, visit::Visit};
use xshell::Shell;

use crate::workspace;

/// The name of a module that is public only because a macro's expansion uses it.
const MACRO_SUPPORT: &str = "__private";

/// Fails on a `#[doc(hidden)]` outside macro support, and on a crate without tests.
pub(crate) fn check(sh: &Shell) -> Result<()> {
    let mut faults = Vec::new();
    for package in workspace::metadata(sh)?.packages {
        let folder = package.manifest_path.with_file_name("");
        let mut has_tests = false;
        for file in workspace::rust_files(sh, folder.as_std_path())? {
            let name = file
                .strip_prefix(sh.current_dir())
                .unwrap_or(&file)
                .display();
            let found = scan(&sh.read_file(&file)?).with_context(|| format!("in {name}"))?;
            has_tests |= found.has_test;
            if found.has_hidden_item {
                faults.push(format!(
                    "{name} has a `#[doc(hidden)]`; move the code, or document the item"
                ));
            }
        }
        if !has_tests {
            faults.push(format!("`{}` has no tests of its own", package.name));
        }
    }
    ensure!(
        faults.is_empty(),
        "the house rules are broken (see docs/contributing.md):\n  {}",
        faults.join("\n  ")
    );
    println!("Nothing is hidden from the docs, and every crate has tests.");
    Ok(())
}

/// What the attributes of one file show.
#[derive(Default)]
struct Findings {
    has_hidden_item: bool,
    has_test: bool,
}

fn scan(source: &str) -> Result<Findings> {
    let mut findings = Findings::default();
    findings.visit_file(&syn::parse_file(source)?);
    Ok(findings)
}

impl Visit<'_> for Findings {
    fn visit_attribute(&mut self, attribute: &Attribute) {
        let name = attribute.path().segments.last();
        self.has_test |= name.is_some_and(|name| name.ident == "test");
        self.has_hidden_item |= is_doc_hidden(attribute);
    }

    fn visit_item_mod(&mut self, module: &ItemMod) {
        if module.ident != MACRO_SUPPORT {
            syn::visit::visit_item_mod(self, module);
        }
    }

    // A macro that only other macros call has to be exported too, so it may be hidden.
    fn visit_item_macro(&mut self, item: &ItemMacro) {
        self.has_test |= item.mac.path.is_ident("proptest");
    }
}

fn is_doc_hidden(attribute: &Attribute) -> bool {
    let Meta::List(list) = &attribute.meta else {
        return false;
    };
    let mut arguments = list.tokens.clone().into_iter();
    list.path.is_ident("doc") && arguments.any(|token| token.to_string() == "hidden")
}

#[cfg(test)]
mod tests {
    use super::scan;

    #[test]
    fn a_hidden_item_method_or_field_is_found() {
        for source in [
            "#[doc(hidden)] pub use a::B;",
            "impl A { #[doc(hidden)] pub fn f() {} }",
            "pub struct A { #[doc(inline, hidden)] pub b: u8 }",
        ] {
            assert!(scan(source).unwrap().has_hidden_item, "{source}");
        }
    }

    #[test]
    fn macro_support_may_be_hidden() {
        for source in [
            "#[doc(hidden)] #[macro_export] macro_rules! helper { () => {} }",
            "#[doc(hidden)] pub mod __private { pub use serde; }",
        ] {
            assert!(!scan(source).unwrap().has_hidden_item, "{source}");
        }
    }

    #[test]
    fn only_a_test_function_counts_as_a_test() {
        for (source, is_test) in [
            ("mod tests { #[test] fn f() {} }", true),
            ("#[tokio::test(start_paused = true)] async fn f() {}", true),
            ("#[cfg(test)] mod tests {}", false),
        ] {
            assert_eq!(scan(source).unwrap().has_test, is_test, "{source}");
        }
    }
}
