//! Compares texts regardless of their line ends, which git may convert in a checkout.

pub(super) fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte == b'\n')
}

/// The text with Unix line ends.
pub(super) fn without_carriage_returns(bytes: &[u8]) -> Vec<u8> {
    let lines: Vec<_> = lines(bytes)
        .map(|line| line.strip_suffix(b"\r").unwrap_or(line))
        .collect();
    lines.join(&b'\n')
}
