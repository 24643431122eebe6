//! The scripted models and the project that several benchmarks share.

use depute_testkit::{Reply, Request, Server, World};
use serde_json::json;

/// Scripts a main agent with the task `go`, which spawns `children` agents.
///
/// Any other agent takes `turns` turns, and reads a file on each but the last.
pub(super) fn fan_out(request: &Request, children: usize, turns: usize) -> Reply {
    match (request.task(), request.turn()) {
        ("go", 0) => Reply::spawns("explore", vec!["child"; children]),
        ("go", _) => Reply::echo(),
        (_, turn) if turn + 1 < turns => {
            Reply::call("read_file", json!({"path": "file", "limit": 1000 + turn}))
        }
        _ => Reply::text("done"),
    }
}

/// A project that uses `server`, and has the file that [`fan_out`] reads.
pub(super) fn project(server: &Server) -> World {
    let world = World::new().with_anthropic(server);
    world.write("file", "a line of sample text\n".repeat(40));
    world
}

/// Starts a model that replies with `call` for `turns` turns, and then repeats every result.
pub(super) fn calling_server(
    turns: usize,
    call: impl Fn(usize) -> Reply + Send + Sync + 'static,
) -> Server {
    let script = move |request: &Request| {
        if request.turn() < turns {
            return call(request.turn());
        }
        let results: String = request
            .results()
            .iter()
            .map(|result| result.text.as_str())
            .collect();
        Reply::text(format!("Results: {results}"))
    };
    Server::start(script).forgetful()
}
