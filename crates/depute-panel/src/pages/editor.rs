//! The editor, with the plan for its unsaved text.

use axum::{
    Form,
    http::StatusCode,
    response::{Html, IntoResponse, Redirect, Response},
};
use depute::{
    Spawn,
    definition::{Diagnostic, Origin, Reading, own_keys},
    registry::{AgentFile, EditError, FileStatus, OpenFile, template},
    types::{ThinkingLevel, ToolKind},
};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{plan, settings};
use crate::{
    fault::Fault,
    language::Language,
    layout::{self, Section},
    markup::{Page, message, notice},
    place::Place,
};

#[derive(Deserialize)]
pub(crate) struct Draft {
    text: String,
    /// Of the file that the text started from.
    #[serde(default)]
    version: String,
    /// Of the file that the person has seen and chosen to replace.
    replace: Option<String>,
}

/// `None` for a new agent.
fn file(place: &Place) -> Result<Option<OpenFile>, Fault> {
    let open = |_| {
        let file = place.entry()?.open()?;
        match depute::frontmatter::decode(file.bytes()) {
            Ok(_) => Ok(file),
            Err(_) => Err(Fault::refused(
                place.words.text("editor.not_utf8", &[&file.path()]),
            )),
        }
    };
    place.item.as_ref().map(open).transpose()
}

pub(crate) async fn open(place: Place) -> Response {
    place
        .serve(|place| {
            let file = file(place)?;
            let (text, version) = file.as_ref().map_or_else(
                || (template("my-agent"), String::new()),
                |it| (it.text(), it.version()),
            );
            Ok(editor(
                place,
                file.as_ref(),
                &Draft {
                    text,
                    version,
                    replace: None,
                },
                &html! {},
            ))
        })
        .await
}

pub(crate) async fn preview(place: Place, Form(draft): Form<Draft>) -> Response {
    place
        .serve(move |place| {
            Ok(Html(
                checked(place, file(place).ok().flatten().as_ref(), &draft.text).into_string(),
            ))
        })
        .await
}

pub(crate) async fn save(place: Place, Form(draft): Form<Draft>) -> Response {
    place
        .serve(move |place| {
            let is_gone = place.item.is_some() && place.entry().is_err();
            if is_gone && draft.replace.is_none() {
                return Ok((
                    StatusCode::NOT_FOUND,
                    editor(place, None, &draft, &gone(place.words)),
                )
                    .into_response());
            }
            let file = |place| if is_gone { Ok(None) } else { file(place) };
            let opened = file(place)?;
            let saved = place.own_write(|| match opened {
                None => place
                    .registry()
                    .create(place.scope(), &draft.text.replace("\r\n", "\n")),
                Some(file)
                    if file.version() != *draft.replace.as_ref().unwrap_or(&draft.version) =>
                {
                    Err(EditError::Conflict(file.path().into()))
                }
                Some(mut file) => file.save_text(&draft.text).map(|()| file.path().into()),
            });
            let file = file(place)?;
            let message = match (saved, &file) {
                (Ok(path), _) => {
                    return Ok(
                        Redirect::to(&place.link("/edit", Some(path.as_str()))).into_response()
                    );
                }
                (Err(EditError::Conflict(_)), Some(theirs)) => conflict(place, &draft, theirs),
                (Err(error), _) => notice("bad", message(error)),
            };
            Ok((
                StatusCode::CONFLICT,
                editor(place, file.as_ref(), &draft, &message),
            )
                .into_response())
        })
        .await
}

fn gone(words: Language) -> Markup {
    html! {
        section.conflict role="alert" {
            h2 { (words.word("editor.gone")) }
            p { button form="editor" name="replace" value="gone" { (words.word("editor.save_as_new")) } }
        }
    }
}

fn conflict(place: &Place, draft: &Draft, theirs: &OpenFile) -> Markup {
    let words = place.words;
    html! {
        section.conflict role="alert" {
            h2 { (words.word("editor.changed")) }
            .split {
                div {
                    h3 { (words.word("editor.yours")) } pre tabindex="0" { (draft.text) }
                    button form="editor" name="replace" value=(theirs.version()) { (words.word("editor.replace")) }
                }
                div {
                    h3 { (words.word("editor.theirs")) } pre tabindex="0" { (theirs.text()) }
                    a.button href=(place.link("/edit", Some(place.item()))) data-discard { (words.word("editor.discard")) }
                }
            }
        }
    }
}

