//! Which keys are read in a special way.

/// The options of a [`Reader`](crate::Reader), whose methods say what each means.
#[derive(Debug, Clone)]
pub(crate) struct KeyRules {
    pub(crate) prose_keys: Vec<String>,
    pub(crate) is_guarded: fn(&str) -> bool,
    pub(crate) ends_unclosed_example: fn(&str) -> bool,
    pub(crate) is_known: fn(&str) -> bool,
}

impl Default for KeyRules {
    fn default() -> Self {
        Self {
            prose_keys: Vec::new(),
            is_guarded: |_| false,
            ends_unclosed_example: |_| false,
            is_known: |_| false,
        }
    }
}

impl KeyRules {
    pub(crate) fn is_prose(&self, key: &str) -> bool {
        self.prose_keys
            .iter()
            .any(|prose_key| prose_key.eq_ignore_ascii_case(key))
    }
}
