//! A benchmark's result.

/// One measured value, with its target.
pub(super) struct Figure {
    pub(super) label: String,
    pub(super) value: f64,
    /// The most that the value may be.
    pub(super) limit: f64,
}

impl Figure {
    pub(super) fn new(label: impl Into<String>, value: f64, limit: f64) -> Self {
        Self {
            label: label.into(),
            value,
            limit,
        }
    }

    /// How a time in seconds grows when the work is ten times as large.
    pub(super) fn growth(label: &str, small: f64, large: f64) -> Self {
        Self::new(
            format!("{label}, {large:.3} s over {small:.3} s"),
            large / small,
            12.0,
        )
    }

    pub(super) fn misses_its_target(&self) -> bool {
        self.value > self.limit
    }
}
