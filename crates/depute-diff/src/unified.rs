//! Shows an edit as a unified diff.

use depute_types::{Content, Edit};

use crate::hunks;

/// The edit as a unified diff. After its two lines of names, it has a line for a link, a new mode or binary content.
pub fn unified(edit: &Edit) -> String {
    let old = edit.old.as_ref();
    let new = edit.new.as_ref();
    let name = |side: Option<&Content>, prefix: &str| match side {
        Some(_) => format!("{prefix}/{}", edit.path),
        None => "/dev/null".to_owned(),
    };
    let mut diff = format!("--- {}\n+++ {}\n", name(old, "a"), name(new, "b"));

    if let (Some(old), Some(new)) = (old, new)
        && old.mode != new.mode
    {
        diff += &format!(
            "Was {}, is {}\n",
            describe_mode(old.mode),
            describe_mode(new.mode)
        );
    } else if old
        .or(new)
        .is_some_and(|content| content.mode == Content::LINK)
    {
        diff += "A link\n";
    }

    let old = old.map_or(&[][..], |content| &content.bytes);
    let new = new.map_or(&[][..], |content| &content.bytes);
    if old != new && (old.contains(&0) || new.contains(&0)) {
        return diff + &format!("Binary: was {} bytes, is {}\n", old.len(), new.len());
    }
    diff + &hunks::between(&String::from_utf8_lossy(old), &String::from_utf8_lossy(new))
}

fn describe_mode(mode: u32) -> String {
    if mode == Content::LINK {
        "a link".into()
    } else {
        format!("mode {mode:o}")
    }
}
