//! A model that knows the prompts of the tutorial and the guides, and no others.

use depute_testkit::{Reply, Request, Step};
use serde_json::json;

const ADD_DISCOUNT: &str = "Add a discount function to cart.py, with a test.";
const FREE_SHIPPING: &str = "Make shipping free from 5000 cents, with a test.";
const REVIEW_BOTH: &str = "Check the new discount and the free shipping.";

const DISCOUNT: &str = r#"def discount(cents: int, percent: int) -> int:
    """The amount that is left after a discount."""
    return cents * (100 - percent) // 100


def total("#;

/// The next reply of the script for the latest prompt that has one.
pub(super) fn reply(request: &Request) -> Reply {
    let mut replies_given = 0;
    for step in request.steps.iter().rev() {
        match step {
            Step::User(text) => {
                if let Some(script) = script_for(text) {
                    let next = script.into_iter().nth(replies_given);
                    return next
                        .unwrap_or_else(|| Reply::text("My script for this task has ended."));
                }
            }
            Step::Assistant(..) => replies_given += 1,
            _ => {}
        }
    }
    Reply::text("I am a scripted model, and know only the prompts of the tutorial and the guides.")
}

fn script_for(prompt: &str) -> Option<Vec<Reply>> {
    let mut scripts = tutorial().into_iter().chain(guides());
    let (_, replies) = scripts.find(|(words, _)| prompt.contains(words))?;
    Some(replies)
}

/// The words by which a prompt is known, and the replies to it.
type Script = (&'static str, Vec<Reply>);

fn tutorial() -> Vec<Script> {
    let discount_test = "    def test_discount(self):\n        self.assertEqual(cart.discount(1000, 10), 900)\n\n    def test_total";
    let shipping_test = "    def test_large_order(self):\n        self.assertEqual(shipping.cost(5000), 0)\n\n    def test_small";
    vec![
        (
            "tell me the release codename",
            vec![read("notes.txt"), Reply::text("Heron")],
        ),
        (
            "Review my uncommitted change",
            vec![
                diff(),
                Reply::text(
                    "cart.py:6 adds the quantity to the price. total([(250, 2)]) gives 252, and should give 500.",
                ),
            ],
        ),
        (
            "未コミットの変更をレビューして",
            vec![
                diff(),
                Reply::text(
                    "cart.py の 6 行目で価格に数量を足しています。total([(250, 2)]) は 500 になるはずですが、252 になります。",
                ),
            ],
        ),
        (
            "Have one sub-agent add a discount function",
            vec![
                Reply::spawns("general", [ADD_DISCOUNT, FREE_SHIPPING]),
                Reply::spawns("reviewer", [REVIEW_BOTH]),
                Reply::text(
                    "The cart has a discount function, and shipping is free from 5000 cents. The reviewer found no bugs.",
                ),
            ],
        ),
        (
            ADD_DISCOUNT,
            vec![
                edit("cart.py", "def total(", DISCOUNT),
                edit("test_cart.py", "    def test_total", discount_test),
                Reply::text("I added discount() and its test."),
            ],
        ),
        (
            FREE_SHIPPING,
            vec![
                edit(
                    "shipping.py",
                    "order_total == 0",
                    "order_total == 0 or order_total >= 5000",
                ),
                edit("test_shipping.py", "    def test_small", shipping_test),
                Reply::text("Shipping is free from 5000 cents, and a test covers that."),
            ],
        ),
        (REVIEW_BOTH, vec![diff(), Reply::text("I found no bugs.")]),
    ]
}

fn guides() -> Vec<Script> {
    let install = json!({"command": "python3 -m venv --without-pip .venv", "access": "network"});
    let serve = json!({"command": "python3 -m http.server --bind 127.0.0.1 0", "background": true});
    let resolve = "perl -0pi -e 's/<{7}.*?={7}\\n|>{7}.*?\\n//gs' shipping.py";
    vec![
        (
            "Explain cart.py",
            vec![
                read("cart.py"),
                Reply::text("It adds up each price times its quantity."),
            ],
        ),
        (
            "Note the new route",
            vec![write("web/routes.txt", "/orders\n"), Reply::echo()],
        ),
        (
            "Set up a virtual environment",
            vec![Reply::call("bash", install), Reply::echo()],
        ),
        (
            "Start a server in the background",
            vec![
                Reply::call("bash", serve),
                Reply::call("stop", json!({"id": "c1"})),
                Reply::echo(),
            ],
        ),
        (
            "Raise the shipping cost",
            vec![
                edit("shipping.py", "500", "700"),
                Reply::text("It is now 700 cents."),
            ],
        ),
        (
            "Resolve the conflict",
            vec![
                Reply::call("bash", json!({"command": resolve})),
                Reply::text("I kept 700 cents."),
            ],
        ),
        ("Review main...HEAD", vec![Reply::text(r#"{"bugs": []}"#)]),
        (
            "Run the tests",
            vec![
                Reply::call("bash", json!({"command": "python3 -m unittest"})),
                Reply::echo(),
            ],
        ),
    ]
}

fn diff() -> Reply {
    Reply::call("git", json!({"command": "diff"}))
}

fn read(path: &str) -> Reply {
    Reply::call("read_file", json!({"path": path}))
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write_file", json!({"path": path, "content": content}))
}

fn edit(path: &str, old: &str, new: &str) -> Reply {
    Reply::call(
        "edit_file",
        json!({"path": path, "old_string": old, "new_string": new}),
    )
}
