//! Names the wires, and tells them apart by their paths.

/// A protocol that the server speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Wire {
    Messages,
    Responses,
    Chat,
    Gemini,
}

impl Wire {
    /// Every wire.
    pub const ALL: &[Self] = &[Self::Messages, Self::Responses, Self::Chat, Self::Gemini];

    /// Its name in the settings.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(crate) fn of(path: &str) -> Option<Self> {
        let endings = [
            ("/v1/messages", Self::Messages),
            (":streamRawPredict", Self::Messages),
            ("/responses", Self::Responses),
            ("/chat/completions", Self::Chat),
            (":streamGenerateContent", Self::Gemini),
        ];
        endings
            .into_iter()
            .find(|(ending, _)| path.ends_with(ending))
            .map(|(_, wire)| wire)
    }
}
