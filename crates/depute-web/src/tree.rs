//! The few things that are done with a page's nodes.

use std::{cell::RefCell, rc::Rc};

use html5ever::{QualName, ns};
use markup5ever_rcdom::{Handle, Node, NodeData};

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
        .find(|it| &*it.name.local == name)
        .map(|it| it.value.to_string())
}

/// A node that is dropped empties all that is still below it, so take `children` out of their old parent.
pub(crate) fn element(tag: &str, children: Vec<Handle>) -> Handle {
    let node = Node::new(NodeData::Element {
        name: QualName::new(None, ns!(html), tag.into()),
        attrs: Default::default(),
        template_contents: Default::default(),
        mathml_annotation_xml_integration_point: false,
    });
    children.into_iter().for_each(|child| append(&node, child));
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

/// It and all below it, each with its depth.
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
