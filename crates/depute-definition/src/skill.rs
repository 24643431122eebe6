//! Reads the frontmatter of a skill.

use depute_frontmatter::{Diagnostic, Field};

use crate::{
    reading::frontmatter_reader,
    values,
    words::{same_word, within_one_edit},
};

const HIDING_KEY: &str = "disable-model-invocation";
/// The line that hides a skill, without its spaces. It counts even where a typo has made it mere text.
const HIDING_LINE: &str = "disable-model-invocation:true";

/// The frontmatter of a `SKILL.md`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SkillHeader {
    /// The skill's name.
    pub name: Option<String>,
    /// When to use the skill.
    pub description: Option<String>,
    /// Whether only a person may choose the skill.
    pub hidden: bool,
}

impl SkillHeader {
    /// Reads a `SKILL.md`. Any other key is ignored, since a skill grants nothing.
    pub fn of(text: &str) -> Result<Self, Diagnostic> {
        let Some(mut document) = frontmatter_reader().read(text) else {
            let hidden = text
                .lines()
                .any(|line| same_word(&line.replace(' ', ""), HIDING_LINE));
            return Ok(Self {
                hidden,
                ..Self::default()
            });
        };
        if let Some(error) = document.errors.pop() {
            return Err(error);
        }
        let fields = &document.fields;
        Ok(Self {
            hidden: is_hidden(fields)?,
            name: text_of(fields, "name")?,
            description: text_of(fields, "description")?,
        })
    }
}

fn is_hidden(fields: &[Field]) -> Result<bool, Diagnostic> {
    if let Some(field) = fields
        .iter()
        .find(|field| within_one_edit(&field.key, HIDING_KEY))
        && values::switch(field)?
    {
        return Ok(true);
    }
    Ok(fields
        .iter()
        .any(|field| field.text.replace(' ', "").contains(HIDING_LINE)))
}

fn text_of(fields: &[Field], key: &str) -> Result<Option<String>, Diagnostic> {
    match fields.iter().find(|field| same_word(&field.key, key)) {
        Some(field) => values::text(field),
        None => Ok(None),
    }
}
