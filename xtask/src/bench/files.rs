//! Cost must follow the work, not the number or the size of the files beside it.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use anyhow::Result;
use depute_testkit::{Reply, Server, World};
use serde_json::json;

use super::{
    figure::Figure,
    scripts::{calling_server, project},
};
use crate::{
    measure::{self, Cost, prints},
    workspace,
};

/// The time of the `grep` and `glob` tools, against ripgrep's.
pub(super) fn search(depute: &str) -> Result<Vec<Figure>> {
    let rg = workspace::find_program("rg", "install ripgrep, with which the search is compared")?;
    let rg = rg.to_string_lossy();
    let call = |tool, pattern| {
        vec![
            Reply::call(tool, json!({"pattern": pattern})),
            Reply::echo(),
        ]
    };
    let server = Server::scripted([
        ("grep", call("grep", "needle_[0-9]+")),
        ("glob", call("glob", "**/*000.rs")),
    ]);
    let world = project(&server);
    for number in 0..50_000 {
        let needle = if number % 1000 == 0 { "needle_1" } else { "" };
        world.write(
            &format!("{}/{}/{number:05}.rs", number / 1000, number / 50),
            "let some = ordinary(code);\n".repeat(80) + needle,
        );
    }

    let compare = |tool: &str, rg_command: &[&str]| -> Result<Figure> {
        let expected = prints("000.rs", 50);
        let ours = measure::median(&world, &[depute, "spawn", "explore", tool], expected)?.wall;
        let theirs = measure::median(&world, rg_command, expected)?.wall;
        let label =
            format!("a whole run with one {tool} over ripgrep, {ours:.3} s over {theirs:.3} s");
        Ok(Figure::new(label, ours / theirs, 1.5))
    };
    Ok(vec![
        compare("grep", &[&rg, "--hidden", "-n", "needle_[0-9]+", "."])?,
        compare("glob", &[&rg, "--hidden", "--files", "-g", "*000.rs", "."])?,
    ])
}

fn world_with_agents(count: usize, fields: &str) -> World {
    let world = World::new();
    for number in 0..count {
        world.agent(&format!("agent-{number}"), fields);
    }
    world
}

/// How the time of `depute list` grows with the number of agents.
pub(super) fn list(depute: &str) -> Result<Vec<Figure>> {
    let cost = |agents: usize| {
        let world = world_with_agents(agents, "description: Helps\ntools: Read, Grep");
        measure::median(&world, &[depute, "list"], prints("agent-", agents))
    };
    let few = cost(1000)?;
    let many = cost(10_000)?;
    Ok(vec![Figure::growth(
        "10,000 agents over 1,000",
        few.wall,
        many.wall,
    )])
}

/// The CPU time of one `stat` of each control file, which is the least that can notice a change.
fn cpu_of_a_walk(world: &World) -> Result<f64> {
    let command = ["find", ".bricks", "-size", "+1M"];
    Ok(measure::median(world, &command, prints(".bricks", 0))?.cpu)
}

/// Seconds of CPU for each kind of work in a project with a large skill.
struct GuardCost {
    writes: f64,
    first_commands: f64,
    later_commands: f64,
    walk: f64,
}

/// What guarding many control files adds to writes and commands.
pub(super) fn guards(depute: &str) -> Result<Vec<Figure>> {
    let baseline = guard_cost(depute, 0)?;
    let mut figures = Vec::new();
    for files in [4000, 40_000] {
        let cost = guard_cost(depute, files)?;
        let figure = |work: &str, cpu: fn(&GuardCost) -> f64, limit: f64| {
            let extra = cpu(&cost) - cpu(&baseline);
            let label = format!(
                "further CPU of 20 {work} beside {files} skill files, {extra:.3} s on {:.3} s, over one walk by find, {:.3} s",
                cpu(&baseline),
                cost.walk
            );
            Figure::new(label, extra / cost.walk, limit)
        };
        figures.extend([
            figure("writes", |cost| cost.writes, 1.0),
            figure("commands", |cost| cost.first_commands, 2.0),
            figure("later commands", |cost| cost.later_commands, 2.0),
        ]);
    }
    Ok(figures)
}

fn guard_cost(depute: &str, skill_files: usize) -> Result<GuardCost> {
    let world = World::new();
    for number in 0..skill_files {
        world.write(&format!(".bricks/skills/big/{}/{number}", number / 20), "");
    }
    world.write(
        ".bricks/skills/big/SKILL.md",
        "---\ndescription: Big\n---\n",
    );
    // Landlock lets the commands write in the skill, so that the guard has a change to find each time.
    world.settings("[sandbox]\nbackend = 'landlock'");

    // Each write makes a file that no earlier run has made.
    let next_file = AtomicUsize::new(0);
    let server = calling_server(20, move |_| {
        let path = format!("new/{}", next_file.fetch_add(1, SeqCst));
        Reply::call("write_file", json!({"path": path, "content": ""}))
    });
    let world = world.with_anthropic(&server);
    let writes = measure::median(&world, &[depute, "run", "go"], prints("Wrote", 20))?.cpu;

    let bash_call = |turn| {
        let command = format!("echo ran {turn} | tee .bricks/skills/big/log");
        Reply::call("bash", json!({"command": command}))
    };
    let run = [depute, "run", "go", "--yes"];
    let server = calling_server(20, bash_call);
    let world = world.with_anthropic(&server);
    let first_commands = measure::median(&world, &run, prints("ran", 20))?.cpu;

    let server = calling_server(40, bash_call);
    let world = world.with_anthropic(&server);
    let all_commands = measure::median(&world, &run, prints("ran", 40))?.cpu;

    Ok(GuardCost {
        writes,
        first_commands,
        later_commands: all_commands - first_commands,
        walk: cpu_of_a_walk(&world)?,
    })
}

