//! Reads the files that a person attaches to a prompt with `@path`. Each passes the same stages as a call that a model made.

use depute_policy::file_calls::FileCall;
use depute_types::{Tool, ToolOutput};
use serde_json::json;

use super::{dispatcher::Dispatcher, toolkit::GrantedTool};
use crate::{
    plan::Planner,
    prompts,
    run_error::{CallError, RunError},
    threads::blocking,
};

const MAX_ATTACHMENTS: usize = 20;
/// A Japanese keyboard gives the full-width mark.
const AT: [char; 2] = ['@', '＠'];
const FULL_WIDTH_SPACE: char = '\u{3000}';
/// A path may end a sentence.
const PUNCTUATION: &[char] = &['.', ',', ';', ':', '!', '?', ')', '。', '、'];

impl Dispatcher {
    /// One message for each existing file or folder that `text` attaches.
    pub(crate) async fn read_attachments(&self, text: &str) -> Result<Vec<String>, RunError> {
        let mentioned = mentioned_paths(text);
        if mentioned.is_empty() {
            return Ok(Vec::new());
        }
        let Some(reader) = self.tool_for_reading() else {
            return Ok(Vec::new());
        };
        let session = self.node.session().clone();
        let tool = reader.tool.clone();
        let finding = blocking(move || {
            let find = |written: &String| existing(written, &session.planner, &*tool);
            mentioned.iter().filter_map(find).collect::<Vec<_>>()
        });
        let mut paths = Vec::new();
        for path in self.node.clock.unless_stopped(finding).await? {
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        if paths.len() > MAX_ATTACHMENTS {
            self.node.warn(&format!(
                "only the first {MAX_ATTACHMENTS} files were attached"
            ));
            paths.truncate(MAX_ATTACHMENTS);
        }

        let mut messages = Vec::new();
        for path in paths {
            match CallError::split(Box::pin(self.read_attachment(&path, reader.clone())).await)? {
                Ok(output) if !output.images.is_empty() => {
                    messages.push(prompts::attached_image(&path))
                }
                Ok(output) => {
                    let mut message =
                        prompts::attached(&path, &self.node.secrets().mask(&output.text));
                    message.push_str(&self.new_folder_instructions(path.as_ref()).await);
                    messages.push(message);
                }
                Err(error) => self
                    .node
                    .warn(&format!("`{path}` was not attached: {error}")),
            }
        }
        Ok(messages)
    }

    /// The agent's tool for reading, or else the session's.
    fn tool_for_reading(&self) -> Option<GrantedTool> {
        let name = FileCall::Read.tool_name();
        if let Some(granted) = self.toolkit.find(name) {
            return Some(granted.clone());
        }
        let (tool, spec) = self.node.session().tool(name)?;
        Some(GrantedTool {
            tool,
            spec,
            ask_rule: None,
        })
    }

    async fn read_attachment(
        &self,
        path: &str,
        granted: GrantedTool,
    ) -> Result<ToolOutput, CallError> {
        let call = self.own_call("attachment", granted, json!({"path": path}));
        self.pass_own_call(call, path).await
    }
}

/// What follows each `@` that starts a word. Quotes, or a backslash before a space, keep several words together.
fn mentioned_paths(text: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for (index, sign) in text.match_indices(AT) {
        let previous = text[..index].chars().next_back();
        if previous.is_some_and(|previous| !previous.is_whitespace() && previous != '(') {
            continue;
        }
        let rest = &text[index + sign.len()..];
        let between = |(open, close)| Some(rest.strip_prefix(open)?.split_once(close)?.0);
        let path = match [('"', '"'), ('\'', '\''), ('{', '}')]
            .into_iter()
            .find_map(between)
        {
            Some(quoted) => quoted.to_owned(),
            None => first_word(rest),
        };
        if !path.is_empty() {
            paths.push(path);
        }
    }
    paths
}

fn first_word(text: &str) -> String {
    let mut word = String::new();
    let mut characters = text.chars().peekable();
    while let Some(character) =
        characters.next_if(|next| !next.is_ascii_whitespace() && *next != FULL_WIDTH_SPACE)
    {
        let escaped = characters.next_if(|next| character == '\\' && *next == ' ');
        word.push(escaped.unwrap_or(character));
    }
    word
}

/// The path that `written` means, if something is there. It counts from where the user started, or else from the project's
/// root. Other words, such as `@types/node`, are only text. It blocks.
fn existing(written: &str, planner: &Planner, reader: &dyn Tool) -> Option<String> {
    let folders = planner.registry.folders();
    let start = folders.start();
    let without_punctuation = written.trim_end_matches(PUNCTUATION);
    let without_line = without_punctuation
        .split([':', '#'])
        .next()
        .unwrap_or_default();
    for name in [written, without_punctuation, without_line] {
        let candidates = match name.strip_prefix("~/") {
            _ if name.is_empty() => Vec::new(),
            Some(in_home) => vec![folders.home().join(in_home)],
            None => vec![start.join(name), name.into()],
        };
        for path in candidates {
            let path = reader
                .respelled(path.as_str())
                .unwrap_or_else(|| path.into());
            if planner.sandbox.base().join(&path).exists() {
                return Some(path);
            }
        }
    }
    None
}
