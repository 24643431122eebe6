//! Opens the host and the project that the flags name.

use anyhow::Result;
use depute::{
    Host, Project, Session,
    host::{Environment, HostError},
    registry::Registry,
    settings::Settings,
};

use crate::args::{Cli, GuardArgs};

pub(crate) fn host(guards: &GuardArgs, session_model: Option<&str>) -> Result<Host, HostError> {
    let environment = Environment::current()?;
    let mut settings = Settings::load(&environment.settings_file())?;
    guards.apply(&mut settings);
    Host::with_session_model(environment, settings, session_model)
}

pub(crate) fn project(cli: &Cli, host: &Host) -> Result<Project, HostError> {
    host.project(cli.project.clone().map_or_else(|| host.find_project(".".into()), Ok)?)
}

pub(crate) fn session(cli: &Cli, guards: &GuardArgs, session_model: Option<&str>) -> Result<Session> {
    Ok(project(cli, &host(guards, session_model)?)?.session().read_only(guards.read_only).build())
}

/// The project's agents, or the global ones where there is no project.
pub(crate) fn registry(cli: &Cli) -> Result<Registry> {
    let host = Host::from_env()?;
    match project(cli, &host) {
        Err(HostError::NotAProject(_)) => Ok(host.global_registry()),
        project => Ok(project?.registry().clone()),
    }
}
