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
const CONTEXT_WINDOW: u32 = 8192;
/// A script that runs its arguments, and kills them when its input closes. That happens however we end, SIGKILL included.
const KILL_ON_EOF: &str = r#"exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" </dev/null"#;

/// A running `llama-server`, which is stopped when this is dropped.
pub(crate) struct Server {
    process: Child,
    port: u16,
}

impl Server {
    /// The text of a `settings.toml` that makes Depute use this server.
    pub(crate) fn settings(&self) -> String {
        let url = format!("http://127.0.0.1:{}/v1", self.port);
        format!(
            "model = \"llama-cpp/smol\"\n[providers.llama-cpp]\nbase_url = \"{url}\"\ncontext_window = {CONTEXT_WINDOW}\n"
        )
    }

    fn is_ready(&self) -> std::io::Result<bool> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port))?;
        stream.set_read_timeout(Some(Duration::from_secs(5)))?;
        stream.write_all(b"GET /health HTTP/1.0\r\n\r\n")?;
        let mut status = [0; 12];
        stream.read_exact(&mut status)?;
        Ok(status.ends_with(b"200"))
    }

    fn wait_until_ready(&mut self, log: &Path) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(300);
        while !self.is_ready().unwrap_or(false) {
            if let Some(status) = self.process.try_wait()? {
                bail!("llama-server ended with {status}; see {}", log.display());
            }
            ensure!(
                Instant::now() < deadline,
                "llama-server isn't ready after five minutes; see {}",
                log.display()
            );
            thread::sleep(Duration::from_millis(200));
        }
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // `wait` first closes the process's input, which makes it kill the server.
        let _ = self.process.wait();
    }
}

/// Fetches whatever is missing, starts the server, and waits until it answers.
pub(crate) fn start(sh: &Shell) -> Result<Server> {
    let user_cache = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("set HOME, so that the model can be cached")?;
    let cache = sh.create_dir(user_cache.join("depute-demo"))?;
    println!(
        "Using {MODEL} on llama.cpp, cached in {}. It needs about 4 GB of memory.",
        cache.display()
    );
    let llama_server = fetch_llama_server(sh, &cache)?;
    let model = fetch_model(sh, &cache)?;

    let port = TcpListener::bind(("127.0.0.1", 0))?.local_addr()?.port();
    let log_path = cache.join("server.log");
    let log = File::create(&log_path)?;
    let process = Command::new("sh")
        .args(["-c", KILL_ON_EOF, "sh"])
        .arg(llama_server)
        .arg("-m")
        .arg(model)
        .args(["--jinja", "--chat-template-file"])
        .arg(sh.current_dir().join("xtask/local-model/tools.jinja"))
        .args(["--host", "127.0.0.1", "--port", &port.to_string()])
        // Two slots, so that parent and child each keep their prompt cached. They divide the context.
        .args(["-c", &(2 * CONTEXT_WINDOW).to_string(), "-np", "2"])
        .args(["--temp", "0.3", "-n", "512", "--offline"])
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(log.try_clone()?)
        .stderr(log)
        .spawn()?;

    let mut server = Server { process, port };
    println!("Starting the server on port {port}…");
    server.wait_until_ready(&log_path)?;
    Ok(server)
}

/// Finds `llama-server` on `PATH`, or else installs it in the cache.
fn fetch_llama_server(sh: &Shell, cache: &Path) -> Result<PathBuf> {
    if let Ok(installed) = which::which("llama-server") {
        return Ok(installed);
    }
    let prefix = cache.join("llama.cpp");
    let installed_marker = cache.join("llama.cpp.installed");
    if !installed_marker.exists() {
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
        sh.write_file(&installed_marker, "")?;
    }
    Ok(prefix.join("bin/llama-server"))
}

/// Downloads and converts the model unless it is cached, and returns its path.
fn fetch_model(sh: &Shell, cache: &Path) -> Result<PathBuf> {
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
    let venv = work.join("venv");
    let weights = work.join("weights");
    let converted = work.join("model.gguf");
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
    // The file gets its final name last, so that a half-converted one is never used.
    fs::rename(converted, &model)?;
    sh.remove_path(work)?;
    Ok(model)
}
