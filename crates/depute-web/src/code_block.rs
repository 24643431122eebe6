//! Reduces a `pre` element to what a fenced code block can hold: text, without links or line numbers.

use markup5ever_rcdom::{Handle, NodeData};

use crate::tree::{append, attribute, element, tag, text};

/// Replaces the children of `pre` with one `code` element that holds their text.
pub(crate) fn flatten(pre: &Handle) {
    let mut content = String::new();
    collect_text(pre, &mut content);
    // An existing `code` element is reused, since its class may name the language.
    let existing = pre
        .children
        .take()
        .into_iter()
        .find(|node| tag(node) == "code");
    let code = existing.unwrap_or_else(|| element("code", Vec::new()));
    code.children.take();
    append(&code, text(&content));
    append(pre, code);
}

fn collect_text(parent: &Handle, content: &mut String) {
    let mut previous_tag = "";
    for node in parent.children.borrow().iter() {
        let name = tag(node);
        let is_block = ["div", "p", "li", "tr"].contains(&name);
        if name == "br" {
            content.push('\n');
        } else if is_block || (name == "code" && previous_tag == "code") {
            end_line(content);
        }
        let start = content.len();
        if let NodeData::Text { contents } = &node.data {
            content.push_str(&contents.borrow());
        }
        collect_text(node, content);
        if is_at_line_start(&content[..start]) && is_line_number(node, &content[start..]) {
            content.truncate(start);
        }
        if is_block {
            end_line(content);
        }
        previous_tag = name;
    }
}

fn is_at_line_start(content: &str) -> bool {
    content.is_empty() || content.ends_with('\n')
}

fn end_line(content: &mut String) {
    if !is_at_line_start(content) {
        content.push('\n');
    }
}

/// Whether `node` is a link such as `<a href="#L12">12</a>`.
fn is_line_number(node: &Handle, text: &str) -> bool {
    attribute(node, "href").is_some_and(|target| {
        target.ends_with(char::is_numeric) && target.trim_start_matches(['#', 'L']) == text.trim()
    })
}
