//! A pseudo-terminal to run the binary in.

use std::{
    fs::File,
    io::{Read, Write},
    process::Stdio,
    sync::{Arc, Mutex},
};

use depute_testkit::{World, wait_until};
use rustix::{
    pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt},
    termios::{LocalModes, Winsize, tcgetattr},
};

use crate::{DEPUTE, Running};

pub(crate) struct Terminal {
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    /// Standard input and error are the terminal; standard output stays a pipe.
    pub(crate) fn run(world: &World, arguments: &[&str]) -> (Self, Running) {
        Self::start(world, arguments, false)
    }

    pub(crate) fn run_showing_output(world: &World, arguments: &[&str]) -> (Self, Running) {
        Self::start(world, arguments, true)
    }

    fn start(world: &World, arguments: &[&str], shows_output: bool) -> (Self, Running) {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        rustix::termios::tcsetwinsize(
            &master,
            Winsize {
                ws_row: 24,
                ws_col: 80,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
        )
        .unwrap();
        let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
        let device = || Stdio::from(File::options().read(true).write(true).open(&name).unwrap());
        let stdout = if shows_output {
            device()
        } else {
            Stdio::piped()
        };
        let child = world
            .command(DEPUTE, arguments)
            .stdin(device())
            .stdout(stdout)
            .stderr(device())
            .spawn()
            .unwrap();
        let terminal = Self {
            keyboard: master.into(),
            screen: Arc::default(),
        };
        let (mut display, screen) = (
            terminal.keyboard.try_clone().unwrap(),
            terminal.screen.clone(),
        );
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = display.read(&mut buffer) {
                screen.lock().unwrap().extend(&buffer[..count]);
            }
        });
        (terminal, Running(Some(child)))
    }

    /// Everything that was ever written to it.
    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned()
    }

    /// Waits until `text` has been shown so many times.
    #[track_caller]
    pub(crate) fn shows(&self, text: &str, times: usize) {
        let waiting =
            std::panic::catch_unwind(|| wait_until(|| self.text().matches(text).count() >= times));
        assert!(
            waiting.is_ok(),
            "`{text}` isn't there {times} times:\n{}",
            console::strip_ansi_codes(&self.text())
        );
    }

    pub(crate) fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Whether it echoes and takes whole lines, as a shell leaves it.
    pub(crate) fn is_restored(&self) -> bool {
        tcgetattr(&self.keyboard)
            .unwrap()
            .local_modes
            .contains(LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG)
    }

    /// Types a line once `prompt` has been shown so many times.
    pub(crate) fn answer(&mut self, prompt: &str, times: usize, line: &str) {
        self.shows(prompt, times);
        writeln!(self.keyboard, "{line}").unwrap();
    }
}
