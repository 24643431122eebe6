//! Decides whether a path may be read.

use std::borrow::Cow;

use camino::Utf8Path;
use depute_sandbox::{Location, Sandbox};
use depute_types::{Subject, ToolContext, ToolError};
use serde_json::Value;

use crate::workspace::Workspace;

impl Workspace {
    /// Resolves a path that the model wrote, within the folders that the agent may read. It doesn't consult the rules.
    pub(crate) fn locate_readable(
        &self,
        path: &str,
        context: &ToolContext,
    ) -> Result<Location, depute_sandbox::Error> {
        let expanded = self.expand_home(path);
        let path = &*self.path_in_copy(&expanded);
        if let Some(borrowed) = self.borrowed_path(path) {
            return self.sandbox.locate(borrowed);
        }
        self.sandbox.locate(path).or_else(|refusal| {
            let elsewhere = self.locate_answer(path, context);
            elsewhere
                .or_else(|| self.locate_temporary(path))
                .ok_or(refusal)
        })
    }

    /// Resolves a path in the temporary folders of confined commands, by the name that those know it by.
    fn locate_temporary(&self, path: &str) -> Option<Location> {
        let commands = self.used_command_sandbox()?;
        let sandbox = self
            .sandbox
            .clone()
            .allow(&commands.tmpdir)
            .allow(&commands.tmp);
        sandbox.locate(path).ok().or_else(|| {
            let inside = Utf8Path::new(path).strip_prefix("/tmp").ok()?;
            let location = sandbox.locate(commands.tmp.join(inside)).ok()?;
            location.path().exists().then_some(location)
        })
    }

    /// Resolves a path among the run's long answers. Their folder lies in Depute's state, which the sandbox denies.
    fn locate_answer(&self, path: &str, context: &ToolContext) -> Option<Location> {
        let answers = Sandbox::new(context.answers_folder.as_ref()?).ok()?;
        answers.locate(self.sandbox.base().join(path)).ok()
    }

    /// Expands `~/`. The model would otherwise be told that a file doesn't exist when it is only out of reach.
    pub(crate) fn expand_home<'a>(&self, path: &'a str) -> Cow<'a, str> {
        if let Some(rest) = path.strip_prefix("~/")
            && !self.sandbox.base().join("~").exists()
            && let Some(home) = self.variable("HOME")
        {
            return format!("{home}/{rest}").into();
        }
        path.into()
    }
}

/// Fails if a rule withholds the content at `location` from the caller.
pub(crate) fn check_not_withheld(
    location: &Location,
    context: &ToolContext,
) -> Result<(), ToolError> {
    match &context.access_filter {
        Some(rules) => check_rule(location, |path| rules.withholds(path)),
        None => Ok(()),
    }
}

/// Fails if `denial` gives a reason for the path of `location`, before or after its links are resolved.
///
/// The runtime has already matched the call against the rules, but a link may have changed since then.
pub(crate) fn check_rule(
    location: &Location,
    denial: impl Fn(&Utf8Path) -> Option<String>,
) -> Result<(), ToolError> {
    match denial(location.addressed()).or_else(|| denial(location.path())) {
        Some(reason) => Err(ToolError::denial(format!(
            "`{}` is off limits: {reason}",
            location.short_path()
        ))),
        None => Ok(()),
    }
}

/// The subjects of a call that shows what is at its `path` argument.
pub(crate) fn read_subjects(arguments: &Value) -> Vec<Subject> {
    let path = arguments["path"].as_str().unwrap_or(".");
    vec![Subject::Read(path.into())]
}
