//! The channel between a running turn and the process that steers it.
//!
//! A turn listens on a Unix socket in a scratch folder, since a socket's path must be short. That path and a random key
//! are in a file among Depute's state, which no confined command can read. A request without the key does nothing.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Read, Write},
    os::unix::{
        fs::{DirBuilderExt, OpenOptionsExt},
        net,
    },
    time::Duration,
};

use camino::{Utf8Path, Utf8PathBuf};
use depute_runtime::LiveAgents;
use depute_sandbox::ScratchFolder;
use depute_types::{Cancel, RunId};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{UnixListener, UnixStream},
    task::JoinSet,
};

/// The longest message that can be sent to a running agent from another process.
pub(crate) const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// Escaping may make a message six times as long.
const MAX_REQUEST_BYTES: u64 = 7 << 20;
/// How long to wait for the answer, and then for an agent that was stopped to end.
const PATIENCE: Duration = Duration::from_secs(30);
const ACCEPTED: u8 = b'y';
const REFUSED: u8 = b'n';

/// What to do to an agent that is running.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Steering {
    /// The agent reads this before its next request.
    Send(String),
    /// The agent ends with its descendants, or the background command ends.
    Stop,
}

#[derive(Serialize, Deserialize)]
struct Address {
    socket: Utf8PathBuf,
    key: [u8; 16],
}

#[derive(Serialize, Deserialize)]
struct Request {
    key: [u8; 16],
    target: RunId,
    steering: Steering,
}

/// One turn's end of the channel. Dropping it removes the socket and its address.
pub(crate) struct Listener {
    socket: net::UnixListener,
    key: [u8; 16],
    address_file: Utf8PathBuf,
    _folder: ScratchFolder,
}

impl Listener {
    /// Starts to listen, and writes the address to `address_file`. It blocks.
    pub(crate) fn open(address_file: Utf8PathBuf) -> io::Result<Self> {
        let folder = ScratchFolder::new(&ScratchFolder::system_parent()?)?;
        let mut address = Address {
            socket: folder.path().join("s"),
            key: [0; 16],
        };
        getrandom::fill(&mut address.key).map_err(io::Error::other)?;
        let socket = net::UnixListener::bind(&address.socket)?;
        socket.set_nonblocking(true)?;

        if let Some(parent) = address_file.parent() {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(parent)?;
        }
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&address_file)?;
        file.write_all(&serde_json::to_vec(&address)?)?;
        Ok(Self {
            socket,
            key: address.key,
            address_file,
            _folder: folder,
        })
    }

    /// Answers requests until the socket fails. `turn` cancels the whole turn.
    pub(crate) async fn serve(&self, agents: LiveAgents, turn: Cancel) -> io::Result<()> {
        let socket = UnixListener::from_std(self.socket.try_clone()?)?;
        let mut connections = JoinSet::new();
        loop {
            let (stream, _) = socket.accept().await?;
            while connections.try_join_next().is_some() {}
            connections.spawn(answer(stream, self.key, agents.clone(), turn.clone()));
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.address_file);
    }
}

async fn answer(
    mut stream: UnixStream,
    key: [u8; 16],
    agents: LiveAgents,
    turn: Cancel,
) -> io::Result<()> {
    let mut bytes = Vec::new();
    (&mut stream)
        .take(MAX_REQUEST_BYTES)
        .read_to_end(&mut bytes)
        .await?;
    let request: Request = serde_json::from_slice(&bytes)?;
    let is_accepted = request.key == key
        && match &request.steering {
            Steering::Send(text) => agents.send(&request.target, text),
            Steering::Stop if agents.stop(&request.target) => true,
            // A batch is no agent, so only its turn can end it.
            Steering::Stop if request.target.path().is_none() => {
                turn.cancel();
                true
            }
            Steering::Stop => false,
        };
    stream
        .write_u8(if is_accepted { ACCEPTED } else { REFUSED })
        .await?;
    if is_accepted && request.steering == Steering::Stop {
        agents.ended(&request.target).await;
    }
    Ok(())
}

/// Steers `target` in the process that wrote `address_file`, and says whether it was running there. After a stop, this
/// waits until the agent has ended.
pub(crate) fn steer(
    address_file: &Utf8Path,
    target: &RunId,
    steering: Steering,
) -> io::Result<bool> {
    let Some((mut stream, key)) = connect(address_file)? else {
        return Ok(false);
    };
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let request = Request {
        key,
        target: target.clone(),
        steering,
    };
    stream.write_all(&serde_json::to_vec(&request)?)?;
    stream.shutdown(std::net::Shutdown::Write)?;

    let mut reply = Vec::new();
    match stream.read_to_end(&mut reply) {
        Err(error) if reply.is_empty() && error.kind() != io::ErrorKind::ConnectionReset => {
            Err(error)
        }
        _ => Ok(reply == [ACCEPTED]),
    }
}

/// Returns `None` if no turn is listening, as after a kill.
fn connect(address_file: &Utf8Path) -> io::Result<Option<(net::UnixStream, [u8; 16])>> {
    let connected = fs::read(address_file).and_then(|bytes| {
        let address: Address = serde_json::from_slice(&bytes)?;
        Ok((net::UnixStream::connect(&address.socket)?, address.key))
    });
    match connected {
        Ok(connection) => Ok(Some(connection)),
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused
            ) =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
