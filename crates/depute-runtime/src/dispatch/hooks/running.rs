//! Decides whether each of some hooks may run, runs them one after another, and tells the user of those that fail.

use std::{sync::Arc, time::Duration};

use camino::{Utf8Path, Utf8PathBuf};
use depute_hooks::{HookDecision, HookReply};
use depute_text::one_line;
use depute_types::{
    Cancel, Hook, HookAction, HookEvent, HookRequest, Restrictions, Subject, ToolContext, Verdict,
    WaitCause,
};
use serde_json::{Value, json};

use crate::{
    dispatch::{dispatcher::Dispatcher, run},
    hooks::ActiveHook,
    rules::CallFilter,
    session_state::SessionState,
    threads::blocking,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// A person waits for the hooks of their prompt.
const PROMPT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long each hook may take once its agent is cancelled.
const LAST_MOMENT: Duration = Duration::from_secs(3);
const MAX_SHOWN_CHARS: usize = 80;
const UNTRUSTED: &str = "it is the project's, which isn't trusted";

/// What ends a hook, apart from its own timeout.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Deadline {
    /// It ends when its agent is stopped.
    WithAgent,
    /// Its agent has ended already, so it ends only with the whole run.
    WithRun,
    /// Its agent was cancelled, so it has only a moment.
    Soon,
}

/// What came of one hook.
pub(crate) struct Outcome {
    pub(crate) active: Arc<ActiveHook>,
    pub(crate) reply: HookReply,
    /// The folder at which the hook saw the agent's files.
    pub(super) root: Utf8PathBuf,
    approval: Approval,
}

/// Why a hook may run, or why it may not.
#[derive(Clone, PartialEq)]
enum Approval {
    /// It is the user's own, or they trust it.
    Standing,
    /// It is a project's, and this run approves commands.
    ForThisRun,
    /// It is a project's, and nothing approves it.
    Missing,
    /// It isn't run, for the reason in this clause.
    Refused(String),
}

impl Outcome {
    /// The hook, as messages name it.
    pub(crate) fn name(&self) -> String {
        let hook = &self.active.hook;
        let mut name = format!("the {} hook", hook.event);
        if hook.is_supported() {
            name.push_str(&format!(
                " `{}`",
                one_line(&hook.action.to_string(), MAX_SHOWN_CHARS)
            ));
        }
        if hook.source.file != "" {
            name.push_str(&format!(" of {}", hook.source.file));
        }
        name
    }

    /// The reason for which the hook objects, if it does.
    pub(crate) fn objection(&self) -> Option<&str> {
        match &self.reply.decision {
            HookDecision::Block(reason) => Some(reason),
            _ => None,
        }
    }

    /// Whether the hook's `allow` spares a question. `--yes` lets a project's hook run, and gives it no such say.
    pub(super) fn may_approve(&self) -> bool {
        self.approval == Approval::Standing && self.reply.failure.is_none()
    }

    pub(super) fn needs_trust(&self) -> bool {
        self.approval == Approval::Missing
    }
}

impl Dispatcher {
    /// Runs `hooks`, which are all of one event. `fields` gives the event's part of their input, for a hook that sees the
    /// agent's files at the folder that it is passed.
    pub(crate) async fn run_hooks(
        &self,
        mut hooks: Vec<Arc<ActiveHook>>,
        deadline: Deadline,
        fields: impl Fn(&Utf8Path) -> Value,
    ) -> Vec<Outcome> {
        remove_repeats(&mut hooks);
        if hooks.is_empty() {
            return Vec::new();
        }
        let node = &self.node;
        let _paused = node.clock.hold();
        let (approvals, transcript) = self.prepare_hooks(&hooks).await;

        let mut outcomes = Vec::new();
        for (active, approval) in hooks.into_iter().zip(approvals) {
            let root = match &self.hooks.runner {
                Some(runner) => runner.root(&active.hook),
                None => node.planner().sandbox.base().into(),
            };
            let reply = match &approval {
                Approval::Missing => HookReply::failed(UNTRUSTED),
                Approval::Refused(why) => HookReply::failed(why),
                Approval::Standing | Approval::ForThisRun => {
                    let request = HookRequest {
                        hook: active.hook.clone(),
                        input: self.hook_input(
                            active.event,
                            &root,
                            transcript.as_deref(),
                            fields(&root),
                        ),
                        timeout: timeout_of(&active, deadline),
                        transcript: transcript.clone(),
                    };
                    self.run_hook(request, active.event, deadline).await
                }
            };
            let outcome = Outcome {
                active,
                reply,
                root,
                approval,
            };
            self.pass_on(&outcome, deadline);
            outcomes.push(outcome);
        }
        outcomes
    }

