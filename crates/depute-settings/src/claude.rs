//! Reads the denials in Claude Code's settings.

use camino::Utf8Path;
use depute_types::{CallPattern, Permission, Verdict};
use serde::Deserialize;

use crate::{
    SettingsError,
    error::{Cause, line_after},
    file,
};

#[derive(Deserialize)]
struct ClaudeSettings {
    permissions: Option<ClaudePermissions>,
}

/// Only denials are read, since a project can ship the file.
#[derive(Deserialize)]
struct ClaudePermissions {
    deny: Option<Vec<String>>,
}

/// Reads the rules under `permissions.deny` in one of Claude Code's settings files.
///
/// Rules for tools that Depute doesn't have are skipped, and a missing file has no rules. A rule's path with one
/// leading `/` may count from `root`.
pub fn claude_denials(path: &Utf8Path, root: &Utf8Path) -> Result<Vec<Permission>, SettingsError> {
    if !path.exists() {
        return Ok(Vec::new());
    }
    let text = file::read(path)?;
    let mut denials = Vec::new();
    for rule in written_denials(path, &text)? {
        match rule.parse::<CallPattern>() {
            Ok(pattern) => {
                let mut denial = Permission::new(Verdict::Deny, pattern, path.as_str());
                denial.root = Some(root.into());
                denials.push(denial);
            }
            Err(error) if error.is_for_another_tool() => {}
            Err(error) => {
                let cause = Cause::Invalid(error.to_string());
                return Err(SettingsError::new(path, cause).at_line(line_of_rule(&text, &rule)));
            }
        }
    }
    Ok(denials)
}

fn written_denials(path: &Utf8Path, text: &str) -> Result<Vec<String>, SettingsError> {
    // A file that can't hold a denial need not be valid.
    if !text.contains("deny") {
        return Ok(Vec::new());
    }
    let settings: ClaudeSettings = serde_json::from_str(text).map_err(|error| {
        // Serde's own message would quote a value, and the file may be a link to any other.
        let cause = if error.is_data() {
            Cause::DenialsNotAList
        } else {
            Cause::NotStrictJson
        };
        SettingsError::new(path, cause).at_line(error.line())
    })?;
    let denials = settings
        .permissions
        .and_then(|permissions| permissions.deny);
    Ok(denials.unwrap_or_default())
}

fn line_of_rule(text: &str, rule: &str) -> usize {
    let quoted_rule = serde_json::Value::from(rule).to_string();
    line_after(text.split(&quoted_rule).next().unwrap_or_default())
}
