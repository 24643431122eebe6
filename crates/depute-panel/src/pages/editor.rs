//! The editor for an agent's file, with a preview of the plan for its unsaved text.

use axum::{
    Form,
    http::StatusCode,
    response::{Html, IntoResponse, Redirect, Response},
};
use camino::Utf8PathBuf;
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
    markup::{Page, notice},
    place::Place,
};

/// The editor's form.
#[derive(Deserialize)]
pub(crate) struct Draft {
    text: String,
    /// The version of the file from which the text started.
    #[serde(default)]
    version: String,
    /// After a conflict, the version that the user has seen and chosen to replace.
    replace: Option<String>,
}

impl Draft {
    /// The version that the file must have for this draft to be saved over it.
    fn expected_version(&self) -> &str {
        self.replace.as_ref().unwrap_or(&self.version)
    }
}

/// Shows the editor, with the file that the request names or with the template for a new agent.
pub(crate) async fn open(place: Place) -> Response {
    place
        .serve(|place| {
            let file = open_file(place)?;
            let draft = Draft {
                text: file
                    .as_ref()
                    .map_or_else(|| template("my-agent"), OpenFile::text),
                version: file.as_ref().map(OpenFile::version).unwrap_or_default(),
                replace: None,
            };
            Ok(page(place, file.as_ref(), &draft, &html! {}))
        })
        .await
}

/// Renders just the preview, which the script fetches as the user types.
pub(crate) async fn preview(place: Place, Form(draft): Form<Draft>) -> Response {
    place
        .serve(move |place| {
            // A file that is gone is previewed as a new one.
            let file = open_file(place).unwrap_or_default();
            Ok(Html(
                preview_of(place, file.as_ref(), &draft.text).into_string(),
            ))
        })
        .await
}

/// Saves the draft. If that fails, the editor is shown again with the draft, so that nothing typed is lost.
pub(crate) async fn save(place: Place, Form(draft): Form<Draft>) -> Response {
    place.serve(move |place| try_save(place, &draft)).await
}

fn try_save(place: &Place, draft: &Draft) -> Result<Response, Fault> {
    let was_deleted = place.item.is_some() && place.entry().is_err();
    if was_deleted && draft.replace.is_none() {
        let editor = page(place, None, draft, &deleted_notice(place.words));
        return Ok((StatusCode::NOT_FOUND, editor).into_response());
    }
    let current_file = || {
        if was_deleted {
            Ok(None)
        } else {
            open_file(place)
        }
    };

    let file = current_file()?;
    let error = match place.own_write(|| write(place, file, draft)) {
        Ok(path) => {
            let editor = place.link("/edit", Some(path.as_str()));
            return Ok(Redirect::to(&editor).into_response());
        }
        Err(error) => error,
    };

    let file = current_file()?;
    let banner = match (&error, &file) {
        (EditError::Conflict(_), Some(theirs)) => conflict_notice(place, draft, theirs),
        _ => notice("bad", place.words.relay(error)),
    };
    let editor = page(place, file.as_ref(), draft, &banner);
    Ok((StatusCode::CONFLICT, editor).into_response())
}

/// Writes the draft over `file`, or to a new file if there is none. Returns the path.
fn write(place: &Place, file: Option<OpenFile>, draft: &Draft) -> Result<Utf8PathBuf, EditError> {
    let Some(mut file) = file else {
        // A browser sends Windows line endings.
        let text = draft.text.replace("\r\n", "\n");
        return place.registry().create(place.scope_of_item(), &text);
    };
    if file.version() != draft.expected_version() {
        return Err(EditError::Conflict(file.path().into()));
    }
    file.save_text(&draft.text)?;
    Ok(file.path().into())
}

/// Opens the file that the request names. For a new agent, it names none.
fn open_file(place: &Place) -> Result<Option<OpenFile>, Fault> {
    if place.item.is_none() {
        return Ok(None);
    }
    let file = place.entry()?.open()?;
    if depute::frontmatter::decode(file.bytes()).is_err() {
        let why = place.words.text("editor.not_utf8", &[&file.path()]);
        return Err(Fault::refused(why));
    }
    Ok(Some(file))
}

fn deleted_notice(words: Language) -> Markup {
    html! {
        section.conflict role="alert" {
            h2 { (words.word("editor.gone")) }
            p {
                button form="editor" name="replace" value="gone" {
                    (words.word("editor.save_as_new"))
                }
            }
        }
    }
}

/// Shows the draft beside the file that someone else saved meanwhile, each with a button to keep it.
fn conflict_notice(place: &Place, draft: &Draft, theirs: &OpenFile) -> Markup {
    let words = place.words;
    html! {
        section.conflict role="alert" {
            h2 { (words.word("editor.changed")) }
            .split {
                div {
                    h3 { (words.word("editor.yours")) }
                    pre tabindex="0" { (draft.text) }
                    button form="editor" name="replace" value=(theirs.version()) {
                        (words.word("editor.replace"))
                    }
                }
                div {
                    h3 { (words.word("editor.theirs")) }
                    pre tabindex="0" { (theirs.text()) }
                    a.button href=(place.link("/edit", Some(place.item()))) data-discard {
                        (words.word("editor.discard"))
                    }
                }
            }
        }
    }
}

