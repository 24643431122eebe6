//! Opens the host and the project that the flags name.

use std::sync::Arc;

use anyhow::Result;
use depute::{
    Host, Project, Session,
    host::{Environment, HostError, Listing},
    journal::{Journal, OtherProjects, Record},
    policy::Guards,
    registry::{AgentFile, Registry},
    settings::Settings,
    tools::Confinement,
    types::{Recorder, ToolSpec},
};

use crate::args::{Cli, GuardArgs};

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

pub(crate) fn project(cli: &Cli, host: &Host) -> Result<Project, HostError> {
    let root = cli
        .project
        .clone()
        .map_or_else(|| host.find_project(".".into()), Ok)?;
    let project = host.project(root)?;
    for warning in project.warnings() {
        crate::terminal::warning(warning);
    }
    Ok(project)
}

pub(crate) fn session(
    cli: &Cli,
    guards: &GuardArgs,
    session_model: Option<&str>,
) -> Result<Session> {
    Ok(project(cli, &host(guards, session_model)?)?
        .session()
        .build())
}

/// What decides the tools that an agent is listed with.
pub(crate) struct Setting {
    pub(crate) host: Host,
    pub(crate) tools: Vec<ToolSpec>,
    guards: Guards,
}

impl Setting {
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
pub(crate) fn agents(cli: &Cli) -> Result<(Registry, Setting)> {
    let host = Host::from_env()?;
    host.missing_skills()
        .into_iter()
        .for_each(|warning| crate::terminal::warning(&warning));
    let setting = |guards| Setting {
        host: host.clone(),
        tools: host.tool_specs(),
        guards,
    };
    match project(cli, &host) {
        Err(HostError::NotAProject(_)) => {
            let mut guards = Guards::default();
            guards.unconfined = !Confinement::is_available();
            Ok((host.global_registry(), setting(guards)))
        }
        project => {
            Ok(project.map(|project| (project.registry().clone(), setting(project.guards())))?)
        }
    }
}

/// With `--project`, a run is undone or resumed in that folder, wherever it ran.
pub(crate) fn journal(cli: &Cli, project: &Project) -> Journal {
    project.journal().other_projects(if cli.project.is_some() {
        OtherProjects::Adopt
    } else {
        OtherProjects::Follow
    })
}

/// Takes over a run of this project.
pub(crate) fn reopen(
    cli: &Cli,
    project: &Project,
    id: &str,
) -> Result<(Record, Arc<dyn Recorder>)> {
    let others = if cli.project.is_some() {
        OtherProjects::Adopt
    } else {
        OtherProjects::Refuse
    };
    Ok(project.journal().other_projects(others).reopen(id)?)
}
