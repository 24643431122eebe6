//! Reduces a page to what its reader sees, in shapes that Markdown can hold.

use markup5ever_rcdom::{Handle, NodeData};
use reqwest::Url;

use crate::{
    code_block,
    error::FetchError,
    table,
    tree::{append, attribute, element, tag, text, walk},
};

const INVISIBLE_TAGS: &[&str] = &[
    "script", "style", "noscript", "template", "svg", "canvas", "iframe", "object", "select",
    "link",
];
/// Each of these elements indents all the lines within it once more.
const INDENTING: &[&str] = &["blockquote", "li"];
const HEADING_TAGS: &[&str] = &["h1", "h2", "h3", "h4", "h5", "h6"];
const MAX_INDENTS: usize = 16;
/// The limit on all links together. Each that is made absolute repeats its page's URL.
const MAX_LINK_BYTES: usize = 32 << 20;
const MAX_CELLS: usize = 500_000;

struct Tidier {
    base: Url,
    link_byte_budget: usize,
    cell_budget: usize,
    /// The page's own content, which goes before its menus.
    main: Option<Handle>,
}

/// Tidies `document` in place, and fails if it would grow too large. It recurses as deep as the page is.
pub(crate) fn tidy(document: &Handle, base: Url) -> Result<(), FetchError> {
    let mut tidier = Tidier {
        base,
        link_byte_budget: MAX_LINK_BYTES,
        cell_budget: MAX_CELLS,
        main: None,
    };
    tidier.tidy_children(document, 0)?;
    if let Some(main) = tidier.main
        && let Some((body, _)) = walk(document).find(|(node, _)| tag(node) == "body")
    {
        let rest = body.children.take();
        append(&body, main);
        for node in rest {
            append(&body, node);
        }
    }
    Ok(())
}

impl Tidier {
    fn tidy_children(&mut self, parent: &Handle, indents: usize) -> Result<(), FetchError> {
        let is_heading = HEADING_TAGS.contains(&tag(parent));
        for node in parent.children.take() {
            // A button in a heading holds its text, as in an accordion.
            if INVISIBLE_TAGS.contains(&tag(&node)) || (tag(&node) == "button" && !is_heading) {
                continue;
            }
            if let Some(tidied) = self.tidy_node(node, indents)? {
                append(parent, tidied);
            }
        }
        Ok(())
    }

    /// Returns what takes the node's place, if anything does.
    fn tidy_node(&mut self, node: Handle, indents: usize) -> Result<Option<Handle>, FetchError> {
        self.tidy_attributes(&node)?;
        let is_first_main = self.main.is_none() && is_main_content(&node);
        if is_first_main {
            self.main = Some(node.clone());
        }
        let is_indenting = INDENTING.contains(&tag(&node));
        self.tidy_children(&node, indents + usize::from(is_indenting))?;
        Ok(match tag(&node) {
            _ if is_first_main => None,
            "a" if node.children.borrow().is_empty() => None,
            "meta" => self.refresh_note(&node),
            "table" => Some(table::simplify(&node, &mut self.cell_budget)?),
            // Markdown has none of these, and without a mark, 10<sup>6</sup> would read as 106.
            "sup" => enclosed("^(", &node),
            "sub" => enclosed("_(", &node),
            "del" | "s" | "strike" => enclosed("(struck out: ", &node),
            "pre" => {
                code_block::flatten(&node);
                Some(node)
            }
            _ if is_indenting && indents >= MAX_INDENTS => {
                Some(element("div", node.children.take()))
            }
            _ => Some(node),
        })
    }

    /// Makes links absolute, so that they can be fetched, and drops those that can't be.
    fn tidy_attributes(&mut self, node: &Handle) -> Result<(), FetchError> {
        let NodeData::Element { attrs, .. } = &node.data else {
            return Ok(());
        };
        let mut link_bytes = 0;
        attrs
            .borrow_mut()
            .retain_mut(|attribute| match &*attribute.name.local {
                "href" | "src" if !attribute.value.starts_with('#') => {
                    let Some(url) = self.resolve(&attribute.value) else {
                        return false;
                    };
                    attribute.value = url.as_str().into();
                    link_bytes += url.as_str().len();
                    if tag(node) == "base" {
                        self.base = url;
                    }
                    true
                }
                // In Markdown, a title would follow every link.
                "title" => false,
                _ => true,
            });
        let left = self.link_byte_budget.checked_sub(link_bytes);
        self.link_byte_budget = left.ok_or(FetchError::HtmlTooComplex)?;
        Ok(())
    }

    fn resolve(&self, link: &str) -> Option<Url> {
        let url = self.base.join(link).ok()?;
        (!matches!(url.scheme(), "data" | "javascript")).then_some(url)
    }

    /// For `<meta http-equiv="refresh">`, a paragraph that says where a browser would go next.
    fn refresh_note(&mut self, meta: &Handle) -> Option<Handle> {
        if !attribute(meta, "http-equiv")?.eq_ignore_ascii_case("refresh") {
            return None;
        }
        let content = attribute(meta, "content")?;
        let (_, target) = content.split_once('=')?;
        let url = self.base.join(target.trim_matches([' ', '"', '\''])).ok()?;
        self.link_byte_budget = self.link_byte_budget.checked_sub(url.as_str().len())?;
        let link = element("code", vec![text(url.as_str())]);
        Some(element("p", vec![text("This page leads on to "), link]))
    }
}

/// The content of `node`, between `opening` and a closing bracket. An empty node gives nothing.
fn enclosed(opening: &str, node: &Handle) -> Option<Handle> {
    let children = node.children.take();
    if children.is_empty() {
        return None;
    }
    let parts = [vec![text(opening)], children, vec![text(")")]];
    Some(element("span", parts.concat()))
}

fn is_main_content(node: &Handle) -> bool {
    match tag(node) {
        "main" => true,
        "html" | "body" => false,
        _ => attribute(node, "role").is_some_and(|role| role == "main"),
    }
}
