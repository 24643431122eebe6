//! No write takes away what its agent hasn't seen.

use std::{
    io,
    sync::{Arc, Barrier},
};

use camino::Utf8Path;
use depute_sandbox::Sandbox;
use depute_testkit::assert_has;
use depute_tools::Workspace;
use depute_types::{Cancel, Recorder, RunId, Step, ToolContext};
use serde_json::json;

use crate::{Bench, CallResult};

/// Pages of a file of 30 lines, as offset and limit, that leave out only line 2.
const ALL_BUT_LINE_2: [(u32, u32); 3] = [(21, 10), (1, 1), (3, 20)];
const EDITS_PER_WORKSPACE: usize = 40;

/// Makes `file` hold 30 numbered lines that start with `word`.
fn write_lines(bench: &Bench, word: &str) {
    let text: String = (1..=30)
        .map(|number| format!("{word} {number};\n"))
        .collect();
    bench.world.write("file", text);
}

async fn read_page(bench: &Bench, offset: u32, limit: u32) -> CallResult {
    bench
        .call(
            "read_file",
            json!({"path": "file", "offset": offset, "limit": limit}),
        )
        .await
}

#[tokio::test]
async fn a_read_past_the_end_does_not_count() {
    let bench = Bench::new();
    write_lines(&bench, "line");
    read_page(&bench, 31, 1).await.unwrap_err();
    assert_has!(
        bench.write("file", "new").await.unwrap_err(),
        "haven't read it",
        "edit_file"
    );
}

#[tokio::test]
async fn a_partly_read_file_is_not_replaced() {
    let bench = Bench::new();
    write_lines(&bench, "line");
    for (offset, limit) in ALL_BUT_LINE_2 {
        read_page(&bench, offset, limit).await.unwrap();
        assert_has!(
            bench.write("file", "new").await.unwrap_err(),
            "haven't read all of it",
            "edit_file"
        );
    }
}

#[tokio::test]
async fn neither_pages_of_an_older_version_nor_an_edit_count() {
    let bench = Bench::new();
    write_lines(&bench, "line");
    for (offset, limit) in ALL_BUT_LINE_2 {
        read_page(&bench, offset, limit).await.unwrap();
    }
    write_lines(&bench, "LINE");
    read_page(&bench, 2, 1).await.unwrap();
    bench.edit("file", "LINE 2;", "line 2;").await.unwrap();
    bench.write("file", "new").await.unwrap_err();
}

#[tokio::test]
async fn pages_of_the_present_version_add_up() {
    let bench = Bench::new();
    write_lines(&bench, "LINE");
    read_page(&bench, 2, 1).await.unwrap();
    write_lines(&bench, "line");
    for (offset, limit) in [(11, 20), (1, 10), (5, 1)] {
        read_page(&bench, offset, limit).await.unwrap();
    }
    bench.write("file", "new").await.unwrap();
}

#[tokio::test]
async fn a_read_that_showed_nothing_opens_no_file_to_writing() {
    let bench = Bench::new();
    for (path, bytes) in [("program", &b"\x7fELF\0"[..]), ("picture", b"\x89PNG\r\n")] {
        bench.world.write(path, bytes);
        bench.read(path).await.unwrap_err();
        assert_has!(bench.write(path, "").await.unwrap_err(), "haven't read it");
    }
}

#[tokio::test]
async fn an_empty_file_can_be_replaced_once_it_is_read() {
    let bench = Bench::new();
    bench.world.write("empty", "");
    bench.read("empty").await.unwrap();
    bench.write("empty", "text").await.unwrap();
}

/// Capitalises each line of a file that starts with `letter`, one edit at a time, in a workspace of its own at `root`.
fn capitalise_lines(root: &Utf8Path, path: &str, letter: &str, start: &Barrier) {
    let tools = Workspace::new(Sandbox::new(root).unwrap()).tools();
    let edit_file = tools
        .iter()
        .find(|tool| tool.spec().name == "edit_file")
        .unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let context = ToolContext::new(RunId::new(letter), letter);
    start.wait();
    for number in 0..EDITS_PER_WORKSPACE {
        let old = format!("{letter}{number};");
        let arguments = json!({"path": path, "old_string": old, "new_string": old.to_uppercase()});
        runtime
            .block_on(edit_file.call(arguments, &context))
            .unwrap();
    }
}

/// Two workspaces share nothing but the disk, as two processes do.
#[test]
fn all_edits_land_when_two_workspaces_change_one_file() {
    let world = Bench::new().world;
    let text: String = (0..EDITS_PER_WORKSPACE)
        .map(|number| format!("a{number};\nb{number};\n"))
        .collect();
    world.write("src/file", &text);
    let start = Barrier::new(2);
    std::thread::scope(|scope| {
        scope.spawn(|| capitalise_lines(&world.project, "src/file", "a", &start));
        capitalise_lines(&world.path("src"), "file", "b", &start);
    });
    assert_eq!(world.read("src/file"), text.to_uppercase());
}

/// Stops the agent while its write is being recorded.
struct CancelsOnRecording(Cancel);

impl Recorder for CancelsOnRecording {
    fn record(&self, _: &RunId, _: Step<'_>) -> io::Result<()> {
        self.0.cancel();
        Ok(())
    }
}

#[tokio::test]
async fn a_write_that_is_cancelled_while_it_is_recorded_never_lands() {
    let mut bench = Bench::new();
    bench.context.recorder = Some(Arc::new(CancelsOnRecording(bench.context.cancel.clone())));
    assert_has!(
        bench.write("file", "text").await.unwrap_err(),
        "the agent was stopped"
    );
    assert!(!bench.world.path("file").exists());
}

#[tokio::test]
async fn a_write_that_is_cancelled_while_it_waits_for_the_lock_never_lands() {
    let bench = Bench::new();
    let other_process = std::fs::File::open(&bench.world.project).unwrap();
    other_process.lock().unwrap();
    let cancel = async { bench.context.cancel.cancel() };
    let (result, ()) = tokio::join!(bench.write("file", "text"), cancel);
    result.unwrap_err();
    assert!(!bench.world.path("file").exists());
}
