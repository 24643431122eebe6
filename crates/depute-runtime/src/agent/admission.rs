//! Takes what a person says to the model. Hooks may block it, and a prompt such as `/fix-issue 12` gets its skill.
//!
//! This happens as late as possible, once the prompt is recorded and its agent runs. So it is the same on every way in,
//! and a skill's embedded commands are approved and recorded like any other.

use depute_definition::Part;
use depute_types::EventKind;

use super::turns::Agent;
use crate::{
    assignment::Assignment,
    plan::{Invocation, split_invocation},
    prompts,
    run_error::RunError,
    supervisor::{OwnedStep, Work},
    threads::blocking,
    workflow,
};

/// Where a person's words stand in an agent's history.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    /// They are its first message.
    Task,
    /// They are to become its next.
    Next,
}

/// Whether a prompt that names a skill starts it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Skills {
    Start,
    /// The prompt is from before a stop, and a later one has replaced it. Or it only tells of a child.
    Ignore,
}

/// What has become of a person's words.
pub(super) enum Admitted {
    /// The model is to answer them.
    Told,
    /// A hook has blocked them, for this reason.
    Blocked(String),
    /// This sub-agent or workflow is to do what they ask.
    Forked(Work),
}

impl Agent {
    /// Gives the model what the person has `typed`, or what takes its place.
    pub(super) async fn admit(
        &mut self,
        typed: String,
        place: Place,
        skills: Skills,
    ) -> Result<Admitted, RunError> {
        if let Some(reason) = self.screen_prompt(&typed).await? {
            self.tell_in_place_of(typed, prompts::BLOCKED.into(), place);
            return Ok(Admitted::Blocked(reason));
        }
        let invocation = match skills {
            Skills::Start => self.find_invocation(&typed).await,
            Skills::Ignore => Ok(None),
        };
        let (skill, parts) = match invocation {
            Ok(Some(Invocation::Skill { skill, parts })) => (skill, parts),
            Ok(Some(Invocation::Workflow(script))) => {
                self.tell_in_place_of(typed.clone(), typed, place);
                let inherited = self.dispatcher.restrictions.inherited();
                let work = workflow::start(self.node.session(), script, &inherited, self.launch);
                return Ok(Admitted::Forked(work.map_err(RunError::failed)?));
            }
            Ok(None) | Err(_) => {
                if place == Place::Next {
                    self.push_prompt(typed.clone());
                }
                invocation?;
                // Outside a chat, a prompt often holds a diff or a log, whose `@` attaches nothing.
                if self.node.chat().is_some() && skills == Skills::Start {
                    self.attach_files(&typed).await?;
                }
                return Ok(Admitted::Told);
            }
        };

        let Some(agent) = skill.fork().map(String::from) else {
            self.dispatcher.take_on_hooks(skill.hooks());
            // What a command prints attaches nothing.
            let mut written = typed.clone();
            for part in &parts {
                if let Part::Text(text) = part {
                    written.push_str(&format!("\n{text}"));
                }
            }
            let text = typed.clone() + &prompts::skill(&skill, &self.run_embedded(parts).await?);
            self.tell_in_place_of(typed, text, place);
            self.attach_files(&written).await?;
            return Ok(Admitted::Told);
        };
        let task = typed.clone() + &prompts::skill(&skill, &self.run_embedded(parts).await?);
        self.tell_in_place_of(typed.clone(), typed, place);
        let session = self.node.session().clone();
        let restrictions = self.dispatcher.restrictions.clone();
        let launch = self.launch;
        let planning = blocking(move || {
            let plan = session.planner.plan_fork(&skill, &agent, &restrictions)?;
            launch(&session, Assignment::fresh(plan, task)?)
        });
        let child = self.node.clock.unless_stopped(planning).await?;
        Ok(Admitted::Forked(child.map_err(RunError::failed)?))
    }

    async fn attach_files(&mut self, text: &str) -> Result<(), RunError> {
        for message in Box::pin(self.dispatcher.read_attachments(text)).await? {
            self.push_user_message(message);
        }
        Ok(())
    }

