//! The instructions that reached an agent as messages, after its system prompt was written.

#[derive(Default)]
pub(super) struct LaterInstructions {
    /// All that differs between the files of instructions and the system prompt.
    pub(super) changes: Option<String>,
    /// What the commands in the system prompt's skills gave.
    pub(super) skill_outputs: Option<String>,
}

impl LaterInstructions {
    pub(super) fn sections(&self) -> impl Iterator<Item = &String> {
        self.skill_outputs.iter().chain(&self.changes)
    }
}
