//! `depute models`: lists the providers and their models, or checks that models work.

use std::slice;

use anyhow::{Result, ensure};
use depute::{Host, catalog::Provider, host::ModelCheck, runtime::StartError, types::ModelSpec};
use serde_json::{Value, json};

use crate::{
    Exit,
    args::Cli,
    running,
    terminal::{self, dollars, inline, quantity},
};

pub(crate) fn models(cli: &Cli, names: &[String]) -> Result<Exit> {
    ensure!(
        names.len() <= 1,
        "name one provider, or add --check to try these models"
    );
    let host = Host::from_env()?;
    let providers = match names.first() {
        Some(id) => slice::from_ref(host.catalog().require(id)?),
        None => host.catalog().providers(),
    };
    if cli.json {
        let mut models = Vec::new();
        for provider in providers {
            let ready = is_ready(&host, provider);
            models.extend(specs(&host, provider).map(|spec| model_json(&spec, ready)));
        }
        terminal::print_json(&models);
        return Ok(Exit::Done);
    }

    let provider_rows: Vec<_> = providers
        .iter()
        .map(|provider| provider_row(&host, provider))
        .collect();
    let mut sections = vec![terminal::table(
        ["PROVIDER", "ACCESS", "SUB-AGENT DEFAULT"],
        &provider_rows,
    )];

    // A provider's models are listed if they can be called, or if the provider was asked for by name.
    let model_rows: Vec<_> = providers
        .iter()
        .filter(|provider| !names.is_empty() || is_ready(&host, provider))
        .flat_map(|provider| specs(&host, provider))
        .map(|spec| model_row(&spec))
        .collect();
    if !model_rows.is_empty() {
        let titles = ["MODEL", "WINDOW", "$/M IN", "$/M OUT", "THINKING"];
        sections.push(terminal::table(titles, &model_rows));
    }

    let session_model = host.session_model().map_or("not set".to_owned(), inline);
    sections.push(format!(
        "The session model is {session_model}. `depute models PROVIDER` lists one; other ids work too."
    ));
    terminal::print(&sections.join("\n\n"));
    Ok(Exit::Done)
}

fn specs(host: &Host, provider: &Provider) -> impl Iterator<Item = ModelSpec> {
    provider
        .models()
        .filter_map(|model| host.catalog().spec(&model).ok())
}

/// Whether a provider has the key and the address that it needs.
fn is_ready(host: &Host, provider: &Provider) -> bool {
    let lacks_key = provider.needs_key() && !host.has_credentials(&provider.id);
    !lacks_key && provider.missing_variable().is_none()
}

fn provider_row(host: &Host, provider: &Provider) -> [String; 3] {
    let access = if let Some(missing) = provider.missing_variable() {
        format!("set {}", missing.name())
    } else if host.has_credentials(&provider.id) {
        "ready".to_owned()
    } else if provider.needs_key()
        && let Some(variable) = provider.key_env.first()
    {
        format!("set {variable}, or `depute login`")
    } else {
        "needs no key".to_owned()
    };
    let cheap_models = provider.cheap_models();
    let default = cheap_models
        .first()
        .map_or("the session model", |model| model.id());
    [inline(&provider.id), inline(access), inline(default)]
}

fn model_row(spec: &ModelSpec) -> [String; 5] {
    let levels: Vec<_> = spec.thinking.keys().map(|level| level.as_str()).collect();
    [
        inline(&spec.model),
        quantity(spec.context_window.into()),
        spec.price
            .map(|price| price.input.to_string())
            .unwrap_or_default(),
        spec.price
            .map(|price| price.output.to_string())
            .unwrap_or_default(),
        levels.join(" "),
    ]
}

fn model_json(spec: &ModelSpec, ready: bool) -> Value {
    let levels: Vec<_> = spec.thinking.keys().collect();
    let price = spec.price.map(|price| {
        json!({"input": price.input, "output": price.output, "cache_read": price.cache_read})
    });
    json!({
        "model": spec.model,
        "ready": ready,
        "wire": spec.wire,
        "context_window": spec.context_window,
        "thinking_levels": levels,
        "price": price,
    })
}

/// `--check`: checks these models, or the default ones if none is named.
pub(crate) fn check(cli: &Cli, models: &[String]) -> Result<Exit> {
    let host = Host::from_env()?;
    if models.is_empty() && host.session_model().is_none() {
        return Err(StartError::NoModel.into());
    }
    let mut checks = Vec::new();
    let mut report = |check: ModelCheck| {
        if !cli.json {
            print_check(&check);
        }
        checks.push(check);
    };
    running::block_on(async {
        if models.is_empty() {
            for check in host.check_default_models().await {
                report(check);
            }
        }
        for model in models {
            report(host.check_model(model).await);
        }
    })?;
    if cli.json {
        terminal::print_json(&checks);
    }
    let all_passed = checks.iter().all(|check| check.ok);
    Ok(if all_passed {
        Exit::Done
    } else {
        Exit::Incomplete
    })
}

fn print_check(check: &ModelCheck) {
    for warning in &check.warnings {
        terminal::warning(warning);
    }
    let line = match &check.error {
        Some(error) => format!("failed  {} at {error}", check.model),
        None => format!(
            "ok      {}: it called a tool and answered in {:.1} s, {} tokens, {}",
            check.model,
            check.seconds,
            quantity(check.usage.tokens()),
            dollars(check.usage.cost_usd)
        ),
    };
    terminal::print(&inline(line));
}
