//! Makes a table a plain grid, the only kind that Markdown has, with every cell in its own column.

use markup5ever_rcdom::Handle;

use crate::{
    error::FetchError,
    tree::{attribute, element, tag, walk},
};

/// Elements that a cell in Markdown can't hold.
const BLOCK_TAGS: &[&str] = &["pre", "h1", "h2", "h3"];
const MAX_SPAN: usize = 1000;

/// The nodes inside one cell.
type CellContent = Vec<Handle>;

struct Row {
    cells: Vec<Handle>,
    /// The rows of its section from this one on. No cell spans into the next section.
    max_rowspan: usize,
}

struct Grid {
    rows: Vec<Vec<CellContent>>,
    width: usize,
}

/// Returns the node that replaces `table`. The grid's cells are taken out of `cell_budget`.
pub(crate) fn simplify(table: &Handle, cell_budget: &mut usize) -> Result<Handle, FetchError> {
    let sections = ["thead", "tbody", "tfoot"]
        .map(|name| children_named(table, &[name]))
        .concat();
    let rows: Vec<Row> = sections.iter().flat_map(rows_of).collect();
    let mut blocks: Vec<Handle> = children_named(table, &["caption"])
        .iter()
        .map(to_div)
        .collect();
    if rows.iter().all(|row| row.cells.is_empty()) || is_for_layout(table) {
        blocks.extend(rows.iter().flat_map(|row| &row.cells).map(to_div));
        return Ok(element("div", blocks));
    }

    let mut grid = lay_out(&rows, cell_budget)?;
    let has_heading =
        tag(&sections[0]) == "thead" || rows[0].cells.iter().all(|cell| tag(cell) == "th");
    let mut heading = if has_heading {
        grid.rows.remove(0)
    } else {
        Vec::new()
    };
    heading.resize_with(grid.width, Vec::new);
    let head = element("thead", vec![row_element("th", heading)]);
    let body_rows = grid.rows.into_iter().map(|cells| row_element("td", cells));
    let body = element("tbody", body_rows.collect());
    blocks.push(element("table", vec![head, body]));
    Ok(element("div", blocks))
}

fn rows_of(section: &Handle) -> Vec<Row> {
    let rows = children_named(section, &["tr"]);
    let read = |(index, row)| Row {
        cells: children_named(row, &["th", "td"]),
        max_rowspan: rows.len() - index,
    };
    rows.iter().enumerate().map(read).collect()
}

/// Whether a table only lays out its page, and holds no data.
fn is_for_layout(table: &Handle) -> bool {
    let contains = |tags: &[&str]| {
        walk(table)
            .skip(1)
            .any(|(node, _)| tags.contains(&tag(&node)))
    };
    contains(&["table"]) || (contains(BLOCK_TAGS) && !contains(&["th"]))
}

/// Moves each cell's content to its column, with empty cells where another spans.
fn lay_out(rows: &[Row], cell_budget: &mut usize) -> Result<Grid, FetchError> {
    // A heading may be added.
    let height = rows.len() + 1;
    // For each column, the first row in which no cell from above covers it.
    let mut first_free_row: Vec<usize> = Vec::new();
    let mut grid_rows = Vec::new();
    for (row_index, row) in rows.iter().enumerate() {
        let mut cells = Vec::new();
        for cell in &row.cells {
            while first_free_row
                .get(cells.len())
                .is_some_and(|&free| free > row_index)
            {
                cells.push(Vec::new());
            }
            let columns = cells.len()..cells.len() + span(cell, "colspan");
            if columns.end.saturating_mul(height) > *cell_budget {
                return Err(FetchError::HtmlTooComplex);
            }
            cells.push(cell.children.take());
            cells.resize_with(columns.end, Vec::new);
            if first_free_row.len() < columns.end {
                first_free_row.resize(columns.end, 0);
            }
            let rowspan = span(cell, "rowspan").min(row.max_rowspan);
            first_free_row[columns].fill(row_index + rowspan);
        }
        grid_rows.push(cells);
    }
    let width = first_free_row.len();
    *cell_budget -= width * height;
    Ok(Grid {
        rows: grid_rows,
        width,
    })
}

fn span(cell: &Handle, name: &str) -> usize {
    let span = attribute(cell, name).and_then(|value| value.trim().parse().ok());
    span.unwrap_or(1).clamp(1, MAX_SPAN)
}

fn children_named(node: &Handle, tags: &[&str]) -> Vec<Handle> {
    let children = node.children.borrow();
    children
        .iter()
        .filter(|child| tags.contains(&tag(child)))
        .cloned()
        .collect()
}

fn to_div(node: &Handle) -> Handle {
    element("div", node.children.take())
}

fn row_element(cell_tag: &str, cells: Vec<CellContent>) -> Handle {
    let cells = cells.into_iter().map(|content| element(cell_tag, content));
    element("tr", cells.collect())
}
