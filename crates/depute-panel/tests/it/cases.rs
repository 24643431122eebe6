//! The pages of agents' test cases.

use depute_testkit::{Reply, Server, World, wait_until};

use crate::{Served, browser::Browser, obedient};

const STATUS: &str = "document.querySelector('.run .badge')?.textContent";

#[test]
fn a_run_is_saved_as_a_test_whose_result_goes_stale_with_its_agent() {
    let server = obedient();
    let world = World::new().with_anthropic(&server);
    let (file, panel) = (world.agent("mender", ""), Served::new(&world));
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.click("Tests of mender");
    page.sees("no cases yet");
    page.try_out("mender", "Mend it");
    page.fill("#save-test input", "first");
    page.click("Save as a test");
    page.click("Tests");
    let requests = server.requests().len();
    page.click("Run the tests");
    page.until(&format!("{STATUS} == 'passed'"));

    world.write(file.as_str(), "---\nname: mender\n---\nOther instructions");
    page.until(&format!("{STATUS} == 'stale'"));
    page.sees("since it ran: agent mender");
    page.click("Run the tests");
    page.sees("press Record stale cases");
    page.look("tests");
    assert_eq!(server.requests().len(), requests);
    page.confirm("Record stale cases (calls the model)");
    page.until(&format!(
        "{STATUS} == 'passed' && !document.querySelector('#cancel')"
    ));

    let case = world.read(".bricks/tests/first.md");
    world.write(".bricks/tests/first.md", case + "And more.");
    page.until(&format!("{STATUS} == 'stale'"));
}

#[test]
fn the_main_agents_cases_have_a_page() {
    let server = Server::start(|_| Reply::text("Done"));
    let world = World::new().with_anthropic(&server);
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    page.try_out("", "Go");
    page.fill("#save-test input", "whole");
    page.click("Save as a test");
    page.sees("and its recording");
    page.click("Sub-Agents");
    page.click("Tests of the main agent");
    page.click("Run the tests");
    page.until(&format!("{STATUS} == 'passed'"));
}

#[test]
fn pages_and_cancel_work_while_more_suites_record_than_there_are_threads() {
    const SUITES: usize = 10;
    let server = Server::start(|_| Reply::never());
    let world = World::new().with_anthropic(&server);
    for number in 0..SUITES {
        world.agent(&format!("a{number}"), "");
        let case = format!("---\nagent: a{number}\nexpect:\n  - contains: x\n---\nGo");
        world.write(&format!(".bricks/tests/c{number}.md"), case);
    }
    let panel = Served::new(&world);
    let Some(mut page) = Browser::open(&panel) else {
        return;
    };
    for number in 0..SUITES {
        page.eval(&format!(
            "void fetch('tests?item=a{number}', {{method: 'POST', body: new URLSearchParams('choice=record&confirmed=true')}})"
        ));
    }
    wait_until(|| server.requests().len() == SUITES);
    page.click("Tests of a3");
    page.click("Cancel");
    page.until("document.querySelector('#replay')");
}
