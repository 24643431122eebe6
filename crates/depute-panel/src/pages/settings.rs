//! The defaults for sub-agents.

use axum::{Form, response::Response};
use depute::{
    Host, Spawn,
    definition::Definition,
    policy::Rule,
    settings::{Settings, SettingsFile},
    types::ThinkingLevel,
};
use maud::{Markup, html};
use serde::Deserialize;

use super::plan;
use crate::{
    fault::Fault,
    layout::{self, Section},
    markup::{Page, message, notice},
    place::Place,
};

/// An empty value is not set. One that is what the page was given is left alone, since the file may have a newer one.
#[derive(Deserialize)]
pub(crate) struct Defaults {
    model: String,
    thinking_level: String,
    given_model: Option<String>,
    given_thinking_level: Option<String>,
}

/// Those of the providers that have credentials, and the aliases.
pub(super) fn models(host: &Host) -> Vec<String> {
    let ready = host
        .catalog()
        .providers()
        .iter()
        .filter(|provider| host.has_credentials(&provider.id));
    let models = ready
        .flat_map(|provider| provider.models())
        .map(|model| model.to_string());
    models
        .chain(host.settings().aliases.keys().cloned())
        .collect()
}

pub(crate) async fn show(place: Place) -> Response {
    place.serve(|place| Ok(form(place, &html! {}))).await
}

pub(crate) async fn save(place: Place, Form(defaults): Form<Defaults>) -> Response {
    place
        .serve(move |place| {
            store(place, &defaults)?;
            let place = place.afresh();
            Ok(form(
                &place,
                &notice("good", place.words.word("settings.saved")),
            ))
        })
        .await
}

fn store(place: &Place, defaults: &Defaults) -> Result<(), Fault> {
    let environment = place.project().host().environment();
    let path = environment.settings_file();
    let mut file = SettingsFile::open(&path)?;
    let fields = [
        (
            "subagents.model",
            defaults.model.trim(),
            &defaults.given_model,
        ),
        (
            "subagents.thinking_level",
            &defaults.thinking_level,
            &defaults.given_thinking_level,
        ),
    ];
    for (key, value, _) in fields
        .into_iter()
        .filter(|(_, value, given)| given.as_deref().map(str::trim) != Some(value))
    {
        if value.is_empty() {
            file.unset(key).map(drop)
        } else {
            file.set(key, value)
        }?;
    }
    // Settings that no host would load would stop every run.
    Host::new(environment.clone(), Settings::parse(&file.text(), &path)?)?;
    file.save()?;
    place.state.agents_changed.send_replace(());
    Ok(())
}

/// Why no agent would run on the default model.
fn why_unused(place: &Place) -> Option<Markup> {
    let written = place.project().host().settings().subagents.model.as_ref()?;
    let plan = place
        .session()
        .plan_definition(&Definition::new("any", ""), &Spawn::default())
        .ok()?;
    let why = match plan.model.value.is_some() && plan.model.rule == Rule::Settings {
        true => plan::fault(place, &plan)?,
        false => plan
            .warnings
            .iter()
            .find(|it| it.contains(written))
            .map_or_else(|| place.words.say("settings.no_provider", &[]), message),
    };
    Some(notice(
        "warn",
        html! { (place.words.say("settings.unused", &[written])) " " (why) },
    ))
}

fn form(place: &Place, message: &Markup) -> Page {
    let (words, host) = (place.words, place.project().host());
    let set = &host.settings().subagents;
    let (model, level) = (
        set.model.as_deref().unwrap_or_default(),
        set.thinking_level.map_or("", |it| it.as_str()),
    );
    let content = html! {
        header { div { h1 { (words.word("nav.settings")) } p.hint { (host.environment().settings_file()) } } }
        #notice { (message) }
        #unused data-live { @if let Some(why) = why_unused(place) { (why) } }
        form #defaults .fields method="post" action=(place.link("/settings", None)) autocomplete="off" data-live {
            p { (words.word("settings.intro")) }
            input type="hidden" name="given_model" value=(model);
            input type="hidden" name="given_thinking_level" value=(level);
            label { (words.word("settings.model")) input name="model" list="models" value=(model) placeholder=(words.word("settings.model_hint")); }
            datalist #models { @for model in models(host) { option value=(model) {} } }
            label {
                (words.word("settings.level"))
                select name="thinking_level" {
                    option value="" { (words.word("settings.not_set")) }
                    @for it in ThinkingLevel::ALL { option selected[it.as_str() == level] { (it) } }
                }
            }
            div { button.primary { (words.word("save")) } }
        }
    };
    layout::page(
        place,
        Section::Settings,
        words.word("nav.settings"),
        &content,
    )
}
