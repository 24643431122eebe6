//! Keeps whatever differs from run to run out of a recording.

use camino::Utf8Path;
use depute_host::Project;
use depute_types::RunId;

use crate::keys;

pub(crate) const HOME: &str = "{{depute:home}}";
pub(crate) const PROJECT: &str = "{{depute:project}}";
pub(crate) const SKILLS: &str = "{{depute:skills}}";

/// The values that differ from run to run, each with its placeholder in a recording.
pub(crate) struct Placeholders([(String, &'static str); 4]);

impl Placeholders {
    /// Those of a run in the folder `root`, on the host of `project`.
    pub(crate) fn new(root: &Utf8Path, project: &Project, run: &RunId) -> Self {
        let host = project.host();
        Self([
            (root.to_string(), PROJECT),
            (host.bundled_skills().to_string(), SKILLS),
            (host.environment().home().to_string(), HOME),
            (run.to_string(), "{{depute:run}}"),
        ])
    }

    /// Replaces each value with its placeholder, and hides the keys.
    pub(crate) fn insert(&self, text: &str, project: &Project) -> String {
        self.mark_paths(&keys::hide(text, project), true)
    }

    /// Replaces each value with its placeholder. A file that names a home folder names it on every machine, so that is
    /// replaced only `with_home`.
    pub(crate) fn mark_paths(&self, text: &str, with_home: bool) -> String {
        let mut text = text.to_owned();
        for (value, placeholder) in &self.0 {
            // A home folder of `/` would match in every path.
            if value.len() > 1 && (with_home || *placeholder != HOME) {
                text = replace_whole(&text, value, placeholder);
            }
        }
        text
    }

    /// Replaces each placeholder with its value.
    pub(crate) fn expand(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (value, placeholder) in &self.0 {
            text = text.replace(placeholder, value);
        }
        text
    }
}

/// Replaces `path` wherever it is no part of a longer name: `/root` in `/root/a`, but not in `app/root.tsx` or `/rooted`.
pub(crate) fn replace_whole(text: &str, path: &str, replacement: &str) -> String {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    let mut replaced = String::new();
    let mut copied_until = 0;
    for (start, _) in text.match_indices(path) {
        let end = start + path.len();
        let continues_a_name = path.starts_with('/') && follows_a_relative_path(&text[..start]);
        let name_goes_on = !path.ends_with('/') && text[end..].starts_with(is_in_name);
        if !continues_a_name && !name_goes_on {
            replaced.extend([&text[copied_until..start], replacement]);
            copied_until = end;
        }
    }
    replaced + &text[copied_until..]
}

/// Whether `before` ends in a name. An option such as `-I`, and an escape such as `\n`, are none.
fn follows_a_relative_path(before: &str) -> bool {
    let rest = before.trim_end_matches(|c: char| c.is_alphanumeric() || "._-".contains(c));
    let name = &before[rest.len()..];
    let is_escape = rest.ends_with('\\') && name.len() == 1;
    !name.is_empty() && !name.starts_with('-') && !is_escape
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_replaced_only_where_it_stands_whole() {
        let replaced = |text| replace_whole(text, "/root", "~");
        assert_eq!(
            replaced(r"/root/a, -I/root/b, x\n/root and /root."),
            r"~/a, -I~/b, x\n~ and ~."
        );
        let others = "app/root.tsx ./root/a /rooted /srv/root";
        assert_eq!(replaced(others), others);
    }
}