/// What can be completed: the keys, and the values of each key that has a choice.
fn vocabulary(place: &Place) -> Value {
    let (session, skills) = (place.session(), place.registry().skills());
    let tools = Vec::from_iter(session.tools().iter().map(|tool| &tool.name));
    let servers = session.tools().iter().filter_map(|tool| {
        if let ToolKind::Server { name, .. } = &tool.kind {
            Some(name)
        } else {
            None
        }
    });
    let values = json!({
        "tools": tools,
        "disallowedTools": tools,
        "model": settings::models(place.project().host()),
        "thinking_level": ThinkingLevel::ALL,
        "skills": Vec::from_iter(skills.active.iter().map(|skill| &skill.name)),
        "mcpServers": Vec::from_iter(servers),
        "isolation": ["worktree", "none"],
    });
    json!({"keys": Vec::from_iter(own_keys()), "values": values})
}

fn editor(place: &Place, file: Option<&OpenFile>, draft: &Draft, message: &Markup) -> Page {
    let words = place.words;
    let title = file
        .and_then(|file| file.path().file_name())
        .unwrap_or(words.word("agents.new"));
    let folder = place
        .registry()
        .folders()
        .agents(place.scope())
        .unwrap_or_default();
    let content = html! {
        header {
            #title { h1 { (title) } p.hint { (file.and_then(|file| file.path().parent()).unwrap_or(&folder)) } }
            span #saved .hint role="status" {}
            a #discard .button href=(place.here()) data-discard hidden { (words.word("editor.discard_draft")) }
            a.button href=(place.link("/agents", None)) { (words.word("editor.back")) }
            button.primary #save form="editor" title=(words.word("editor.save_keys")) { (words.word("save")) }
        }
        #notice { (message) }
        .split {
            // A browser would put its old text back beside the file's new version.
            form #editor method="post" action=(place.link("/edit", place.item.as_deref())) autocomplete="off" data-vocabulary=(vocabulary(place)) {
                input type="hidden" name="version" value=(draft.version);
                label for="text" { (words.word("editor.label")) }
                #frame { #sheet {
                    #lines aria-hidden="true" {}
                    // A parser drops the first line end of a text area.
                    textarea #text name="text" spellcheck="false" autocapitalize="off" aria-autocomplete="list" aria-controls="completions" aria-describedby="keys" { "\n" (draft.text) }
                    ul #completions role="listbox" aria-label=(words.word("editor.completions")) hidden {}
                } }
                p #keys .hint { (words.word("editor.keys")) }
            }
            section #preview aria-label=(words.word("plan.title")) { (checked(place, file, &draft.text)) }
        }
    };
    layout::page(place, Section::Agents, title, &content)
}

fn diagnostic(words: Language, it: &Diagnostic) -> Markup {
    html! {
        div.notice.bad[it.is_error()].warn[!it.is_error()] {
            @if let Some(span) = &it.span {
                @let (source, columns) = (span.source(), span.columns());
                button.line type="button" data-line=(span.line()) { (words.text("editor.line", &[&span.line()])) } " " (message(it))
                pre { span { (&source[..columns.start]) } mark { (&source[columns.clone()]) } (&source[columns.end..]) }
            } @else { (message(it)) }
        }
    }
}

/// What becomes of the other agents that have this name.
fn rivals(place: &Place, file: Option<&OpenFile>, name: &str) -> Markup {
    let (agents, path) = (place.registry().agents(), file.map(OpenFile::path));
    let scope = place.entry().map_or(place.scope(), |entry| entry.scope);
    let is_rival = |entry: &&AgentFile| {
        entry.status != FileStatus::Ignored && (path.is_none() || entry.path.as_deref() != path)
    };
    html! {
        @for rival in agents.named(name).filter(is_rival) {
            @let key = match path {
                None if rival.scope == scope && rival.imported_from.is_none() => "editor.name_taken",
                _ if rival.outranks(scope, path.map_or("", |it| it.as_str())) => "editor.shadowed",
                _ => "editor.shadows",
            };
            (notice("warn", place.words.say(key, &[&name, &rival.path.as_ref().map_or(place.words.word("editor.built_in"), |it| it.as_str())])))
        }
    }
}

fn checked(place: &Place, file: Option<&OpenFile>, text: &str) -> Markup {
    let reading = file.map_or_else(
        || Reading::of(text, Origin::native()),
        |file| file.reading(text),
    );
    let (words, session, agent) = (place.words, place.session(), reading.definition.as_ref());
    let tools = Vec::from_iter(session.tools().iter().map(|tool| tool.name.as_str()));
    let missing = agent.and_then(|agent| agent.missing_tools(&tools));
    html! {
        h2 { (words.word("plan.title")) }
        @for it in reading.diagnostics.iter().chain(&missing) { (diagnostic(words, it)) }
        @if let Some(name) = &reading.name { (rivals(place, file, name)) }
        @match agent.map(|agent| session.plan_definition(agent, &Spawn::default())) {
            Some(Ok(plan)) => (plan::in_full(place, &plan, agent)),
            Some(Err(error)) => (notice("bad", message(place.explain(&error).1))),
            None => p.empty { (words.word("editor.cannot_run")) },
        }
    }
}
