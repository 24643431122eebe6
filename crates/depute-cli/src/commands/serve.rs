//! The commands that start another front end.

use std::io;

use anyhow::Result;
use camino::Utf8PathBuf;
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
    let mut projects = args.projects.clone();
    if projects.is_empty() || cli.project.is_some() {
        let current = context::project(cli, &context::host(&args.guards, None)?)?;
        projects.insert(0, current.root().into());
    }
    let stop = Cancel::new();
    until_signalled(&stop, serve_panel(args, projects, stop.clone()))??;
    Ok(Exit::Interrupted)
}

async fn serve_panel(args: &PanelArgs, projects: Vec<Utf8PathBuf>, stop: Cancel) -> io::Result<()> {
    let guards = args.guards.clone();
    let load_host = Box::new(move || context::host(&guards, None));
    let panel = Panel::bind(args.port, load_host, projects).await?;
    terminal::print(&panel.url());
    Stream::Out.written().await;
    // Nobody can open a panel whose address they didn't get.
    if output::failure().is_some() {
        return Ok(());
    }
    terminal::status(
        "The panel is running. Whoever has that address can run agents as you. Ctrl-C stops it.\n",
    );
    if !args.no_open {
        browser::open(&panel.one_time_url()?);
    }
    panel.serve(stop).await
}

/// The client names each session's project, so `--project` plays no part.
pub(crate) fn acp(args: &SessionArgs) -> Result<Exit> {
    let guards = args.guards.clone();
    let setup = depute_acp::Setup {
        options: guards.run_options(),
        model: args.session_model.clone(),
        load_settings: Box::new(move || context::settings(&guards)),
    };
    let stop = Cancel::new();
    let serving = depute_acp::serve(setup, stop.clone(), tokio::io::stdin(), tokio::io::stdout());
    until_signalled(&stop, serving)?;
    Ok(Exit::Done)
}

pub(crate) fn mcp(cli: &Cli, args: &SessionArgs) -> Result<Exit> {
    let host = context::host(&args.guards, args.session_model.as_deref())?;
    let project = context::project(cli, &host)?;
    let session = project.session().build();
    let stop = Cancel::new();
    let serving = depute_mcp::serve(project, session, stop.clone(), io::stdin(), Stream::Out);
    until_signalled(&stop, serving)??;
    Ok(Exit::Done)
}
