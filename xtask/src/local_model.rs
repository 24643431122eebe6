//! Sets up and runs llama.cpp with SmolLM2-1.7B, in a cache outside the checkout.

use std::{
    env,
    fs::{self, File},
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use xshell::{Shell, cmd};

use crate::workspace::find_program;

const MODEL: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
const WINDOW: u32 = 8192;
/// Runs its arguments, and kills them when its input closes. That happens however we end, SIGKILL included.
const TETHER: &str = r#"exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" </dev/null"#;

pub(crate) struct Server {
    process: Child,
    port: u16,
}

impl Server {
    pub(crate) fn settings(&self) -> String {
        let url = format!("http://127.0.0.1:{}/v1", self.port);
        format!(
            "model = \"llama-cpp/smol\"\n[providers.llama-cpp]\nbase_url = \"{url}\"\ncontext_window = {WINDOW}\n"
        )
    }

    fn is_ready(&self) -> std::io::Result<bool> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port))?;
        stream.set_read_timeout(Some(Duration::from_secs(5)))?;
        stream.write_all(b"GET /health HTTP/1.0\r\n\r\n")?;
        let mut status = [0; 12];
        stream
            .read_exact(&mut status)
            .map(|()| status.ends_with(b"200"))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.process.wait();
    }
}

pub(crate) fn start(sh: &Shell) -> Result<Server> {
    let cache = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = sh.create_dir(
        cache
            .context("set HOME, so that the model can be cached")?
            .join("depute-demo"),
    )?;
    println!(
        "Using {MODEL} on llama.cpp, cached in {}. It needs about 4 GB of memory.",
        cache.display()
    );
    let (llama_server, model) = (llama_server(sh, &cache)?, model(sh, &cache)?);

    let port = TcpListener::bind(("127.0.0.1", 0))?.local_addr()?.port();
    let log_path = cache.join("server.log");
    let log = File::create(&log_path)?;
    let mut command = Command::new("sh");
    command
        .args(["-c", TETHER, "sh"])
        .arg(llama_server)
        .arg("-m")
        .arg(model);
    command
        .args(["--jinja", "--chat-template-file"])
        .arg(sh.current_dir().join("xtask/local-model/tools.jinja"));
    // Two slots, so that parent and child each keep their prompt cached. They divide the context.
    command.args(
        format!(
            "--host 127.0.0.1 --port {port} -c {} -np 2 --temp 0.3 -n 512 --offline",
            2 * WINDOW
        )
        .split(' '),
    );
    let process = command
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(log.try_clone()?)
        .stderr(log)
        .spawn()?;

    let (mut server, deadline) = (
        Server { process, port },
        Instant::now() + Duration::from_secs(300),
    );
    println!("Starting the server on port {port}…");
    while !server.is_ready().unwrap_or(false) {
        if let Some(status) = server.process.try_wait()? {
            bail!(
                "llama-server ended with {status}; see {}",
                log_path.display()
            );
        }
        ensure!(
            Instant::now() < deadline,
            "llama-server isn't ready after five minutes; see {}",
            log_path.display()
        );
        thread::sleep(Duration::from_millis(200));
    }
    Ok(server)
}

fn llama_server(sh: &Shell, cache: &Path) -> Result<PathBuf> {
    let (prefix, done) = (cache.join("llama.cpp"), cache.join("llama.cpp.installed"));
    if let Ok(installed) = which::which("llama-server") {
        return Ok(installed);
    }
    if !done.exists() {
        let install = "install llama.cpp (`brew install llama.cpp`, or a release from github.com/ggml-org/llama.cpp), \
            or install micromamba (mamba.readthedocs.io), with which the demo fetches it";
        let micromamba =
            find_program("micromamba", install).context("`llama-server` is not on PATH")?;
        println!("Downloading llama.cpp from conda-forge: about 204 MB.");
        sh.remove_path(&prefix)?;
        let package = "llama.cpp=9222=cpu*";
        let create = cmd!(
            sh,
            "{micromamba} create -y -p {prefix} -c conda-forge --override-channels {package}"
        );
        create.env("MAMBA_ROOT_PREFIX", cache.join("mamba")).run()?;
        sh.write_file(&done, "")?;
    }
    Ok(prefix.join("bin/llama-server"))
}

fn model(sh: &Shell, cache: &Path) -> Result<PathBuf> {
    let model = cache.join("smollm2-1.7b-q8.gguf");
    if model.exists() {
        return Ok(model);
    }
    let python = find_program(
        "python3",
        "install Python 3, which downloads and converts the model",
    )?;
    println!("Downloading {MODEL}: 3.4 GB, which becomes a file of 1.8 GB.");
    let work = sh.create_dir(cache.join("work"))?;
    let (venv, weights, converted) = (
        work.join("venv"),
        work.join("weights"),
        work.join("model.gguf"),
    );
    cmd!(sh, "{python} -m venv {venv}")
        .run()
        .context("on Debian and Ubuntu, install python3-venv")?;
    let bin = venv.join("bin");
    cmd!(
        sh,
        "{bin}/pip install --quiet --disable-pip-version-check huggingface_hub gguf"
    )
    .run()?;
    let files = "config.json model.safetensors tokenizer.json tokenizer_config.json special_tokens_map.json merges.txt";
    let files = files.split(' ');
    cmd!(
        sh,
        "{bin}/hf download {MODEL} {files...} --local-dir {weights}"
    )
    .run()?;
    println!("Converting it…");
    cmd!(
        sh,
        "{bin}/python xtask/local-model/to_gguf.py {weights} {converted}"
    )
    .run()?;
    // Only a whole file gets the name that means "done".
    fs::rename(converted, &model)?;
    sh.remove_path(work)?;
    Ok(model)
}
