//! Keeps others out. The panel can write agents and run them, so it is guarded as a shell would be.

use std::{io, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{HeaderValue, StatusCode},
    middleware::Next,
    response::{IntoResponse, Response},
};

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(crate) struct Guard {
    port: u16,
    token: String,
    /// `name=value`. Cookies know no ports, so the name has ours.
    cookie: String,
}

fn secret() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
}

/// Takes the same time wherever the first difference is.
fn same_secret(given: &str, ours: &str) -> bool {
    given.len() == ours.len()
        && given.bytes().zip(ours.bytes()).fold(0, |differs, (a, b)| differs | (a ^ b)) == 0
}

impl Guard {
    pub(crate) fn new(port: u16) -> io::Result<Self> {
        Ok(Self { port, token: secret()?, cookie: format!("depute-{port}={}", secret()?) })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token)
    }

    /// Whether the request came with the token, rather than the cookie.
    fn check(&self, request: &Request) -> Result<bool, StatusCode> {
        let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let is_ours = |host: &&str| {
            ["127.0.0.1", "localhost"].iter().any(|name| *host == format!("{name}:{}", self.port))
        };
        let foreign = StatusCode::FORBIDDEN;
        let host = header("host").filter(is_ours).ok_or(foreign)?;
        if header("origin").is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
            return Err(foreign);
        }
        let mut tokens = request
            .uri()
            .query()
            .unwrap_or_default()
            .split('&')
            .filter_map(|pair| pair.strip_prefix("token="));
        if tokens.any(|token| same_secret(token, &self.token)) {
            return Ok(true);
        }
        // A page on another port of this machine counts as the same site, so it would send our cookie.
        if header("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none") {
            return Err(foreign);
        }
        match header("cookie")
            .unwrap_or_default()
            .split(';')
            .any(|cookie| same_secret(cookie.trim(), &self.cookie))
        {
            true => Ok(false),
            false => Err(StatusCode::UNAUTHORIZED),
        }
    }
}

pub(crate) async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let checked = guard.check(&request);
    let mut response = match checked {
        Ok(_) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    let headers = response.headers_mut();
    HEADERS.into_iter().for_each(|(name, value)| drop(headers.insert(name, HeaderValue::from_static(value))));
    if let (Ok(true), Ok(cookie)) =
        (checked, format!("{}; Path=/; HttpOnly; SameSite=Strict", guard.cookie).try_into())
    {
        headers.append("set-cookie", cookie);
    }
    response
}
