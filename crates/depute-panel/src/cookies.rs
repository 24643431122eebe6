//! Reads a request's cookies.

use axum::http::{HeaderMap, header::COOKIE};

/// Each `name=value` that is text.
///
/// Every server on this machine shares one set of cookies, so another's may hold any bytes.
pub(crate) fn cookies(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let header = headers
        .get(COOKIE)
        .map_or(&[][..], |value| value.as_bytes());
    let pairs = header.split(|&byte| byte == b';');
    pairs.filter_map(|pair| str::from_utf8(pair.trim_ascii()).ok())
}
