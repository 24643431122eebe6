//! Why a request was not done, as a page in the reader's language.

use axum::{
    Extension,
    extract::Request,
    http::{StatusCode, header::CONTENT_TYPE},
    middleware::Next,
    response::{IntoResponse, Response},
};
use maud::html;

use crate::{
    language::Language,
    markup::{document, message, notice},
};

#[derive(Debug, Clone)]
pub(crate) struct Fault(pub(crate) StatusCode, pub(crate) String);

impl Fault {
    pub(crate) fn missing(message: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, message.into())
    }

    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, message.into())
    }
}

impl<E: std::error::Error> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::refused(error.to_string())
    }
}

/// [`explain`] gives it its page.
impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        (self.0, Extension(self)).into_response()
    }
}

/// Gives a page to each failure that has none, whether it is ours, the guard's or the server's.
pub(crate) async fn explain(request: Request, next: Next) -> Response {
    let (words, response) = (Language::of(request.headers()), next.run(request).await);
    let is_page = response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
    if is_page || !(response.status().is_client_error() || response.status().is_server_error()) {
        return response;
    }
    let usual = words.word(match response.status() {
        StatusCode::UNAUTHORIZED => "fault.signed_out",
        StatusCode::FORBIDDEN => "fault.foreign",
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => "fault.no_page",
        StatusCode::PAYLOAD_TOO_LARGE => "fault.too_large",
        _ => "fault.form",
    });
    let why = response
        .extensions()
        .get::<Fault>()
        .map_or(usual, |fault| &fault.1);
    let content = html! {
        main {
            header { h1 { (words.word("fault.title")) } }
            #notice { (notice("bad", message(why))) }
            a href="agents" { (words.word("fault.back")) }
        }
    };
    let page = document(words, words.word("fault.title"), &content);
    let (mut head, _) = response.into_parts();
    head.headers.remove(CONTENT_TYPE);
    head.headers.remove("content-length");
    (head, page).into_response()
}
