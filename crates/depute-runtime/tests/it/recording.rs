use std::{
    io,
    sync::Arc,
    thread::{self, ThreadId},
};

use depute_runtime::Spawn;
use depute_testkit::{Reply, assert_has};
use depute_types::{
    BoxFuture, Effect, Recorder, RecorderSource, RunId, Status, Step, Tool, ToolContext, ToolError,
    ToolOutput, ToolSpec,
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::lab::{Lab, bash, write};

/// Notes each step's name and thread, and fails at the one with this index.
#[derive(Clone, Default)]
pub(crate) struct Disk {
    fails_at: Option<usize>,
    steps: Arc<Mutex<Vec<(String, ThreadId)>>>,
}

impl Disk {
    pub(crate) fn failing_at(step: usize) -> Self {
        Self {
            fails_at: Some(step),
            ..Self::default()
        }
    }

    fn note(&self, what: &str) -> io::Result<()> {
        let mut steps = self.steps.lock();
        steps.push((
            what.split('(').next().unwrap().into(),
            thread::current().id(),
        ));
        if self.fails_at == Some(steps.len() - 1) {
            Err(io::Error::other("the disk is full"))
        } else {
            Ok(())
        }
    }

    fn names(&self) -> String {
        Vec::from_iter(self.steps.lock().iter().map(|(name, _)| name.clone())).join(" ")
    }
}

impl RecorderSource for Disk {
    fn begin(&self, _: &RunId) -> io::Result<Arc<dyn Recorder>> {
        self.note("begin").map(|()| Arc::new(self.clone()) as _)
    }
}

impl Recorder for Disk {
    fn record(&self, _: &RunId, step: Step<'_>) -> io::Result<()> {
        self.note(&format!("{step:?}"))
    }
}

impl Tool for Disk {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("deploy", Effect::Write, "", json!({}))
    }

    fn needs_approval(&self, _: &Value, _: &ToolContext) -> Option<String> {
        self.note("needs_approval")
            .err()
            .map(|error| error.to_string())
    }

    fn call<'a>(
        &'a self,
        _: Value,
        _: &'a ToolContext,
    ) -> BoxFuture<'a, Result<ToolOutput, ToolError>> {
        Box::pin(async { Ok("done".into()) })
    }
}

#[tokio::test(start_paused = true)]
async fn steps_are_recorded_in_order_and_nothing_that_may_block_is_on_the_async_thread() {
    let (lab, disk) = (
        Lab::sequence([write("file"), Reply::text("done")]),
        Disk::default(),
    );
    lab.builder()
        .journal(Arc::new(disk.clone()))
        .build()
        .run("go")
        .await
        .unwrap();
    assert_eq!(
        disk.names(),
        "begin Started Used Replied Calling Writing Saw Called Used Replied Finished"
    );

    let lab = Lab::sequence([Reply::call("deploy", json!({})), Reply::text("done")]);
    let session = lab
        .builder()
        .journal(Arc::new(disk.clone()))
        .tool(Arc::new(disk.clone()))
        .build();
    session.spawn(&Spawn::new("general", "go")).await.unwrap();
    assert_has!(disk.names(), "needs_approval");
    assert!(
        disk.steps
            .lock()
            .iter()
            .all(|(_, thread)| *thread != thread::current().id())
    );
}

#[tokio::test(start_paused = true)]
async fn once_a_step_cannot_be_recorded_nothing_more_is_paid_for_run_or_recorded() {
    // The steps are begin, Started, Used, Replied, Calling, Called, Used, Replied and Finished.
    for (step, requests, commands) in [
        (1, 0, 0),
        (2, 1, 0),
        (3, 1, 0),
        (4, 1, 0),
        (5, 1, 1),
        (7, 2, 1),
        (8, 2, 1),
    ] {
        let (lab, disk) = (
            Lab::sequence([bash("make"), Reply::text("done")]),
            Disk::failing_at(step),
        );
        let report = lab
            .builder()
            .journal(Arc::new(disk.clone()))
            .build()
            .run("go")
            .await
            .unwrap();
        assert_eq!(
            (report.status, report.error.unwrap().as_str()),
            (Status::Interrupted, "the disk is full")
        );
        assert_eq!(
            (
                lab.model.requests().len(),
                lab.bash.began.lock().len(),
                disk.steps.lock().len()
            ),
            (requests, commands, step + 1)
        );
    }
}
