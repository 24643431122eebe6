//! What agents are doing right now. None of this is recorded.

use std::time::{Duration, SystemTime};

use depute_types::{Event, EventKind, RUN_WORKFLOW, RunId, SPAWN_AGENT, Usage, WaitCause};

/// The progress of one turn: the work that one [`Operation`](crate::Operation) starts.
#[derive(Debug, Clone, PartialEq)]
pub struct TurnView {
    /// The agent that was given the operation.
    pub agent: RunId,
    /// The agents that have taken part so far, by their numbers. A batch's rows leave when they end.
    pub agents: Vec<AgentProgress>,
    /// What all of them have used in this turn.
    pub usage: Usage,
    /// The text that has arrived of the current reply of [`agent`](Self::agent).
    pub reply: String,
    /// How far the rows have got, if the turn is a batch.
    pub batch: Option<BatchProgress>,
}

/// One agent's part in a turn.
#[derive(Debug, Clone, PartialEq)]
pub struct AgentProgress {
    /// The agent's id.
    pub id: RunId,
    /// The start of the agent's task, on one line. It is empty until the agent has started.
    pub task: String,
    /// What the agent is doing, or was doing before its wait.
    pub activity: Activity,
    /// The phase that a workflow has entered last.
    pub phase: Option<String>,
    /// The agent's latest call: its tool and its main argument.
    pub last_call: Option<String>,
    /// What the agent is waiting for.
    pub wait: Option<Wait>,
    /// When the agent left the queue and began to work.
    pub started: Option<SystemTime>,
    /// When the agent ended.
    pub ended: Option<SystemTime>,
    /// How many requests the agent has sent, retries included.
    pub requests: usize,
    /// What the agent itself has used in this turn.
    pub usage: Usage,
}

/// What an agent is doing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Activity {
    /// It has not started.
    Queued,
    /// It has sent a request, and no text has come back.
    Thinking,
    /// Its reply is arriving.
    Writing,
    /// Its children are working.
    Delegating,
    /// It is calling a tool.
    Calling {
        /// The tool's name.
        tool: String,
        /// The call's main argument, on one line.
        summary: String,
    },
    /// It has ended, as its [status](crate::AgentView::status) says.
    Ended,
}

/// A wait, such as for a slot, a rate limit or an approval.
#[derive(Debug, Clone, PartialEq)]
pub struct Wait {
    /// What the agent is waiting for.
    pub cause: WaitCause,
    /// When the wait began.
    pub since: SystemTime,
    /// How long the wait will take, if that is known.
    pub seconds: Option<f64>,
}

/// How far a batch has got.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct BatchProgress {
    /// How many rows this turn is to report.
    pub rows: usize,
    /// How many of them have ended.
    pub ended: usize,
    /// The latest wait of any row, until some row gets a reply.
    pub wait: Option<Wait>,
}

pub(super) fn time_of(event: &Event) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(event.at)
}

impl TurnView {
    pub(super) fn new(agent: RunId) -> Self {
        Self {
            agent,
            agents: Vec::new(),
            usage: Usage::default(),
            reply: String::new(),
            batch: None,
        }
    }

    /// The part that the agent with this id has in the turn.
    pub fn progress(&self, id: &RunId) -> Option<&AgentProgress> {
        let index = self.position(id).ok()?;
        self.agents.get(index)
    }

    /// Whether the turn's agent has answered, and only waits for its background children or for a message.
    pub fn is_idle(&self) -> bool {
        let wait = self
            .progress(&self.agent)
            .and_then(|agent| agent.wait.as_ref());
        wait.is_some_and(|wait| wait.cause == WaitCause::Children)
    }

    fn position(&self, id: &RunId) -> Result<usize, usize> {
        self.agents
            .binary_search_by(|agent| agent.id.cmp_in_tree(id))
    }

    pub(super) fn observe(&mut self, event: &Event) {
        // The reply of an idle agent was a whole answer, and the next one is about something new.
        if event.kind == EventKind::Resumed && event.id == self.agent && self.is_idle() {
            self.reply.clear();
        }
        let index = self.position(&event.id).unwrap_or_else(|index| {
            self.agents
                .insert(index, AgentProgress::new(event.id.clone()));
            index
        });
        self.agents[index].observe(event);
        if let EventKind::Usage { usage, .. } = &event.kind {
            self.usage += *usage;
        }
        if event.id == self.agent {
            self.update_reply(event);
        } else if let Some(batch) = &mut self.batch {
            match &event.kind {
                EventKind::Waiting { .. } => batch.wait.clone_from(&self.agents[index].wait),
                EventKind::Usage { .. } => batch.wait = None,
                EventKind::Finished { .. } => {
                    if event.parent.as_ref() == Some(&self.agent) {
                        batch.ended += 1;
                    }
                    self.agents.remove(index);
                }
                _ => {}
            }
        }
    }

    fn update_reply(&mut self, event: &Event) {
        match &event.kind {
            EventKind::Text { text } => self.reply.push_str(text),
            // A request voids the text of an earlier attempt, and a call means that the reply is in the transcript.
            EventKind::Request { .. } | EventKind::ToolCall { .. } => self.reply.clear(),
            _ => {}
        }
    }
}

impl AgentProgress {
    fn new(id: RunId) -> Self {
        Self {
            id,
            task: String::new(),
            activity: Activity::Queued,
            phase: None,
            last_call: None,
            wait: None,
            started: None,
            ended: None,
            requests: 0,
            usage: Usage::default(),
        }
    }

    /// How long the agent has worked in this turn, as of `now`.
    pub fn elapsed(&self, now: SystemTime) -> Duration {
        let end = self.ended.unwrap_or(now);
        self.started
            .and_then(|started| end.duration_since(started).ok())
            .unwrap_or_default()
    }

    fn observe(&mut self, event: &Event) {
        match &event.kind {
            EventKind::Started {
                task, is_workflow, ..
            } => {
                self.task = depute_text::one_line(task, 80);
                self.started.get_or_insert(time_of(event));
                // A follow-up starts an agent that has ended before.
                self.ended = None;
                self.activity = match is_workflow {
                    true => Activity::Delegating,
                    false => Activity::Thinking,
                };
            }
            EventKind::Phase { title } => self.phase = Some(title.clone()),
            // Only a workflow, which sends no request, goes on by itself after a call.
            EventKind::ToolResult { .. } if self.requests == 0 => {
                self.activity = Activity::Delegating
            }
            EventKind::Request { .. } => {
                self.requests += 1;
                self.activity = Activity::Thinking;
            }
            EventKind::Text { .. } => self.activity = Activity::Writing,
            EventKind::ToolCall { tool, .. } if tool == SPAWN_AGENT || tool == RUN_WORKFLOW => {
                self.activity = Activity::Delegating;
            }
            EventKind::ToolCall { tool, summary, .. } => {
                self.last_call = Some(format!("{tool} {summary}"));
                self.activity = Activity::Calling {
                    tool: tool.clone(),
                    summary: summary.clone(),
                };
            }
            EventKind::Waiting { cause, seconds } => {
                self.wait = Some(Wait {
                    cause: cause.clone(),
                    since: time_of(event),
                    seconds: *seconds,
                });
            }
            EventKind::Resumed => self.wait = None,
            EventKind::Usage { usage, .. } => self.usage += *usage,
            EventKind::Finished { .. } => {
                self.ended = Some(time_of(event));
                self.activity = Activity::Ended;
            }
            _ => {}
        }
    }
}
