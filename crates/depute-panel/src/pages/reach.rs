//! What a project's agents can reach: its skills and servers, the rules, and the sandbox.

use axum::response::Response;
use depute::{registry::FileStatus, settings::ServerSettings, text::one_line};
use maud::html;

use super::plan;
use crate::{
    layout::{self, Section},
    markup::{badge, message, notice, shown},
    place::{Place, name_of},
};

/// Its program or its host. Arguments and the rest of an address may hold a secret.
fn source(server: &ServerSettings) -> &str {
    let host = server.url.as_deref().map(depute::text::host_of);
    server.command.as_deref().or(host).unwrap_or_default()
}

pub(crate) async fn show(place: Place) -> Response {
    place.serve(|place| {
        let (words, project) = (place.words, place.project());
        project.host().unpack_skills();
        let (skills, servers, sandbox) = (project.registry().skills(), &project.host().settings().mcp, project.sandbox());
        let content = html! {
            header { div { h1 { (words.word("nav.reach")) } p.hint { (words.say("reach.intro", &[&name_of(project)])) } } }
            #reach data-live {
                h2 { (words.word("reach.skills")) }
                @if skills.files.is_empty() { p.empty { (words.say("reach.no_skills", &[])) } }
                table.plan.wide { @for file in &skills.files {
                    tr.absent[file.status != FileStatus::Active] {
                        th { code title=(file.skill.path) { (shown(&file.skill.name)) } }
                        td {
                            (badge("", words.name("scope", file.skill.scope)))
                            @if file.status != FileStatus::Active { " " (badge("warn", words.name("file", file.status))) }
                        }
                        td {
                            (shown(one_line(file.skill.description.as_deref().unwrap_or_default(), 200)))
                            @for it in &file.diagnostics { p.problem.warn { (message(it)) } }
                        }
                    }
                } }
                h2 { (words.word("reach.servers")) }
                @if servers.is_empty() { p.empty { (words.say("reach.no_servers", &[])) } }
                table.plan.wide { @for (name, server) in servers {
                    tr { th { code { (name) } } td { code { (source(server)) } } td { (words.word(if server.always { "reach.always" } else { "reach.on_request" })) } }
                } }
                h2 { (words.word("reach.rules")) }
                @match project.rules() {
                    Ok(rules) if rules.is_empty() => p.empty { (words.say("reach.no_rules", &[])) },
                    Ok(rules) => table.plan.wide { (plan::rules(words, &rules)) },
                    Err(fault) => (notice("bad", message(fault))),
                }
                h2 { (words.word("reach.sandbox")) }
                @match &sandbox.backend {
                    Some(backend) => (notice("good", words.say("reach.confined", &[backend]))),
                    None => (notice("bad", words.word("reach.unconfined"))),
                }
                @if let Some(note) = &sandbox.note { p { (message(note)) } }
                @if !sandbox.open.is_empty() { p { (words.word("reach.open")) } ul { @for gap in &sandbox.open { li { (message(gap)) } } } }
            }
        };
        Ok(layout::page(place, Section::Reach, words.word("nav.reach"), &content))
    }).await
}
