//! What the same server entry means to different programs.

/// The program for which a JSON file of MCP servers was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ServerDialect {
    /// Claude Code.
    ClaudeCode,
    /// Cursor.
    Cursor,
    /// VS Code.
    VsCode,
    /// Gemini CLI.
    GeminiCli,
    /// Any of them, as for a file that the user names.
    Unknown,
}

impl ServerDialect {
    /// Where the program has a browser come back, unless an entry says otherwise. Port 0 stands for any.
    pub(crate) fn default_callback_url(self) -> Option<&'static str> {
        match self {
            Self::ClaudeCode => Some("http://localhost:0/callback"),
            Self::Cursor => Some("http://localhost:8787/callback"),
            Self::VsCode => Some("http://127.0.0.1:33418/"),
            Self::GeminiCli => Some("http://localhost:7777/oauth/callback"),
            Self::Unknown => None,
        }
    }
}

/// Rewrites each `$NAME` in a text of Gemini CLI's as `${NAME}`.
///
/// Gemini CLI leaves a name that isn't set as it is. That is kept for one in the middle of a word, as in the password
/// `pa$sword`. Any other is surely meant as a variable, and Depute reports it if it is still unset at the server's start.
pub(crate) fn brace_all_variables(text: &str, is_set: &dyn Fn(&str) -> bool) -> String {
    let mut result = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        result.push_str(before);
        let length = after.find(|c| !is_name_character(c));
        let (name, after_name) = after.split_at(length.unwrap_or(after.len()));
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit());
        let is_inside_word = result.ends_with(char::is_alphanumeric);
        let is_inside_braces = result.rfind("${") > result.rfind('}');
        if is_name && !is_inside_braces && (!is_inside_word || is_set(name)) {
            result.push_str(&format!("${{{name}}}"));
        } else {
            result.push_str(&format!("${name}"));
        }
        rest = after_name;
    }
    result + rest
}

/// Rewrites only a whole `$NAME` or `Bearer $NAME` with braces. Any other `$` may be part of a secret, and stays.
pub(crate) fn brace_whole_variable(text: String) -> String {
    match text.rsplit_once('$') {
        Some((prefix @ ("" | "Bearer "), name)) if is_name_in_capitals(name) => {
            format!("{prefix}${{{name}}}")
        }
        _ => text,
    }
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn is_name_in_capitals(text: &str) -> bool {
    let is_allowed = |c: char| is_name_character(c) && !c.is_ascii_lowercase();
    text.starts_with(char::is_alphabetic) && text.chars().all(is_allowed)
}
