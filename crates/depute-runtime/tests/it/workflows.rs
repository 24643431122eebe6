//! Workflows. A script has a thread of its own, so these tests run under the real clock.

mod calls;
mod main_agent;
mod resuming;

use std::sync::Arc;

use depute_runtime::{Run, ScriptSource, SessionBuilder, WorkflowRequest};
use depute_testkit::{Reply, Request, ScriptedModel};
use depute_types::Report;
use depute_workflow::QuickJs;
use serde_json::json;

use crate::lab::{Lab, bash, write};

const FILE: &str = ".bricks/workflows/job.js";

/// A script whose `body` starts on its second line.
fn script(body: &str) -> String {
    format!("export const meta = {{ name: 'job', description: 'Does a job.' }};\n{body}")
}

/// It does what its task's first word says with the rest. Any other task it repeats in capitals.
fn model(request: &Request) -> Reply {
    let task = request.task();
    let reply = match (task.split_once(' ').unwrap_or((task, "")), request.turn()) {
        (("fail", _), _) => Reply::http(400, "no"),
        (("hang", _), _) => Reply::never(),
        (("say", text), _) => Reply::text(text),
        (("slow", _), _) => Reply::text(task).after_ms(60),
        (("write", path), 0) => write(path),
        (("run", command), 0) => bash(command),
        (("call", arguments), 0) => Reply::default().and_call("run_workflow", arguments),
        (("tools", _), _) => Reply::text(json!(request.tool_names()).to_string()),
        (_, 0) => Reply::text(task.to_uppercase()),
        _ => Reply::echo(),
    };
    reply.usage(100, 0, 10)
}

fn lab() -> Lab {
    Lab::new(ScriptedModel::start(model))
}

impl Lab {
    fn with_engine(&self) -> SessionBuilder {
        self.builder().script_engine(Arc::new(QuickJs))
    }

    fn save(&self, body: &str) {
        self.world.write(FILE, script(body));
    }

    fn begin_workflow(&self, builder: SessionBuilder, body: &str) -> Run {
        self.save(body);
        let request = WorkflowRequest::new(ScriptSource::Name("job".into()), None);
        builder.build().workflow(&request).unwrap()
    }

    async fn workflow(&self, body: &str) -> Report {
        self.finish(self.begin_workflow(self.with_engine(), body))
            .await
    }

    async fn rerun(&self) -> Report {
        self.finish(self.resumed(self.with_engine(), None)).await
    }

    /// Runs until a model has been given the task `hang`, and then cancels.
    async fn cancel_when_hung(&mut self, run: Run) -> Report {
        let cancel = async {
            while !self.tasks().iter().any(|task| task.starts_with("hang")) {
                tokio::time::sleep(std::time::Duration::from_millis(2)).await;
            }
            self.cancel.cancel();
        };
        let report = tokio::join!(self.finish(run), cancel).0;
        self.cancel = depute_types::Cancel::new();
        report
    }

    /// The task of each request so far.
    fn tasks(&self) -> Vec<String> {
        let requests = self.model.requests();
        requests
            .iter()
            .map(|request| request.task().to_owned())
            .collect()
    }
}
