//! The commands that start another front end.

use anyhow::Result;
use depute_panel::Panel;

use crate::{
    Exit,
    args::{Cli, PanelArgs},
    browser,
    commands::run::until_signalled,
    context, terminal,
};

pub(crate) fn panel(cli: &Cli, args: &PanelArgs) -> Result<Exit> {
    let (guards, mut projects) = (args.guards.clone(), args.projects.clone());
    if projects.is_empty() || cli.project.is_some() {
        projects.insert(0, context::project(cli, &context::host(&guards, None)?)?.root().into());
    }
    until_signalled(async |stop| {
        let panel = Panel::bind(
            args.port,
            Box::new(move || context::host(&guards, None)),
            projects,
            args.guards.read_only,
        )
        .await?;
        terminal::print(&panel.url())?;
        terminal::status(
            "The panel is running. Whoever has that address can run agents as you. Ctrl-C stops it.\n",
        );
        if !args.no_open {
            browser::open(&panel.url());
        }
        panel.serve(stop).await.map(|()| Exit::Interrupted).map_err(Into::into)
    })?
}
