#![doc = include_str!("../README.md")]

mod active;
mod assets;
mod cookies;
mod fault;
mod guard;
mod interpolation;
mod jobs;
mod language;
mod layout;
mod live;
mod markdown;
mod markup;
mod pages;
mod phrases;
mod place;
mod signals;
mod state;
mod suites;
mod summary;

use std::{io, sync::Arc};

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::header::CONTENT_TYPE,
    middleware,
    response::Redirect,
    routing::{MethodRouter, get, post},
};
use camino::Utf8PathBuf;
use depute::types::Cancel;
use tokio::net::TcpListener;

pub use crate::state::HostLoader;
use crate::{
    assets::ASSETS,
    guard::Guard,
    pages::{
        agents, changes, chat, editor, question, reach, run, runs, settings, spending, steering,
        tests, trust, workflows,
    },
    place::Place,
    state::State,
};

/// Room for an agent's file of 1 MiB, of which form encoding can triple each byte.
const MAX_BODY_BYTES: usize = 4 << 20;

/// A panel that is listening.
pub struct Panel {
    listener: TcpListener,
    guard: Arc<Guard>,
    state: Arc<State>,
}

/// Each route's path and handlers.
fn routes() -> Vec<(&'static str, MethodRouter<Arc<State>>)> {
    let mut routes = vec![
        ("/", get(home)),
        ("/events", get(live::events)),
        ("/language", post(language::choose)),
        ("/agents", get(agents::list)),
        ("/delete", post(agents::delete)),
        ("/copy", post(agents::copy)),
        ("/edit", get(editor::open).post(editor::save)),
        ("/preview", post(editor::preview)),
        ("/chat", get(chat::form).post(chat::start)),
        ("/say", post(steering::say)),
        ("/retry", post(steering::retry)),
        ("/stop", post(steering::stop)),
        ("/answer", post(question::answer)),
        ("/workflows", get(workflows::list).post(workflows::start)),
        ("/spending", get(spending::show)),
        ("/runs", get(runs::list)),
        ("/run", get(run::show).post(changes::undo)),
        ("/undo", get(changes::preview)),
        ("/redo", post(changes::redo)),
        ("/apply", post(changes::apply)),
        ("/tests", get(tests::show).post(tests::run)),
        ("/case", post(tests::save)),
        ("/reach", get(reach::show)),
        ("/trust", post(trust::save)),
        ("/settings", get(settings::show).post(settings::save)),
    ];
    for asset in ASSETS {
        let serve = async move || ([(CONTENT_TYPE, asset.content_type)], asset.text);
        routes.push((asset.path, get(serve)));
    }
    routes
}

async fn home(place: Place) -> Redirect {
    Redirect::to(&place.link("/agents", None))
}

impl Panel {
    /// Listens on loopback, for at least one project. Port 0 takes a free one.
    pub async fn bind(port: u16, load: HostLoader, projects: Vec<Utf8PathBuf>) -> io::Result<Self> {
        let state = tokio::task::spawn_blocking(move || State::new(load, &projects)).await?;
        let state = Arc::new(state.map_err(|fault| io::Error::other(fault.message))?);
        let unavailable = |error: io::Error| {
            io::Error::new(
                error.kind(),
                format!("port {port} can't be used ({error}); try --port 0"),
            )
        };
        let listener = TcpListener::bind(("127.0.0.1", port))
            .await
            .map_err(unavailable)?;
        Ok(Self {
            guard: Arc::new(Guard::new(listener.local_addr()?.port())?),
            listener,
            state,
        })
    }

    /// The address to open, with its token.
    pub fn url(&self) -> String {
        self.guard.url()
    }

    /// An address to open that works only once. Hand this one to a browser, since other users can read a command line.
    pub fn one_time_url(&self) -> io::Result<String> {
        self.guard.one_time_url()
    }

    /// The path of every route.
    pub fn paths() -> Vec<&'static str> {
        routes().into_iter().map(|(path, _)| path).collect()
    }

    /// Serves until `stop` is cancelled, and then ends the runs that the panel started.
    pub async fn serve(self, stop: Cancel) -> io::Result<()> {
        let mut router = Router::new();
        for (path, handlers) in routes() {
            router = router.route(path, handlers);
        }
        let pages = router
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .with_state(self.state.clone());
        // The guard removes the secret base path, so it comes before the routing.
        let app = Router::new()
            .fallback_service(pages)
            .layer(middleware::from_fn_with_state(self.guard, guard::admit))
            .layer(middleware::from_fn(fault::add_error_page));
        tokio::select! {
            served = axum::serve(self.listener, app).into_future() => served?,
            () = stop.cancelled() => {}
        }
        tokio::join!(self.state.active.end_all(), self.state.suites.end_all());
        Ok(())
    }
}
