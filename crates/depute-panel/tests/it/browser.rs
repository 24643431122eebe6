//! Drives Chromium through its DevTools pipe.

use std::{
    env,
    io::{BufRead, BufReader, Write},
    os::unix::fs::MetadataExt,
    process::{Child, ChildStdout},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use depute_testkit::World;
use serde_json::{Value, json};

use crate::Served;

pub(crate) struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Value,
    sent: u64,
    /// The kinds of the dialogs that pages opened. Each was dismissed.
    pub(crate) dialogs: Vec<String>,
    _profile: World,
}

impl Browser {
    /// `None`, loudly, where there is no browser. In CI that is a failure.
    pub(crate) fn open(panel: &Served) -> Option<Self> {
        let names = env::var("DEPUTE_CHROMIUM")
            .map_or(["chromium", "chromium-browser", "google-chrome"].map(String::from).into(), |it| {
                vec![it]
            });
        let Some(program) = names.iter().find_map(|name| which::which(name).ok()) else {
            assert!(env::var_os("CI").is_none(), "CI needs Chromium on PATH, or in DEPUTE_CHROMIUM");
            // Written directly, since the harness hides what a passing test prints.
            std::io::stderr()
                .write_all(b"\n*** SKIPPED a browser test: no Chromium on PATH or in DEPUTE_CHROMIUM ***\n")
                .unwrap();
            return None;
        };
        let profile = World::new();
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update \
            --disable-sync --hide-scrollbars --remote-debugging-pipe --user-data-dir=. '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'";
        let as_root = if profile.root.metadata().unwrap().uid() == 0 { "--no-sandbox" } else { "" };
        let script = format!("exec \"$0\" {flags} {as_root} 3<&0 4>&1 </dev/null >/dev/null 2>&1");
        let mut process = profile
            .command("sh", &["-c", &script, program.to_str().unwrap()])
            .stdin(std::process::Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser =
            Self { process, replies, session: Value::Null, sent: 0, dialogs: Vec::new(), _profile: profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session = browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))
            ["sessionId"]
            .take();
        browser.call("Page.enable", json!({}));
        browser.call("Page.navigate", json!({"url": format!("{}/?{}", panel.origin, panel.token)}));
        browser.sees("New Agent");
        Some(browser)
    }

    fn post(&mut self, method: &str, params: Value) -> u64 {
        self.sent += 1;
        let mut message =
            json!({"id": self.sent, "method": method, "params": params, "sessionId": self.session});
        message.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        write!(self.process.stdin.as_mut().unwrap(), "{message}\0").unwrap();
        self.sent
    }

    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.post(method, params);
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            let mut message: Value = serde_json::from_slice(
                bytes.strip_suffix(&[0]).unwrap_or_else(|| panic!("the browser has gone")),
            )
            .unwrap();
            if message["method"] == "Page.javascriptDialogOpening" {
                self.dialogs.push(message["params"]["type"].as_str().unwrap().into());
                self.post("Page.handleJavaScriptDialog", json!({"accept": false}));
            } else if message["id"] == id {
                return message["result"].take();
            }
        }
    }

    pub(crate) fn eval(&mut self, script: &str) -> Value {
        self.call(
            "Runtime.evaluate",
            json!({"expression": script, "returnByValue": true, "userGesture": true}),
        )["result"]["value"]
            .take()
    }

    #[track_caller]
    pub(crate) fn until(&mut self, condition: &str) {
        let script = format!("document.readyState == 'complete' && Boolean({condition})");
        depute_testkit::wait_until(|| self.eval(&script) == true);
    }

    #[track_caller]
    pub(crate) fn sees(&mut self, text: &str) {
        self.until(&format!("document.body.textContent.includes({})", json!(text)));
    }

    /// Clicks the control with this label or text, once it is there.
    #[track_caller]
    pub(crate) fn click(&mut self, name: &str) {
        let control = format!(
            "[...document.querySelectorAll('a, button, summary')].find(it => (it.ariaLabel ?? it.textContent).startsWith({}))",
            json!(name)
        );
        self.until(&format!("(it => it && (it.click(), true))({control})"));
    }

    /// Types over a field's text.
    #[track_caller]
    pub(crate) fn fill(&mut self, selector: &str, text: &str) {
        self.until(&format!(
            "(it => it && (it.focus(), it.select(), true))(document.querySelector({}))",
            json!(selector)
        ));
        self.call("Input.insertText", json!({"text": text}));
    }

    /// Checks that the view fits both widths. With `DEPUTE_SCREENSHOTS` set to a folder, it saves pictures too.
    pub(crate) fn look(&mut self, name: &str) {
        for (width, scheme) in [(400, "light"), (400, "dark"), (1280, "dark"), (1280, "light")] {
            self.call(
                "Emulation.setDeviceMetricsOverride",
                json!({"width": width, "height": 760, "deviceScaleFactor": 1, "mobile": false}),
            );
            self.call(
                "Emulation.setEmulatedMedia",
                json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
            );
            assert_eq!(self.eval("document.documentElement.scrollWidth"), width, "{name}");
            if let Ok(folder) = env::var("DEPUTE_SCREENSHOTS") {
                // The scratch folder's name would only distract in a picture for the manual.
                self.eval(r"for (const it of document.querySelectorAll('.hint, pre')) if (!it.children.length) it.textContent = it.textContent.replace(/\/\S*\/\.tmp\w+/g, '~')");
                let picture = BASE64_STANDARD
                    .decode(self.call("Page.captureScreenshot", json!({}))["data"].as_str().unwrap());
                std::fs::write(format!("{folder}/{name}-{width}-{scheme}.png"), picture.unwrap()).unwrap();
            }
        }
        let unlabelled = "[...document.querySelectorAll('input:not([type=hidden]), textarea, select')].filter(it => !it.labels.length && !it.ariaLabel).length";
        assert_eq!(self.eval(unlabelled), 0, "{name}");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Waiting closes its pipe, on which it exits.
        let _ = self.process.wait();
    }
}
