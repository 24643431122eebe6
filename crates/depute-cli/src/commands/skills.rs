//! `depute skills`: lists the skills.

use anyhow::Result;
use depute::{host::Listing, registry::FileStatus};

use super::list::{descriptions_table, files_table};
use crate::{
    Exit,
    args::Cli,
    context,
    terminal::{self, count},
};

pub(crate) fn skills(cli: &Cli, all: bool) -> Result<Exit> {
    let (registry, _) = context::agents(cli)?;
    let skills = registry.skills();
    let active = skills.active.len();
    let inactive = skills.files.len() - active;
    let mut files = skills.files;
    files.retain(|file| all || file.status == FileStatus::Active);
    if cli.json {
        terminal::print_json(&files);
        return Ok(Exit::Done);
    }

    let listings: Vec<_> = files.into_iter().map(Listing::from).collect();
    let table = if all {
        files_table(&listings)
    } else {
        descriptions_table(&listings)
    };
    let mut text = format!("{table}\n\n{}.", count(active, "active skill"));
    if !all && inactive > 0 {
        text.push_str(&format!(
            " Hidden: {inactive} shadowed or broken; `depute skills --all` shows them."
        ));
    }
    terminal::print(&text);
    Ok(Exit::Done)
}
