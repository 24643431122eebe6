#![allow(missing_docs, clippy::unwrap_used, clippy::panic)]

mod browser;
mod flows;
mod refusals;

use depute::{Host, host::Environment, types::Cancel};
use depute_panel::Panel;
use depute_testkit::World;

/// A panel on a free port, for a world's project and a second one.
struct Served {
    origin: String,
    token: String,
    stop: Cancel,
}

impl Served {
    fn new(world: &World) -> Self {
        let (variables, stop, (sender, url)) = (world.variables(), Cancel::new(), std::sync::mpsc::channel());
        let projects =
            vec![world.project.clone(), world.write("../website/index.html", "").with_file_name("")];
        let stopped = stop.clone();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let load = Box::new(move || Host::load(Environment::new(variables.clone())?));
                let panel = Panel::bind(0, load, projects, false).await.unwrap();
                sender.send(panel.url()).unwrap();
                panel.serve(stopped).await.unwrap();
            });
        });
        let url = url.recv().unwrap();
        let (origin, token) = url.split_once("/?").unwrap();
        Self { origin: origin.into(), token: token.into(), stop }
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}
