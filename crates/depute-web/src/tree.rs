//! Helpers for reading and building a page's nodes.

use std::{cell::RefCell, rc::Rc};

use html5ever::{QualName, ns};
use markup5ever_rcdom::{Handle, Node, NodeData};

/// An element's name, or `""` for any other node.
pub(crate) fn tag(node: &Handle) -> &str {
    if let NodeData::Element { name, .. } = &node.data {
        &name.local
    } else {
        ""
    }
}

pub(crate) fn attribute(node: &Handle, name: &str) -> Option<String> {
    let NodeData::Element { attrs, .. } = &node.data else {
        return None;
    };
    attrs
        .borrow()
        .iter()
        .find(|attribute| &*attribute.name.local == name)
        .map(|attribute| attribute.value.to_string())
}

/// Makes an element. Take `children` out of their old parent first, since a node that is dropped
/// empties all that is still below it.
pub(crate) fn element(tag: &str, children: Vec<Handle>) -> Handle {
    let node = Node::new(NodeData::Element {
        name: QualName::new(None, ns!(html), tag.into()),
        attrs: Default::default(),
        template_contents: Default::default(),
        mathml_annotation_xml_integration_point: false,
    });
    for child in children {
        append(&node, child);
    }
    node
}

pub(crate) fn append(parent: &Handle, child: Handle) {
    child.parent.set(Some(Rc::downgrade(parent)));
    parent.children.borrow_mut().push(child);
}

pub(crate) fn text(text: &str) -> Handle {
    Node::new(NodeData::Text {
        contents: RefCell::new(text.into()),
    })
}

/// Visits `root` and its descendants in document order, each with its depth.
pub(crate) fn walk(root: &Handle) -> impl Iterator<Item = (Handle, usize)> + use<> {
    let mut pending = vec![(root.clone(), 0)];
    std::iter::from_fn(move || {
        let (node, depth) = pending.pop()?;
        pending.extend(
            node.children
                .borrow()
                .iter()
                .rev()
                .map(|child| (child.clone(), depth + 1)),
        );
        Some((node, depth))
    })
}
