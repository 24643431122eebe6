//! The agent loop.

use depute_types::{CallState, Message, Reply, Status, Stop, ToolCall, ToolError, ToolResult};

use super::{
    assignment::{Services, Spawner},
    children::Children,
    client::{ModelClient, Overflow, Text},
    conversation::Conversation,
    dispatcher::Dispatcher,
    isolated::Isolated,
    search::Searches,
    summary,
};
use crate::{
    ending::Ending,
    planning::Role,
    prompts,
    tree::{Entry, Node},
};

const MAX_OVERFLOWS_IN_A_ROW: u32 = 3;

pub(super) struct Agent<'a> {
    pub(super) node: &'a Node,
    pub(super) conversation: Conversation,
    pub(super) client: ModelClient,
    pub(super) dispatcher: Dispatcher,
    pub(super) role: Role<Children>,
    pub(super) max_turns: Option<u32>,
    pub(super) isolated: Option<Box<Isolated>>,
}

impl Agent<'_> {
    /// Takes turns until there is an answer.
    pub(super) async fn converse(&mut self) -> Result<(), Ending> {
        while self
            .max_turns
            .is_none_or(|limit| self.conversation.turns() < limit)
        {
            self.hear();
            let reply = self.ask().await?;
            if let Some(objection) = self.conversation.objection(&reply)? {
                self.tell(objection);
                continue;
            }
            let calls = self.accept(reply);
            if !calls.is_empty() {
                self.act(&calls, vec![CallState::Pending; calls.len()])
                    .await?;
            } else if self.answer_stands()? {
                return Ok(());
            }
        }
        Err(self.last_turn().await?)
    }

    /// Tells it what the person has said while it worked.
    fn hear(&mut self) {
        let said = self
            .node
            .talk()
            .map(|talk| std::mem::take(&mut *talk.inbox.lock()));
        said.into_iter().flatten().for_each(|text| self.tell(text));
    }

    /// Gets a reply, after a summary if the history outgrows the window.
    async fn ask(&mut self) -> Result<Reply, Ending> {
        let Self {
            node,
            conversation,
            client,
            role,
            ..
        } = self;
        let mut overflows = 0;
        client.learn_window(node).await?;
        loop {
            if overflows > 0 || summary::is_due(conversation, client.spec.context_window) {
                summary::summarise(node, conversation, client, prompts::GO_ON).await?;
            }
            let mut request = conversation.request();
            request.by_person = role.main().is_some() && conversation.ends_in_prompt();
            match client
                .reply(node, request, conversation.tokens(), Text::Shown)
                .await?
            {
                Ok(reply) => {
                    conversation.count(&reply);
                    return Ok(reply);
                }
                Err(Overflow(error))
                    if overflows == MAX_OVERFLOWS_IN_A_ROW
                        || (overflows == 0 && conversation.messages().len() == 1) =>
                {
                    return Err(Ending::failed(error));
                }
                Err(Overflow(_)) => {
                    // The window is smaller than we took it to be.
                    let too_many = u32::try_from(conversation.tokens()).unwrap_or(u32::MAX);
                    client.set_window(client.spec.context_window.min(too_many) / 8 * 7);
                    overflows += 1;
                }
            }
        }
    }

    /// Runs the last reply's calls, of which `states` says how far each got before.
    pub(super) async fn act(
        &mut self,
        calls: &[ToolCall],
        states: Vec<CallState>,
    ) -> Result<(), Ending> {
        self.dispatcher
            .fit(self.client.spec.context_window, self.client.spec.images);
        if let Role::Main(children) = &mut self.role {
            children.begin_turn(calls);
        }
        let spawner = self.role.main().map(|children| children as &dyn Spawner);
        let searches = Searches::new(self.client.spec.model.clone(), self.client.usage.clone());
        let results = self
            .dispatcher
            .run(
                self.node,
                calls,
                states,
                Services {
                    spawner,
                    searcher: &searches,
                },
            )
            .await?;
        if let Some(nudge) = self.conversation.add_results(calls, results)? {
            self.tell(nudge);
        }
        if let Role::Main(children) = &mut self.role
            && let Some(news) = children.news(self.node).await?
        {
            self.tell(news);
        }
        Ok(())
    }

    /// If not, the model has been told what was wrong.
    pub(super) fn answer_stands(&mut self) -> Result<bool, Ending> {
        Ok(self
            .conversation
            .correction()?
            .map(|correction| self.tell(correction))
            .is_none())
    }

    /// One more turn, to report. The tools stay on offer to keep the cache, but no call runs.
    async fn last_turn(&mut self) -> Result<Ending, Ending> {
        self.tell(prompts::LAST_TURN);
        let reply = self.ask().await?;
        let counts =
            reply.stop == Stop::Finished && matches!(self.conversation.objection(&reply), Ok(None));
        let calls = if counts {
            self.accept(reply)
        } else {
            Vec::new()
        };
        Ok(self.out_of_turns(&calls, vec![CallState::Pending; calls.len()]))
    }

    pub(super) fn out_of_turns(&self, calls: &[ToolCall], mut states: Vec<CallState>) -> Ending {
        self.turn_down(calls, &mut states, |_| Some(prompts::NO_TURN_LEFT));
        let turns = self.max_turns.unwrap_or_default();
        Ending::new(
            Status::TurnLimit,
            match turns {
                1 => {
                    "it used its only turn; --max-turns and the agent's `max_turns` set that".into()
                }
                _ => format!(
                    "it used all of its {turns} turns; --max-turns and the agent's `max_turns` set that"
                ),
            },
        )
    }

    /// Answers the pending calls for which there is a reason, without running them.
    pub(super) fn turn_down(
        &self,
        calls: &[ToolCall],
        states: &mut [CallState],
        why: impl Fn(&ToolCall) -> Option<&str>,
    ) {
        for (index, (call, state)) in calls.iter().zip(states).enumerate() {
            if let Some(reason) = why(call).filter(|_| *state == CallState::Pending) {
                let result = ToolResult::new(call, Err(ToolError::new(reason)));
                self.node.note(|| Entry::Called(index, result.clone()));
                *state = CallState::Done(result);
            }
        }
    }

    pub(super) fn tell(&mut self, text: impl Into<String>) {
        self.add(Message::User(text.into()));
    }

    /// Gives its calls.
    fn accept(&mut self, reply: Reply) -> Vec<ToolCall> {
        let calls = reply.message.calls.clone();
        self.add(Message::Assistant(reply.message));
        calls
    }

    fn add(&mut self, message: Message) {
        let message = self.conversation.push(message);
        self.node.note(|| Entry::Said(message));
    }
}
