//! The style sheet and the scripts, which are embedded in the binary.

/// A static file of the panel.
pub(crate) struct Asset {
    /// The path of its route.
    pub(crate) path: &'static str,
    pub(crate) content_type: &'static str,
    pub(crate) text: &'static str,
}

/// Embeds a file of `assets/`, which is then served under its own name.
macro_rules! asset {
    ($name:literal, $content_type:literal) => {
        Asset {
            path: concat!("/", $name),
            content_type: $content_type,
            text: include_str!(concat!("../assets/", $name)),
        }
    };
}

pub(crate) const ASSETS: &[Asset] = &[
    asset!("panel.css", "text/css"),
    asset!("panel.js", "text/javascript"),
    asset!("completion.js", "text/javascript"),
    asset!("dom.js", "text/javascript"),
    asset!("editor.js", "text/javascript"),
    asset!("filter.js", "text/javascript"),
    asset!("follow.js", "text/javascript"),
    asset!("forms.js", "text/javascript"),
    asset!("highlight.js", "text/javascript"),
    asset!("live.js", "text/javascript"),
    asset!("typed.js", "text/javascript"),
];
