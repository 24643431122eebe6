//! What `/undo`, `/cost` and the other commands do.

use depute_journal::{FileDiff, Journal, JournalError, Undo};
use depute_sandbox::Sandbox;
use depute_text::{dollars, one_line, quantity};
use depute_types::{Report, RunId, Usage};

use super::{
    Conversation, ConversationError, Response,
    input::{COMMANDS, Command},
};

const MAX_DIFF_BYTES: u64 = 64 << 20;

impl Conversation {
    pub(super) fn obey(
        &mut self,
        command: Command,
        argument: &str,
    ) -> Result<Response, ConversationError> {
        let journal = self.journal();
        Ok(Response::Text(match (command, self.id().cloned()) {
            (Command::Agents, _) => self.agents(),
            (Command::Model, _) if argument.is_empty() => {
                format!("The model is {}.", self.model()?)
            }
            (Command::Model, _) => {
                let model = self.chat.switch(argument)?;
                self.opening.model = Some(model.to_string());
                format!("The model is now {model}.")
            }
            (Command::Cost, _) => cost(self.report()?.as_ref()),
            (Command::Help, _) => help(),
            (Command::Quit, _) => return Ok(Response::End),
            (Command::New, earlier) => {
                self.chat = self.opening.chat(&self.project)?;
                let way_back = earlier
                    .map(|id| format!(" `depute chat --resume {id}` goes on with the last."));
                format!(
                    "This is a new conversation.{}",
                    way_back.unwrap_or_default()
                )
            }
            (Command::Diff | Command::Undo | Command::Compact, None) => {
                "Nothing has happened yet.".into()
            }
            (Command::Compact, _) => return Ok(Response::Turn(self.chat.compact()?.into())),
            (Command::Diff, Some(id)) => match self.diffs(&journal, &id)? {
                diffs if diffs.is_empty() => "No file has changed.".into(),
                diffs => return Ok(Response::Diffs(diffs)),
            },
            (Command::Undo, Some(id)) => self.undo(&journal, &id, !argument.is_empty())?,
        }))
    }

    /// From before the conversation to now, since there may have been an undo.
    fn diffs(&self, journal: &Journal, id: &RunId) -> Result<Vec<FileDiff>, JournalError> {
        let (files, mut diffs) = (Sandbox::new(self.project.root())?, Vec::new());
        for edit in journal.read(id.as_str())?.edits() {
            let mut edit = edit?;
            let now = files
                .entry(&edit.path)
                .and_then(|entry| entry.content(MAX_DIFF_BYTES));
            edit.new = now.map_or(edit.new, |content| content.map(Into::into));
            diffs.extend((edit.old != edit.new).then(|| FileDiff::from(&edit)));
        }
        Ok(self.project.masked(diffs))
    }

    fn agents(&self) -> String {
        let line = |entry: &depute_registry::AgentFile| {
            let description = entry
                .definition
                .as_ref()
                .and_then(|agent| agent.description.as_deref());
            format!(
                "@{}  {}",
                entry.name,
                one_line(description.unwrap_or_default(), 80)
            )
        };
        Vec::from_iter(self.project.registry().agents().active().map(line)).join("\n")
    }

    /// The agent hears of it as it would after any resume.
    fn undo(
        &mut self,
        journal: &Journal,
        id: &RunId,
        all: bool,
    ) -> Result<String, ConversationError> {
        let mut how = Undo::default();
        (how.last_turn, how.all) = (true, all);
        self.chat.set_recorder(None);
        let undone = journal.undo_with(id.as_str(), how);
        // What was reverted must be told in any case. The next input tries again, and says why it can't.
        let _ = self.take_record_back();
        let undone = undone?;
        let mut lines = Vec::from_iter(
            undone
                .reverted
                .iter()
                .map(|path| format!("Reverted {path}")),
        );
        lines.extend(
            undone
                .folders
                .iter()
                .map(|path| format!("Reverted the folder {path}")),
        );
        lines.extend(
            undone
                .recovered
                .iter()
                .map(|what| format!("Brought back {what}")),
        );
        lines.extend(
            undone
                .left
                .iter()
                .map(|it| format!("Not reverted: {}: {}", it.path, it.reason)),
        );
        lines.extend(
            undone
                .by_commands
                .iter()
                .map(|path| format!("A command's change to {path} stays; /undo --all reverts it")),
        );
        lines.extend(undone.history);
        lines.extend(
            undone
                .uncovered
                .iter()
                .map(|path| format!("Any change in {path} stays; it has too many files")),
        );
        Ok(if lines.is_empty() {
            "The last turn has no edit to revert.".into()
        } else {
            lines.join("\n")
        })
    }
}

fn cost(report: Option<&Report>) -> String {
    let Some(report) = report else {
        return "Nothing has been spent.".into();
    };
    let line = |title: &str, usage: Usage| {
        let cost = usage
            .cost_usd
            .map_or("an unknown cost".into(), |cost| dollars(Some(cost)));
        let [input, cached, output] = [
            usage.input_tokens,
            usage.cache_read_tokens,
            usage.output_tokens,
        ]
        .map(quantity);
        format!("{title}: {cost}, for {input} tokens in ({cached} cached) and {output} out")
    };
    let children = report.children.iter().map(|child| child.usage).sum();
    let of_children = (!report.children.is_empty())
        .then(|| format!("\n{}", line("Of that, sub-agents", children)));
    line("In all", report.usage) + &of_children.unwrap_or_default()
}

fn help() -> String {
    let commands = COMMANDS
        .iter()
        .map(|(_, name, arguments, what)| (format!("/{name} {arguments}"), *what));
    let others = [
        ("@AGENT TASK", "spawn that agent"),
        ("/SKILL TASK", "use that skill"),
    ]
    .map(|(how, what)| (how.into(), what));
    Vec::from_iter(
        others
            .into_iter()
            .chain(commands)
            .map(|(how, what): (String, _)| format!("{how:15} {what}")),
    )
    .join("\n")
}
