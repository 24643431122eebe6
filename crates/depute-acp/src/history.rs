//! Earlier runs: lists them, and replays one for a client that loads it.

use std::{collections::VecDeque, time::SystemTime};

use depute::{
    Project, Status,
    host::{AgentView, Detail, RunView, TranscriptItem},
    text::{cut, one_line},
};
use serde_json::{Value, json};

use crate::{
    calls,
    client::text_block,
    updates::{Updates, state_of},
};

const RUNS_ON_A_PAGE: usize = 50;
const MAX_TITLE_CHARS: usize = 100;
const MAX_RESULT_CHARS: usize = 2000;

/// One page of the runs that a chat can continue, the latest first. `after` is the last run of the page before. It blocks.
pub(crate) fn list(project: &Project, after: Option<&str>) -> Value {
    let mut ids = project.journal().ids();
    if let Some(position) = ids.iter().position(|id| Some(id.as_str()) == after) {
        ids.drain(..=position);
    }
    let has_more = ids.len() > RUNS_ON_A_PAGE;
    ids.truncate(RUNS_ON_A_PAGE);
    let mut sessions = Vec::new();
    for id in &ids {
        // `depute runs` says why a record can't be read.
        if let Ok(run) = project.read_run(id.as_str(), Detail::Answers)
            && run.root().kind.has_model()
        {
            // A damaged record may hold a time past the last one that the format can write.
            let updated = run.root().last_active.min(SystemTime::now());
            sessions.push(json!({
                "sessionId": id,
                "cwd": project.root(),
                "title": one_line(&run.root().task, MAX_TITLE_CHARS),
                "updatedAt": humantime::format_rfc3339_seconds(updated).to_string(),
            }));
        }
    }
    json!({"sessions": sessions, "nextCursor": ids.last().filter(|_| has_more)})
}

/// Sends all that was said in a run, with each child's part if the client has sessions for those.
pub(crate) fn replay(updates: &mut Updates, view: &RunView) {
    for agent in &view.agents {
        if updates.has_session(&agent.id) {
            updates.describe_child(
                &agent.id,
                &agent.name,
                json!({"state": state_of(agent.status)}),
            );
            replay_agent(updates, agent);
        }
    }
}

fn replay_agent(updates: &mut Updates, agent: &AgentView) {
    let id = &agent.id;
    // The results of a reply follow all of its calls, in their order.
    let mut open_calls = VecDeque::new();
    for item in &agent.transcript {
        match item {
            TranscriptItem::Prompt(text) => {
                updates.send(
                    id,
                    "user_message_chunk",
                    json!({"content": text_block(text)}),
                );
            }
            TranscriptItem::Reply(text) => {
                updates.begin_paragraph(id);
                updates.add_text(id, text);
            }
            TranscriptItem::Call { tool, arguments } => {
                let call_id = updates.new_call_id();
                let summary = one_line(&TranscriptItem::main_argument(arguments), MAX_TITLE_CHARS);
                let mut call = calls::announcement(&call_id, tool, &summary, "in_progress");
                call["rawInput"] = serde_json::from_str(arguments).unwrap_or_default();
                updates.send(id, "tool_call", call);
                open_calls.push_back(call_id);
            }
            TranscriptItem::Result { text, is_error } => {
                if let Some(call_id) = open_calls.pop_front() {
                    let content = [calls::text_content(&cut(text, MAX_RESULT_CHARS))];
                    let fields = json!({"toolCallId": call_id, "status": calls::status_of(*is_error), "content": content});
                    updates.send(id, "tool_call_update", fields);
                }
            }
            TranscriptItem::Note(_) => {}
        }
    }
    if agent.status == Status::Running {
        return;
    }
    for call_id in open_calls {
        updates.send(
            id,
            "tool_call_update",
            json!({"toolCallId": call_id, "status": "failed"}),
        );
    }
}