    /// Finds out which of `hooks` may run. If any may, it writes the agent's transcript for them.
    async fn prepare_hooks(
        &self,
        hooks: &[Arc<ActiveHook>],
    ) -> (Vec<Approval>, Option<Utf8PathBuf>) {
        let session = self.node.session().clone();
        let transcript = self.hooks.transcript.clone();
        let hooks = hooks.to_vec();
        blocking(move || {
            let has_project_hooks = hooks.iter().any(|active| !active.hook.is_users());
            let supply = session.hooks.as_ref().filter(|_| has_project_hooks);
            let trusted = supply.map(|supply| supply.trusted()).unwrap_or_default();
            let approvals: Vec<_> = hooks
                .iter()
                .map(|active| approval_of(&active.hook, &trusted, &session))
                .collect();

            let may_run =
                |approval: &Approval| matches!(approval, Approval::Standing | Approval::ForThisRun);
            let folder = session
                .answers_folder
                .as_ref()
                .filter(|_| approvals.iter().any(may_run));
            let project = session.planner.sandbox.base();
            let path = folder.and_then(|folder| transcript.lock().write(folder, project).ok());
            (approvals, path)
        })
        .await
    }

    fn hook_input(
        &self,
        event: HookEvent,
        root: &Utf8Path,
        transcript: Option<&Utf8Path>,
        fields: Value,
    ) -> Value {
        let node = &self.node;
        let transcript = transcript.map_or("/dev/null", Utf8Path::as_str);
        let mut input = json!({
            "session_id": node.id().root(),
            "transcript_path": transcript,
            "cwd": root,
            "permission_mode": "default",
            "hook_event_name": event,
        });
        if !self.hooks.is_main {
            input["agent_id"] = json!(node.id());
            input["agent_type"] = json!(node.name);
        }
        if event == HookEvent::SubagentStop {
            input["agent_transcript_path"] = json!(transcript);
        }
        if let (Some(input), Value::Object(fields)) = (input.as_object_mut(), fields) {
            input.extend(fields);
        }
        input
    }

    async fn run_hook(
        &self,
        request: HookRequest,
        event: HookEvent,
        deadline: Deadline,
    ) -> HookReply {
        let node = &self.node;
        let Some(runner) = &self.hooks.runner else {
            return HookReply::failed("this session has no tool for commands");
        };
        let context = self.hook_context(deadline);
        let (blocks_on_failure, only_informs) =
            (request.hook.blocks_on_failure, request.hook.only_informs);

        let _wait = node.begin_wait(WaitCause::Hook, None);
        let _slot = tokio::select! {
            biased;
            () = std::future::ready(()), if deadline == Deadline::Soon => None,
            () = context.cancel.cancelled() => return HookReply::failed("its agent was stopped"),
            slot = node.session().command_slots.acquire() => slot.ok(),
        };
        let script = request.hook.action.to_string();
        let secrets = run::SecretSearch {
            node,
            mirror: self.mirror.as_ref(),
        };
        secrets.before_command(&script).await;
        let output = runner.run(request, &context).await;
        if let Ok(output) = &output {
            secrets
                .after_text(
                    format!("{script}\n{}\n{}", output.stdout, output.stderr),
                    None,
                )
                .await;
        }
        run::pass_on_warnings(node, &context);

        let mut reply = match output {
            Ok(output) => HookReply::of(event, &output),
            Err(error) => HookReply::failed(error.to_string()),
        };
        if only_informs {
            reply.keep_only_information();
        } else if blocks_on_failure && let Some(failure) = &reply.failure {
            reply.decision = HookDecision::Block(format!("the hook failed: {failure}"));
        }
        reply
    }

