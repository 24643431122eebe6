
#[test]
fn each_command_starts_from_the_last_whether_few_files_changed_or_many() {
    let world = World::new();
    world.write("a", "0");
    let (watch, [agent, _], edits) = watch(&world);
    let many = "for n in $(seq 150); do echo $$ > many$n; done";
    let steps = [
        ("printf 1 > a".to_owned(), Some("0"), Some("1")),
        ("printf 0 > a".into(), Some("1"), Some("0")),
        ("rm a".into(), Some("0"), None),
        ("mkdir a; touch a/b; rm -r a; printf 2 > a".into(), None, Some("2")),
        (format!("{many}; printf 3 > a"), Some("2"), Some("3")),
        ("printf 4 > a".into(), Some("3"), Some("4")),
        ("head -c 3000000 /dev/zero > large; rm a; mkdir a; touch a/b".into(), Some("4"), None),
        ("rm -r a; printf 5 > a".into(), None, Some("5")),
    ];
    for (script, old, new) in steps {
        run(&world, &watch, &agent, &script);
        let made = std::mem::take(&mut *edits.0.lock());
        let (_, edit) = made.iter().find(|(_, edit)| edit.path == "a").unwrap();
        let sides = [&edit.old, &edit.new].map(|side| side.as_ref().map(|it| str::from_utf8(&it.bytes).unwrap()));
        assert_eq!(sides, [old, new], "{script}");
        run(&world, &watch, &agent, "true");
        assert_eq!(edits.take(), [""; 0], "{script}");
    }
}

#[test]
fn a_removed_path_may_become_ignored_or_a_repository() {
    let world = World::new();
    let (watch, [agent, _], edits) = watch(&world);
    ["touch .env a", "rm .env a; echo .env > .gitignore"].iter().for_each(|it| run(&world, &watch, &agent, it));
    edits.take();
    run(&world, &watch, &agent, "echo secret > .env; git init -q a; touch a/inner");
    assert_eq!(edits.take(), ["run.1 a/inner"]);
}
