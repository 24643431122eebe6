//! The frame around every page.

use depute::types::RunId;
use maud::{Markup, html};

use crate::{
    language::Language,
    markup::{Page, document, notice},
    place::{Place, link, name_of},
};

/// A part of the panel that has an entry in the side bar.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Section {
    Agents,
    Chat,
    Workflows,
    Runs,
    Spending,
    Reach,
    Settings,
}

impl Section {
    const ALL: [Self; 7] = [
        Self::Agents,
        Self::Chat,
        Self::Workflows,
        Self::Runs,
        Self::Spending,
        Self::Reach,
        Self::Settings,
    ];

    fn path(self) -> &'static str {
        match self {
            Self::Agents => "/agents",
            Self::Chat => "/chat",
            Self::Workflows => "/workflows",
            Self::Runs => "/runs",
            Self::Spending => "/spending",
            Self::Reach => "/reach",
            Self::Settings => "/settings",
        }
    }

    fn label_key(self) -> &'static str {
        match self {
            Self::Agents => "nav.agents",
            Self::Chat => "nav.chat",
            Self::Workflows => "nav.workflows",
            Self::Runs => "nav.runs",
            Self::Spending => "nav.spending",
            Self::Reach => "nav.reach",
            Self::Settings => "nav.settings",
        }
    }
}

/// Puts `content` in the frame. Its elements with `data-live` are fetched again whenever the page's topic changes,
/// which is either the runs or the agents.
pub(crate) fn page(place: &Place, section: Section, title: &str, content: &Markup) -> Page {
    let words = place.words;
    let waiting = place.state.active.questions();
    let follows_runs =
        matches!(section, Section::Runs | Section::Spending) || place.path == "/tests";
    let topic = if follows_runs { "runs" } else { "agents" };
    let body = html! {
        a.skip href="#main" { (words.word("nav.skip")) }
        aside {
            .brand { "Depute" }
            (section_links(place, section))
            (scope_links(place, section))
            (language_form(place))
        }
        main #main data-topic=(topic) data-here=(place.here()) {
            p #offline .notice.bad role="alert" hidden {}
            #alerts data-live {
                @if let Some(fault) = &place.opened.fault {
                    (notice("bad", words.say("settings.broken", &[fault])))
                }
                @for (project, question) in &waiting {
                    @let run = question.agent.root();
                    @let is_on_this_page = place.path == "/run" && RunId::new(place.item()).root() == run;
                    @if !is_on_this_page {
                        a.notice.warn href=(link("/run", false, Some(project), Some(run.as_str()))) {
                            (words.say("question.is_waiting", &[&question.agent_name]))
                        }
                    }
                }
            }
            (content)
        }
    };
    let title = if waiting.is_empty() {
        title.into()
    } else {
        words.text("question.in_title", &[&title])
    };
    document(words, &title, &body)
}

fn section_links(place: &Place, current: Section) -> Markup {
    html! {
        nav.toolbar aria-label=(place.words.word("nav.sections")) {
            @for section in Section::ALL {
                a href=(place.link(section.path(), None))
                    aria-current=[(section == current).then_some("page")]
                { (place.words.word(section.label_key())) }
            }
        }
    }
}

/// Links to the current section in the global scope, if it has one, and in each project.
fn scope_links(place: &Place, section: Section) -> Markup {
    let words = place.words;
    // The settings belong to no scope, so their page marks none, and links to each scope's agents.
    let is_scoped = section != Section::Settings;
    let target = if is_scoped { section } else { Section::Agents };
    let has_global_scope = target == Section::Agents;
    let in_global_scope = has_global_scope && place.is_global;
    let aria_current = |is_current: bool| (is_scoped && is_current).then_some("true");
    html! {
        nav.scopes aria-label=(words.word("nav.scope")) {
            h2 { (words.word("nav.scope")) }
            @if has_global_scope {
                a href=(link(target.path(), true, None, None))
                    title=(words.word("nav.global_hint"))
                    aria-current=[aria_current(in_global_scope)]
                { (words.word("nav.global")) }
            }
            @for project in &place.opened.projects {
                @let is_current = !in_global_scope && project.root() == place.project().root();
                a href=(link(target.path(), false, Some(project.root()), None))
                    title=(project.root())
                    aria-current=[aria_current(is_current)]
                { (name_of(project)) }
            }
        }
    }
}

fn language_form(place: &Place) -> Markup {
    html! {
        form.languages method="post" action="language" {
            input type="hidden" name="back" value=(place.here());
            @for language in Language::ALL {
                button name="language" value=(language.tag()) lang=(language.tag())
                    aria-pressed=(language == place.words)
                { (language.word("language")) }
            }
        }
    }
}
