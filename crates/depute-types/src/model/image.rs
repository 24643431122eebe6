//! An image in a message.

/// An image for a model to look at.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Image {
    /// The media type, such as `image/png`.
    pub media_type: String,
    /// The file's bytes in standard Base64, as every wire takes them.
    pub base64: String,
}

impl Image {
    /// An image of this type.
    pub fn new(media_type: impl Into<String>, base64: impl Into<String>) -> Self {
        Self {
            media_type: media_type.into(),
            base64: base64.into(),
        }
    }
}
