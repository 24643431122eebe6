//! What one request is about.

use std::sync::Arc;

use axum::{
    extract::{FromRequestParts, Query},
    http::request::Parts,
    response::{IntoResponse, Response},
};
use camino::{Utf8Path, Utf8PathBuf};
use depute::{
    Project, Session,
    host::RunError,
    journal::JournalError,
    registry::{AgentFile, Registry, Scope},
    runtime::StartError,
    types::RunId,
};
use serde::Deserialize;

use crate::{
    active::ActiveRun,
    fault::Fault,
    language::Language,
    state::{Opened, State},
};

/// The query of every page.
#[derive(Deserialize)]
struct Address {
    scope: Option<AddressScope>,
    /// The project's folder. Without one, the page is about the first project.
    project: Option<String>,
    /// The file, agent or run that the page is about.
    item: Option<String>,
    /// Whether nothing is left out for being long.
    all: Option<String>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum AddressScope {
    Global,
}

/// One request's scope, item and language.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) state: Arc<State>,
    pub(crate) opened: Arc<Opened>,
    pub(crate) words: Language,
    pub(crate) path: String,
    pub(crate) item: Option<String>,
    pub(crate) is_global: bool,
    pub(crate) shows_all: bool,
    /// The position of the project among the open ones. An agent always runs in one, so the global scope has one too.
    project_index: usize,
}

impl FromRequestParts<Arc<State>> for Place {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, state: &Arc<State>) -> Result<Self, Fault> {
        let Query(address) = Query::<Address>::try_from_uri(&parts.uri)?;
        let words = Language::of(&parts.headers);
        let shared = state.clone();
        let opened = tokio::task::spawn_blocking(move || shared.opened()).await?;
        let project_index = match &address.project {
            Some(root) => opened
                .projects
                .iter()
                .position(|project| project.root() == root)
                .ok_or_else(|| Fault::missing(words.text("fault.no_project", &[root])))?,
            None => 0,
        };
        Ok(Self {
            state: state.clone(),
            opened,
            words,
            path: parts.uri.path().to_owned(),
            item: address.item,
            is_global: address.scope == Some(AddressScope::Global),
            shows_all: address.all.is_some(),
            project_index,
        })
    }
}

/// The address of a page. It is relative, since the pages lie beneath a path that differs with each start.
pub(crate) fn link(
    path: &str,
    is_global: bool,
    project: Option<&Utf8Path>,
    item: Option<&str>,
) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    if is_global {
        query.append_pair("scope", "global");
    }
    if let Some(project) = project {
        query.append_pair("project", project.as_str());
    }
    if let Some(item) = item {
        query.append_pair("item", item);
    }
    format!("{}?{}", path.trim_start_matches('/'), query.finish())
}

pub(crate) fn name_of(project: &Project) -> &str {
    project.root().file_name().unwrap_or("/")
}

impl Place {
    /// Handles a request off the async threads, since pages read files.
    pub(crate) async fn serve<T: IntoResponse>(
        self,
        handle: impl FnOnce(&Self) -> Result<T, Fault> + Send + 'static,
    ) -> Response {
        let handled = tokio::task::spawn_blocking(move || handle(&self).into_response()).await;
        handled.unwrap_or_else(|error| Fault::from(error).into_response())
    }

    /// The address of another page, in this one's scope and project as far as that page has them.
    pub(crate) fn link(&self, path: &str, item: Option<&str>) -> String {
        let project = Some(self.project().root());
        match path {
            // A global agent's file is the same whichever projects are open.
            "/agents" | "/edit" | "/delete" | "/copy" if self.is_global => {
                link(path, true, None, item)
            }
            "/chat" => link(path, self.is_global && item.is_some(), project, item),
            _ => link(path, false, project, item),
        }
    }

    /// This request's place, under the settings as they are now.
    pub(crate) fn afresh(&self) -> Self {
        Self {
            opened: self.state.opened(),
            ..self.clone()
        }
    }

    /// This page's own address.
    pub(crate) fn here(&self) -> String {
        self.link(&self.path, self.item.as_deref()) + if self.shows_all { "&all=1" } else { "" }
    }

    pub(crate) fn project(&self) -> &Project {
        &self.opened.projects[self.project_index]
    }

    /// A session for showing plans, which works even while the settings can't be loaded.
    pub(crate) fn session(&self) -> Session {
        self.project().session_as_loaded().build()
    }

    /// Fails while the settings can't be loaded, since nothing may start under rules that are out of date.
    pub(crate) fn ensure_current_settings(&self) -> Result<(), Fault> {
        match &self.opened.fault {
            Some(fault) => Err(Fault::refused(self.words.text("settings.broken", &[fault]))),
            None => Ok(()),
        }
    }

    /// Words an error for the panel, which takes no flag for a model.
    pub(crate) fn explain(&self, error: &StartError) -> Fault {
        Fault::refused(match error {
            StartError::NoModel => self.words.word("plan.set_a_model").into(),
            other => other.to_string(),
        })
    }

    /// Words an error about a run for the panel.
    pub(crate) fn explain_run(&self, error: RunError) -> Fault {
        match error {
            RunError::Start(error) => self.explain(&error),
            RunError::Journal(JournalError::Elsewhere(project)) => {
                Fault::missing(self.words.text("run.elsewhere", &[&project]))
            }
            RunError::NoSuchChild { .. } => Fault::missing(self.words.word("fault.no_page")),
            other => other.into(),
        }
    }

    /// What the panel has of a run, if that belongs to this request's project.
    pub(crate) fn active(&self, run: &RunId) -> Option<ActiveRun> {
        let active = self.state.active.get(run);
        active.filter(|active| active.project == self.project().root())
    }

    pub(crate) fn registry(&self) -> &Registry {
        if self.is_global {
            &self.opened.global
        } else {
            self.project().registry()
        }
    }

    /// Makes a change to an agent's file, whose path it gives. No command that is running will put that back.
    pub(crate) fn own_write<E>(
        &self,
        write: impl FnOnce() -> Result<Utf8PathBuf, E>,
    ) -> Result<Utf8PathBuf, E> {
        let own_writes = self.project().host().environment().own_writes();
        let writing = own_writes.begin();
        write().inspect(|path| writing.note(path))
    }

    pub(crate) fn scope(&self) -> Scope {
        if self.is_global {
            Scope::Global
        } else {
            Scope::Project
        }
    }

    /// The scope in which the request's file lies, or lay until it was deleted. A project's page has global agents too.
    pub(crate) fn scope_of_item(&self) -> Scope {
        let global_folder = self.registry().folders().agents(Scope::Global);
        match global_folder {
            Some(folder) if Utf8Path::new(self.item()).starts_with(&folder) => Scope::Global,
            _ => self.scope(),
        }
    }

    pub(crate) fn title(&self) -> &str {
        if self.is_global {
            self.words.word("nav.global")
        } else {
            name_of(self.project())
        }
    }

    pub(crate) fn item(&self) -> &str {
        self.item.as_deref().unwrap_or_default()
    }

    /// A request can name only a file that the registry lists.
    pub(crate) fn entry(&self) -> Result<AgentFile, Fault> {
        let agents = self.registry().agents();
        let entry = agents
            .entries()
            .iter()
            .find(|entry| entry.path.as_ref().is_some_and(|path| path == self.item()));
        entry
            .cloned()
            .ok_or_else(|| Fault::missing(self.words.word("fault.no_file")))
    }
}
