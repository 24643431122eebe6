//! Authenticates requests. The panel can write agents and run them, so it is guarded as a shell would be.
//!
//! A browser first comes with a token in the address. It then gets a cookie, and is sent to the pages beneath a secret
//! base path.

use std::{io, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{
        HeaderMap, HeaderValue, StatusCode, Uri,
        header::{LOCATION, SET_COOKIE},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;
use subtle::ConstantTimeEq;

use crate::cookies::cookies;

/// The headers of every response.
const SECURITY_HEADERS: [(&str, &str); 6] = [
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

/// The secrets of one running panel.
pub(crate) struct Guard {
    port: u16,
    token: String,
    /// A token for a browser's command line, which other users can see. It is gone once it has been used.
    one_time_token: Mutex<Option<String>>,
    /// The session cookie, as `name=value`.
    cookie: String,
    /// The secret path beneath which a browser finds the pages. A cookie is sent to every port, so only its path keeps
    /// it from other servers on this machine.
    base_path: String,
}

/// How a request proved that it is the user's.
#[derive(Clone, Copy, PartialEq)]
enum Proof {
    Token,
    Cookie,
}

impl Guard {
    pub(crate) fn new(port: u16) -> io::Result<Self> {
        Ok(Self {
            port,
            token: random_secret()?,
            one_time_token: Mutex::default(),
            cookie: format!("depute-{port}={}", random_secret()?),
            base_path: format!("/{}", random_secret()?),
        })
    }

    /// The address that signs a browser in.
    pub(crate) fn url(&self) -> String {
        self.url_with(&self.token)
    }

    /// An address that signs a browser in once. It replaces any earlier one.
    pub(crate) fn one_time_url(&self) -> io::Result<String> {
        let token = random_secret()?;
        let url = self.url_with(&token);
        *self.one_time_token.lock() = Some(token);
        Ok(url)
    }

    fn url_with(&self, token: &str) -> String {
        format!("http://127.0.0.1:{}/?token={token}", self.port)
    }

    fn authenticate(&self, request: &Request) -> Result<Proof, StatusCode> {
        let header = |name| {
            let value = request.headers().get(name)?;
            Some(value.to_str().unwrap_or_default())
        };
        // Any other host is a site whose name was rebound to this machine.
        let Some(host) = header("host").filter(|host| self.is_own_host(host)) else {
            return Err(StatusCode::FORBIDDEN);
        };
        if header("origin").is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
            return Err(StatusCode::FORBIDDEN);
        }

        let query = request.uri().query().unwrap_or_default();
        let mut tokens = query
            .split('&')
            .filter_map(|pair| pair.strip_prefix("token="));
        if tokens.any(|token| self.redeem(token)) {
            return Ok(Proof::Token);
        }

        // A page on another port of this machine counts as the same site, so it would send our cookie.
        if header("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none") {
            return Err(StatusCode::FORBIDDEN);
        }
        if cookies(request.headers()).any(|cookie| secrets_match(cookie, &self.cookie)) {
            return Ok(Proof::Cookie);
        }
        Err(StatusCode::UNAUTHORIZED)
    }

    fn is_own_host(&self, host: &str) -> bool {
        host == format!("127.0.0.1:{}", self.port) || host == format!("localhost:{}", self.port)
    }

    /// Whether `token` is valid. The one-time token is used up by this.
    fn redeem(&self, token: &str) -> bool {
        if secrets_match(token, &self.token) {
            return true;
        }
        let mut one_time_token = self.one_time_token.lock();
        one_time_token
            .take_if(|own| secrets_match(token, own))
            .is_some()
    }

    /// Removes the base path from an address. That of an earlier start counts too, since an open tab may still have it.
    fn strip_base_path(&self, uri: &Uri) -> Option<Uri> {
        let address = uri.path_and_query()?.as_str();
        let (base, rest) = address.split_at_checked(self.base_path.len())?;
        let is_hex = base.bytes().skip(1).all(|byte| byte.is_ascii_hexdigit());
        if !is_hex || !rest.starts_with('/') {
            return None;
        }
        rest.parse().ok()
    }

    /// Has a response set the cookie. If it redirects, it now leads beneath the base path, where the cookie applies.
    fn start_session(&self, headers: &mut HeaderMap) {
        let base = &self.base_path;
        let cookie = format!("{}; Path={base}/; HttpOnly; SameSite=Strict", self.cookie);
        if let Ok(cookie) = HeaderValue::try_from(cookie) {
            headers.insert(SET_COOKIE, cookie);
        }
        if let Some(location) = headers.get(LOCATION)
            && let Ok(page) = location.to_str()
            && let Ok(location) = HeaderValue::try_from(format!("{base}/{page}"))
        {
            headers.insert(LOCATION, location);
        }
    }
}

/// Middleware that refuses every request that isn't the user's, and takes the base path off the others.
pub(crate) async fn admit(
    State(guard): State<Arc<Guard>>,
    mut request: Request,
    next: Next,
) -> Response {
    let proof = guard.authenticate(&request);
    if let Some(uri) = guard.strip_base_path(request.uri()) {
        *request.uri_mut() = uri;
    }
    let mut response = match proof {
        Ok(_) => next.run(request).await,
        Err(status) => status.into_response(),
    };
    let headers = response.headers_mut();
    for (name, value) in SECURITY_HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    if proof == Ok(Proof::Token) {
        guard.start_session(headers);
    }
    response
}

/// 128 random bits, in hexadecimal.
fn random_secret() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
}

/// Compares in constant time, so that the time doesn't tell where the first difference is.
fn secrets_match(given: &str, own: &str) -> bool {
    given.as_bytes().ct_eq(own.as_bytes()).into()
}
