//! The frame around every page.

use maud::{Markup, html};

use crate::{
    language::Language,
    markup::{Page, document, notice},
    place::{Place, link, name_of},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Section {
    Agents,
    Runs,
    Reach,
    Settings,
}

const SECTIONS: [(Section, &str, &str); 4] = [
    (Section::Agents, "/agents", "nav.agents"),
    (Section::Runs, "/runs", "nav.runs"),
    (Section::Reach, "/reach", "nav.reach"),
    (Section::Settings, "/settings", "nav.settings"),
];

/// Elements with `data-live` in `content` are fetched again whenever the section's subject changes.
pub(crate) fn page(place: &Place, section: Section, title: &str, content: &Markup) -> Page {
    let words = place.words;
    let trials = place.state.trials.all();
    let waiting = Vec::from_iter(trials.iter().filter(|(_, trial)| trial.has_question()));
    let follows_runs = section == Section::Runs || place.path == "/tests";
    let body = html! {
        a.skip href="#main" { (words.word("nav.skip")) }
        aside {
            .brand { "Depute" }
            nav.toolbar aria-label=(words.word("nav.sections")) {
                @for (it, path, label) in SECTIONS {
                    a href=(place.link(path, None)) aria-current=[(it == section).then_some("page")] { (words.word(label)) }
                }
            }
            (scopes(place, section))
            form.languages method="post" action="language" {
                input type="hidden" name="back" value=(place.here());
                @for it in Language::all() {
                    button name="language" value=(it.tag()) lang=(it.tag()) aria-pressed=(it == words) { (it.word("language")) }
                }
            }
        }
        main #main data-topic=(if follows_runs { "runs" } else { "agents" }) data-here=(place.here()) {
            p #offline .notice.bad role="alert" hidden {}
            #alerts data-live {
                @if let Some(fault) = &place.opened.fault { (notice("bad", words.say("settings.broken", &[fault]))) }
                @for (id, trial) in waiting.iter().filter(|(id, _)| place.path != "/trial" || *id != place.item()) {
                    a.notice.warn href=(link("/trial", false, Some(&trial.project), Some(id))) { (words.say("trial.is_waiting", &[&trial.agent])) }
                }
            }
            (content)
        }
    };
    let title = if waiting.is_empty() {
        title.into()
    } else {
        words.text("trial.title_waiting", &[&title])
    };
    document(words, &title, &body)
}

fn scopes(place: &Place, section: Section) -> Markup {
    let (words, has_global) = (
        place.words,
        matches!(section, Section::Agents | Section::Settings),
    );
    let path = SECTIONS
        .iter()
        .find(|(it, ..)| *it == section && !has_global)
        .map_or("/agents", |it| it.1);
    let current = |is_it: bool| (is_it && section != Section::Settings).then_some("true");
    html! {
        nav.scopes aria-label=(words.word("nav.scope")) {
            h2 { (words.word("nav.scope")) }
            @if has_global {
                a href=(link(path, true, None, None)) title=(words.word("nav.global_hint")) aria-current=[current(place.is_global)] { (words.word("nav.global")) }
            }
            @for project in &place.opened.projects {
                @let is_it = project.root() == place.project().root() && !(has_global && place.is_global);
                a href=(link(path, false, Some(project.root()), None)) title=(project.root()) aria-current=[current(is_it)] { (name_of(project)) }
            }
        }
    }
}