    /// A hook runs what the agent wrote, so it may read and write no more than the agent.
    fn hook_context(&self, deadline: Deadline) -> ToolContext {
        let node = &self.node;
        let mut context = self.context.clone();
        context.cancel = match deadline {
            Deadline::WithAgent => node.placement.cancel.child(),
            Deadline::WithRun => node.supervisor().cancel.child(),
            Deadline::Soon => Cancel::new(),
        };
        let is_outside_its_copy = self.toolkit.is_isolated && self.mirror.is_none();
        if self.restrictions.is_read_only() || is_outside_its_copy {
            context.write_paths = Some(Vec::new());
        }
        let mut judge = node.judge(&self.restrictions);
        if let Some(mirror) = &self.mirror {
            judge = Arc::new(judge.in_copy(mirror));
        }
        if !judge.rules.is_empty() {
            context.access_filter = Some(Arc::new(CallFilter::new(judge, None)));
        }
        context
    }

    /// Acts on the parts of a reply that mean the same for every event.
    fn pass_on(&self, outcome: &Outcome, deadline: Deadline) {
        let node = &self.node;
        let reply = &outcome.reply;
        let was_stopped = deadline == Deadline::WithAgent && node.placement.cancel.is_cancelled();
        if outcome.needs_trust() {
            node.warn(
                "the project's hooks aren't run until you trust them with `depute trust`, or pass --yes. Until then, the calls \
                 that they guard need a person",
            );
        } else if let Some(failure) = reply.failure.as_ref().filter(|_| !was_stopped) {
            node.warn(&format!("{} did not work: {failure}", outcome.name()));
        }
        if let Some(message) = &reply.message {
            node.warn(&format!("a hook says: {message}"));
        }
        if let Some(reason) = &reply.stop_reason {
            self.hooks.request_stop(reason.clone());
        }
    }
}

fn remove_repeats(hooks: &mut Vec<Arc<ActiveHook>>) {
    for hook in std::mem::take(hooks) {
        if !hooks.iter().any(|earlier| earlier.repeats(&hook)) {
            hooks.push(hook);
        }
    }
}

fn approval_of(hook: &Hook, trusted: &[Hook], session: &SessionState) -> Approval {
    let planner = &session.planner;
    if let HookAction::Unsupported(why) = &hook.action {
        return Approval::Refused(why.clone());
    }
    if hook.is_users() || trusted.contains(hook) {
        return Approval::Standing;
    }
    if !planner.current_guards().auto_approve {
        return Approval::Missing;
    }
    // `--yes` approves it like any other command, and so not past a denial of the user's.
    let Some(spec) = session.command_spec() else {
        return Approval::ForThisRun;
    };
    let judge = planner
        .rulebook
        .judge(&planner.with_users_restrictions(Restrictions::default()));
    let ruling = judge.by_rules(spec, &[Subject::Command(hook.action.to_string())], None);
    match ruling.verdict {
        Verdict::Deny => Approval::Refused(ruling.reason),
        _ => Approval::ForThisRun,
    }
}

fn timeout_of(active: &ActiveHook, deadline: Deadline) -> Duration {
    let default = match active.event {
        HookEvent::UserPromptSubmit => PROMPT_TIMEOUT,
        _ => DEFAULT_TIMEOUT,
    };
    let timeout = active.hook.timeout.unwrap_or(default);
    match deadline {
        Deadline::Soon => timeout.min(LAST_MOMENT),
        _ => timeout,
    }
}
