//! Drives the binary as a user would, against the strict mock.

#![allow(clippy::unwrap_used, clippy::panic)]

mod acp;
mod agents;
mod approvals;
mod batches;
mod caching;
mod cases;
mod chats;
#[cfg(target_os = "linux")]
mod confinement;
#[cfg(target_os = "linux")]
mod control_files;
#[cfg(target_os = "linux")]
mod copies;
mod delegation;
mod endings;
mod files;
mod flags;
mod follow_ups;
mod hooks;
mod instructions;
mod isolation;
mod mcp;
mod models;
mod output;
mod providers;
mod records;
mod reviewing;
mod rules;
#[cfg(target_os = "linux")]
mod sandboxes;
mod schemas;
mod secrets;
mod servers;
mod set_up;
mod setups;
mod skills;
mod slash_commands;
mod steering;
mod terminal;
mod trust;
mod undoing;
mod usage;
mod verifying;
mod watching;
mod web;
mod workflows;

use std::process::Child;

use depute_testkit::{Output, Reply, Request, Server, World};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

const DEPUTE: &str = env!("CARGO_BIN_EXE_depute");

trait Depute {
    fn depute(&self, arguments: &[&str]) -> Output;
    fn start(&self, arguments: &[&str]) -> Running;
}

impl Depute for World {
    fn depute(&self, arguments: &[&str]) -> Output {
        self.start(arguments).wait()
    }

    fn start(&self, arguments: &[&str]) -> Running {
        Running(Some(self.command(DEPUTE, arguments).spawn().unwrap()))
    }
}

/// A process that doesn't outlive its test.
struct Running(Option<Child>);

impl Running {
    fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    fn signal(mut self, signal: Signal) -> Output {
        kill_process(Pid::from_child(self.child()), signal).unwrap();
        self.wait()
    }

    fn wait(mut self) -> Output {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.take().map(|mut child| (child.kill(), child.wait()));
    }
}

/// A model that runs its task as a command, or as a list of `[tool, arguments]`, and answers with the results.
fn obedient() -> Server {
    Server::start(obey)
}

fn obey(it: &Request) -> Reply {
    match (
        it.turn(),
        serde_json::from_str::<Vec<(String, Value)>>(it.task()),
    ) {
        (0, Ok(calls)) => calls
            .into_iter()
            .fold(Reply::default(), |reply, (tool, it)| {
                reply.and_call(&tool, it)
            }),
        (0, Err(_)) => Reply::call("bash", json!({"command": it.task()})),
        _ => Reply::echo(),
    }
}

const COMMIT: &str =
    "git init -q; git add -A; git -c user.name=a -c user.email=a@b commit -qm first";

/// A model that gives each line of the main agent's task to a child, and is [obedient] otherwise.
fn delegating() -> Server {
    Server::start(
        |it| match (it.tool_names().contains(&"spawn_agent"), it.turn()) {
            (true, 0) => Reply::spawns("general", it.task().lines()),
            // Nobody changes a file until everybody has begun.
            (false, 0) => obey(it).once_live(
                it.task()
                    .rsplit_once("# of ")
                    .map_or(1, |(_, all)| all.parse().unwrap()),
            ),
            _ => Reply::echo(),
        },
    )
}

/// In the order of `Wire::ALL`.
const WIRE_MODELS: [&str; 4] = [
    "anthropic/claude-haiku-5-5",
    "openai/gpt-6-luna",
    "lab/gpt-6-luna",
    "google/gemini-3.6-flash",
];

/// A world in which `server` stands in for those, and the line that its settings need.
fn on_every_wire(server: &Server) -> (World, String) {
    let variables = [
        ("OPENAI_BASE_URL", server.url()),
        ("GOOGLE_GEMINI_BASE_URL", server.url()),
        ("OPENAI_API_KEY", "decoy-openai"),
        ("GEMINI_API_KEY", "decoy-google"),
    ];
    let world = variables
        .into_iter()
        .fold(world(server), |world, (name, value)| {
            world.with_env(name, value)
        });
    (
        world,
        format!("providers.lab.base_url = '{}'", server.url()),
    )
}

fn world(server: &Server) -> World {
    World::new().with_anthropic(server)
}
