//! Makes a table a plain grid, the only kind that Markdown has, with every cell in its own column.

use markup5ever_rcdom::Handle;

use crate::tree::{attribute, element, tag, walk};

/// What a cell of Markdown can't hold, and so shows that a table only lays out its page.
const BLOCKS: &[&str] = &["table", "pre", "h1", "h2", "h3"];
const MAX_SPAN: usize = 1000;

fn parts(node: &Handle, tags: &[&str]) -> Vec<Handle> {
    node.children.borrow().iter().filter(|it| tags.contains(&tag(it))).cloned().collect()
}

/// What stands for `table`, or `None` if that takes more cells than are `spare`.
pub(crate) fn plain(table: &Handle, spare: &mut usize) -> Option<Handle> {
    let sections = parts(table, &["thead", "tbody", "tfoot"]);
    let rows = sections.iter().flat_map(|it| parts(it, &["tr"])).map(|row| parts(&row, &["th", "td"]));
    let rows = Vec::from_iter(rows.filter(|row| !row.is_empty()));
    let captions = parts(table, &["caption"]);
    let as_block = |node: &Handle| element("div", node.children.take());
    let mut blocks = Vec::from_iter(captions.iter().map(as_block));
    if rows.is_empty() || walk(table).skip(1).any(|(node, _)| BLOCKS.contains(&tag(&node))) {
        blocks.extend(rows.iter().flatten().map(as_block));
        return Some(element("div", blocks));
    }

    // For each column, the first row in which no cell from above covers it.
    let (mut grid, mut free_from) = (Vec::new(), Vec::new());
    for (number, row) in rows.iter().enumerate() {
        let mut cells = Vec::new();
        for cell in row {
            while free_from.get(cells.len()).is_some_and(|&free| free > number) {
                cells.push(Vec::new());
            }
            let [across, down] = ["colspan", "rowspan"].map(|name| {
                attribute(cell, name).and_then(|it| it.trim().parse().ok()).unwrap_or(1).clamp(1, MAX_SPAN)
            });
            let columns = cells.len()..cells.len() + across;
            spare.checked_sub(columns.end.saturating_mul(rows.len() + 1))?;
            free_from.resize(free_from.len().max(columns.end), 0);
            cells.push(cell.children.take());
            cells.resize_with(columns.end, Vec::new);
            free_from[columns].fill(number + down);
        }
        grid.push(cells);
    }
    *spare -= free_from.len() * (rows.len() + 1);
    let has_heading = rows[0].iter().all(|cell| tag(cell) == "th") || tag(&sections[0]) == "thead";
    let mut heading = if has_heading { grid.remove(0) } else { Vec::new() };
    heading.resize_with(free_from.len(), Vec::new);
    let row = |kind, cells: Vec<_>| element("tr", cells.into_iter().map(|it| element(kind, it)).collect());
    let body = element("tbody", grid.into_iter().map(|cells| row("td", cells)).collect());
    blocks.push(element("table", vec![element("thead", vec![row("th", heading)]), body]));
    Some(element("div", blocks))
}