/// A project whose one run edits each of its files.
struct EditedProject<'a> {
    depute: &'a str,
    files: usize,
    world: World,
    _server: Server,
}

impl<'a> EditedProject<'a> {
    fn new(depute: &'a str, files: usize) -> Self {
        let world = World::new();
        let mut edits = Reply::default();
        for number in 0..files {
            let path = number.to_string();
            world.write(&path, format!("old {number}"));
            edits = edits.and_call(
                "edit_file",
                json!({"path": path, "old_string": "old", "new_string": "new"}),
            );
        }
        let server = Server::scripted([("go", vec![edits, Reply::text("done")])]);
        Self {
            depute,
            files,
            world: world.with_anthropic(&server),
            _server: server,
        }
    }

    fn run(&self) -> Result<Cost> {
        measure::once(&self.world, &[self.depute, "run", "go"], prints("done", 1))
    }

    fn undo_a_run(&self) -> Result<Cost> {
        self.run()?;
        // The undo would otherwise wait for what the run has left unwritten.
        self.world.sh("sync");
        measure::once(
            &self.world,
            &[self.depute, "undo", "last"],
            prints("Reverted", self.files),
        )
    }

    fn resume(&self) -> Result<Cost> {
        measure::once(
            &self.world,
            &[self.depute, "resume", "last"],
            prints("done", 1),
        )
    }
}

/// How the time of `undo` and `resume` grows with the number of files that a run changed.
pub(super) fn undo(depute: &str) -> Result<Vec<Figure>> {
    let few = EditedProject::new(depute, 300);
    let many = EditedProject::new(depute, 3000);
    let [undo_few, undo_many] = measure::times_in_turns(|| few.undo_a_run(), || many.undo_a_run())?;
    few.run()?;
    many.run()?;
    let [resume_few, resume_many] = measure::times_in_turns(|| few.resume(), || many.resume())?;
    Ok(vec![
        Figure::growth("undo of 3,000 files over 300", undo_few, undo_many),
        Figure::growth("resume of 3,000 files over 300", resume_few, resume_many),
    ])
}

/// The size of a run's record after many small changes to a large file.
pub(super) fn record(depute: &str) -> Result<Vec<Figure>> {
    let figure = |edits: usize| -> Result<Figure> {
        let server = calling_server(edits, |turn| {
            let old = format!("<{}>", turn * 97);
            let edit = json!({"path": "big", "old_string": old, "new_string": "<edited>"});
            let command = format!("sed -i '1s/.*/first {turn}/' big; echo last {turn} >> big");
            Reply::call("edit_file", edit).and_call("bash", json!({"command": command}))
        });
        let world = World::new().with_anthropic(&server);
        let lines = (0..20_000).map(|line| format!("\n<{line}> {:41}", "of some text"));
        world.write("big", lines.collect::<String>());
        measure::once(
            &world,
            &[depute, "run", "go", "--yes"],
            prints("Edited", edits),
        )?;

        let label = format!("MB after {edits} edits of a 1 MB file that commands change too");
        Ok(Figure::new(label, record_bytes(&world)? as f64 / 1e6, 10.0))
    };
    Ok(vec![figure(20)?, figure(200)?])
}

fn record_bytes(world: &World) -> Result<u64> {
    let mut bytes = 0;
    for run in world.path("~/.local/state/depute/runs").read_dir()? {
        let run = run?.path();
        if run.is_dir() {
            for file in run.read_dir()? {
                bytes += file?.metadata()?.len();
            }
        }
    }
    Ok(bytes)
}

/// What many agent files add to each turn of the main agent.
pub(super) fn roster(depute: &str) -> Result<Vec<Figure>> {
    const TURNS: usize = 50;
    let glob_call = |turn: usize| {
        Reply::call(
            "glob",
            json!({"pattern": turn.to_string(), "path": "empty"}),
        )
    };
    let figure = |agents: usize| -> Result<Figure> {
        let mut world = world_with_agents(agents, "description: Helps");
        world.write("empty/file", "");
        let mut cpu = Vec::new();
        for turns in [0, TURNS] {
            let server = calling_server(turns, glob_call);
            world = world.with_anthropic(&server);
            cpu.push(
                measure::median(&world, &[depute, "run", "go"], prints("No files", turns))?.cpu,
            );
        }
        let turn = (cpu[1] - cpu[0]) / TURNS as f64;
        let walk = cpu_of_a_walk(&world)?;
        let label = format!(
            "CPU of a main agent's turn with {agents} agents, {turn:.4} s, over one walk by find, {walk:.4} s"
        );
        Ok(Figure::new(label, turn / walk, 2.0))
    };
    Ok(vec![figure(500)?, figure(5000)?])
}
