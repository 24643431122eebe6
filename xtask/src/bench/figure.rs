use crate::measure::Cost;

/// What was measured, its value, and the most that it may be.
pub(super) struct Figure(pub(super) String, pub(super) f64, pub(super) f64);

/// How a figure grows when the work is ten times as large.
pub(super) fn growth(what: &str, [small, large]: [Cost; 2], figure: fn(&Cost) -> f64) -> Figure {
    let (small, large) = (figure(&small), figure(&large));
    Figure(
        format!("{what}, {large:.3} s over {small:.3} s"),
        large / small,
        12.0,
    )
}
