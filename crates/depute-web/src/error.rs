//! Why a page can't be fetched.

use std::{error::Error, net::IpAddr};

use reqwest::StatusCode;

/// Each message is a clause that completes "the URL can't be fetched: …". The cache shares an error
/// among agents, so causes are kept as text, which can be cloned.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum FetchError {
    #[error(
        "{address} is a private or loopback address, which takes a rule of the user's that names \
         the host: --allow 'web_fetch(domain:{host})'"
    )]
    PrivateAddress { address: IpAddr, host: String },
    #[error("it took more than {seconds} s")]
    TimedOut { seconds: u64 },
    #[error("the server answered {status}. {excerpt}")]
    Status { status: StatusCode, excerpt: String },
    #[error("it redirects to no valid address")]
    InvalidRedirect,
    #[error("it is larger than the limit of 10 MiB")]
    TooLarge,
    #[error("unpacked, it is larger than the limit of 10 MiB")]
    TooLargeDecompressed,
    #[error("it can't be unpacked: {0}")]
    InvalidGzip(String),
    #[error("it is packed as `{0}`, which wasn't asked for")]
    UnknownCompression(String),
    #[error("it is not text, but {bytes} bytes of `{content_type}`")]
    NotText { bytes: usize, content_type: String },
    #[error("it can't be read")]
    Unreadable,
    #[error("its HTML can't be read")]
    UnreadableHtml,
    #[error("its HTML is nested too deeply to be read")]
    HtmlTooDeep,
    #[error("its HTML has too many parts to be read")]
    HtmlTooComplex,
    /// An error of the network, the system or a library.
    #[error("{0}")]
    Other(String),
}

impl FetchError {
    pub(crate) fn other(error: impl Error + 'static) -> Self {
        Self::Other(depute_http::root_cause(&error).to_string())
    }
}
