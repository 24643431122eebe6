//! Keeps others out. The panel can write agents and run them, so it is guarded as a shell would be.

use std::{io, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{
        HeaderValue, StatusCode, Uri,
        header::{LOCATION, SET_COOKIE},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;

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
    /// A token for a browser's command line, which other users can see. It is gone once it has been used.
    one_time_token: Mutex<Option<String>>,
    /// `name=value`.
    cookie: String,
    /// The secret path beneath which a browser finds the pages. Cookies know no ports, so only a path keeps ours from other
    /// servers on this machine.
    base: String,
}

fn secret() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
}

/// Takes the same time wherever the first difference is.
fn same_secret(given: &str, ours: &str) -> bool {
    given.len() == ours.len()
        && given
            .bytes()
            .zip(ours.bytes())
            .fold(0, |differs, (a, b)| differs | (a ^ b))
            == 0
}

impl Guard {
    pub(crate) fn new(port: u16) -> io::Result<Self> {
        let cookie = format!("depute-{port}={}", secret()?);
        Ok(Self {
            port,
            token: secret()?,
            one_time_token: Mutex::default(),
            cookie,
            base: format!("/{}", secret()?),
        })
    }

    pub(crate) fn url(&self) -> String {
        self.url_with(&self.token)
    }

    pub(crate) fn one_time_url(&self) -> io::Result<String> {
        Ok(self.url_with(self.one_time_token.lock().insert(secret()?)))
    }

    fn url_with(&self, token: &str) -> String {
        format!("http://127.0.0.1:{}/?token={token}", self.port)
    }

    fn takes_token(&self, given: &str) -> bool {
        same_secret(given, &self.token)
            || self
                .one_time_token
                .lock()
                .take_if(|it| same_secret(given, it))
                .is_some()
    }

    /// The address without our base, or without that of an earlier start, which an open tab may still have.
    fn within_base(&self, address: &Uri) -> Option<Uri> {
        let (base, rest) = address
            .path_and_query()?
            .as_str()
            .split_at_checked(self.base.len())?;
        let is_base =
            base.bytes().skip(1).all(|byte| byte.is_ascii_hexdigit()) && rest.starts_with('/');
        is_base.then(|| rest.parse().ok())?
    }

    /// Whether the request came with the token, rather than the cookie.
    fn check(&self, request: &Request) -> Result<bool, StatusCode> {
        let header = |name| {
            request
                .headers()
                .get(name)
                .map(|value| value.to_str().unwrap_or_default())
        };
        let is_ours = |host: &&str| {
            ["127.0.0.1", "localhost"]
                .iter()
                .any(|name| *host == format!("{name}:{}", self.port))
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
        if tokens.any(|token| self.takes_token(token)) {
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

pub(crate) async fn admit(
    State(guard): State<Arc<Guard>>,
    mut request: Request,
    next: Next,
) -> Response {
    let checked = guard.check(&request);
    if let Some(address) = guard.within_base(request.uri()) {
        *request.uri_mut() = address;
    }
    let mut response = match checked {
        Ok(_) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    let headers = response.headers_mut();
    HEADERS
        .into_iter()
        .for_each(|(name, value)| drop(headers.insert(name, HeaderValue::from_static(value))));
    if checked == Ok(true) {
        let base = &guard.base;
        let cookie = format!("{}; Path={base}/; HttpOnly; SameSite=Strict", guard.cookie);
        headers.extend(cookie.try_into().map(|cookie| (SET_COOKIE, cookie)));
        let page = headers.get(LOCATION).and_then(|page| page.to_str().ok());
        if let Some(address) = page.and_then(|page| format!("{base}/{page}").try_into().ok()) {
            headers.insert(LOCATION, address);
        }
    }
    response
}
