use depute_frontmatter::Diagnostic;

use crate::{
    keys::{is_slip, same_word},
    reading::reader,
    values,
};

const HIDDEN: &str = "disable-model-invocation:true";

/// The frontmatter of a `SKILL.md`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SkillHeader {
    /// The skill's name.
    pub name: Option<String>,
    /// When to use it.
    pub description: Option<String>,
    /// Whether only a person may choose it.
    pub hidden: bool,
}

impl SkillHeader {
    /// Reads a `SKILL.md`. Any other key is left alone: a skill grants nothing.
    pub fn of(text: &str) -> Result<Self, Diagnostic> {
        // The line counts even where a slip has made it text.
        let says_hidden = |head: &str| {
            head.lines()
                .any(|line| same_word(&line.replace(' ', ""), HIDDEN))
        };
        let Some(mut document) = reader().read(text) else {
            return Ok(Self {
                hidden: says_hidden(text),
                ..Self::default()
            });
        };
        if let Some(error) = document.errors.pop() {
            return Err(error);
        }
        let get = |key| {
            document
                .fields
                .iter()
                .find(|field| same_word(&field.key, key))
                .map_or(Ok(None), values::text)
        };
        let hiding = document
            .fields
            .iter()
            .find(|field| is_slip(&field.key, "disable-model-invocation"));
        let hidden = hiding.map_or(Ok(false), values::switch)?
            || document
                .fields
                .iter()
                .any(|field| field.text.replace(' ', "").contains(HIDDEN));
        Ok(Self {
            name: get("name")?,
            description: get("description")?,
            hidden,
        })
    }
}