fn page(place: &Place, file: Option<&OpenFile>, draft: &Draft, banner: &Markup) -> Page {
    let words = place.words;
    let file_name = file.and_then(|file| file.path().file_name());
    let title = file_name.unwrap_or(words.word("agents.new"));
    let scope_folder = place
        .registry()
        .folders()
        .agents(place.scope_of_item())
        .unwrap_or_default();
    let folder = file
        .and_then(|file| file.path().parent())
        .unwrap_or(&scope_folder);
    let content = html! {
        header {
            #title { h1 { (title) } p.hint { (folder) } }
            span #saved .hint role="status" {}
            a #discard .button href=(place.here()) data-discard hidden {
                (words.word("editor.discard_draft"))
            }
            a.button href=(place.link("/agents", None)) { (words.word("editor.back")) }
            button.primary #save form="editor" title=(words.word("editor.save_keys")) {
                (words.word("save"))
            }
        }
        #notice { (banner) }
        .split {
            (form(place, draft))
            section #preview aria-label=(words.word("plan.title")) {
                (preview_of(place, file, &draft.text))
            }
        }
    };
    layout::page(place, Section::Agents, title, &content)
}

fn form(place: &Place, draft: &Draft) -> Markup {
    let words = place.words;
    html! {
        // With autocomplete, a browser would put its old text back beside the file's new version.
        form #editor method="post" action=(place.link("/edit", place.item.as_deref()))
            autocomplete="off" data-vocabulary=(completions(place))
        {
            input type="hidden" name="version" value=(draft.version);
            label for="text" { (words.word("editor.label")) }
            #frame {
                #sheet {
                    #lines aria-hidden="true" {}
                    textarea #text name="text" spellcheck="false" autocapitalize="off"
                        aria-autocomplete="list" aria-controls="completions" aria-describedby="keys"
                    {
                        // An HTML parser drops the first line ending in a text area.
                        "\n" (draft.text)
                    }
                    ul #completions role="listbox"
                        aria-label=(words.word("editor.completions")) hidden {}
                }
            }
            p #keys .hint { (words.word("editor.keys")) }
        }
    }
}

/// What the script can complete: the keys of the frontmatter, and the values of each key that has a choice.
fn completions(place: &Place) -> Value {
    let session = place.session();
    let mut tools = Vec::new();
    let mut servers = Vec::new();
    for tool in session.tools() {
        tools.push(&tool.name);
        if let ToolKind::Server { name, .. } = &tool.kind {
            servers.push(name);
        }
    }
    let skills = place.registry().skills();
    let skill_names: Vec<_> = skills.active.iter().map(|skill| &skill.name).collect();
    let keys: Vec<_> = own_keys().collect();
    json!({
        "keys": keys,
        "values": {
            "tools": tools,
            "disallowedTools": tools,
            "model": settings::model_choices(place.project().host()),
            "thinking_level": ThinkingLevel::ALL,
            "skills": skill_names,
            "mcpServers": servers,
            "isolation": ["worktree", "none"],
        },
    })
}

/// The diagnostics and the plan that `text` would have as the content of `file`, or of a new file.
fn preview_of(place: &Place, file: Option<&OpenFile>, text: &str) -> Markup {
    let words = place.words;
    let session = place.session();
    let reading = match file {
        Some(file) => file.reading(text),
        None => Reading::of(text, Origin::native()),
    };
    let agent = reading.definition.as_ref();
    let tools: Vec<_> = session
        .tools()
        .iter()
        .map(|tool| tool.name.as_str())
        .collect();
    let missing_tools = agent.and_then(|agent| agent.missing_tools(&tools));
    let planned = agent.map(|agent| session.plan_definition(agent, &Spawn::default()));
    html! {
        h2 { (words.word("plan.title")) }
        @for diagnostic in &reading.diagnostics { (diagnostic_notice(words, diagnostic)) }
        @if let Some(diagnostic) = &missing_tools { (diagnostic_notice(words, diagnostic)) }
        @if let Some(name) = &reading.name { (name_clashes(place, file, name)) }
        @match planned {
            Some(Ok(plan)) => (plan::in_full(place, &session, &plan, agent)),
            Some(Err(error)) => (notice("bad", words.relay(place.explain(&error).message))),
            None => p.empty { (words.word("editor.cannot_run")) },
        }
    }
}

fn diagnostic_notice(words: Language, diagnostic: &Diagnostic) -> Markup {
    html! {
        div.notice.bad[diagnostic.is_error()].warn[!diagnostic.is_error()] {
            @if let Some(span) = &diagnostic.span {
                @let line = span.source();
                @let columns = span.columns();
                button.line type="button" data-line=(span.line()) {
                    (words.text("editor.line", &[&span.line()]))
                }
                " " (words.relay(diagnostic))
                pre {
                    span { (&line[..columns.start]) }
                    mark { (&line[columns.clone()]) }
                    (&line[columns.end..])
                }
            } @else {
                (words.relay(diagnostic))
            }
        }
    }
}

/// A warning for each other agent that is called `name`, which says which of the two would win.
fn name_clashes(place: &Place, file: Option<&OpenFile>, name: &str) -> Markup {
    let words = place.words;
    let agents = place.registry().agents();
    let own_path = file.map(OpenFile::path);
    let own_scope = place
        .entry()
        .map_or(place.scope_of_item(), |entry| entry.scope);
    let others = agents.named(name).filter(|entry| {
        let is_this_file = own_path.is_some() && entry.path.as_deref() == own_path;
        entry.status != FileStatus::Ignored && !is_this_file
    });
    let warning = |other: &AgentFile| {
        let is_in_same_folder = other.scope == own_scope && other.imported_from.is_none();
        let key = if own_path.is_none() && is_in_same_folder {
            "editor.name_taken"
        } else if other.outranks(own_scope, own_path.map_or("", |path| path.as_str())) {
            "editor.shadowed"
        } else {
            "editor.shadows"
        };
        let location = match &other.path {
            Some(path) => path.as_str(),
            None => words.word("editor.built_in"),
        };
        notice("warn", words.say(key, &[&name, &location]))
    };
    html! { @for other in others { (warning(other)) } }
}
