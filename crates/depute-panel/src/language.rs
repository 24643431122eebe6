//! The panel's words, in the language that a request asks for.

use std::{collections::HashMap, fmt::Display, sync::LazyLock, time::SystemTime};

use axum::{
    Form,
    http::{HeaderMap, header::SET_COOKIE},
    response::{IntoResponse, Redirect},
};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

const COOKIE: &str = "depute-language";
/// Each language's tag and its catalogue. The first is the default.
const CATALOGUES: [(&str, &str); 2] = [
    ("en", include_str!("../messages/en.txt")),
    ("ja", include_str!("../messages/ja.txt")),
];

static MESSAGES: LazyLock<[HashMap<&str, &str>; 2]> = LazyLock::new(|| {
    let entries = |text: &'static str| {
        text.lines()
            .filter(|it| !it.starts_with('#'))
            .filter_map(|it| it.split_once(" = "))
    };
    CATALOGUES.map(|(_, text)| entries(text).collect())
});

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Language(usize);

impl Language {
    fn tagged(tag: &str) -> Option<Self> {
        let primary = tag.trim().split(['-', ';']).next()?;
        CATALOGUES
            .iter()
            .position(|(known, _)| known.eq_ignore_ascii_case(primary))
            .map(Self)
    }

    /// The one that was chosen, or else the first of the browser's that is here.
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        let header = |name| {
            headers
                .get(name)
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default()
        };
        let chosen = header("cookie")
            .split(';')
            .filter_map(|it| it.trim().strip_prefix(COOKIE)?.strip_prefix('='));
        chosen
            .chain(header("accept-language").split(','))
            .find_map(Self::tagged)
            .unwrap_or_default()
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..CATALOGUES.len()).map(Self)
    }

    pub(crate) fn tag(self) -> &'static str {
        CATALOGUES[self.0].0
    }

    /// A message without arguments or code.
    pub(crate) fn word(self, key: &'static str) -> &'static str {
        MESSAGES[self.0].get(key).copied().unwrap_or(key)
    }

    /// A message as plain text, with its `{0}` and so on filled in.
    pub(crate) fn text(self, key: &'static str, arguments: &[&dyn Display]) -> String {
        fill(self.word(key), arguments)
    }

    /// The same as markup. Backticks mark code in the message, but not in its arguments.
    pub(crate) fn say(self, key: &'static str, arguments: &[&dyn Display]) -> Markup {
        let parts = self.word(key).split('`').map(|part| fill(part, arguments));
        html! { @for (index, part) in parts.enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
    }

    /// A value of another crate's, by its name in JSON. One that is newer than the catalogue is shown by that name.
    pub(crate) fn name(self, kind: &str, value: impl Serialize) -> String {
        let name = serde_json::to_value(value).unwrap_or_default();
        let name = name.as_str().unwrap_or_default();
        MESSAGES[self.0]
            .get(&*format!("{kind}.{name}"))
            .copied()
            .unwrap_or(name)
            .replace('`', "")
    }

    pub(crate) fn ago(self, moment: SystemTime) -> String {
        let seconds = moment.elapsed().unwrap_or_default().as_secs();
        let units = [
            (86_400, "ago.days"),
            (3600, "ago.hours"),
            (60, "ago.minutes"),
        ];
        let (unit, key) = units
            .into_iter()
            .find(|&(unit, _)| seconds >= unit)
            .unwrap_or((1, "ago.moments"));
        self.text(key, &[&(seconds / unit)])
    }

    /// Those that the scripts show, as JSON.
    pub(crate) fn for_scripts(self) -> String {
        let own = MESSAGES[self.0]
            .iter()
            .filter_map(|(key, text)| Some((key.strip_prefix("script.")?, *text)));
        serde_json::Value::from_iter(own).to_string()
    }
}

fn fill(message: &str, arguments: &[&dyn Display]) -> String {
    let mut pieces = message.split('{');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces
        .filter_map(|piece| piece.split_once('}'))
        .fold(start, |text, (number, rest)| {
            let argument = number
                .parse()
                .ok()
                .and_then(|index: usize| arguments.get(index));
            text + &depute::text::revealed(&argument.map(ToString::to_string).unwrap_or_default())
                + rest
        })
}

#[derive(Deserialize)]
pub(crate) struct Choice {
    language: String,
    back: String,
}

/// Cookies know no ports, so the choice outlasts a restart.
pub(crate) async fn choose(Form(Choice { language, back }): Form<Choice>) -> impl IntoResponse {
    let tag = Language::tagged(&language).unwrap_or_default().tag();
    let (page, _query) = back.split_once('?').unwrap_or((&back, ""));
    let is_ours = !page.is_empty()
        && page.bytes().all(|byte| byte.is_ascii_lowercase())
        && back.bytes().all(|byte| byte.is_ascii_graphic());
    let cookie = format!("{COOKIE}={tag}; Path=/; Max-Age=31536000; SameSite=Strict");
    (
        [(SET_COOKIE, cookie)],
        Redirect::to(if is_ours { &back } else { "agents" }),
    )
}
