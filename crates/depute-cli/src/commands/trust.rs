//! `depute trust`: shows what a project's hooks and `allow` rules would do, and remembers the answer.

use std::io::{self, IsTerminal};

use anyhow::Result;
use camino::Utf8Path;
use depute::{
    Host, Project,
    host::{ProjectGrants, TrustState},
    text::revealed,
};
use serde_json::json;

use crate::{
    Exit,
    args::{Cli, TrustArgs},
    context, input,
    terminal::{self, BOLD, DIM, inline, styled},
};

pub(crate) fn trust(cli: &Cli, args: &TrustArgs) -> Result<Exit> {
    let project = context::project(cli, &Host::from_env()?)?;
    if args.revoke {
        project.forget_trust()?;
        let text = "The project is no longer trusted.";
        terminal::answer(cli, &json!({"state": TrustState::Unasked}), text);
        return Ok(Exit::Done);
    }
    let mut grants = project.grants()?;
    if grants.state == TrustState::NotNeeded {
        let text = "This project has no hooks and no `allow` rules, so there is nothing to trust.";
        terminal::answer(cli, &grants, text);
        return Ok(Exit::Done);
    }
    if !cli.json {
        terminal::print(&describe(&grants, project.root()));
    }
    if grants.state != TrustState::Trusted {
        let answer = if args.yes { Some(true) } else { ask(cli) };
        if let Some(trusted) = answer {
            project.set_trust(&grants, trusted)?;
            grants = project.grants()?;
        }
    }

    if grants.state == TrustState::Trusted {
        let text = "\nThe project is trusted, until any of that changes.";
        terminal::answer(cli, &grants, text);
        return Ok(Exit::Done);
    }
    let text = "\nThe project is not trusted. `depute trust --yes` trusts it without a question.";
    terminal::answer(cli, &grants, text);
    Ok(Exit::Incomplete)
}

/// Asks about the project before a chat begins, unless the user has answered already or nobody is there.
pub(crate) fn ask_once(cli: &Cli, project: &Project) -> Result<()> {
    if !can_ask(cli) {
        return Ok(());
    }
    // Rules that can't be read stop the chat with a message of their own.
    let Some(grants) = project.grants().ok().filter(ProjectGrants::awaits_answer) else {
        return Ok(());
    };
    terminal::status(&format!("{}\n", describe(&grants, project.root())));
    if let Some(trusted) = ask(cli) {
        project.set_trust(&grants, trusted)?;
        terminal::status(&(styled(DIM, "`depute trust` changes that answer.") + "\n\n"));
    }
    Ok(())
}

fn can_ask(cli: &Cli) -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal() && !cli.json && !cli.events
}

/// The person's answer, if they give one.
fn ask(cli: &Cli) -> Option<bool> {
    if !can_ask(cli) {
        return None;
    }
    loop {
        let answer = input::ask_line("\nTrust this project? [y] yes  [n] no > ")?;
        match answer.to_lowercase().as_str() {
            "y" | "yes" => return Some(true),
            "n" | "no" => return Some(false),
            _ => {}
        }
    }
}

/// Every hook and rule in full, since that is what is being approved.
fn describe(grants: &ProjectGrants, project: &Utf8Path) -> String {
    let short = |path: &Utf8Path| inline(path.strip_prefix(project).unwrap_or(path));
    let exact = |text: String| revealed(&text).replace('\n', "\n    | ");
    let mut lines = Vec::new();
    if grants.state == TrustState::Changed {
        lines.push("Something here has changed since you last answered.".into());
    }
    let hooks: Vec<_> = grants
        .hooks
        .iter()
        .filter(|hook| hook.is_supported())
        .collect();
    if !hooks.is_empty() {
        lines.push(styled(
            BOLD,
            "These hooks would run without a question, confined as commands are:",
        ));
    }
    for hook in hooks {
        lines.push(format!(
            "  {}  {}",
            exact(hook.to_string()),
            styled(DIM, short(&hook.source.file))
        ));
    }
    if !grants.scripts.is_empty() {
        lines.push(styled(BOLD, "They are made of these files:"));
    }
    lines.extend(
        grants
            .scripts
            .iter()
            .map(|script| format!("  {}", short(script))),
    );
    if !grants.rules.is_empty() {
        lines.push(styled(BOLD, "These calls would need no approval:"));
    }
    for rule in &grants.rules {
        let source = styled(DIM, short(rule.source.as_str().into()));
        lines.push(format!("  {}  {source}", exact(rule.calls.to_string())));
    }
    lines.join("\n")
}
