//! `skills`.

use anyhow::Result;
use depute::{host::Listing, registry::FileStatus, text::one_line};

use super::list::{file_row, scope};
use crate::{
    Exit,
    args::Cli,
    context,
    terminal::{self, count, inline},
};

pub(crate) fn skills(cli: &Cli, all: bool) -> Result<Exit> {
    let (registry, setting) = context::agents(cli)?;
    setting.host.unpack_skills();
    let skills = registry.skills();
    let (active, others) = (
        skills.active.len(),
        skills.files.len() - skills.active.len(),
    );
    let files = Vec::from_iter(
        skills
            .files
            .into_iter()
            .filter(|it| all || it.status == FileStatus::Active),
    );
    if cli.json {
        terminal::print_json(&files);
        return Ok(Exit::Done);
    }
    let listings = files.into_iter().map(Listing::from);
    let table = if all {
        terminal::table(
            ["NAME", "SCOPE", "STATUS", "FILE"],
            &Vec::from_iter(listings.map(|it| file_row(&it))),
        )
    } else {
        let row = |it: Listing| {
            [
                inline(&it.name),
                scope(&it),
                inline(one_line(it.description.as_deref().unwrap_or_default(), 70)),
            ]
        };
        terminal::table(
            ["NAME", "SCOPE", "DESCRIPTION"],
            &Vec::from_iter(listings.map(row)),
        )
    };
    let hidden = format!(" Hidden: {others} shadowed or broken; `depute skills --all` shows them.");
    let hidden = if all || others == 0 { "" } else { &hidden };
    terminal::print(&format!(
        "{table}\n\n{}.{hidden}",
        count(active, "active skill")
    ));
    Ok(Exit::Done)
}
