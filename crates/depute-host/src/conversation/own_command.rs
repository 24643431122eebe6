//! A command that a person types after `!`.

use depute_types::Cancel;

use crate::RunHandle;

const MAX_TAIL_BYTES: usize = 64 << 10;

/// A command of the user's own. Nothing happens until it is [run](Self::run).
#[must_use]
pub struct OwnCommand {
    pub(super) script: String,
    pub(super) handle: RunHandle,
}

impl OwnCommand {
    /// [Runs](Self::run) it for a front end that has no scrollback. `show` gets the end of the output whenever that has
    /// grown. It returns the last such text, with how the command failed.
    pub async fn run_for_tail(self, cancel: &Cancel, mut show: impl FnMut(&str)) -> String {
        let mut tail = String::new();
        let add = |lines: &str| {
            tail.push_str(lines);
            let excess = tail.len().saturating_sub(MAX_TAIL_BYTES);
            tail.drain(..tail.ceil_char_boundary(excess));
            show(&tail);
        };
        if let Some(failure) = self.run(cancel, add).await {
            tail.push_str(&format!("\n[{failure}]"));
        }
        tail
    }

    /// Runs it where the user started, without confinement and without a question, until it ends or `cancel` fires. `show` gets its
    /// output as that comes. The agent reads that output with the next prompt, with its secrets masked.
    ///
    /// It returns how the command failed, if it did.
    pub async fn run(self, cancel: &Cancel, show: impl FnMut(&str)) -> Option<String> {
        let project = self.handle.project();
        let variables = project.host().environment().variables.clone();
        // The command may move or remove a file of secrets that it prints.
        let secrets = project.secrets().clone();
        depute_runtime::blocking(move || secrets.search_project()).await;

        let folder = project.start_folder();
        let running = depute_tools::run_own_command(&self.script, &folder, variables, cancel, show);
        let (mut output, failure) = running.await;
        if let Some(failure) = &failure {
            output.push_str(&format!("\n[{failure}]"));
        }
        let Self { script, handle } = self;
        depute_runtime::blocking(move || handle.share_command(&script, &output)).await;
        failure
    }
}