    /// Gives the model the output of the commands that a person has run in a chat since its last turn.
    pub(super) fn read_shared_commands(&mut self) {
        let shared = self
            .node
            .chat()
            .map(|chat| std::mem::take(&mut *chat.shared_commands.lock()));
        for message in shared.into_iter().flatten() {
            self.push_user_message(message);
        }
    }

    /// Gives the model a message that came while the agent worked.
    pub(super) async fn read_message(&mut self, text: String) -> Result<(), RunError> {
        self.node.emit(|| EventKind::Message { text: text.clone() });
        // A child's messages may be its parent's.
        if !self.prompts_are_from_person || !self.node.is_root() {
            self.push_prompt(text);
            return Ok(());
        }
        match self.admit(text.clone(), Place::Next, Skills::Start).await {
            Ok(Admitted::Told) => {}
            Ok(Admitted::Blocked(reason)) => self.node.warn(&reason),
            Ok(Admitted::Forked(child)) => self.start_for_person(&text, child),
            // A skill that can't be used must not end the work that is under way.
            Err(error) => {
                self.node.clock.ensure_not_stopped()?;
                self.node.warn(&error.reason);
            }
        }
        Ok(())
    }

    /// Starts the children that a person has asked for during a chat's turn.
    pub(super) async fn start_requested_children(&mut self) -> Result<(), RunError> {
        let node = self.node.clone();
        let Some(chat) = node.chat() else {
            return Ok(());
        };
        node.mailbox.answer_ring();
        let requested = std::mem::take(&mut *chat.requested_children.lock());
        for (words, child) in requested {
            match self.screen_prompt(&words).await? {
                Some(reason) => node.warn(&reason),
                None => self.start_for_person(&words, child),
            }
        }
        Ok(())
    }

    /// Starts a child in the background, and tells the agent in which `words` a person asked for it.
    fn start_for_person(&mut self, words: &str, child: Work) {
        let id = self.node.children.next_id(self.node.id());
        self.node.start_in_background(child, id.clone(), None);
        self.push_prompt(prompts::requested(words, &id));
    }

    async fn find_invocation(&self, typed: &str) -> Result<Option<Invocation>, RunError> {
        if split_invocation(typed).is_none() {
            return Ok(None);
        }
        let session = self.node.session().clone();
        let restrictions = self.dispatcher.restrictions.clone();
        let (typed, is_main) = (typed.to_owned(), self.is_main);
        let finding = blocking(move || session.planner.invocation(&typed, &restrictions, is_main));
        self.node
            .clock
            .unless_stopped(finding)
            .await?
            .map_err(RunError::failed)
    }

    /// The body of a skill, with the output of each embedded command in its place.
    async fn run_embedded(&self, parts: Vec<Part>) -> Result<String, RunError> {
        let mut body = String::new();
        for part in parts {
            body.push_str(&match part {
                Part::Text(text) => text,
                Part::Command(command) => self.dispatcher.run_embedded(&command).await?,
            });
        }
        Ok(body)
    }

    /// Runs the commands of the skills in the system prompt. Their output comes as a message, so that the prompt stays the
    /// same for all agents with those skills.
    pub(super) async fn run_skill_commands(
        &mut self,
        commands: Vec<String>,
    ) -> Result<(), RunError> {
        let mut outputs = Vec::new();
        for command in commands {
            let output = self.dispatcher.run_embedded(&command).await?;
            outputs.push((command, output));
        }
        if !outputs.is_empty() {
            let message = prompts::skill_outputs(&outputs);
            self.later_instructions.skill_outputs = Some(message.clone());
            self.push_user_message(message);
        }
        Ok(())
    }

    fn tell_in_place_of(&mut self, typed: String, text: String, place: Place) {
        match place {
            Place::Task => {
                self.history.rephrase_task(&text);
                self.node.record(|| OwnedStep::TaskRephrased(text));
            }
            Place::Next => {
                self.history.push_rephrased(&typed, &text);
                self.node.record(|| OwnedStep::Rephrased { typed, text });
            }
        }
    }
}
