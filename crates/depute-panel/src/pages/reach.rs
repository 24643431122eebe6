//! What a project's agents can reach: its skills and servers, the rules, and the sandbox.

use axum::response::Response;
use depute::{
    Project,
    registry::{FileStatus, SkillFile},
    settings::ServerSettings,
    text::one_line,
};
use maud::{Markup, html};
use url::{Position, Url};

use super::plan;
use crate::{
    language::Language,
    layout::{self, Section},
    markup::{Page, badge, message, notice, shown},
    place::{Place, name_of},
};

const MAX_DESCRIPTION_CHARS: usize = 200;

pub(crate) async fn show(place: Place) -> Response {
    place.serve(|place| Ok(page(place))).await
}

fn page(place: &Place) -> Page {
    let words = place.words;
    let project = place.project();
    let title = words.word("nav.reach");
    let content = html! {
        header {
            div { h1 { (title) } p.hint { (words.say("reach.intro", &[&name_of(project)])) } }
        }
        #reach data-live {
            (skills_section(words, project))
            (servers_section(words, project))
            (rules_section(words, project))
            (sandbox_section(words, project))
        }
    };
    layout::page(place, Section::Reach, title, &content)
}

fn skills_section(words: Language, project: &Project) -> Markup {
    project.host().unpack_skills();
    let files = project.registry().skills().files;
    html! {
        h2 { (words.word("reach.skills")) }
        @if files.is_empty() { p.empty { (words.say("reach.no_skills", &[])) } }
        table.plan.wide {
            @for file in &files { (skill_row(words, file)) }
        }
    }
}

fn skill_row(words: Language, file: &SkillFile) -> Markup {
    let skill = &file.skill;
    let is_inactive = file.status != FileStatus::Active;
    let description = skill.description.as_deref().unwrap_or_default();
    html! {
        tr.absent[is_inactive] {
            th { code title=(skill.path) { (shown(&skill.name)) } }
            td {
                (badge("", words.name("scope", skill.scope)))
                @if is_inactive { " " (badge("warn", words.name("file", file.status))) }
            }
            td {
                (shown(one_line(description, MAX_DESCRIPTION_CHARS)))
                @for diagnostic in &file.diagnostics { p.problem.warn { (message(diagnostic)) } }
            }
        }
    }
}

fn servers_section(words: Language, project: &Project) -> Markup {
    let servers = &project.host().settings().mcp;
    html! {
        h2 { (words.word("reach.servers")) }
        @if servers.is_empty() { p.empty { (words.say("reach.no_servers", &[])) } }
        table.plan.wide {
            @for (name, server) in servers {
                @let audience = if server.always { "reach.always" } else { "reach.on_request" };
                tr {
                    th { code { (name) } }
                    td { code { (program_or_host(server).unwrap_or_default()) } }
                    td { (words.word(audience)) }
                }
            }
        }
    }
}

/// A server's program, or its host and port. Arguments and the rest of an address may hold a secret.
fn program_or_host(server: &ServerSettings) -> Option<String> {
    if let Some(command) = &server.command {
        return Some(command.clone());
    }
    let url = Url::parse(server.url.as_deref()?).ok()?;
    Some(url[Position::BeforeHost..Position::AfterPort].to_owned())
}

fn rules_section(words: Language, project: &Project) -> Markup {
    html! {
        h2 { (words.word("reach.rules")) }
        @match project.rules() {
            Ok(rules) if rules.is_empty() => p.empty { (words.say("reach.no_rules", &[])) },
            Ok(rules) => table.plan.wide { (plan::rule_rows(words, &rules)) },
            Err(error) => (notice("bad", message(error))),
        }
    }
}

fn sandbox_section(words: Language, project: &Project) -> Markup {
    let sandbox = project.sandbox();
    html! {
        h2 { (words.word("reach.sandbox")) }
        @match &sandbox.backend {
            Some(backend) => (notice("good", words.say("reach.confined", &[backend]))),
            None => (notice("bad", words.word("reach.unconfined"))),
        }
        @if let Some(note) = &sandbox.note { p { (message(note)) } }
        @if !sandbox.open.is_empty() {
            p { (words.word("reach.open")) }
            ul {
                @for reachable in &sandbox.open { li { (message(reachable)) } }
            }
        }
    }
}
