//! The panel's messages, in the language that a request asks for.
//!
//! Each language has a file in `messages/`, with one `key = message` to a line. In a message, `{0}` stands for the
//! first argument, and backticks mark code.

use std::{collections::HashMap, fmt::Display, sync::LazyLock, time::SystemTime};

use axum::{
    Form,
    http::{HeaderMap, header::SET_COOKIE},
    response::{IntoResponse, Redirect},
};
use depute::text::revealed;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cookies::cookies;
use crate::{interpolation::interpolate, phrases};

const COOKIE: &str = "depute-language";

type Messages = HashMap<&'static str, &'static str>;

static ENGLISH: LazyLock<Messages> = LazyLock::new(|| parse(include_str!("../messages/en.txt")));
static JAPANESE: LazyLock<Messages> = LazyLock::new(|| parse(include_str!("../messages/ja.txt")));

fn parse(file: &'static str) -> Messages {
    file.lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(" = "))
        .collect()
}

/// A language in which the panel can be shown.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Language {
    #[default]
    English,
    Japanese,
}

impl Language {
    pub(crate) const ALL: [Self; 2] = [Self::English, Self::Japanese];

    /// The language of a request: the one that the user chose, or else the first of the browser's that the panel has.
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        let header = |name| {
            let value = headers.get(name).and_then(|value| value.to_str().ok());
            value.unwrap_or_default()
        };
        let chosen =
            cookies(headers).filter_map(|cookie| cookie.strip_prefix(COOKIE)?.strip_prefix('='));
        let accepted = header("accept-language").split(',');
        chosen
            .chain(accepted)
            .find_map(Self::from_tag)
            .unwrap_or_default()
    }

    /// Reads a tag such as `ja`, or an entry of `Accept-Language` such as `ja-JP;q=0.8`.
    fn from_tag(tag: &str) -> Option<Self> {
        let primary = tag.trim().split(['-', ';']).next()?;
        Self::ALL
            .into_iter()
            .find(|language| language.tag().eq_ignore_ascii_case(primary))
    }

    /// The language's tag, as HTML's `lang` takes it.
    pub(crate) fn tag(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::Japanese => "ja",
        }
    }

    fn messages(self) -> &'static Messages {
        match self {
            Self::English => &ENGLISH,
            Self::Japanese => &JAPANESE,
        }
    }

    /// A message that has no arguments and no code. An unknown key is shown as it is.
    pub(crate) fn word(self, key: &'static str) -> &'static str {
        self.messages().get(key).copied().unwrap_or(key)
    }

    /// A message as plain text, with its arguments filled in.
    pub(crate) fn text(self, key: &'static str, arguments: &[&dyn Display]) -> String {
        interpolate(self.word(key), arguments)
    }

    /// A message as HTML, with its arguments filled in. Backticks mark code in the message, but not in its arguments.
    pub(crate) fn say(self, key: &'static str, arguments: &[&dyn Display]) -> Markup {
        with_code_spans(self.word(key), |part| interpolate(part, arguments))
    }

    /// A library's message as HTML, in the panel's own words if it knows that one. Backticks mark code.
    pub(crate) fn relay(self, message: impl Display) -> Markup {
        let text = self.reword(&message.to_string().replace("\r\n", "\n"));
        with_code_spans(&text, |part| revealed(part).into_owned())
    }

    /// A library's message as plain text, in the panel's own words if it knows that one.
    pub(crate) fn reword(self, message: &str) -> String {
        phrases::reword(message, self.tag())
    }

    /// Translates an enum's variant by the key `KIND.NAME`, where `NAME` is its name in JSON. A variant that has no
    /// message is shown by that name.
    pub(crate) fn name(self, kind: &str, variant: impl Serialize) -> String {
        let json = serde_json::to_value(variant).unwrap_or_default();
        let name = json.as_str().unwrap_or_default();
        let message = self
            .messages()
            .get(format!("{kind}.{name}").as_str())
            .copied();
        message.unwrap_or(name).replace('`', "")
    }

    /// How long ago `moment` was, in the largest unit that fits.
    pub(crate) fn ago(self, moment: SystemTime) -> String {
        const MINUTE: u64 = 60;
        const HOUR: u64 = 60 * MINUTE;
        const DAY: u64 = 24 * HOUR;
        let seconds = moment.elapsed().unwrap_or_default().as_secs();
        match seconds {
            0..MINUTE => self.text("ago.moments", &[&seconds]),
            MINUTE..HOUR => self.text("ago.minutes", &[&(seconds / MINUTE)]),
            HOUR..DAY => self.text("ago.hours", &[&(seconds / HOUR)]),
            DAY.. => self.text("ago.days", &[&(seconds / DAY)]),
        }
    }

    /// The messages that the page's scripts show, as a JSON object.
    pub(crate) fn for_scripts(self) -> String {
        let messages: Value = self
            .messages()
            .iter()
            .filter_map(|(key, message)| Some((key.strip_prefix("script.")?, *message)))
            .collect();
        messages.to_string()
    }
}

/// Renders the parts of `text` that stand between backticks as code. Every part first goes through `prepare`.
fn with_code_spans(text: &str, prepare: impl Fn(&str) -> String) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (prepare(part)) } } @else { (prepare(part)) }
        }
    }
}

/// The form with which the user picks a language.
#[derive(Deserialize)]
pub(crate) struct LanguageForm {
    language: String,
    /// The page to return to.
    back: String,
}

/// Stores the chosen language in a cookie. That is sent to every port, so the choice outlasts a restart.
pub(crate) async fn choose(Form(form): Form<LanguageForm>) -> impl IntoResponse {
    let tag = Language::from_tag(&form.language).unwrap_or_default().tag();
    let cookie = format!("{COOKIE}={tag}; Path=/; Max-Age=31536000; SameSite=Strict");
    let target = if is_own_page(&form.back) {
        &form.back
    } else {
        "agents"
    };
    ([(SET_COOKIE, cookie)], Redirect::to(target))
}

/// Whether `address` is a page's bare name with a query, and so can't lead to another site.
fn is_own_page(address: &str) -> bool {
    let page = address.split('?').next().unwrap_or_default();
    !page.is_empty()
        && page.bytes().all(|byte| byte.is_ascii_lowercase())
        && address.bytes().all(|byte| byte.is_ascii_graphic())
}
