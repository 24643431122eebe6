//! The denials in Claude Code's settings.

use camino::Utf8Path;
use depute_types::{CallPattern, Permission, Verdict};
use serde::Deserialize;

use crate::{SettingsError, file};

#[derive(Default, Deserialize)]
struct File {
    permissions: Option<Permissions>,
}

/// Nothing else is read, since a project can ship the file.
#[derive(Deserialize)]
struct Permissions {
    deny: Option<Vec<String>>,
}

/// The rules under `permissions.deny`, less those for tools that Depute doesn't have. A missing file has none. A path
/// with one leading `/` may count from `root`.
pub fn claude_denials(path: &Utf8Path, root: &Utf8Path) -> Result<Vec<Permission>, SettingsError> {
    let text = if path.exists() {
        file::read(path)?
    } else {
        String::new()
    };
    let at =
        |line: usize, cause: &str| SettingsError::new(format!("{path}:{line}").as_ref(), cause);
    // Serde's own message would quote a value, and the file may be a link to any other.
    let unreadable = |error: serde_json::Error| match error.is_data() {
        true => at(error.line(), "`permissions.deny` must be a list of rules"),
        false => at(
            error.line(),
            "this is not valid JSON, which allows no comment and no last comma",
        ),
    };
    let file = if !text.contains("deny") {
        File::default()
    } else {
        serde_json::from_str(&text).map_err(unreadable)?
    };
    let mut denials = Vec::new();
    for written in file.permissions.and_then(|it| it.deny).unwrap_or_default() {
        match written.parse::<CallPattern>() {
            Ok(calls) => {
                let mut denial = Permission::new(Verdict::Deny, calls, path.as_str());
                denial.root = Some(root.into());
                denials.push(denial);
            }
            Err(fault) if fault.is_for_another_tool() => {}
            Err(fault) => {
                let before = text
                    .split(&serde_json::Value::from(written).to_string())
                    .next()
                    .unwrap_or_default();
                return Err(at(before.matches('\n').count() + 1, &fault.to_string()));
            }
        }
    }
    Ok(denials)
}
