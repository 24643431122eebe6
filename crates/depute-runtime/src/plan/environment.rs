//! What an agent's prompt says of its surroundings.

use std::time::SystemTime;

use camino::Utf8Path;
use depute_text::one_line;

/// The date, the system and the git branch, in words. All the children of a run get the same one, since providers cache
/// the prefix that it is part of.
pub(crate) struct Environment(pub(super) String);

impl Environment {
    /// The environment of `project` now. It blocks.
    pub(crate) fn of(project: &Utf8Path) -> Self {
        // Formatting fails for a clock that is set before 1970.
        let now = SystemTime::now().max(SystemTime::UNIX_EPOCH);
        let timestamp = humantime::format_rfc3339_seconds(now).to_string();
        let date = timestamp.split('T').next().unwrap_or_default();
        let mut text = format!("Date: {date} (UTC). System: {}.", std::env::consts::OS);
        if let Some(branch) = depute_git::branch(project) {
            text.push_str(&format!(" Git branch: {}.", one_line(&branch, 100)));
        }
        Self(text)
    }
}
