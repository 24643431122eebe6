//! Drives Chromium through its DevTools pipe.

use std::{
    env,
    io::{BufRead, BufReader, Write},
    os::unix::fs::MetadataExt,
    panic::{AssertUnwindSafe, catch_unwind},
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
    /// The kinds of the dialogs that pages opened.
    pub(crate) dialogs: Vec<String>,
    /// Whether they are accepted.
    pub(crate) accepts: bool,
    _profile: World,
}

impl Browser {
    /// `None`, loudly, where there is no browser. In CI that is a failure.
    pub(crate) fn open(panel: &Served) -> Option<Self> {
        let names = env::var("DEPUTE_CHROMIUM").map_or(
            ["chromium", "chromium-browser", "google-chrome"]
                .map(String::from)
                .into(),
            |it| vec![it],
        );
        let Some(program) = names.iter().find_map(|name| which::which(name).ok()) else {
            assert!(
                env::var_os("CI").is_none(),
                "CI needs Chromium on PATH, or in DEPUTE_CHROMIUM"
            );
            // Written directly, since the harness hides what a passing test prints.
            std::io::stderr()
                .write_all(b"\n*** SKIPPED a browser test: no Chromium on PATH or in DEPUTE_CHROMIUM ***\n")
                .unwrap();
            return None;
        };
        let profile = World::new();
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update \
            --disable-sync --hide-scrollbars --remote-debugging-pipe --user-data-dir=. '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'";
        let as_root = if profile.root.metadata().unwrap().uid() == 0 {
            "--no-sandbox"
        } else {
            ""
        };
        let script = format!("exec \"$0\" {flags} {as_root} 3<&0 4>&1 </dev/null >/dev/null 2>&1");
        let mut process = profile
            .command("sh", &["-c", &script, program.to_str().unwrap()])
            .stdin(std::process::Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self {
            process,
            replies,
            session: Value::Null,
            sent: 0,
            dialogs: Vec::new(),
            accepts: false,
            _profile: profile,
        };
        let target =
            browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session = browser.call(
            "Target.attachToTarget",
            json!({"targetId": target, "flatten": true}),
        )["sessionId"]
            .take();
        browser.call("Page.enable", json!({}));
        browser.call(
            "Emulation.setFocusEmulationEnabled",
            json!({"enabled": true}),
        );
        browser.go(&format!("{}/?{}", panel.origin, panel.token));
        browser.sees("New Agent");
        Some(browser)
    }

    /// Goes to another of the panel's pages, as a link does.
    pub(crate) fn visit(&mut self, page: &str) {
        let address = self.eval(&format!("new URL({}, location).href", json!(page)));
        self.go(address.as_str().unwrap());
    }

    pub(crate) fn go(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
    }

    fn post(&mut self, method: &str, params: Value) -> u64 {
        self.sent += 1;
        let mut message =
            json!({"id": self.sent, "method": method, "params": params, "sessionId": self.session});
        message
            .as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null());
        write!(self.process.stdin.as_mut().unwrap(), "{message}\0").unwrap();
        self.sent
    }

    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.post(method, params);
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            let mut message: Value = serde_json::from_slice(
                bytes
                    .strip_suffix(&[0])
                    .unwrap_or_else(|| panic!("the browser has gone")),
            )
            .unwrap();
            if message["method"] == "Page.javascriptDialogOpening" {
                self.dialogs
                    .push(message["params"]["type"].as_str().unwrap().into());
                self.post(
                    "Page.handleJavaScriptDialog",
                    json!({"accept": self.accepts}),
                );
            } else if message["id"] == id {
                return message["result"].take();
            }
        }
    }

    pub(crate) fn eval(&mut self, script: &str) -> Value {
        self.call(
            "Runtime.evaluate",
            json!({"expression": script, "returnByValue": true, "awaitPromise": true, "userGesture": true}),
        )["result"]["value"]
            .take()
    }

    #[track_caller]
    pub(crate) fn until(&mut self, condition: &str) {
        let script = format!("document.readyState == 'complete' && Boolean({condition})");
        let waited = catch_unwind(AssertUnwindSafe(|| {
            depute_testkit::wait_until(|| self.eval(&script) == true)
        }));
        assert!(
            waited.is_ok(),
            "{condition} never held in:\n{}",
            self.text()
        );
    }

    pub(crate) fn text(&mut self) -> String {
        self.eval("document.body.innerText")
            .as_str()
            .unwrap_or_default()
            .into()
    }

    #[track_caller]
    pub(crate) fn sees(&mut self, text: &str) {
        self.until(&format!(
            "document.body.textContent.includes({})",
            json!(text)
        ));
    }

    /// The control with this label or text, if it takes a click.
    fn control(name: &str) -> String {
        format!(
            "[...document.querySelectorAll('main :is(a, button, summary)'), ...document.querySelectorAll('aside :is(a, button)')]
                .find(it => !it.ariaDisabled && (it.ariaLabel ?? it.textContent).startsWith({}))",
            json!(name)
        )
    }

    #[track_caller]
    pub(crate) fn click(&mut self, name: &str) {
        self.until(&format!(
            "(it => it && (it.click(), true))({})",
            Self::control(name)
        ));
    }

    /// Clicks what asks for a second click, and then again.
    #[track_caller]
    pub(crate) fn confirm(&mut self, name: &str) {
        self.click(name);
        self.click(&format!("{name}: "));
    }

    #[track_caller]
    pub(crate) fn focus(&mut self, name: &str) {
        self.until(&format!(
            "(it => it && (it.focus(), true))({})",
            Self::control(name)
        ));
    }

    /// Clicks a control, and then whatever is in its place as soon as `changed` holds. The page does the timing, so a slow
    /// machine changes nothing.
    #[track_caller]
    pub(crate) fn double_click(&mut self, name: &str, changed: &str, second: &str) {
        self.focus(name);
        self.eval(&format!(
            "new Promise(done => {{
                new MutationObserver((_, watch) => {changed} && (watch.disconnect(), setTimeout(() => done(document.querySelector({}).click()))))
                    .observe(document.body, {{subtree: true, childList: true}});
                document.activeElement.click();
            }})",
            json!(second)
        ));
    }

    pub(crate) fn press(&mut self, key: &str) {
        self.press_with(key, json!({}));
    }

    pub(crate) fn press_with(&mut self, key: &str, mut event: Value) {
        let codes = [("Enter", 13), ("Tab", 9), ("Escape", 27), ("ArrowDown", 40)];
        event["windowsVirtualKeyCode"] =
            json!(codes.iter().find(|it| it.0 == key).map_or(0, |it| it.1));
        (event["type"], event["key"], event["text"]) = (
            json!("keyDown"),
            json!(key),
            json!(if key == "Enter" { "\r" } else { "" }),
        );
        self.call("Input.dispatchKeyEvent", event);
    }

    /// Presses Tab until this control has the focus.
    #[track_caller]
    pub(crate) fn tab_to(&mut self, name: &str) {
        self.until(&Self::control(name));
        let is_there = format!("document.activeElement == {}", Self::control(name));
        let reached = (0..60).any(|_| {
            self.press("Tab");
            self.eval(&is_there) == true
        });
        assert!(reached, "Tab never reaches {name}");
    }

    pub(crate) fn write(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }

    /// Opens a chat with a sub-agent, from any page. An empty name means the main agent.
    #[track_caller]
    pub(crate) fn try_out(&mut self, agent: &str, task: &str) {
        let item = if agent.is_empty() { "" } else { "item=" };
        self.eval(&format!(
            "document.body.remove(), location = 'chat?{item}{agent}', 0"
        ));
        self.say(task);
        self.until("location.pathname.endsWith('/run')");
    }

    /// Types a message, and sends it with Ctrl-Enter.
    #[track_caller]
    pub(crate) fn say(&mut self, text: &str) {
        self.fill("#say textarea", text);
        self.call(
            "Input.dispatchKeyEvent",
            json!({"type": "rawKeyDown", "key": "Enter", "modifiers": 2}),
        );
    }

    /// Waits until the page's agent has an answer that holds `text`.
    #[track_caller]
    pub(crate) fn sees_answer(&mut self, text: &str) {
        self.until(&format!(
            "document.querySelector('#answer')?.textContent.includes({})",
            json!(text)
        ));
    }

    pub(crate) fn resize(&mut self, width: u32) {
        self.call(
            "Emulation.setDeviceMetricsOverride",
            json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false}),
        );
    }

    /// Types over a field's text.
    #[track_caller]
    pub(crate) fn fill(&mut self, selector: &str, text: &str) {
        self.until(&format!(
            "(it => it && (it.focus(), it.select(), true))(document.querySelector({}))",
            json!(selector)
        ));
        self.write(text);
    }

    /// Checks that the view fits each width. With `DEPUTE_SCREENSHOTS` set to a folder, it saves pictures too.
    pub(crate) fn look(&mut self, name: &str) {
        for (width, scheme) in [390, 850, 1920]
            .into_iter()
            .flat_map(|width| [(width, "dark"), (width, "light")])
        {
            self.resize(width);
            self.call(
                "Emulation.setEmulatedMedia",
                json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
            );
            assert_eq!(
                self.eval("document.documentElement.scrollWidth"),
                width,
                "{name}"
            );
            if let Ok(folder) = env::var("DEPUTE_SCREENSHOTS") {
                // The scratch folder's name would only distract in a picture for the manual.
                self.eval(r"for (const it of document.querySelectorAll('.hint, pre, code')) if (!it.children.length) it.textContent = it.textContent.replace(/\/\S*\/\.tmp\w+(\/home)?/g, '~')");
                let picture = BASE64_STANDARD.decode(
                    self.call("Page.captureScreenshot", json!({}))["data"]
                        .as_str()
                        .unwrap(),
                );
                std::fs::write(
                    format!("{folder}/{name}-{width}-{scheme}.png"),
                    picture.unwrap(),
                )
                .unwrap();
            }
        }
        let raw_key = r"document.body.innerText.match(/\b(nav|agents|editor|plan|chat|tree|trust|spending|workflows|question|runs?|kept|undo|tests|reach)\.[a-z_]{3,}\b/)";
        assert_eq!(self.eval(raw_key), Value::Null, "{name}");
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
