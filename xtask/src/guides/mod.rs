//! Follows the README, the tutorial and the guides as a reader would, against a scripted model.

mod model;
mod page;

use std::{env, path::Path};

use anyhow::{Context, Result, bail, ensure};
use depute_testkit::{Server, World};
use xshell::{Shell, cmd};

use self::page::{Commands, Step};
use crate::workspace;

const TUTORIAL: &str = "docs/tutorial.md";
/// These pages start from an uncommitted change that has a bug.
const FIRST_PAGES: [&str; 2] = ["README.md", "docs/quick-start.ja.md"];
/// The address that a page gives for a server of the reader's own.
const EXAMPLE_SERVER: &str = "http://127.0.0.1:8080";

/// Fails if a command of those pages doesn't end as its page says, or doesn't print what it shows.
pub(crate) fn check(sh: &Shell) -> Result<()> {
    let depute = workspace::build_depute(sh, "dev")?;
    let mut pages = Vec::from(FIRST_PAGES.map(String::from));
    pages.push(TUTORIAL.into());
    for guide in sh.read_dir("docs/guides")? {
        pages.push(guide.strip_prefix(sh.current_dir())?.display().to_string());
    }
    let mut failures = 0;
    for page in &pages {
        if let Err(error) = follow(sh, page, &depute) {
            eprintln!("{page}: {error:#}\n");
            failures += 1;
        }
    }
    ensure!(failures == 0, "{failures} pages are stale");
    println!("The commands of {} pages work as they say.", pages.len());
    Ok(())
}

/// Serves the scripted model until the process is ended, for a reader who has no key.
pub(crate) fn serve_model() -> ! {
    let server = Server::start(model::reply).forgetful();
    println!("Paste this into the terminal in which you run depute:\n");
    println!(
        "export ANTHROPIC_BASE_URL={} ANTHROPIC_API_KEY={} DEPUTE_MODEL=anthropic/claude-sonnet-5-5\n",
        server.url(),
        World::KEY
    );
    println!("The costs that depute then shows are made up. Press Ctrl-C here when you are done.");
    loop {
        std::thread::park();
    }
}

fn follow(sh: &Shell, page: &str, depute: &Path) -> Result<()> {
    let server = Server::start(model::reply);
    let programs = depute.parent().context("the binary has no folder")?;
    let path = format!("{}:{}", programs.display(), env::var("PATH")?);
    let world = World::new()
        .with_git_user()
        .with_anthropic(&server)
        .with_env("PATH", path);
    prepare_project(sh, &world, page)?;

    let mut folder = world.project.to_string();
    for step in page::steps(&sh.read_file(page)?)? {
        match step {
            Step::Save { path, content } => {
                sh.write_file(Path::new(&folder).join(path), content)?
            }
            Step::Run(commands) => {
                folder = run(&world, &folder, &commands, server.url())
                    .with_context(|| format!("line {}", commands.line))?;
            }
        }
    }
    Ok(())
}

/// The tutorial starts in a checkout. Any other page starts in the sample project, with that page's own files.
fn prepare_project(sh: &Shell, world: &World, page: &str) -> Result<()> {
    let project = world.project.as_std_path();
    if page == TUTORIAL {
        let fixtures = sh.create_dir(project.join("fixtures"))?;
        cmd!(sh, "cp -R fixtures/tutorial {fixtures}")
            .quiet()
            .run()?;
        return Ok(());
    }
    cmd!(sh, "cp -R fixtures/tutorial/. {project}")
        .quiet()
        .run()?;
    let name = Path::new(page).file_stem().unwrap_or_default();
    let own_files = Path::new("fixtures/guides").join(name);
    if sh.path_exists(&own_files) {
        cmd!(sh, "cp -R {own_files}/. {project}").quiet().run()?;
    }
    world.sh("git init --quiet && git add . && git commit --quiet --message Start");
    if FIRST_PAGES.contains(&page) {
        let with_bug = world
            .read("cart.py")
            .replace("price * quantity", "price + quantity");
        world.write("cart.py", with_bug);
    }
    Ok(())
}

/// Runs a block in `folder`, and returns the folder in which it ends.
fn run(world: &World, folder: &str, commands: &Commands, server: &str) -> Result<String> {
    let script = commands.script.replace(EXAMPLE_SERVER, server);
    let script = format!("exec 2>&1\ntrap 'pwd > ~/.last-folder' EXIT\n{script}");
    let result = world
        .command("bash", &["-ec", &script])
        .current_dir(folder)
        .output()?;
    let output = String::from_utf8_lossy(&result.stdout);
    if result.status.code() != Some(commands.exit_code) {
        bail!("the commands ended with {}:\n{output}", result.status);
    }
    if let Some(line) = commands.missing_line(&output) {
        bail!("the commands did not print `{line}`:\n{output}");
    }
    Ok(world.read("~/.last-folder").trim_end().into())
}
