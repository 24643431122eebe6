//! The commands that start another front end.

use std::io;

use anyhow::Result;
use depute::types::Cancel;
use depute_panel::Panel;

use crate::{
    Exit,
    args::{Cli, PanelArgs, SessionArgs},
    browser, context,
    output::{self, Stream},
    running::until_signalled,
    terminal,
};

pub(crate) fn panel(cli: &Cli, args: &PanelArgs) -> Result<Exit> {
    let (guards, mut projects, stop) = (args.guards.clone(), args.projects.clone(), Cancel::new());
    if projects.is_empty() || cli.project.is_some() {
        projects.insert(
            0,
            context::project(cli, &context::host(&guards, None)?)?
                .root()
                .into(),
        );
    }
    until_signalled(&stop, async {
        let panel = Panel::bind(
            args.port,
            Box::new(move || context::host(&guards, None)),
            projects,
            args.guards.read_only,
        )
        .await?;
        terminal::print(&panel.url());
        Stream::Out.written().await;
        if output::failure().is_some() {
            return Ok(());
        }
        terminal::status(
            "The panel is running. Whoever has that address can run agents as you. Ctrl-C stops it.\n",
        );
        if !args.no_open {
            browser::open(&panel.one_time_url()?);
        }
        panel.serve(stop.clone()).await
    })??;
    Ok(Exit::Interrupted)
}

pub(crate) fn mcp(cli: &Cli, args: &SessionArgs) -> Result<Exit> {
    let (session, stop) = (
        context::session(cli, &args.guards, args.session_model.as_deref())?,
        Cancel::new(),
    );
    until_signalled(
        &stop,
        depute_mcp::serve_on(session, stop.clone(), io::stdin(), Stream::Out),
    )??;
    Ok(Exit::Done)
}
