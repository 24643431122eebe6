//! Leaves of a page what its reader sees, in shapes that Markdown can hold.

use markup5ever_rcdom::{Handle, NodeData};
use reqwest::Url;

use crate::{
    table,
    tree::{append, attribute, element, tag, text, walk},
};

const UNSEEN: &[&str] = &[
    "script", "style", "noscript", "template", "svg", "canvas", "iframe", "object", "select",
    "link",
];
/// Each of these indents every line within it again.
const INDENTING: &[&str] = &["blockquote", "li"];
const MAX_INDENTS: usize = 16;
/// Each link that is made absolute repeats the address of its page.
const MAX_LINK_BYTES: usize = 32 << 20;
const MAX_CELLS: usize = 500_000;

struct Tidier {
    base: Url,
    spare_link_bytes: usize,
    spare_cells: usize,
    /// The page's own content, which goes before its menus.
    main: Option<Handle>,
}

/// `None` if the page would grow too large. It recurses as deep as the page is.
pub(crate) fn tidy(document: &Handle, base: Url) -> Option<()> {
    let mut tidier = Tidier {
        base,
        spare_link_bytes: MAX_LINK_BYTES,
        spare_cells: MAX_CELLS,
        main: None,
    };
    tidier.children(document, 0)?;
    if let Some((body, _)) = walk(document).find(|(node, _)| tag(node) == "body") {
        for node in tidier.main.into_iter().chain(body.children.take()) {
            append(&body, node);
        }
    }
    Some(())
}

impl Tidier {
    fn children(&mut self, parent: &Handle, indents: usize) -> Option<()> {
        for node in parent.children.take() {
            let kind = tag(&node);
            let is_in_heading = ["h1", "h2", "h3", "h4", "h5", "h6"].contains(&tag(parent));
            if UNSEEN.contains(&kind) || (kind == "button" && !is_in_heading) {
                continue;
            }
            self.addresses(&node)?;
            let is_main =
                kind == "main" || attribute(&node, "role").is_some_and(|role| role == "main");
            let is_first_main = is_main && self.main.is_none() && !["html", "body"].contains(&kind);
            self.main = self.main.take().or(is_first_main.then(|| node.clone()));
            self.children(&node, indents + usize::from(INDENTING.contains(&kind)))?;
            let kept = match kind {
                _ if is_first_main => continue,
                "a" if node.children.borrow().is_empty() => continue,
                "meta" => {
                    let Some(note) = self.refresh(&node) else {
                        continue;
                    };
                    note
                }
                "table" => table::plain(&node, &mut self.spare_cells)?,
                "pre" => code_block(&node),
                _ if INDENTING.contains(&kind) && indents >= MAX_INDENTS => {
                    element("div", node.children.take())
                }
                _ => node,
            };
            append(parent, kept);
        }
        Some(())
    }

    /// Makes them absolute, so that they can be fetched.
    fn addresses(&mut self, node: &Handle) -> Option<()> {
        let NodeData::Element { attrs, .. } = &node.data else {
            return Some(());
        };
        let mut bytes = 0;
        attrs
            .borrow_mut()
            .retain_mut(|attribute| match &*attribute.name.local {
                "href" | "src" if attribute.value.starts_with('#') => true,
                "href" | "src" => {
                    let url = self.base.join(&attribute.value).ok();
                    let Some(url) =
                        url.filter(|url| !["data", "javascript"].contains(&url.scheme()))
                    else {
                        return false;
                    };
                    (attribute.value, bytes) = (url.as_str().into(), bytes + url.as_str().len());
                    if tag(node) == "base" {
                        self.base = url;
                    }
                    true
                }
                // It would follow every link.
                name => name != "title",
            });
        self.spare_link_bytes = self.spare_link_bytes.checked_sub(bytes)?;
        Some(())
    }

    /// Where a browser would go next.
    fn refresh(&mut self, meta: &Handle) -> Option<Handle> {
        attribute(meta, "http-equiv").filter(|it| it.eq_ignore_ascii_case("refresh"))?;
        let content = attribute(meta, "content")?;
        let url = self
            .base
            .join(content.split_once('=')?.1.trim_matches([' ', '"', '\'']))
            .ok()?;
        self.spare_link_bytes = self.spare_link_bytes.checked_sub(url.as_str().len())?;
        Some(element(
            "p",
            vec![
                text("This page leads on to "),
                element("code", vec![text(url.as_str())]),
            ],
        ))
    }
}

/// A fence holds only text: no links, and no numbers of lines.
fn code_block(pre: &Handle) -> Handle {
    let mut code = String::new();
    gather(pre, &mut code);
    // Its own `code` may name the language.
    let own = pre
        .children
        .take()
        .into_iter()
        .find(|node| tag(node) == "code");
    let inner = own.unwrap_or_else(|| element("code", Vec::new()));
    inner.children.take();
    append(&inner, text(&code));
    append(pre, inner);
    pre.clone()
}

fn gather(parent: &Handle, code: &mut String) {
    let is_at_start = |code: &str| code.is_empty() || code.ends_with('\n');
    let mut previous = "";
    for node in parent.children.borrow().iter() {
        let kind = tag(node);
        let is_block = ["div", "p", "li", "tr"].contains(&kind);
        if kind == "br" || (!is_at_start(code) && (is_block || [previous, kind] == ["code"; 2])) {
            code.push('\n');
        }
        let start = code.len();
        if let NodeData::Text { contents } = &node.data {
            code.push_str(&contents.borrow());
        }
        gather(node, code);
        let is_own_number =
            |target: String| target.trim_start_matches(['#', 'L']) == code[start..].trim();
        if is_at_start(&code[..start])
            && attribute(node, "href")
                .filter(|it| it.ends_with(char::is_numeric))
                .is_some_and(is_own_number)
        {
            code.truncate(start);
        }
        code.extend((is_block && !is_at_start(code)).then_some('\n'));
        previous = kind;
    }
}
