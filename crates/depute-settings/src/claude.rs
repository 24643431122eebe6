//! Reads Claude Code's settings: their rules, their hooks, and what Depute has no use for.

use camino::Utf8Path;
use depute_hooks::HookList;
use depute_types::{CallPattern, HookSource, Owner, Permission, RuleSource, Verdict};
use serde_json::Value;

use crate::{
    SettingsError,
    error::{Cause, line_after},
    file, hook_file,
};

/// A file that can't be parsed stops every run only if it has one of these words, since it may then hold a limit.
const LIMITING_WORDS: [&str; 4] = ["deny", "\"ask\"", "skillOverrides", "allowManaged"];

/// The keys that are honoured, and those that change nothing about an agent's work.
const SETTLED_KEYS: &[&str] = &[
    "$schema",
    "allowManagedHooksOnly",
    "allowManagedPermissionRulesOnly",
    "disableAllHooks",
    "enabledPlugins",
    "extraKnownMarketplaces",
    "hooks",
    "permissions",
    "sandbox",
    "skillOverrides",
];

/// One file of Claude Code's settings.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClaudeSettings {
    /// Its `deny`, `ask` and `allow` rules.
    pub rules: Vec<Permission>,
    /// Its hooks.
    pub hooks: HookList,
    /// Whether it switches hooks off.
    pub disables_hooks: bool,
    /// Whether it leaves only an administrator's hooks. That counts in managed settings alone.
    pub has_only_managed_hooks: bool,
    /// Whether it leaves only an administrator's `allow` rules. That counts in managed settings alone.
    pub has_only_managed_approvals: bool,
    /// The rules that are about no tool of Depute's, and the `allow` rules that can't be read.
    pub skipped_rules: Vec<String>,
    /// The keys that nothing acts on.
    pub unused_keys: Vec<String>,
    /// Why the file can't be read, if it holds no limit that would be lost with it.
    pub fault: Option<SettingsError>,
}

impl ClaudeSettings {
    /// Reads the file of `source`. A missing one is empty. A rule's path with one leading `/` may count from `root`.
    ///
    /// It fails if a `deny` or an `ask` rule may be lost.
    pub fn load(source: &HookSource, root: &Utf8Path) -> Result<Self, SettingsError> {
        let path = &source.file;
        if !path.exists() {
            return Ok(Self::default());
        }
        let text = file::read(path)?;
        let json = match hook_file::parse_json(path, &text) {
            Ok(json) => json,
            Err(error) if LIMITING_WORDS.iter().any(|word| text.contains(word)) => {
                return Err(error);
            }
            Err(error) => {
                return Ok(Self {
                    hooks: hook_file::unreadable(&text, &error, source),
                    fault: Some(error),
                    ..Self::default()
                });
            }
        };
        let mut reader = RuleReader {
            source,
            root,
            text: &text,
            settings: Self {
                hooks: hook_file::hooks_in(&json, source),
                disables_hooks: json["disableAllHooks"] == true,
                has_only_managed_hooks: json["allowManagedHooksOnly"] == true,
                has_only_managed_approvals: json["allowManagedPermissionRulesOnly"] == true,
                unused_keys: unused_keys(&json),
                ..Self::default()
            },
        };
        reader.add_all(&json)?;
        Ok(reader.settings)
    }
}

struct RuleReader<'a> {
    source: &'a HookSource,
    root: &'a Utf8Path,
    text: &'a str,
    settings: ClaudeSettings,
}

