//! Rebuilds a long history from its parts. A summary stands in only for the agent's own work. What the person has said,
//! and the instructions in force, come back word for word.

use std::sync::Arc;

use depute_types::{Message, Prompt, PromptState, ToolResult, WaitCause};

use super::{excerpt, summary, turns::Agent};
use crate::{overflow, prompts, run_error::RunError, supervisor::OwnedStep};

/// How many bytes each part of the new history may take. A token has about four.
struct Room {
    /// An eighth of the window, for the prompts, and as much for the instructions.
    word_for_word: usize,
    /// Three sixteenths of the window, for the summary, and as much for the latest step.
    work: usize,
}

impl Room {
    fn in_window(tokens: u32) -> Self {
        Self {
            word_for_word: tokens as usize / 2,
            work: tokens as usize * 3 / 4,
        }
    }
}

/// What must survive word for word.
#[derive(Clone, Default)]
struct Parts {
    prompts: Vec<Prompt>,
    instructions: Vec<String>,
}

impl Parts {
    /// Splits these into the parts that stay in the history, and the older ones that are past `max_bytes`. The task at hand
    /// stays however long it is, and so do the last `unread` prompts.
    fn split(&self, max_bytes: usize, unread: usize) -> (Self, Self) {
        let (mut staying, mut moving) = (Self::default(), Self::default());

        let task = self
            .prompts
            .iter()
            .position(|prompt| prompt.state == PromptState::Open);
        let must_stay = |index: usize| Some(index) == task || index + unread >= self.prompts.len();
        let lengths = self.prompts.iter().enumerate().map(|(index, prompt)| {
            if must_stay(index) {
                0
            } else {
                prompt.text.len() + prompts::HEADING_BYTES
            }
        });
        let first_staying = start_of_those_that_fit(lengths.collect(), max_bytes);
        for (index, prompt) in self.prompts.iter().enumerate() {
            let stays = index >= first_staying || must_stay(index);
            let parts = if stays { &mut staying } else { &mut moving };
            parts.prompts.push(prompt.clone());
        }

        let lengths = self.instructions.iter().map(String::len);
        let first_staying = start_of_those_that_fit(lengths.collect(), max_bytes);
        moving.instructions = self.instructions[..first_staying].to_vec();
        staying.instructions = self.instructions[first_staying..].to_vec();
        (staying, moving)
    }

    fn is_empty(&self) -> bool {
        self.prompts.is_empty() && self.instructions.is_empty()
    }

    fn text(&self) -> String {
        prompts::word_for_word(&self.prompts, &self.instructions)
    }
}

/// The position from which the last of these `lengths` fit in `max_bytes`.
fn start_of_those_that_fit(lengths: Vec<usize>, max_bytes: usize) -> usize {
    let mut total = 0;
    let last_too_many = lengths.iter().rposition(|length| {
        total += length;
        total > max_bytes
    });
    last_too_many.map_or(0, |position| position + 1)
}

/// The message, without any result that only refers to one which the summary replaces.
fn without_references(message: &Arc<Message>) -> Arc<Message> {
    let Message::Results(results) = &**message else {
        return message.clone();
    };
    let mut results = results.clone();
    for result in &mut results {
        if let Some(notes) = result.text.strip_prefix(ToolResult::UNCHANGED) {
            result.text = format!("{}{notes}", prompts::TEXT_IS_GONE);
        }
    }
    Arc::new(Message::Results(results))
}

impl Agent {
    /// Replaces the history with one message that ends with `instruction`. It returns the summary in that message.
    pub(super) async fn rebuild_history(&mut self, instruction: &str) -> Result<String, RunError> {
        let node = self.node.clone();
        let _wait = node.begin_wait(WaitCause::Summarising, None);

        let latest_step = excerpt::lines(&self.latest_step());
        let step_bytes: usize = latest_step.iter().map(String::len).sum();
        let is_step_kept = step_bytes <= Room::in_window(self.client.window()).work;
        let summary =
            summary::request(&node, &self.history, &mut self.client, is_step_kept).await?;

        // That request may have shown the window to be smaller.
        let room = Room::in_window(self.client.window());
        let text = prompts::summarised(
            &self.word_for_word(room.word_for_word).await?,
            &excerpt::without_middle(&summary, room.work),
            &excerpt::join_within(&latest_step, room.work),
            instruction,
        );
        node.record(|| OwnedStep::Summarised(text.clone()));
        self.history.replace_with(text);
        Ok(summary)
    }

    /// The last reply and what has followed it, less the prompts, which have a place of their own.
    fn latest_step(&self) -> Vec<Arc<Message>> {
        let step = &self.history.messages()[self.history.latest_step_start()..];
        let without_prompts = step.iter().filter(|message| !self.is_prompt(message));
        without_prompts.map(without_references).collect()
    }

    fn is_prompt(&self, message: &Message) -> bool {
        let mut prompts = self.history.prompts().iter();
        matches!(message, Message::User(text) if prompts.any(|prompt| prompt.text == *text))
    }

    /// How many prompts have come since the model's last reply.
    fn unread_prompt_count(&self) -> usize {
        let messages = self.history.messages().iter().rev();
        let unread = messages.take_while(|message| !matches!(***message, Message::Assistant(_)));
        unread.filter(|message| self.is_prompt(message)).count()
    }

    /// The prompts and the instructions. Those that are past `max_bytes` go to a file, which the text names.
    async fn word_for_word(&self, max_bytes: usize) -> Result<String, RunError> {
        let mut all = Parts {
            prompts: self.history.prompts().to_vec(),
            instructions: self.dispatcher.instructions_given().await?,
        };
        all.instructions
            .extend(self.later_instructions.sections().cloned());

        let (staying, moving) = all.split(max_bytes, self.unread_prompt_count());
        if moving.is_empty() || !self.dispatcher.can_read_files() {
            return Ok(all.text());
        }
        let folder = self.node.supervisor().answers_folder();
        Ok(
            match overflow::save(folder, self.node.id(), "txt", moving.text()).await {
                Ok(path) => staying.text() + &prompts::moved_to_file(&path),
                // A history that is too long is better than one that has lost an order.
                Err(_) => all.text(),
            },
        )
    }
}
