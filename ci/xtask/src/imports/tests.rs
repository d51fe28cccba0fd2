//! Runs the import check on a small crate that passes, and on changes to it that must fail.

use std::fs;

/// `high` imports `low`, which imports `leaf`.
const CLEAN: [(&str, &str); 7] = [
    ("lib.rs", "mod high; mod leaf; mod low; pub use leaf::Leaf;"),
    ("leaf.rs", "pub struct Leaf;"),
    ("low/mod.rs", "pub mod a; pub mod b; pub use a::A;"),
    ("low/a.rs", "pub struct A(crate::leaf::Leaf);"),
    ("low/b.rs", "use super::a::A; pub struct B(A);"),
    ("high/mod.rs", "pub mod c; use crate::low::{self, b::B};"),
    ("high/c.rs", "pub struct C;"),
];

/// Checks the clean crate, with a second line added to some of its files.
fn problems_with(additions: &[(&str, &str)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in CLEAN {
        let file = folder.path().join(name);
        let added = additions.iter().find(|it| it.0 == name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, format!("{text}\n{}", added.map_or("", |it| it.1))).unwrap();
    }
    let problems = super::check(&folder.path().join("lib.rs")).unwrap();
    let prefix = format!("{}/", folder.path().display());
    problems.iter().map(|it| it.replace(&prefix, "")).collect()
}

#[track_caller]
fn assert_one_problem(additions: &[(&str, &str)], expected: &str) {
    let problems = problems_with(additions);
    let is_found = matches!(&problems[..], [only] if only.contains(expected));
    assert!(is_found, "{additions:?}: {problems:#?}");
}

#[test]
fn one_way_imports_pass() {
    assert_eq!(problems_with(&[]), [""; 0]);
}

#[test]
fn a_direct_circle_is_printed_edge_by_edge() {
    assert_eq!(
        problems_with(&[("low/a.rs", "use crate::low::b::B;")]),
        ["circle of imports:
  low::a -> low::b (1x): low/a.rs:2: `crate::low::b::B` is defined in low/b.rs
  low::b -> low::a (2x): low/b.rs:1: `super::a::A` is defined in low/a.rs"]
    );
}

#[test]
fn a_circle_is_found_however_the_path_is_written() {
    for code in [
        "fn f(_: Vec<super::b::B>) {}",
        "use super::b as other; fn f() { other::B::new(); }",
        "use super::b::*; fn f(_: B) {}",
        "fn f() { use super::b::B as Renamed; }",
        "fn f() { assert!(matches!(x, crate::low::b::B(_))); }",
        "mod inline { use super::super::b::B; }",
        "pub use super::b::B; fn f(_: B) {}",
    ] {
        assert_one_problem(&[("low/a.rs", code)], "low::a -> low::b");
    }
}

#[test]
fn a_re_export_does_not_hide_a_circle() {
    assert_one_problem(
        &[("leaf.rs", "use crate::low::A;")],
        "leaf.rs:2: `crate::low::A` is defined in low/a.rs",
    );
}

#[test]
fn folders_form_a_circle_even_if_their_files_do_not() {
    assert_one_problem(&[("low/a.rs", "use crate::high::c::C;")], "low -> high");
}

#[test]
fn a_parent_and_its_child_may_not_import_each_other() {
    let parent = ("high/mod.rs", "struct Parent(c::C);");
    assert_eq!(problems_with(&[parent]), [""; 0]);
    let child = ("high/c.rs", "use super::Parent;");
    assert_one_problem(&[parent, child], "high::c -> high");
}

#[test]
fn macros_and_the_items_that_they_define_count() {
    let definitions = ("low/b.rs", "macro_rules! m { () => {} } flags!(Made);");
    for code in ["fn f() { m!(); }", "use super::b::Made;"] {
        assert_one_problem(&[definitions, ("low/a.rs", code)], "low::a -> low::b");
    }
}

#[test]
fn an_import_through_the_crate_root_fails() {
    for code in [
        "use crate::Leaf; struct D(Leaf);",
        "use crate::*; struct D(Leaf);",
    ] {
        assert_one_problem(&[("high/c.rs", code)], "re-export of the crate root");
    }
}

#[test]
fn re_exports_test_modules_and_field_names_are_not_imports() {
    for code in [
        "pub use crate::high::c::C;",
        "#[cfg(test)] mod tests { use crate::{Leaf, high::c::C}; }",
        "use crate::low::b::*; fn f() { dbg!(x.B, Y { B: 1 }); }",
    ] {
        assert_eq!(problems_with(&[("leaf.rs", code)]), [""; 0], "{code}");
    }
}
