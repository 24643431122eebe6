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
    registry::{AgentFile, Registry, Scope},
    runtime::{SessionBuilder, StartError},
};
use serde::Deserialize;

use crate::{
    fault::Fault,
    language::Language,
    state::{Opened, State},
};

/// The query of every page.
#[derive(Deserialize)]
struct Address {
    /// `global`, or a project's number. Our own links name the project by its folder, which no restart changes.
    scope: Option<String>,
    project: Option<String>,
    /// The file, agent or run that the page is about.
    item: Option<String>,
    /// Whether nothing is left out for being long.
    all: Option<String>,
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
    /// An agent always runs in a project, so the global scope borrows one.
    index: usize,
}

impl FromRequestParts<Arc<State>> for Place {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, state: &Arc<State>) -> Result<Self, Fault> {
        let Query(Address {
            scope,
            project,
            item,
            all,
        }) = Query::try_from_uri(&parts.uri)?;
        let (shared, words) = (state.clone(), Language::of(&parts.headers));
        let opened = tokio::task::spawn_blocking(move || shared.opened()).await?;
        let is_global = scope.as_deref() == Some("global");
        let number = scope.filter(|_| !is_global).unwrap_or("0".into());
        let index = match &project {
            Some(root) => opened.projects.iter().position(|it| it.root() == root),
            None => number
                .parse()
                .ok()
                .filter(|&index: &usize| index < opened.projects.len()),
        };
        let index = index.ok_or_else(|| {
            Fault::missing(words.text("fault.no_project", &[&project.unwrap_or(number)]))
        })?;
        let (state, path) = (state.clone(), parts.uri.path().to_owned());
        Ok(Self {
            state,
            opened,
            words,
            path,
            item,
            is_global,
            shows_all: all.is_some(),
            index,
        })
    }
}

pub(crate) fn link(
    path: &str,
    is_global: bool,
    project: Option<&Utf8Path>,
    item: Option<&str>,
) -> String {
    let pairs = [
        ("scope", is_global.then_some("global")),
        ("project", project.map(Utf8Path::as_str)),
        ("item", item),
    ];
    let pairs = pairs
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)));
    // It is relative, since the pages lie beneath a path that differs with each start.
    let path = path.trim_start_matches('/');
    format!(
        "{path}?{}",
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs)
            .finish()
    )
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

    /// A global agent's file is the same whichever projects are open. Whatever runs is in one of them.
    pub(crate) fn link(&self, path: &str, item: Option<&str>) -> String {
        let is_of_files = ["/agents", "/edit", "/delete", "/copy"].contains(&path);
        let project = Some(self.project().root()).filter(|_| !(self.is_global && is_of_files));
        link(
            path,
            self.is_global && (is_of_files || path == "/try"),
            project,
            item,
        )
    }

    /// The same, under the settings as they are now.
    pub(crate) fn afresh(&self) -> Self {
        Self {
            opened: self.state.opened(),
            ..self.clone()
        }
    }

    /// The same, for the page at another path.
    pub(crate) fn at(&self, path: &str) -> Self {
        Self {
            path: path.into(),
            ..self.clone()
        }
    }

    /// This page's own address.
    pub(crate) fn here(&self) -> String {
        self.link(&self.path, self.item.as_deref()) + if self.shows_all { "&all=1" } else { "" }
    }

    pub(crate) fn project(&self) -> &Project {
        &self.opened.projects[self.index]
    }

    /// For plans. Whatever runs takes a [runner](Self::runner).
    pub(crate) fn session(&self) -> Session {
        self.project()
            .session_as_loaded()
            .read_only(self.state.read_only)
            .build()
    }

    /// Nothing starts under rules that may be out of date.
    pub(crate) fn runner(&self) -> Result<SessionBuilder, Fault> {
        match &self.opened.fault {
            Some(fault) => Err(Fault::refused(self.words.text("settings.broken", &[fault]))),
            None => Ok(self.project().session().read_only(self.state.read_only)),
        }
    }

    /// Its advice is for this place, which takes no flag for a model.
    pub(crate) fn explain(&self, error: &StartError) -> Fault {
        Fault::refused(match error {
            StartError::NoModel => self.words.word("plan.set_a_model").into(),
            other => other.to_string(),
        })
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
