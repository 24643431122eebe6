//! The hooks that run for a project's agents, and whether the user trusts the project's own.

use axum::{Form, response::Response};
use depute::{
    host::{ProjectGrants, TrustState},
    types::Hook,
};
use maud::{Markup, html};
use serde::Deserialize;

use super::plan;
use crate::{
    fault::Fault,
    language::Language,
    markup::{self, notice, notices_alone, shown},
    place::Place,
};

#[derive(Deserialize)]
pub(crate) struct TrustForm {
    #[serde(rename = "confirmed")]
    _confirmed: bool,
    /// Names the hooks and rules that the person saw and trusts. Without it, the trust is taken back.
    digest: Option<String>,
}

pub(crate) async fn save(place: Place, Form(form): Form<TrustForm>) -> Response {
    place
        .serve(move |place| {
            let project = place.project();
            match form.digest {
                Some(digest) => {
                    let grants = project.grants()?;
                    if grants.digest() != digest {
                        return Err(Fault::refused(place.words.word("trust.stale")));
                    }
                    project.set_trust(&grants, true)?;
                }
                None => project.forget_trust()?,
            }
            Ok(notices_alone(place.words, &html! {}))
        })
        .await
}

/// The user's own hooks, which always run, and then all that the project may do only with trust.
pub(super) fn sections(place: &Place) -> Markup {
    let words = place.words;
    let project = place.project();
    let mut users_hooks = project.hooks();
    users_hooks.retain(Hook::is_users);
    html! {
        h2 { (words.word("trust.hooks")) }
        @if users_hooks.is_empty() { p.empty { (words.word("trust.no_hooks")) } }
        (hooks_table(words, &users_hooks))
        h2 { (words.word("trust.title")) }
        @match project.grants() {
            Ok(grants) => (project_grants(place, &grants)),
            Err(error) => (notice("bad", words.relay(error))),
        }
    }
}

fn hooks_table(words: Language, hooks: &[Hook]) -> Markup {
    html! {
        table.plan.wide {
            @for hook in hooks {
                tr.absent[!hook.is_supported()] {
                    td.command colspan="2" {
                        code { (shown(hook.to_string())) }
                        @if !hook.is_supported() { " " (markup::badge("warn", words.word("trust.unsupported"))) }
                    }
                    td { (shown(&hook.source.file)) }
                }
            }
        }
    }
}

/// Every hook and rule in full, since that is what is being approved.
fn project_grants(place: &Place, grants: &ProjectGrants) -> Markup {
    let words = place.words;
    let state = words.name("trust", grants.state);
    if grants.state == TrustState::NotNeeded {
        return html! { p.empty { (state) } };
    }
    let is_trusted = grants.state == TrustState::Trusted;
    let is_approved_anyway = !is_trusted && place.project().guards().auto_approve;
    let action = place.link("/trust", None);
    let button = |fields: &[_], key| {
        markup::confirm_button(words, &action, fields, words.word(key), words.word(key))
    };
    html! {
        (notice(if is_trusted { "good" } else { "warn" }, state))
        @if is_approved_anyway { (notice("warn", words.word("trust.approved_anyway"))) }
        (hooks_table(words, &grants.hooks))
        table.plan.wide { (plan::rule_rows(words, &grants.rules)) }
        @if !grants.scripts.is_empty() {
            p { (words.word("trust.scripts")) }
            ul { @for script in &grants.scripts { li { code { (shown(script)) } } } }
        }
        .row.actions {
            @if is_trusted { (button(&[], "trust.revoke")) } @else { (button(&[("digest", grants.digest())], "trust.give")) }
        }
    }
}
