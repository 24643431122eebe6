use std::time::SystemTime;

use camino::Utf8Path;
use depute_text::one_line;

/// The date, the system and the branch, in words. All the children of a run get one, since providers cache the
/// prefix that it is part of.
pub(crate) struct Moment(pub(super) String);

impl Moment {
    pub(crate) fn now(project: &Utf8Path) -> Self {
        let time = humantime::format_rfc3339_seconds(SystemTime::now().max(SystemTime::UNIX_EPOCH))
            .to_string();
        let (date, system) = (
            time.split('T').next().unwrap_or_default(),
            std::env::consts::OS,
        );
        let branch = depute_git::branch(project)
            .map(|name| format!(" Git branch: {}.", one_line(&name, 100)));
        Self(format!(
            "Date: {date} (UTC). System: {system}.{}",
            branch.unwrap_or_default()
        ))
    }
}
