//! Opens the host and the project that the flags name.

use anyhow::Result;
use camino::Utf8PathBuf;
use depute::{
    Host, Project, RunHandle,
    host::{Environment, HostError, Listing, Opening},
    journal::OtherProjects,
    policy::Guards,
    registry::{AgentFile, Registry},
    settings::Settings,
    tools::Confinement,
    types::ToolSpec,
};

use crate::{
    args::{Cli, GuardArgs},
    terminal,
};

/// The user's settings, with the flags on top.
pub(crate) fn settings(guards: &GuardArgs) -> Result<(Environment, Settings), HostError> {
    let environment = Environment::current()?;
    let mut settings = Settings::load(&environment.settings_file())?;
    guards.override_limits(&mut settings.limits);
    guards.add_servers(&mut settings)?;
    Ok((environment, settings))
}

pub(crate) fn host(guards: &GuardArgs, session_model: Option<&str>) -> Result<Host, HostError> {
    let (environment, settings) = settings(guards)?;
    let host = Host::with_session_model(environment, settings, session_model)?;
    Ok(host.with_options(guards.run_options()))
}

/// The real path of the project that `--project` names, or that holds the current folder.
pub(crate) fn project_root(cli: &Cli, host: &Host) -> Result<Option<Utf8PathBuf>> {
    let Some(folder) = &cli.project else {
        return Ok(host.find_project(".".into()).ok());
    };
    let root = folder
        .canonicalize_utf8()
        .map_err(|error| HostError::Project(folder.clone(), error))?;
    Ok(Some(root))
}

/// The project that `--project` names, or else the one around the current folder.
pub(crate) fn project(cli: &Cli, host: &Host) -> Result<Project, HostError> {
    let project = match &cli.project {
        Some(root) => host.project(root)?,
        None => host.project(host.find_project(".".into())?)?,
    };
    for warning in project.warnings() {
        terminal::warning(warning);
    }
    Ok(project)
}

/// With `--project`, a run is undone or resumed in that folder, wherever it ran.
pub(crate) fn other_projects(cli: &Cli) -> OtherProjects {
    if cli.project.is_some() {
        OtherProjects::Adopt
    } else {
        OtherProjects::Follow
    }
}

/// The handle of the recorded run or agent that a person has named.
pub(crate) fn recorded_run(cli: &Cli, host: &Host, id: &str) -> Result<RunHandle> {
    let project = project(cli, host)?;
    Ok(RunHandle::open(
        project,
        Opening::default(),
        id,
        other_projects(cli),
    ))
}

/// What decides the tools that an agent is listed with.
pub(crate) struct ListingContext {
    pub(crate) host: Host,
    pub(crate) tools: Vec<ToolSpec>,
    /// It is `None` outside any project.
    pub(crate) project: Option<Project>,
    guards: Guards,
}

impl ListingContext {
    pub(crate) fn listings<'a>(
        &self,
        entries: impl Iterator<Item = &'a AgentFile>,
        registry: &Registry,
    ) -> Vec<Listing> {
        Listing::all(
            self.guards,
            entries,
            &self.tools,
            registry,
            self.host.model_policy(),
        )
    }
}

/// The project's agents, or the global ones where there is no project.
pub(crate) fn agents(cli: &Cli) -> Result<(Registry, ListingContext)> {
    let host = Host::from_env()?;
    host.unpack_skills();
    if let Some(warning) = host.missing_skills() {
        terminal::warning(&warning);
    }
    let (registry, guards, project) = match project(cli, &host) {
        Ok(project) => (project.registry().clone(), project.guards(), Some(project)),
        Err(HostError::NotAProject(_)) => {
            let guards = Guards {
                unconfined: !Confinement::is_available(),
                nesting: host.settings().limits.max_depth > 1,
                ..Guards::default()
            };
            (host.global_registry(), guards, None)
        }
        Err(error) => return Err(error.into()),
    };
    let tools = host.tool_specs();
    Ok((
        registry,
        ListingContext {
            host,
            tools,
            project,
            guards,
        },
    ))
}
