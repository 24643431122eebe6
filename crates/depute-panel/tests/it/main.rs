#![allow(missing_docs, clippy::unwrap_used, clippy::panic)]

mod browser;
mod cases;
mod chats;
mod editing;
mod flows;
mod languages;
mod reach;
mod records;
mod refusals;
mod safety;
mod steering;
mod views;

use std::thread::JoinHandle;

use camino::Utf8PathBuf;
use depute::{Host, Project, RunOptions, host::Environment, types::Cancel};
use depute_panel::Panel;
use depute_testkit::{Reply, Server, World};
use serde_json::Value;

/// A panel on a free port, for a world's project and a second one.
struct Served {
    origin: String,
    token: String,
    /// The path and the query of the address that works once.
    one_time_path: String,
    projects: Vec<Utf8PathBuf>,
    stop: Cancel,
    thread: Option<JoinHandle<()>>,
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        // As many as the binary has.
        .max_blocking_threads(8)
        .enable_all()
        .build()
        .unwrap()
        .block_on(work)
}

impl Served {
    fn new(world: &World) -> Self {
        Self::on(
            0,
            world,
            vec![
                world.project.clone(),
                world.write("../website/index.html", "").with_file_name(""),
            ],
        )
    }

    fn on(port: u16, world: &World, projects: Vec<Utf8PathBuf>) -> Self {
        Self::start(port, world, projects, RunOptions::default())
    }

    /// A panel that was started with flags.
    fn with_options(world: &World, options: RunOptions) -> Self {
        Self::start(0, world, vec![world.project.clone()], options)
    }

    fn start(port: u16, world: &World, projects: Vec<Utf8PathBuf>, options: RunOptions) -> Self {
        let (variables, stop, (sender, url)) =
            (world.variables(), Cancel::new(), std::sync::mpsc::channel());
        let (stopped, roots) = (stop.clone(), projects.clone());
        let thread = std::thread::spawn(move || {
            block_on(async {
                let load = Box::new(move || {
                    Ok(Host::load(Environment::new(variables.clone())?)?
                        .with_options(options.clone()))
                });
                let panel = Panel::bind(port, load, roots).await.unwrap();
                sender
                    .send((panel.url(), panel.one_time_url().unwrap()))
                    .unwrap();
                panel.serve(stopped).await.unwrap();
            });
        });
        let (url, one_time_url) = url.recv().unwrap();
        let (origin, token) = url.split_once("/?").unwrap();
        let one_time_path = one_time_url.strip_prefix(origin).unwrap().into();
        Self {
            origin: origin.into(),
            token: token.into(),
            one_time_path,
            projects,
            stop,
            thread: Some(thread),
        }
    }

    fn port(&self) -> u16 {
        self.origin.rsplit(':').next().unwrap().parse().unwrap()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.stop.cancel();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// The project as another process has it.
fn project(world: &World) -> Project {
    Host::load(Environment::new(world.variables()).unwrap())
        .unwrap()
        .project(&world.project)
        .unwrap()
}

/// A model whose main agent gives each line of its task to a child. A task that is a list of `[tool, arguments]` is
/// called, one a turn.
fn obedient() -> Server {
    Server::start(|it| {
        let calls =
            serde_json::from_str::<Vec<(String, Value)>>(it.task().split(" # ").next().unwrap());
        match (
            it.tool_names().contains(&"spawn_agent"),
            calls.unwrap_or_default().get(it.turn()),
        ) {
            (true, _) if it.turn() == 0 => Reply::spawns("general", it.task().lines()),
            (false, Some((tool, arguments))) => Reply::call(tool, arguments.clone()),
            _ => Reply::text(format!(
                "It is **done**, after {} prompts.",
                it.user_texts().len()
            )),
        }
    })
}
