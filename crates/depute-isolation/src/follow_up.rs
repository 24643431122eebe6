//! Brings an earlier copy's work into a new one. That comes after the baseline, so the work is among its changes.

use std::io;

use depute_sandbox::Sandbox;
use depute_text as text;
use depute_types::{Edit, Isolation, IsolationState, KeptChange};

use crate::{Error, WorkingCopy, commits, error::at, merge, written};

pub(crate) fn take_up(copy: &mut WorkingCopy, work: &KeptChange) -> Result<(), Error> {
    let note = commits::carry_over(copy, &work.commits)?;
    copy.notes.extend(note);
    if work.edits.is_empty() {
        return Ok(());
    }
    // The agent couldn't put the user's work back, since it has no other version of that.
    let left_out = work
        .surprise
        .as_ref()
        .map_or(&[][..], |surprise| &surprise.paths);
    let edits = Vec::from_iter(
        work.edits
            .iter()
            .filter(|edit| !left_out.contains(&edit.path))
            .cloned(),
    );
    let tree = Sandbox::new(copy.root())?;
    let before = edits
        .iter()
        .map(|edit| merge::read(&tree, &edit.path))
        .collect::<Result<Vec<_>, _>>()?;
    let conflicts = merge_in(copy, &tree, &edits)?;
    for (edit, before) in edits.iter().zip(before) {
        let after = merge::read(&tree, &edit.path)?;
        let [before, after] =
            [&before, &after].map(|content| content.as_ref().map(|it| it.bytes.as_slice()));
        written::note(&copy.folder, &edit.path, before, after).map_err(at(&copy.folder))?;
    }
    copy.manifest.has_earlier_work = true;
    copy.manifest.earlier_surprise = work.surprise.clone().filter(|surprise| surprise.is_whole);

    let mut note =
        "Your copy is the project as it is now, with your earlier change merged in.".to_owned();
    if let Some(surprise) = work.surprise.as_ref().filter(|_| !left_out.is_empty()) {
        let (reason, paths) = (&surprise.reason, text::quoted(left_out));
        let paths = text::cut(&paths, 1000);
        note.push_str(&format!(
            " The user was told that {reason}. So {paths} is as the project has it, without your change."
        ));
    }
    if !conflicts.is_empty() {
        let conflicts = conflicts.join("\n");
        note.push_str(&format!(
            " The project has changed some of the same files. Settle each conflict, and leave no conflict marker and no \
             file whose name ends in `{}`.\n{}",
            Isolation::THEIRS,
            text::cut(&conflicts, 4000)
        ));
    }
    copy.notes.push(note);
    Ok(())
}

/// Gives a line for each conflict.
fn merge_in(copy: &WorkingCopy, tree: &Sandbox, edits: &[Edit]) -> Result<Vec<String>, Error> {
    let outcome = merge::merge(tree, &[(&copy.agent, edits)], true, None)?.remove(0);
    if outcome.state == IsolationState::Applied {
        let line = |(path, hunks): (_, &String)| {
            let how = match hunks.contains("=======") {
                true => "Both versions are there, between conflict markers.".into(),
                false
                    if tree
                        .base()
                        .join(format!("{path}{}", Isolation::THEIRS))
                        .symlink_metadata()
                        .is_ok() =>
                {
                    format!("Your version is in `{path}{}`.", Isolation::THEIRS)
                }
                false => format!("{} It is there now.", hunks.trim_end()),
            };
            format!("`{path}`: {how}")
        };
        return Ok(outcome.hunks.iter().map(line).collect());
    }
    // Something is in the way of some edit, such as a file where a folder should be. The others can still go in.
    let [edit] = edits else {
        let (removals, others): (Vec<_>, Vec<_>) =
            edits.iter().partition(|edit| edit.new.is_none());
        let each = removals
            .into_iter()
            .chain(others)
            .map(|edit| merge_in(copy, tree, std::slice::from_ref(edit)));
        return Ok(each.collect::<Result<Vec<_>, _>>()?.concat());
    };
    let Some(content) = &edit.new else {
        return Err(at(&copy.project)(io::Error::other(
            outcome.reason.unwrap_or_default(),
        )));
    };
    let spare = format!(
        "{}{}",
        edit.path.as_str().replace('/', "_"),
        Isolation::THEIRS
    );
    tree.entry(spare.as_ref())?
        .set(Some((&content.bytes, Some(content.mode))))?;
    Ok(vec![format!(
        "`{}`: Something else is in its place. Your version is in `{spare}`.",
        edit.path
    )])
}
