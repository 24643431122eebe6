//! The settings page, which sets the default model and thinking level of sub-agents.

use axum::{Form, response::Response};
use depute::{
    Host, Spawn,
    definition::Definition,
    policy::Rule,
    settings::{Settings, SettingsError, SettingsFile},
    types::ThinkingLevel,
};
use maud::{Markup, html};
use serde::Deserialize;

use super::plan;
use crate::{
    fault::Fault,
    layout::{self, Section},
    markup::{Page, notice},
    place::Place,
};

/// The page's form. An empty value unsets its setting.
#[derive(Deserialize)]
pub(crate) struct DefaultsForm {
    model: String,
    thinking_level: String,
    /// The model that the form started with.
    given_model: Option<String>,
    /// The thinking level that the form started with.
    given_thinking_level: Option<String>,
}

pub(crate) async fn show(place: Place) -> Response {
    place.serve(|place| Ok(page(place, &html! {}))).await
}

pub(crate) async fn save(place: Place, Form(form): Form<DefaultsForm>) -> Response {
    place
        .serve(move |place| {
            store(place, &form)?;
            let saved = notice("good", place.words.word("settings.saved"));
            Ok(page(&place.afresh(), &saved))
        })
        .await
}

/// The names to suggest for a model: the models of the providers that have credentials, and the aliases.
pub(super) fn model_choices(host: &Host) -> Vec<String> {
    let mut names = Vec::new();
    for provider in host.catalog().providers() {
        if host.has_credentials(&provider.id) {
            names.extend(provider.models().map(|model| model.to_string()));
        }
    }
    names.extend(host.settings().aliases.keys().cloned());
    names
}

/// The suggestions of the page's field for a model.
pub(super) fn model_list(place: &Place) -> Markup {
    html! {
        datalist #models { @for choice in model_choices(place.project().host()) { option value=(choice) {} } }
    }
}

fn store(place: &Place, form: &DefaultsForm) -> Result<(), Fault> {
    let environment = place.project().host().environment();
    let path = environment.settings_file();
    let mut file = SettingsFile::open(&path)?;
    update(
        &mut file,
        "subagents.model",
        form.model.trim(),
        form.given_model.as_deref(),
    )?;
    update(
        &mut file,
        "subagents.thinking_level",
        &form.thinking_level,
        form.given_thinking_level.as_deref(),
    )?;
    // Settings that no host would load would stop every run.
    Host::new(environment.clone(), Settings::parse(&file.text(), &path)?)?;
    file.save()?;
    place.state.signals.all_changed();
    Ok(())
}

/// Sets or unsets `key`, unless the user left the form's `initial` value as it was. The file may have a newer one.
fn update(
    file: &mut SettingsFile,
    key: &str,
    value: &str,
    initial: Option<&str>,
) -> Result<(), SettingsError> {
    if initial.map(str::trim) == Some(value) {
        return Ok(());
    }
    if value.is_empty() {
        file.unset(key)?;
    } else {
        file.set(key, value)?;
    }
    Ok(())
}

fn page(place: &Place, banner: &Markup) -> Page {
    let title = place.words.word("nav.settings");
    let path = place.project().host().environment().settings_file();
    let content = html! {
        header { div { h1 { (title) } p.hint { (path) } } }
        #notice { (banner) }
        #unused data-live {
            @if let Some(warning) = unusable_model_warning(place) { (warning) }
        }
        (form(place))
    };
    layout::page(place, Section::Settings, title, &content)
}

fn form(place: &Place) -> Markup {
    let words = place.words;
    let host = place.project().host();
    let defaults = &host.settings().subagents;
    let model = defaults.model.as_deref().unwrap_or_default();
    let level_name = defaults.thinking_level.map_or("", |level| level.as_str());
    html! {
        form #defaults .fields method="post" action=(place.link("/settings", None))
            autocomplete="off" data-live
        {
            p { (words.word("settings.intro")) }
            input type="hidden" name="given_model" value=(model);
            input type="hidden" name="given_thinking_level" value=(level_name);
            label {
                (words.word("settings.model"))
                input name="model" list="models" value=(model)
                    placeholder=(words.word("settings.model_hint"));
            }
            (model_list(place))
            label {
                (words.word("settings.level"))
                select name="thinking_level" {
                    option value="" { (words.word("settings.not_set")) }
                    @for &level in ThinkingLevel::ALL {
                        option selected[defaults.thinking_level == Some(level)] { (level) }
                    }
                }
            }
            div { button.primary { (words.word("save")) } }
        }
    }
}

/// A warning, if a default model is set and no agent could run on it.
fn unusable_model_warning(place: &Place) -> Option<Markup> {
    let words = place.words;
    let default_model = place.project().host().settings().subagents.model.as_ref()?;
    let agent_without_model = Definition::new("any", "");
    let plan = place
        .session()
        .plan_definition(&agent_without_model, &Spawn::default())
        .ok()?;
    let gets_default = plan.model.value.is_some() && plan.model.rule == Rule::Settings;
    let why = if gets_default {
        plan::model_problem(place, &plan)?
    } else if let Some(warning) = plan
        .warnings
        .iter()
        .find(|warning| warning.contains(default_model))
    {
        words.relay(warning)
    } else {
        words.say("settings.no_provider", &[])
    };
    let content = html! { (words.say("settings.unused", &[default_model])) " " (why) };
    Some(notice("warn", content))
}
