//! The restrictions that one call of a workflow puts on its agent, beyond those of the agent's file.

use depute_frontmatter::Diagnostic;
use depute_rights::{CallPattern, PatternList, Permission, Restrictions, RuleSource, Verdict};
use serde_json::Value;

use crate::{Origin, Reading};

/// What a `disallowedTools` list takes away. It means what it would in an agent's file.
pub fn denying_tools(list: &Value) -> Result<Restrictions, Diagnostic> {
    let file = format!("---\nname: call\ndisallowedTools: {list}\n---\n");
    let reading = Reading::of(&file, Origin::native());
    match (reading.definition, reading.diagnostics.into_iter().next()) {
        (Some(agent), _) => {
            // A descendant doesn't inherit a list of tools, which is where the file's agent loses `git`.
            let denials = agent.restrictions().inherited();
            Ok(denials.only_tools(&agent.rights.allowed))
        }
        (None, error) => {
            Err(error.unwrap_or_else(|| Diagnostic::error("`disallowedTools` can't be read")))
        }
    }
}

/// Denies every command but those that a list of rules such as `Bash(git diff *)` matches. It approves none.
pub fn allowing_only_commands(list: &Value) -> Result<Restrictions, Diagnostic> {
    let malformed = || Diagnostic::error("write a list of rules, such as `[\"Bash(git diff *)\"]`");
    let rule = |verdict, written: &str| {
        let calls: CallPattern = written
            .parse()
            .map_err(|error| Diagnostic::error(format!("{error}")))?;
        if calls.tool() != CallPattern::COMMAND {
            return Err(malformed());
        }
        Ok(Permission::new(verdict, calls, RuleSource::AgentFile))
    };
    let mut entries = vec![rule(Verdict::Deny, CallPattern::COMMAND)?];
    for written in list.as_array().ok_or_else(malformed)? {
        entries.push(rule(
            Verdict::Allow,
            written.as_str().ok_or_else(malformed)?,
        )?);
    }
    let patterns = PatternList {
        entries,
        ..PatternList::default()
    };
    Ok(Restrictions::default().by_patterns(&[patterns]))
}
