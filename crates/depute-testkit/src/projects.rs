//! Random repositories, and random shell and git commands to run in them. The same seed gives the same ones.

use std::ops::Range;

use camino::Utf8PathBuf;

use crate::World;

/// Scripts that each give a repository one feature. A random choice of them runs
/// in the project's folder, before the first commit.
const SHAPES: &[&str] = &[
    "git config filter.strip.clean 'sed /^out/d'; git config filter.strip.smudge cat
     echo 'filtered filter=strip' >> .gitattributes; printf 'code\\nout: results\\n' > filtered",
    "git config filter.store.clean 'tr a-y b-z'; git config filter.store.smudge 'tr b-z a-y'
     echo 'd/* filter=store' >> .gitattributes",
    "git config core.autocrlf true; printf 'one\\r\\ntwo\\r\\n' > crlf",
    "git config core.ignorecase true",
    "git init -q ~/library; (cd ~/library; seq 3 > in; git add in; git commit -qm library); git submodule -q add ~/library sub",
    "printf 'out/\\n*.env\\n' >> .gitignore; mkdir -p out/deep; echo built | tee out/deep/a > a.env; chmod 600 a.env",
];
const HISTORY: &str = "
    mkdir -p d far/away; seq 5 | tee clean dirty staged d/in > far/away/in; ln -s clean link; chmod 755 d/in
    git add -A; git commit -qm first; git branch other; git tag v1
    echo 6 >> clean; echo feature > feature; git add -A; git commit -qm second";
const SPARSE: &str =
    "git -C \"$(git rev-parse --show-toplevel)\" sparse-checkout set --no-cone '/*' '!far/'";
/// Scripts that each leave some work in progress.
const WORK: &[&str] = &[
    "echo stashed >> clean; git stash -q",
    "echo mine >> dirty",
    "echo staged >> staged; git add staged",
    "echo notes > new; chmod 640 new",
    "mkdir -m 700 empty",
    "rm feature",
];

const PATHS: &[&str] = &[
    "clean",
    "Clean",
    "dirty",
    "staged",
    "new",
    "feature",
    "link",
    "filtered",
    "crlf",
    "d",
    "d/in",
    "e/f/g",
    "empty",
    "sub",
    "sub/in",
    "out",
    "out/deep/a",
    "a.env",
    ".gitignore",
];
/// `%A` and `%B` stand for paths.
const COMMANDS: &[&str] = &[
    "echo more >> %A",
    "echo other > %A",
    "printf '\\0binary' > %A",
    "sed -i 1d %A",
    "rm -rf %A",
    "mv -T %A %B",
    "mv %A %B",
    "cp -a %A %B",
    "ln -sfT %B %A",
    "test -f %A && chmod 751 %A",
    "mkdir -p %A && echo made > %A/made",
    "cat %A",
    "git add -A .",
    "git add -A . && git commit -qm more",
    "git mv %A %B",
    "git rm -rqf %A",
    "git checkout -q -- %A",
    "git checkout -q v1 -- .",
    "git checkout -q other",
    "git checkout -qb fix",
    "git checkout -q --detach HEAD~1",
    "git reset -q --hard",
    "git reset -q --hard HEAD~1",
    "git revert --no-edit HEAD > /dev/null",
    "git stash -q",
    "git stash -qu",
    "git stash pop -q",
    "git stash clear",
    "git clean -qfd",
    "git clean -qffdx",
    "git branch -qD other",
    "git sparse-checkout disable",
    "git submodule -q deinit -f --all",
    "git reflog expire --expire=now --all && git gc -q --prune=now",
    "git status --short . && git diff . && git diff --cached .",
    "git log --format=%s && git branch && git stash list --format=%s",
];

/// The seeds for a randomized test: `usual` many, or as many as `DEPUTE_SEEDS` says.
pub fn seeds(usual: u64) -> Range<u64> {
    0..std::env::var("DEPUTE_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

/// A repository of a random shape, with random work in progress.
pub struct RandomProject {
    /// The world, whose `project` is the top of the repository.
    pub world: World,
    /// The folder to work in, which may be a subfolder.
    pub root: Utf8PathBuf,
    /// The script that made the repository.
    pub recipe: String,
    random: fastrand::Rng,
}

impl RandomProject {
    /// Makes the project for this seed.
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        // With a fixed time, the same commit has the same name wherever it is made.
        let time = "2020-01-01T00:00:00Z";
        let world = World::new()
            .with_git_user()
            .with_env("GIT_AUTHOR_DATE", time)
            .with_env("GIT_COMMITTER_DATE", time);
        let is_subfolder = random.u8(..4) == 0;
        let mut steps = vec!["git init -q"];
        if is_subfolder {
            steps.push("echo beside > beside; echo '*.log' > .gitignore; mkdir app; cd app");
        }
        steps.extend(SHAPES.iter().filter(|_| random.bool()));
        steps.push(HISTORY);
        if random.u8(..4) == 0 {
            steps.push(SPARSE);
        }
        steps.extend(WORK.iter().filter(|_| random.bool()));
        let recipe = steps.join("\n");
        world.sh(&recipe);
        let root = if is_subfolder {
            world.path("app")
        } else {
            world.project.clone()
        };
        Self {
            world,
            root,
            recipe,
            random,
        }
    }

    /// Some commands, each of which only prints whether it succeeded. They are drawn from the usual ones and `further`.
    pub fn commands(&mut self, further: &[&str]) -> Vec<String> {
        let all = [COMMANDS, further].concat();
        let count = self.random.usize(1..8);
        let mut command = || {
            let [template, one, other] =
                [&all[..], PATHS, PATHS].map(|list| list[self.random.usize(..list.len())]);
            let command = template.replace("%A", one).replace("%B", other);
            format!("if ({command}) 2> /dev/null; then echo ok; else echo failed; fi")
        };
        (0..count).map(|_| command()).collect()
    }
}
