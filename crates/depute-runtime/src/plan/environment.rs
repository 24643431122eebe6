//! What an agent's prompt says of its surroundings.

use std::time::SystemTime;

use camino::Utf8Path;
use depute_registry::Folders;
use depute_text::one_line;

/// The date, the system, the git branch and where the user started, in words. All the children of a run get the same one,
/// since providers cache the prefix that it is part of.
pub(crate) struct Environment(pub(super) String);

impl Environment {
    /// The environment of `project` now. It blocks.
    pub(crate) fn of(project: &Utf8Path, folders: &Folders) -> Self {
        // Formatting fails for a clock that is set before 1970.
        let now = SystemTime::now().max(SystemTime::UNIX_EPOCH);
        let timestamp = humantime::format_rfc3339_seconds(now).to_string();
        let date = timestamp.split('T').next().unwrap_or_default();
        let mut text = format!("Date: {date} (UTC). System: {}.", std::env::consts::OS);
        if let Some(branch) = depute_git::branch(project) {
            text.push_str(&format!(" Git branch: {}.", one_line(&branch, 100)));
        }
        if let Some(start) = folders.way_to_start().pop() {
            let start = one_line(start.as_str(), 300);
            text.push_str(&format!(
                "\nThe user started in `{start}`, so \"here\" means that folder. Paths and commands still start at the root."
            ));
        }
        Self(text)
    }
}
