//! Makes a table a plain grid, the only kind that Markdown has, with every cell in its own column.

use markup5ever_rcdom::Handle;

use crate::tree::{attribute, element, tag, walk};

/// What a cell of Markdown can't hold, and so shows that a table without headings only lays out its page.
const BLOCKS: &[&str] = &["pre", "h1", "h2", "h3"];
const MAX_SPAN: usize = 1000;

fn parts(node: &Handle, tags: &[&str]) -> Vec<Handle> {
    node.children
        .borrow()
        .iter()
        .filter(|it| tags.contains(&tag(it)))
        .cloned()
        .collect()
}

/// What stands for `table`, or `None` if that takes more cells than are `spare`.
pub(crate) fn plain(table: &Handle, spare: &mut usize) -> Option<Handle> {
    let sections = ["thead", "tbody", "tfoot"]
        .map(|kind| parts(table, &[kind]))
        .concat();
    // Each row's cells, and how many rows its section has from there on, since no cell reaches into the next.
    let (mut rows, mut reach) = (Vec::new(), Vec::new());
    for section in &sections {
        let own = parts(section, &["tr"]);
        reach.extend((1..=own.len()).rev());
        rows.extend(own.iter().map(|row| parts(row, &["th", "td"])));
    }
    let captions = parts(table, &["caption"]);
    let as_block = |node: &Handle| element("div", node.children.take());
    let mut blocks = Vec::from_iter(captions.iter().map(as_block));
    let holds = |tags: &[&str]| {
        walk(table)
            .skip(1)
            .any(|(node, _)| tags.contains(&tag(&node)))
    };
    if rows.iter().all(Vec::is_empty) || holds(&["table"]) || (holds(BLOCKS) && !holds(&["th"])) {
        blocks.extend(rows.iter().flatten().map(as_block));
        return Some(element("div", blocks));
    }

    // For each column, the first row in which no cell from above covers it.
    let (mut grid, mut free_from) = (Vec::new(), Vec::new());
    for (number, row) in rows.iter().enumerate() {
        let mut cells = Vec::new();
        for cell in row {
            while free_from
                .get(cells.len())
                .is_some_and(|&free| free > number)
            {
                cells.push(Vec::new());
            }
            let [across, down] = ["colspan", "rowspan"].map(|name| {
                attribute(cell, name)
                    .and_then(|it| it.trim().parse().ok())
                    .unwrap_or(1)
                    .clamp(1, MAX_SPAN)
            });
            let columns = cells.len()..cells.len() + across;
            spare.checked_sub(columns.end.saturating_mul(rows.len() + 1))?;
            free_from.resize(free_from.len().max(columns.end), 0);
            cells.push(cell.children.take());
            cells.resize_with(columns.end, Vec::new);
            free_from[columns].fill(number + down.min(reach[number]));
        }
        grid.push(cells);
    }
    *spare -= free_from.len() * (rows.len() + 1);
    let has_heading = rows[0].iter().all(|cell| tag(cell) == "th") || tag(&sections[0]) == "thead";
    let mut heading = if has_heading {
        grid.remove(0)
    } else {
        Vec::new()
    };
    heading.resize_with(free_from.len(), Vec::new);
    let row = |kind, cells: Vec<_>| {
        element(
            "tr",
            cells.into_iter().map(|it| element(kind, it)).collect(),
        )
    };
    let body = element(
        "tbody",
        grid.into_iter().map(|cells| row("td", cells)).collect(),
    );
    blocks.push(element(
        "table",
        vec![element("thead", vec![row("th", heading)]), body],
    ));
    Some(element("div", blocks))
}
