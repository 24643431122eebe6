#![allow(missing_docs, clippy::unwrap_used)]

use depute_types::{Cancel, WaitCause};

#[test]
fn a_child_token_is_cancelled_with_its_parent() {
    let parent = Cancel::new();
    let grandchild = parent.child().child();
    parent.cancel();
    assert!(grandchild.is_cancelled());
    assert!(parent.child().is_cancelled());
}

#[test]
fn cancelling_a_child_token_spares_its_parent_and_its_siblings() {
    let parent = Cancel::new();
    let sibling = parent.child();
    parent.child().cancel();
    assert!(!parent.is_cancelled() && !sibling.is_cancelled());
}

#[test]
fn the_json_of_a_wait_is_its_text() {
    assert_eq!(serde_json::json!(WaitCause::Approval), "awaiting approval");
}

#[test]
fn ids_are_ordered_as_a_tree_is_read() {
    let ids = [
        "r", "r.1", "r.1.2", "r.1.10", "r.2", "r.2.1", "r.10", "r.10.1", "r.19", "r.100",
    ];
    for (one_place, one) in ids.iter().enumerate() {
        for (other_place, other) in ids.iter().enumerate() {
            let order = depute_types::RunId::new(one).cmp_in_tree(&depute_types::RunId::new(other));
            assert_eq!(order, one_place.cmp(&other_place), "{one} and {other}");
        }
    }
}
