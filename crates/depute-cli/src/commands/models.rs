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
    let only = names.first();
    let host = Host::from_env()?;
    let catalog = host.catalog();
    let providers = only.map_or(Ok(catalog.providers()), |id| {
        catalog.require(id).map(std::slice::from_ref)
    })?;
    let specs = |provider: &Provider| {
        Vec::from_iter(
            provider
                .models()
                .filter_map(|model| catalog.spec(&model).ok()),
        )
    };
    let is_ready = |provider: &Provider| {
        (host.has_credentials(&provider.id) || !provider.needs_key())
            && provider.missing_variable().is_none()
    };
    if cli.json {
        let models = providers.iter().flat_map(|it| {
            specs(it)
                .into_iter()
                .map(|spec| to_json(&spec, is_ready(it)))
        });
        terminal::print_json(&models.collect::<Value>());
        return Ok(Exit::Done);
    }
    let provider_row = |provider: &Provider| {
        let access = match (host.has_credentials(&provider.id), provider.key_env.first()) {
            _ if let Some(missing) = provider.missing_variable() => {
                format!("set {}", missing.name())
            }
            (true, _) => "ready".to_owned(),
            (false, Some(variable)) if provider.needs_key() => {
                format!("set {variable}, or `depute login`")
            }
            _ => "needs no key".to_owned(),
        };
        let default = provider
            .cheap_models()
            .first()
            .map_or("the session model".into(), |model| model.id().to_owned());
        [&provider.id, &access, &default].map(inline)
    };
    let shown = providers
        .iter()
        .filter(|provider| only.is_some() || is_ready(provider));
    let rows = Vec::from_iter(shown.flat_map(specs).map(|spec| row(&spec)));
    let mut parts = vec![terminal::table(
        ["PROVIDER", "ACCESS", "SUB-AGENT DEFAULT"],
        &Vec::from_iter(providers.iter().map(provider_row)),
    )];
    parts.extend(
        (!rows.is_empty())
            .then(|| terminal::table(["MODEL", "WINDOW", "$/M IN", "$/M OUT", "THINKING"], &rows)),
    );
    let session = host.session_model().map_or("not set".to_owned(), inline);
    parts.push(format!(
        "The session model is {session}. `depute models PROVIDER` lists one; other ids work too."
    ));
    terminal::print(&parts.join("\n\n"));
    Ok(Exit::Done)
}

pub(crate) fn check(cli: &Cli, models: &[String]) -> Result<Exit> {
    let host = Host::from_env()?;
    if models.is_empty() && host.session_model().is_none() {
        return Err(StartError::NoModel.into());
    }
    let show = |check: &ModelCheck| {
        if !cli.json {
            check
                .warnings
                .iter()
                .for_each(|warning| terminal::warning(warning));
            terminal::print(&inline(describe(check)));
        }
    };
    let mut checks = Vec::new();
    running::block_on(async {
        if models.is_empty() {
            checks.extend(host.check_default_models().await.into_iter().inspect(show));
        }
        for model in models {
            checks.extend([host.check_model(model).await].into_iter().inspect(show));
        }
    })?;
    if cli.json {
        terminal::print_json(&checks);
    }
    Ok(if checks.iter().all(|check| check.ok) {
        Exit::Done
    } else {
        Exit::Incomplete
    })
}

fn describe(check: &ModelCheck) -> String {
    let ModelCheck {
        model,
        seconds,
        usage,
        ..
    } = check;
    match &check.error {
        None => {
            let (tokens, cost) = (quantity(usage.tokens()), dollars(usage.cost_usd));
            format!(
                "ok      {model}: a tool call went round in {seconds:.1} s, {tokens} tokens, {cost}"
            )
        }
        Some(error) => format!("failed  {model} at {error}"),
    }
}

fn row(spec: &ModelSpec) -> [String; 5] {
    let [input, output] = spec
        .price
        .map(|price| [price.input, price.output].map(|it| it.to_string()))
        .unwrap_or_default();
    let levels = Vec::from_iter(spec.thinking.keys().map(|level| level.as_str())).join(" ");
    [
        inline(&spec.model),
        quantity(spec.context_window.into()),
        input,
        output,
        levels,
    ]
}

fn to_json(spec: &ModelSpec, ready: bool) -> Value {
    json!({
        "model": spec.model,
        "ready": ready,
        "wire": spec.wire,
        "context_window": spec.context_window,
        "thinking_levels": Vec::from_iter(spec.thinking.keys()),
        "price": spec.price.map(|price| json!({"input": price.input, "output": price.output, "cache_read": price.cache_read})),
    })
}