impl RuleReader<'_> {
    fn add_all(&mut self, json: &Value) -> Result<(), SettingsError> {
        let permissions = &json["permissions"];
        if !permissions.is_null() && !permissions.is_object() {
            return Err(self.error_at("permissions", Cause::RulesNotAList(Verdict::Deny)));
        }
        for verdict in [Verdict::Deny, Verdict::Ask, Verdict::Allow] {
            let key = verdict.to_string();
            match texts_in(&permissions[&key]) {
                Some(rules) => self.add_list(verdict, &rules)?,
                None if verdict == Verdict::Allow => {
                    self.settings.unused_keys.push("permissions.allow".into())
                }
                None => return Err(self.error_at(&key, Cause::RulesNotAList(verdict))),
            }
        }
        // What Claude Code's sandbox keeps from its commands is a denial here.
        for (key, tool) in [("denyRead", "Read"), ("denyWrite", "Edit")] {
            let paths = texts_in(&json["sandbox"]["filesystem"][key]).unwrap_or_default();
            for path in paths {
                self.add_list(Verdict::Deny, &[&format!("{tool}({path})")])?;
            }
        }
        Ok(())
    }

    /// Adds one list. An exception reaches only the rules before it in that list.
    fn add_list(&mut self, verdict: Verdict, written: &[&str]) -> Result<(), SettingsError> {
        let mut rules: Vec<Permission> = Vec::new();
        for &rule in written {
            let calls = match CallPattern::of_imported(rule) {
                Ok(calls) => calls,
                // The registry withholds the skills that these name.
                Err(_) if rule.starts_with("Skill(") => continue,
                Err(error) if error.is_for_another_tool() || verdict == Verdict::Allow => {
                    self.settings.skipped_rules.push(rule.into());
                    continue;
                }
                Err(error) => return Err(self.error_at(rule, Cause::Invalid(error.to_string()))),
            };
            match calls.as_exception() {
                Some(_) if verdict == Verdict::Allow => {
                    self.settings.skipped_rules.push(rule.into())
                }
                Some(exception) => add_exception(&mut rules, &exception),
                None => rules.push(self.rule(verdict, calls)),
            }
        }
        self.settings.rules.extend(rules);
        Ok(())
    }

    fn rule(&self, verdict: Verdict, calls: CallPattern) -> Permission {
        let file = self.source.file.to_string();
        let source = match self.source.owner {
            Owner::User => RuleSource::User(file),
            Owner::Project => RuleSource::Project(file),
        };
        let mut rule = Permission::new(verdict, calls, source);
        rule.root = Some(self.root.into());
        rule
    }

    /// An error on the line that first has `word` in quotes.
    fn error_at(&self, word: &str, cause: Cause) -> SettingsError {
        let quoted = Value::from(word).to_string();
        let before = self.text.split(&quoted).next().unwrap_or_default();
        SettingsError::new(&self.source.file, cause).at_line(line_after(before))
    }
}

/// Gives an exception to each of `rules` that is of its kind, and whose path starts at the project as its own does.
fn add_exception(rules: &mut [Permission], exception: &CallPattern) {
    for rule in rules {
        let is_relative = |path: &str| !path.starts_with(['/', '~']);
        if rule.calls.tool() == exception.tool() && rule.calls.pattern().is_some_and(is_relative) {
            rule.exceptions.push(exception.clone());
        }
    }
}

/// The items of a list of texts, which may be missing. It is `None` for any other value.
fn texts_in(list: &Value) -> Option<Vec<&str>> {
    match list {
        Value::Null => Some(Vec::new()),
        list => list.as_array()?.iter().map(Value::as_str).collect(),
    }
}

fn unused_keys(json: &Value) -> Vec<String> {
    let keys_of = |value: &Value| -> Vec<String> {
        let fields = value.as_object().into_iter().flatten();
        fields.map(|(key, _)| key.clone()).collect()
    };
    let mut keys = keys_of(json);
    keys.retain(|key| !SETTLED_KEYS.contains(&key.as_str()));
    let partly_used: [(&str, &Value, &[&str]); 3] = [
        (
            "permissions",
            &json["permissions"],
            &["allow", "ask", "deny"],
        ),
        ("sandbox", &json["sandbox"], &["filesystem"]),
        (
            "sandbox.filesystem",
            &json["sandbox"]["filesystem"],
            &["denyRead", "denyWrite"],
        ),
    ];
    for (name, table, used) in partly_used {
        let unused = keys_of(table)
            .into_iter()
            .filter(|key| !used.contains(&key.as_str()));
        keys.extend(unused.map(|key| format!("{name}.{key}")));
    }
    keys
}
