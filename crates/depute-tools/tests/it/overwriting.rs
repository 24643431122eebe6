//! No write takes away what its agent hasn't seen.

use std::{
    io,
    sync::{Arc, Barrier},
};

use depute_sandbox::Sandbox;
use depute_testkit::assert_has;
use depute_tools::Workspace;
use depute_types::{Cancel, Recorder, RunId, Step, ToolContext};
use serde_json::json;

use crate::Bench;

#[tokio::test]
async fn a_file_is_replaced_only_once_all_of_it_was_seen_and_pages_add_up() {
    let bench = Bench::new();
    let lines =
        |word: &str| String::from_iter((1..=30).map(|number| format!("{word} {number};\n")));
    let read = async |offset: u32, limit: u32| {
        bench
            .output(
                "read_file",
                json!({"path": "file", "offset": offset, "limit": limit}),
            )
            .await
    };
    let write = async || {
        bench
            .output("write_file", json!({"path": "file", "content": "new"}))
            .await
    };
    bench.world.write("file", lines("line"));
    read(31, 1).await.unwrap_err();
    assert_has!(write().await.unwrap_err(), "haven't read it", "edit_file");
    for (offset, limit) in [(21, 10), (1, 1), (3, 20)] {
        read(offset, limit).await.unwrap();
        assert_has!(
            write().await.unwrap_err(),
            "haven't read all of it",
            "edit_file"
        );
    }
    bench.world.write("file", lines("LINE"));
    read(2, 1).await.unwrap();
    bench
        .ok(
            "edit_file",
            json!({"path": "file", "old_string": "LINE 2;", "new_string": "line 2;"}),
        )
        .await;
    write().await.unwrap_err();

    for (offset, limit) in [(11, 20), (1, 10), (5, 1)] {
        read(offset, limit).await.unwrap();
    }
    write().await.unwrap();
}

#[tokio::test]
async fn a_read_that_showed_nothing_opens_no_file_to_writing() {
    let bench = Bench::new();
    for (path, bytes) in [("program", &b"\x7fELF\0"[..]), ("picture", b"\x89PNG\r\n")] {
        bench.world.write(path, bytes);
        bench.error("read_file", json!({"path": path})).await;
        assert_has!(
            bench
                .error("write_file", json!({"path": path, "content": ""}))
                .await,
            "haven't read it"
        );
    }
    bench.world.write("empty", "");
    bench.ok("read_file", json!({"path": "empty"})).await;
    bench
        .ok("write_file", json!({"path": "empty", "content": "text"}))
        .await;
}

/// Two workspaces share nothing but the disk, as two processes do.
#[test]
fn all_edits_land_when_two_workspaces_change_one_file() {
    let (bench, start) = (Bench::new(), Barrier::new(2));
    let text = String::from_iter((0..40).map(|number| format!("a{number};\nb{number};\n")));
    bench.world.write("src/file", &text);
    let edit = |root: &camino::Utf8Path, prefix: &str, mark: &str| {
        let tools = Workspace::new(Sandbox::new(root).unwrap()).tools();
        let (runtime, context) = (
            tokio::runtime::Builder::new_current_thread()
                .enable_time()
                .build()
                .unwrap(),
            ToolContext::new(RunId::new(mark), mark),
        );
        start.wait();
        for old in (0..40).map(|number| format!("{mark}{number};")) {
            let arguments = json!({"path": format!("{prefix}file"), "old_string": old, "new_string": old.to_uppercase()});
            runtime
                .block_on(tools[2].call(arguments, &context))
                .unwrap();
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| edit(&bench.world.project, "src/", "a"));
        edit(&bench.world.path("src"), "", "b");
    });
    assert_eq!(bench.world.read("src/file"), text.to_uppercase());
}

/// Stops the agent while its write waits for the disk.
struct CancelsOnRecording(Cancel);

impl Recorder for CancelsOnRecording {
    fn record(&self, _: &RunId, _: Step<'_>) -> io::Result<()> {
        self.0.cancel();
        Ok(())
    }
}

#[tokio::test]
async fn a_write_that_is_cancelled_while_it_waits_never_lands() {
    let arguments = || json!({"path": "file", "content": "text"});
    let mut bench = Bench::new();
    bench.context.recorder = Some(Arc::new(CancelsOnRecording(bench.context.cancel.clone())));
    assert_has!(
        bench.error("write_file", arguments()).await,
        "the agent was stopped"
    );
    assert!(!bench.world.path("file").exists());

    let bench = Bench::new();
    let other_process = std::fs::File::open(&bench.world.project).unwrap();
    other_process.lock().unwrap();
    tokio::join!(bench.error("write_file", arguments()), async {
        bench.context.cancel.cancel()
    });
    assert!(!bench.world.path("file").exists());
}
