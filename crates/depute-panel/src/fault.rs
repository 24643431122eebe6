//! Turns a failed request into an error page in the reader's language.

use axum::{
    Extension,
    extract::Request,
    http::{
        StatusCode,
        header::{CONTENT_LENGTH, CONTENT_TYPE},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use maud::html;

use crate::{
    language::Language,
    markup::{Page, document, notice},
};

/// Why a request failed.
#[derive(Debug, Clone)]
pub(crate) struct Fault {
    status: StatusCode,
    /// What the error page says. Backticks mark code.
    pub(crate) message: String,
}

impl Fault {
    /// A 404: what the request names doesn't exist.
    pub(crate) fn missing(message: impl Into<String>) -> Self {
        Self {
            status: StatusCode::NOT_FOUND,
            message: message.into(),
        }
    }

    /// A 400: the request can't be carried out.
    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Self {
            status: StatusCode::BAD_REQUEST,
            message: message.into(),
        }
    }
}

impl<E: std::error::Error> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::refused(error.to_string())
    }
}

/// The response has no body yet. It carries the fault to [`add_error_page`], which knows the reader's language.
impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}

/// Middleware that gives a page to each failure that has none, whether a handler, the guard or axum caused it.
pub(crate) async fn add_error_page(request: Request, next: Next) -> Response {
    let words = Language::of(request.headers());
    let response = next.run(request).await;
    let status = response.status();
    let has_failed = status.is_client_error() || status.is_server_error();
    if !has_failed || is_html(&response) {
        return response;
    }
    let page = match response.extensions().get::<Fault>() {
        Some(fault) => error_page(words, &fault.message),
        None => error_page(words, words.word(message_key(status))),
    };
    let (mut head, _body) = response.into_parts();
    head.headers.remove(CONTENT_TYPE);
    head.headers.remove(CONTENT_LENGTH);
    (head, page).into_response()
}

fn is_html(response: &Response) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE);
    content_type.is_some_and(|value| value.as_bytes().starts_with(b"text/html"))
}

/// The message for a failure of which only the status is known.
fn message_key(status: StatusCode) -> &'static str {
    match status {
        StatusCode::UNAUTHORIZED => "fault.signed_out",
        StatusCode::FORBIDDEN => "fault.foreign",
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => "fault.no_page",
        StatusCode::PAYLOAD_TOO_LARGE => "fault.too_large",
        _ => "fault.form",
    }
}

fn error_page(words: Language, why: &str) -> Page {
    let title = words.word("fault.title");
    let content = html! {
        main {
            header { h1 { (title) } }
            #notice { (notice("bad", words.relay(why))) }
            a href="agents" { (words.word("fault.back")) }
        }
    };
    document(words, title, &content)
}
