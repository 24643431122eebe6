//! A real model delegates to the agent in `fixtures/demo`, and its answer is checked.

use std::{
    env,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use depute_catalog::Catalog;
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::{local_model, workspace};

const PROMPT: &str = "Use spawn_agent to give the reader agent this task: \
    \"Read the file notes.txt and tell me the release codename.\"";
/// The variables that the terminal and the network need. The user's own settings stay out of the demo.
const INHERITED_VARIABLES: &[&str] = &[
    "PATH",
    "TERM",
    "NO_COLOR",
    "HTTPS_PROXY",
    "https_proxy",
    "NO_PROXY",
    "SSL_CERT_FILE",
];

/// Runs the demo on a hosted model if a provider's key is set and `local` isn't, or else on this machine.
pub(crate) fn run(sh: &Shell, local: bool) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let home = scratch.path().join("home");
    let project = scratch.path().join("project");
    cmd!(sh, "cp -R fixtures/demo {project}").quiet().run()?;
    let notes = sh.read_file(project.join("notes.txt"))?;
    let codename = notes
        .split_once("codename is ")
        .and_then(|(_, rest)| rest.split('.').next())
        .context("fixtures/demo/notes.txt names no codename")?;

    let mut depute = Command::new(workspace::build_depute(sh, "dev")?);
    depute
        .args(["run", "--json", PROMPT])
        .current_dir(&project)
        .stdin(Stdio::null())
        .stderr(Stdio::inherit())
        .env_clear()
        .env("HOME", &home);
    for name in INHERITED_VARIABLES {
        inherit(&mut depute, name);
    }
    let _server = if !local && use_hosted_model(&mut depute) {
        None
    } else {
        let server = local_model::start(sh)?;
        sh.write_file(home.join(".config/depute/settings.toml"), server.settings())?;
        Some(server)
    };

    println!("\n$ depute run '{PROMPT}'\n");
    let started = Instant::now();
    let report: Value =
        serde_json::from_slice(&depute.output()?.stdout).context("depute gave no report")?;
    println!(
        "\nAnswer, after {} s: {}",
        started.elapsed().as_secs(),
        report["answer"]
    );
    check_report(&report, codename)?;
    println!("Right: the main agent delegated, and the codename is {codename}.");
    Ok(())
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn inherit(command: &mut Command, name: &str) {
    if let Some(value) = variable(name) {
        command.env(name, value);
    }
}

/// Gives `depute` the key of the first provider that has one set. Returns whether any has.
fn use_hosted_model(depute: &mut Command) -> bool {
    for provider in Catalog::bundled().providers() {
        let Some(model) = provider.session_model() else {
            continue;
        };
        let mut key_variables = provider.key_env.iter().chain(&provider.bearer_env);
        let Some(key_variable) = key_variables.find(|name| variable(name).is_some()) else {
            continue;
        };
        println!("Using {model}, with the key in {key_variable}. This makes a few paid requests.");
        inherit(depute, key_variable);
        if let Some(url_variable) = &provider.base_url_env {
            inherit(depute, url_variable);
        }
        return true;
    }
    false
}

/// Fails unless a sub-agent found the codename, and the main agent passed it on.
fn check_report(report: &Value, codename: &str) -> Result<()> {
    let names_the_codename = |run: &Value| {
        let answer = run["answer"].as_str().unwrap_or_default();
        answer.to_lowercase().contains(&codename.to_lowercase())
    };
    let children = report["children"].as_array().cloned().unwrap_or_default();
    ensure!(
        report["status"] == "completed",
        "the run did not complete: {}",
        report["error"]
    );
    ensure!(
        !children.is_empty(),
        "wrong: the main agent did not delegate"
    );
    ensure!(
        children.iter().any(names_the_codename),
        "wrong: no sub-agent found the codename, which is {codename}"
    );
    ensure!(
        names_the_codename(report),
        "wrong: the codename is {codename}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(answer: &str, children: Value) -> Result<()> {
        let report = json!({"status": "completed", "answer": answer, "children": children});
        check_report(&report, "Heron")
    }

    #[test]
    fn a_delegated_right_answer_passes() {
        check("It is heron.", json!([{"answer": "Heron"}])).unwrap();
    }

    #[test]
    fn a_right_answer_without_delegation_fails() {
        let error = check("Heron", json!([])).unwrap_err();
        assert_eq!(error.to_string(), "wrong: the main agent did not delegate");
    }

    #[test]
    fn a_wrong_answer_fails() {
        let error = check("Oslo", json!([{"answer": "Heron"}])).unwrap_err();
        assert_eq!(error.to_string(), "wrong: the codename is Heron");
    }
}
