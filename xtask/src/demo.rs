//! A real model delegates to the agent in `fixtures/demo`, and its answer is checked.

use std::{
    env,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use depute_catalog::{Catalog, Provider};
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::local_model;

const PROMPT: &str = "Use spawn_agent to give the reader agent this task: \
    \"Read the file notes.txt and tell me the release codename.\"";
/// What the network needs, and nothing of the user's own set-up.
const PASSED_ON: &[&str] = &[
    "PATH",
    "TERM",
    "NO_COLOR",
    "HTTPS_PROXY",
    "https_proxy",
    "NO_PROXY",
    "SSL_CERT_FILE",
];

pub(crate) fn run(sh: &Shell, local: bool) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (home, project) = (scratch.path().join("home"), scratch.path().join("project"));
    cmd!(sh, "cp -R fixtures/demo {project}").quiet().run()?;
    let notes = sh.read_file(project.join("notes.txt"))?;
    let codename = notes
        .split_once("codename is ")
        .and_then(|(_, rest)| rest.split('.').next());
    let codename = codename.context("fixtures/demo/notes.txt names no codename")?;

    let mut depute = Command::new(crate::workspace::build_depute(sh, "dev")?);
    depute
        .args(["run", "--json", PROMPT])
        .current_dir(&project)
        .stdin(Stdio::null())
        .stderr(Stdio::inherit());
    let pass = |name: &str| {
        Some((
            name.to_owned(),
            env::var(name).ok().filter(|value| !value.is_empty())?,
        ))
    };
    depute
        .env_clear()
        .env("HOME", &home)
        .envs(PASSED_ON.iter().copied().filter_map(pass));

    let catalog = Catalog::bundled();
    let key = |provider: &Provider| {
        provider
            .key_env
            .iter()
            .chain(&provider.bearer_env)
            .find_map(|name| pass(name))
    };
    let hosted = catalog
        .providers()
        .iter()
        .find_map(|it| Some((it, it.session_model()?, key(it)?)));
    let _server = match hosted.filter(|_| !local) {
        Some((provider, model, (variable, key))) => {
            println!("Using {model}, with the key in {variable}. This makes a few paid requests.");
            depute
                .env(variable, key)
                .envs(provider.base_url_env.as_deref().and_then(pass));
            None
        }
        None => {
            let server = local_model::start(sh)?;
            sh.write_file(home.join(".config/depute/settings.toml"), server.settings())?;
            Some(server)
        }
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
    judge(&report, codename)?;
    println!("Right: the main agent delegated, and the codename is {codename}.");
    Ok(())
}

fn judge(report: &Value, codename: &str) -> Result<()> {
    let knows = |run: &Value| {
        run["answer"]
            .as_str()
            .is_some_and(|it| it.to_lowercase().contains(&codename.to_lowercase()))
    };
    let children = report["children"].as_array().map_or(&[][..], Vec::as_slice);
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
        children.iter().any(knows),
        "wrong: no sub-agent found the codename, which is {codename}"
    );
    ensure!(knows(report), "wrong: the codename is {codename}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::judge;

    #[test]
    fn only_a_delegated_right_answer_passes() {
        let verdict = |answer: &str, child: Option<&str>| {
            let children = Vec::from_iter(child.map(|answer| json!({"answer": answer})));
            judge(
                &json!({"status": "completed", "answer": answer, "children": children}),
                "Heron",
            )
            .map_err(|e| e.to_string())
        };
        assert_eq!(verdict("It is heron.", Some("Heron")), Ok(()));
        assert_eq!(
            verdict("Heron", None).unwrap_err(),
            "wrong: the main agent did not delegate"
        );
        assert_eq!(
            verdict("Oslo", Some("Heron")).unwrap_err(),
            "wrong: the codename is Heron"
        );
    }
}
