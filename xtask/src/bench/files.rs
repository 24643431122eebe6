//! Cost must follow the work, not the number or the size of the files beside it.

use anyhow::Result;
use depute_testkit::{Reply, Server, World};
use serde_json::json;

use super::figure::{Figure, growth};
use crate::measure::{self, Cost};

/// So many turns of one call each, and then every result.
pub(super) fn turns(count: usize, call: impl Fn(usize) -> Reply + Send + Sync + 'static) -> Server {
    let script = move |request: &depute_testkit::Request| match request.turn() {
        turn if turn < count => call(turn),
        _ => Reply::text(format!(
            "Results: {}",
            String::from_iter(request.results().iter().map(|it| it.text.as_str()))
        )),
    };
    Server::start(script).forgetful()
}

/// One look at each file's times, which is the least that can tell whether any changed.
fn walk(world: &World) -> Result<f64> {
    Ok(measure::median(world, &["find", ".bricks", "-size", "+1M"], (".bricks", 0))?.cpu)
}

pub(super) fn guards(depute: &str) -> Result<Vec<Figure>> {
    let writes = turns(20, |_| {
        Reply::call(
            "write_file",
            json!({"path": format!("new/{}", fresh()), "content": ""}),
        )
    });
    let command = |turn| {
        Reply::call(
            "bash",
            json!({"command": format!("echo ran {turn} | tee .bricks/skills/big/log")}),
        )
    };
    let (commands, more_commands) = (turns(20, command), turns(40, command));
    let cost = |files: usize| {
        let world = World::new();
        (0..files).for_each(|number| {
            drop(world.write(&format!(".bricks/skills/big/{}/{number}", number / 20), ""))
        });
        // The commands write there, so that each survey has something to find.
        world.settings("[sandbox]\nbackend = 'landlock'");
        world.write(
            ".bricks/skills/big/SKILL.md",
            "---\ndescription: Big\n---\n",
        );
        let world = world.with_anthropic(&writes);
        let writing = measure::median(&world, &[depute, "run", "go"], ("Wrote", 20))?.cpu;
        let world = world.with_anthropic(&commands);
        let first = measure::median(&world, &[depute, "run", "go", "--yes"], ("ran", 20))?.cpu;
        let world = world.with_anthropic(&more_commands);
        let all = measure::median(&world, &[depute, "run", "go", "--yes"], ("ran", 40))?.cpu;
        anyhow::Ok([writing, first, all - first, walk(&world)?])
    };
    let (alone, mut figures) = (cost(0)?, Vec::new());
    for files in [4000, 40_000] {
        let beside = cost(files)?;
        for (index, what) in ["writes", "commands", "later commands"]
            .into_iter()
            .enumerate()
        {
            let (more, walk) = (beside[index] - alone[index], beside[3]);
            let what = format!(
                "further CPU of 20 {what} beside {files} skill files, {more:.3} s on {:.3} s, over one walk by find, {walk:.3} s",
                alone[index]
            );
            figures.push(Figure(what, more / walk, [1.0, 2.0, 2.0][index]));
        }
    }
    Ok(figures)
}

/// A name that no earlier run has written.
fn fresh() -> usize {
    static NEXT: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    NEXT.fetch_add(1, std::sync::atomic::Ordering::SeqCst)
}

pub(super) fn undo(depute: &str) -> Result<Vec<Figure>> {
    let cost = |files: usize| {
        let edit = |reply: Reply, number: usize| {
            reply.and_call(
                "edit_file",
                json!({"path": number.to_string(), "old_string": "old", "new_string": "new"}),
            )
        };
        let server = Server::scripted([(
            "go",
            vec![(0..files).fold(Reply::default(), edit), Reply::text("done")],
        )]);
        let world = World::new().with_anthropic(&server);
        (0..files)
            .for_each(|number| drop(world.write(&number.to_string(), format!("old {number}"))));
        let undo = measure::median_of(|| {
            measure::once(&world, &[depute, "run", "go"], ("done", 1))?;
            measure::once(&world, &[depute, "undo", "last"], ("Reverted", files))
        })?;
        measure::once(&world, &[depute, "run", "go"], ("done", 1))?;
        anyhow::Ok([
            undo,
            measure::median(&world, &[depute, "resume", "last"], ("done", 1))?,
        ])
    };
    let (few, many) = (cost(300)?, cost(3000)?);
    let figure = |(index, what): (usize, &str)| {
        growth(
            &format!("{what} of 3,000 files over 300"),
            [few[index], many[index]],
            |it: &Cost| it.wall,
        )
    };
    Ok(["undo", "resume"]
        .into_iter()
        .enumerate()
        .map(figure)
        .collect())
}

pub(super) fn record(depute: &str) -> Result<Vec<Figure>> {
    let figure = |edits: usize| {
        let server = turns(edits, |turn| {
            let edit = json!({"path": "big", "old_string": format!("<{}>", turn * 97), "new_string": "<edited>"});
            let command = format!("sed -i '1s/.*/first {turn}/' big; echo last {turn} >> big");
            Reply::call("edit_file", edit).and_call("bash", json!({"command": command}))
        });
        let world = World::new().with_anthropic(&server);
        world.write(
            "big",
            String::from_iter((0..20_000).map(|line| format!("\n<{line}> {:41}", "of some text"))),
        );
        measure::once(&world, &[depute, "run", "go", "--yes"], ("Edited", edits))?;
        let runs = world
            .path("~/.local/state/depute/runs")
            .read_dir()?
            .flatten();
        let files = runs
            .flat_map(|run| run.path().read_dir())
            .flatten()
            .flatten();
        let bytes: u64 = files
            .filter_map(|file| Some(file.metadata().ok()?.len()))
            .sum();
        Ok(Figure(
            format!("MB after {edits} edits of a 1 MB file that commands change too"),
            bytes as f64 / 1e6,
            10.0,
        ))
    };
    [20, 200].into_iter().map(figure).collect()
}

pub(super) fn roster(depute: &str) -> Result<Vec<Figure>> {
    let figure = |agents: usize| {
        let mut world = World::new();
        (0..agents)
            .for_each(|number| drop(world.agent(&format!("agent-{number}"), "description: Helps")));
        let mut cpu = Vec::new();
        for count in [0, 50] {
            let server = turns(count, |turn| {
                Reply::call(
                    "glob",
                    json!({"pattern": format!("{turn}"), "path": "empty"}),
                )
            });
            world = world.with_anthropic(&server);
            world.write("empty/file", "");
            cpu.push(measure::median(&world, &[depute, "run", "go"], ("No files", count))?.cpu);
        }
        let (turn, walk) = ((cpu[1] - cpu[0]) / 50.0, walk(&world)?);
        let what = format!(
            "CPU of a main agent's turn with {agents} agents, {turn:.4} s, over one walk by find, {walk:.4} s"
        );
        Ok(Figure(what, turn / walk, 2.0))
    };
    [500, 5000].into_iter().map(figure).collect()
}
