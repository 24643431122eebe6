//! Rewrites another tool's file so that it means the same in one of our own folders.

use crate::{
    Origin, Reading,
    keys::{self, Key, Restriction},
    reading::reader,
    tool_names::{self, Sense},
};

/// What means `write_file` and `edit_file` in every folder.
const BOTH: &str = "editFiles";

/// `text`, which is from `origin`, with the same rights as a native file. `None` if that can't be had.
pub fn respelled(text: &str, origin: Origin<'_>) -> Option<String> {
    let rights = |text: &str, origin| {
        Reading::of(text, origin)
            .definition
            .map(|it| it.restrictions())
    };
    let (wanted, common) = (rights(text, origin), origin.dialect(crate::Dialect::Common));
    if wanted == rights(text, common) {
        return Some(text.into());
    }
    let (fields, body) = (
        reader().read(text)?.fields,
        depute_frontmatter::body(text).ok()?,
    );
    let is_in_list = |number: usize| {
        let field = fields
            .iter()
            .filter(|it| it.key_span.line() <= number)
            .max_by_key(|it| it.key_span.line());
        field.is_some_and(|it| keys::lookup(&it.key) == Some(Key::Restricts(Restriction::Tools)))
    };
    let lines = (1..).zip(text[..text.len() - body.len()].split_inclusive('\n'));
    let head = lines.map(|(number, line)| {
        if is_in_list(number) {
            widened(line)
        } else {
            line.into()
        }
    });
    Some(head.collect::<String>() + body).filter(|copy| rights(copy, common) == wanted)
}

fn widened(line: &str) -> String {
    let (ends_name, mut depth) = (
        |c: char| !c.is_alphanumeric() && !"_-/*".contains(c),
        0_usize,
    );
    let piece = |piece| {
        let name = str::trim_end_matches(piece, ends_name);
        let differs =
            tool_names::meaning(name, Sense::Wide) != tool_names::meaning(name, Sense::Narrow);
        let spelling = if differs && depth == 0 { BOTH } else { name };
        depth =
            (depth + usize::from(piece.ends_with('('))).saturating_sub(piece.ends_with(')').into());
        [spelling, &piece[name.len()..]]
    };
    line.split_inclusive(ends_name).flat_map(piece).collect()
}
