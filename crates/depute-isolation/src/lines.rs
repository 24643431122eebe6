//! Merges the lines of one text.

use similar::{MergeRegion, MergeResolution, TextMerge};

type Merge<'a> = TextMerge<'a, 'a, 'a, [u8]>;

/// The side that changed, unless both did and differ.
pub(crate) fn pick<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if ours == base { Some(theirs) } else { (theirs == base || theirs == ours).then_some(ours) }
}

/// The merged text, or else the one with both sides between markers. `label` names their side.
pub(crate) fn merge([base, ours, theirs]: [&[u8]; 3], label: &str) -> Result<Vec<u8>, Vec<u8>> {
    let mut merge: Merge<'_> = TextMerge::from_lines(base, ours, theirs);
    let lines: Option<Vec<_>> = merge.regions().iter().map(|region| lines(&merge, region)).collect();
    if let Some(lines) = lines {
        return Ok(lines.concat().concat());
    }
    let mut marked = Vec::new();
    // Writing to memory can't fail.
    let _ = merge.labels("base", "project", label).to_writer(&mut marked);
    Err(marked)
}

fn lines<'a>(merge: &'a Merge<'_>, region: &MergeRegion) -> Option<Vec<&'a [u8]>> {
    let (base, ours, theirs) = (region.base_range(), region.ours_range(), region.theirs_range());
    match region.resolution() {
        MergeResolution::Theirs => theirs.map(|line| merge.theirs_line(line)).collect(),
        // Changes that only touch are no conflict where each line has kept its place.
        MergeResolution::Conflict if base.len() == ours.len() && base.len() == theirs.len() => {
            let line = |((base, ours), theirs)| {
                pick(merge.base_line(base)?, merge.ours_line(ours)?, merge.theirs_line(theirs)?)
            };
            base.zip(ours).zip(theirs).map(line).collect()
        }
        MergeResolution::Conflict => None,
        _ => ours.map(|line| merge.ours_line(line)).collect(),
    }
}
