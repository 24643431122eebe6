//! What a project's agents can reach: what they may do unasked, the sandbox, the rules, servers, skills and commands.

use axum::response::Response;
use depute::{
    Plan, Project, Spawn,
    definition::{Origin, Reading},
    host::CommandAccess,
    policy::{Access, Grant},
    registry::{FileStatus, SkillFile},
    settings::ServerSettings,
    text::{dollars, one_line, quantity},
    types::{Isolate, ToolKind, ToolSpec},
};
use maud::{Markup, html};
use url::{Position, Url};

use super::{plan, trust};
use crate::{
    language::Language,
    layout::{self, Section},
    markup::{Page, badge, notice, shown},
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
        #notice {}
        #reach data-live data-polled {
            (guards_section(words, project))
            (sandbox_section(words, project))
            (rules_section(words, project))
            (trust::sections(place))
            (servers_section(place))
            (skills_sections(words, project))
        }
    };
    layout::page(place, Section::Reach, title, &content)
}

/// What the panel's flags and the settings allow every run, and what they forbid.
fn guards_section(words: Language, project: &Project) -> Markup {
    let guards = project.guards();
    let options = project.host().options();
    let limits = &project.host().settings().limits;
    let commands = match (guards.read_only, guards.auto_approve) {
        (true, _) => notice("good", words.word("reach.read_only")),
        (false, true) => notice("warn", words.word("reach.auto_approve")),
        (false, false) => notice("good", words.word("reach.asks")),
    };
    html! {
        h2 { (words.word("reach.guards")) }
        (commands)
        ul {
            li { (words.word(if guards.network { "reach.network" } else { "reach.no_network" })) }
            @for folder in project.registry().folders().added() { li { (words.say("reach.added", &[folder])) } }
            @match options.isolate {
                Isolate::No => {}
                Isolate::AndApply => li { (words.word("reach.isolated")) },
                Isolate::AndKeep => li { (words.word("reach.isolated_and_kept")) },
            }
            @if let Some(command) = &options.verify { li { (words.say("reach.verify", &[command])) } }
            @if limits.max_cost.is_some() { li { (words.say("reach.max_cost", &[&dollars(limits.max_cost)])) } }
            @if let Some(tokens) = limits.max_tokens { li { (words.say("reach.max_tokens", &[&quantity(tokens.get())])) } }
            li { (words.say("reach.max_parallel", &[&limits.max_parallel])) }
        }
    }
}

fn skills_sections(words: Language, project: &Project) -> Markup {
    project.host().unpack_skills();
    let files = project.registry().skills().files;
    let (commands, skills): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.skill.is_command);
    html! {
        h2 { (words.word("reach.skills")) }
        @if skills.is_empty() { p.empty { (words.say("reach.no_skills", &[])) } }
        table.plan.wide { @for file in skills { (skill_row(words, file)) } }
        h2 { (words.word("reach.commands")) }
        @if commands.is_empty() { p.empty { (words.say("reach.no_saved_commands", &[])) } }
        table.plan.wide { @for file in commands { (skill_row(words, file)) } }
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
                @for diagnostic in &file.diagnostics { p.problem.warn { (words.relay(diagnostic)) } }
            }
        }
    }
}

fn servers_section(place: &Place) -> Markup {
    let words = place.words;
    let servers = &place.project().host().settings().mcp;
    let session = place.session();
    // An agent that names every server is held back only by what binds all agents.
    let names: Vec<_> = servers.keys().cloned().collect();
    let text = format!(
        "---\nname: any\nmcpServers: {}\n---\n",
        serde_json::json!(names)
    );
    let agent = Reading::of(&text, Origin::native()).definition;
    let plan = agent.and_then(|agent| session.plan_definition(&agent, &Spawn::default()).ok());
    html! {
        h2 { (words.word("reach.servers")) }
        @if servers.is_empty() { p.empty { (words.say("reach.no_servers", &[])) } }
        table.plan.wide {
            @for (name, server) in servers {
                @let grant = plan.as_ref().and_then(|plan| grant_of_server(plan, session.tools(), name));
                @let is_absent = grant.is_some_and(|grant| grant.access == Access::Absent);
                @let audience = if server.always { "reach.always" } else { "reach.on_request" };
                tr.absent[is_absent] {
                    th { code { (shown(name)) } }
                    td { code { (shown(program_or_host(server).unwrap_or_default())) } }
                    td {
                        (words.word(if is_absent { "reach.for_nobody" } else { audience }))
                        @if let Some(grant) = grant {
                            br;
                            @if !is_absent { (words.name("access", grant.access)) ": " }
                            (words.name("grant", grant.rule))
                        }
                    }
                }
            }
        }
    }
}

fn grant_of_server<'a>(plan: &'a Plan, tools: &[ToolSpec], server: &str) -> Option<&'a Grant> {
    let is_it =
        |tool: &&ToolSpec| matches!(&tool.kind, ToolKind::Server { name, .. } if name == server);
    let tool = tools.iter().find(is_it)?;
    plan.grants.iter().find(|grant| grant.tool == tool.name)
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
            Err(error) => (notice("bad", words.relay(error))),
        }
    }
}

fn sandbox_section(words: Language, project: &Project) -> Markup {
    let sandbox = project.sandbox();
    let tone = if sandbox.access == CommandAccess::Confined {
        "good"
    } else {
        "bad"
    };
    let backend = sandbox.backend.as_deref().unwrap_or_default();
    // With full access, the note only names the flag.
    let note = sandbox
        .note
        .as_ref()
        .filter(|_| sandbox.access != CommandAccess::Full);
    html! {
        h2 { (words.word("reach.sandbox")) }
        (notice(tone, words.say(plan::access_key(sandbox.access), &[&backend])))
        @if let Some(note) = note { p { (words.relay(note)) } }
        @for folder in &sandbox.write { p { (words.say("reach.may_write", &[folder])) } }
        @for folder in &sandbox.read { p { (words.say("reach.may_read", &[folder])) } }
        @if !sandbox.open.is_empty() {
            p { (words.word("reach.open")) }
            ul #open {
                @for reachable in &sandbox.open { li { (words.relay(reachable)) } }
            }
        }
    }
}
