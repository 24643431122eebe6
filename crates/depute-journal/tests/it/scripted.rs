//! A run whose steps the test records one by one.

use std::{fs, sync::Arc};

use depute_journal::Journal;
use depute_testkit::World;
use depute_types::{
    AssistantMessage, Brief, Content, Edit, FileChange, KeptChange, Recorder, RecorderSource, Step,
    ToolCall, ToolError, ToolOutput, ToolResult,
};

use crate::scene::{journal, run_id};

/// The run `run`. It ends when it is dropped.
pub(crate) struct ScriptedRun<'a> {
    world: &'a World,
    recorder: Arc<dyn Recorder>,
}

impl<'a> ScriptedRun<'a> {
    pub(crate) fn begin(world: &'a World) -> Self {
        let recorder = journal(world).begin(&run_id()).unwrap();
        let run = Self { world, recorder };
        let brief = Brief::new("main", "Task", "a/b".parse().unwrap());
        run.record(Step::Started(&brief));
        run
    }

    /// Takes the run over from `journal`, to continue it in the project of `world`.
    pub(crate) fn reopen(world: &'a World, journal: &Journal) -> Self {
        let (_, recorder) = journal.reopen("run").unwrap();
        Self { world, recorder }
    }

    pub(crate) fn record(&self, step: Step<'_>) {
        self.recorder.record(&run_id(), step).unwrap();
    }

    /// Records that the model called `tool`, and that the call has begun.
    pub(crate) fn begin_call(&self, tool: &str) -> ToolCall {
        let call = ToolCall::new("1", tool, "{}");
        self.record(Step::Replied(&AssistantMessage::new(
            "",
            vec![call.clone()],
        )));
        self.record(Step::Calling(0));
        call
    }

    pub(crate) fn end_call(&self, call: &ToolCall, outcome: Result<ToolOutput, ToolError>) {
        self.record(Step::Called(0, &ToolResult::new(call, outcome)));
    }

    /// Records that a file is about to be written, but doesn't write it.
    pub(crate) fn announce_write(&self, path: &str, new: &str) {
        let old = fs::read(self.world.path(path)).ok();
        let old = old.as_deref().map(|bytes| (bytes, 0o644));
        self.record(Step::Writing(FileChange::new(
            path.into(),
            old,
            new.as_bytes(),
        )));
    }

    /// Records a write and makes it. The record doesn't say that it succeeded.
    pub(crate) fn write(&self, path: &str, new: &str) {
        self.announce_write(path, new);
        self.world.write(path, new);
    }

    /// Records a whole, successful call that writes a file, and writes it.
    pub(crate) fn call_write_tool(&self, path: &str, new: &str) {
        let call = self.begin_call("write_file");
        self.write(path, new);
        self.end_call(&call, Ok("Wrote it.".into()));
    }

    /// Records a whole call that fails to write a file.
    pub(crate) fn fail_to_write(&self, path: &str, new: &str) {
        let call = self.begin_call("write_file");
        self.announce_write(path, new);
        self.end_call(&call, Err(ToolError::new("no space")));
    }
}

pub(crate) fn text_file(text: &str) -> Option<Content> {
    Some(Content::from((text.into(), 0o644)))
}

/// Work in a private copy that creates the file `made`.
pub(crate) fn work_in_a_copy() -> KeptChange {
    KeptChange {
        edits: vec![Edit::new("made", None, text_file("text"))],
        ..KeptChange::default()
    }
}
