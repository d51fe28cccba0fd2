//! Tests of the conformance runner, on a shell script that imitates a GoogleTest executable.

use std::thread::sleep;
use std::time::Duration;

use tempfile::TempDir;

use super::framework::Framework::{Catch2, GoogleTest};
use super::outcome::Outcome::*;
use super::*;

/// Imitates a GoogleTest executable. `TESTS` lists its tests, and a test's name says how it
/// behaves.
const SUITE: &str = r#"#!/bin/sh
report() { echo "<testsuites><testsuite name='t'>$1</testsuite></testsuites>" >report.xml; }
case $1 in
  --help) echo "  --gtest_list_tests"; exit ;;
  --gtest_list_tests) report "$(printf "<testcase name='%s'/>" $TESTS)"; exit ;;
esac
echo "$BACKEND" >>"$SCRATCH/runs"
status=0
for test in $(echo "${1#--gtest_filter=}" | tr : ' '); do
  echo "[ RUN      ] $test"
  case $test in *needs_no_device) ;; *) LD_PRELOAD=$SCRATCH/$PLUGIN env true ;; esac
  verdict=">"
  case $test.$BACKEND in
    *hangs.*) sleep 60 & echo $! >"$SCRATCH/grandchild"; wait ;;
    *crashes.*) kill -KILL $$ ;;
    *quits.*) exit 0 ;;
    *crashes_at_exit.*) doomed=yes ;;
    *bad_status.*) status=3 ;;
    *fails.* | *fails_on_ours.zepi) echo "the reason"; verdict="><failure/>"; status=$((status | 1)) ;;
    *skips.*) verdict="result='skipped'>" ;;
  esac
  cases="$cases<testcase name='${test#t.}' $verdict</testcase>"
done
report "$cases"
[ -z "$doomed" ] || kill -KILL $$
exit $status
"#;

fn parse(arguments: &[OsString]) -> Result<Options> {
    Options::try_parse_from(arguments)?.with_executables()
}

/// A scripted suite, and two empty libraries with the names of plugins.
struct Fixture {
    scratch: TempDir,
    backends: Vec<Backend>,
    options: Options,
}

impl Fixture {
    fn new(tests: &str) -> Self {
        let scratch = TempDir::new().unwrap();
        // A child process writes the script. If this process had it open for writing, another
        // test's fork could inherit the descriptor, and running the script would fail with ETXTBSY.
        let prepare = r#"mkdir zepi stock; printf %s "$1" >suite; chmod +x suite
            cc -shared -x c /dev/null -o zepi/libpi_level_zero.so; cp zepi/* stock"#;
        let mut shell = std::process::Command::new("sh");
        shell.current_dir(&scratch).env_remove("LD_LIBRARY_PATH");
        crate::process::run(shell.args(["-ec", prepare, "sh", SUITE])).unwrap();
        let backend = |kind: Kind| Backend {
            kind,
            environment: [
                ("PATH", "/usr/bin:/bin"),
                ("TESTS", tests),
                ("BACKEND", kind.name()),
                ("PLUGIN", &format!("{}/libpi_level_zero.so", kind.name())),
                ("SCRATCH", scratch.path().to_str().unwrap()),
            ]
            .map(|(name, value)| (name.into(), value.into()))
            .into(),
            uses_adapters: false,
            our_plugin: scratch.path().join("zepi/libpi_level_zero.so"),
        };
        let arguments = [
            "--out".into(),
            scratch.path().join("out").into(),
            scratch.path().into(),
        ];
        Self {
            backends: [Kind::Zepi, Kind::Stock].map(backend).into(),
            options: parse(&arguments).unwrap(),
            scratch,
        }
    }

    fn compare(&self) -> Report {
        compare(&self.backends, &self.options).unwrap()
    }

    fn complaint(&self) -> String {
        self.compare().verdict().unwrap_err().to_string()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.scratch.path().join(name)).unwrap()
    }
}

#[test]
fn a_crash_or_a_hang_affects_only_its_test() {
    check_isolation(1);
}

#[test]
fn tests_that_share_a_process_get_the_verdicts_they_would_alone() {
    check_isolation(8);
}

fn check_isolation(batch: usize) {
    let expected = [
        ("bad_status", Failed),
        ("crashes", Crashed),
        ("crashes_at_exit", Crashed),
        ("fails", Failed),
        ("hangs", TimedOut),
        ("passes", Passed),
        ("quits", Crashed),
        ("skips", Skipped),
    ];
    let mut fixture = Fixture::new(&expected.map(|(name, _)| name).join(" "));
    (fixture.options.timeout, fixture.options.jobs) = (Duration::from_secs(3), 2);
    fixture.options.batch = batch;
    let suite = Suite::open(
        &fixture.options.paths[0],
        &fixture.backends,
        fixture.options.timeout,
    );
    let record = run_suite(&suite.unwrap(), &fixture.backends[0], &fixture.options).unwrap();
    for (name, outcome) in expected {
        assert_eq!(
            record.get(&format!("t.{name}")).unwrap().outcome,
            outcome,
            "{name}"
        );
    }

    let state = format!("/proc/{}/stat", fixture.read("grandchild").trim());
    let is_gone = |_| {
        sleep(Duration::from_millis(10));
        !fs::read_to_string(&state).is_ok_and(|line| line.contains("(sleep) S"))
    };
    assert!(
        (0..500).any(is_gone),
        "the hung test's child was left running"
    );
}

#[test]
fn only_what_goes_wrong_in_a_batch_runs_again() {
    for (tests, processes) in [
        ("a b skips c", 1),
        ("a fails b c", 2),
        ("a b crashes c d", 4),
    ] {
        let mut fixture = Fixture::new(tests);
        fixture.options.batch = 10;
        fixture.backends.truncate(1);
        fixture.compare();
        assert_eq!(fixture.read("runs").lines().count(), processes, "{tests}");
    }
}

#[test]
fn tests_named_after_devices_are_matched_by_their_place() {
    let mut fixture = Fixture::new("x/ours_passes x/ours_fails x/second_device_fails");
    (fixture.backends[1].environment).insert("TESTS".into(), "x/its_fails x/its_passes".into());
    fixture.options.ur = true;
    let text = fixture.compare().to_string();
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for row in [
        "zepi=pass stock=fail suite: t.x/ours_passes",
        "zepi=fail stock=absent suite: t.x/second_device_fails",
        "not on zepi: zepi=fail stock=pass suite: t.x/ours_fails",
    ] {
        assert!(text.contains(row), "{text}");
    }
}

#[test]
fn adapters_are_told_apart_by_their_files() {
    let log = [
        "level_zero_v2.so.0",
        "level_zero.so.0.12.0",
        "zepi.so",
        "opencl.so",
        "cuda.so",
    ]
    .map(|name| format!("  7:\tcalling init: /lib/libur_adapter_{name}\n"));
    let backend = &mut Fixture::new("").backends[0];
    // Under PI the adapters are initialised too, but not used.
    assert_eq!(backend.plugins_in(&log.concat()), []);
    backend.uses_adapters = true;
    assert_eq!(
        backend.plugins_in(&log.concat()),
        [Kind::V2, Kind::V1, Kind::Zepi, Kind::OpenCl]
    );
}

#[test]
fn only_a_test_that_a_peer_passes_counts_against_us() {
    Fixture::new("passes fails skips")
        .compare()
        .verdict()
        .unwrap();

    let fixture = Fixture::new("fails_on_ours needs_no_device passes skips");
    let report = fixture.compare();
    assert!(
        report
            .verdict()
            .unwrap_err()
            .to_string()
            .ends_with("not on zepi: 1")
    );
    let text = report
        .to_string()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    assert!(
        text.contains("zepi 2 1 0 1 0 0 0 3 (total) stock 3 1 0 0 0 0 0 3 (total)"),
        "{text}"
    );
    assert!(
        text.ends_with("not on zepi: zepi=fail stock=pass suite: t.fails_on_ours"),
        "{text}"
    );
    assert!(fixture.read("out/zepi/suite/0.log").contains("the reason"));
}

#[test]
fn a_pass_on_another_backend_or_on_none_proves_nothing() {
    let mut fixture = Fixture::new("passes");
    fixture.backends[0].environment = fixture.backends[1].environment.clone();
    assert!(fixture.complaint().contains("another's plugin"));
    assert!(
        Fixture::new("needs_no_device")
            .complaint()
            .contains("no test loaded")
    );
}

#[test]
fn peers_results_are_reused_while_the_conditions_hold() {
    let mut fixture = Fixture::new("fails_on_ours");
    fixture.options.reuse = true;
    assert_eq!(fixture.compare().to_string(), fixture.compare().to_string());
    assert_eq!(fixture.read("runs"), "zepi\nstock\nzepi\n");
    fixture.backends[1]
        .environment
        .insert("ZEPI_DEVICES".into(), "2".into());
    fixture.compare();
    assert_eq!(fixture.read("runs"), "zepi\nstock\nzepi\nzepi\nstock\n");
}

#[test]
fn what_is_no_suite_is_named() {
    let mut fixture = Fixture::new("passes");
    fixture.options.paths.push("/bin/true".into());
    assert!(fixture.compare().to_string().contains("Not run: /bin/true"));
    assert!(fixture.complaint().contains("could not be listed"));
    for (arguments, cause) in [
        ("/no/such", "/no/such"),
        ("--jobs=x", "x"),
        ("--opencl", "<PATH>"),
        ("--jobs=0", "zero"),
    ] {
        let error = parse(&[arguments.into()]).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn catch2_names_and_verdicts_are_read() {
    let listing = "<MatchingTests><TestCase><Name>vec&lt;int, 2></Name><Tags>[a]</Tags></TestCase>\
                   </MatchingTests>";
    assert_eq!(Catch2.tests(listing).unwrap(), ["vec<int, 2>"]);
    assert_eq!(Catch2.running_arguments(&["a[0], b"])[0], r"a\[0\]\, b");
    for (counts, outcome) in [
        (
            "successes='1' failures='0' expectedFailures='0' skips='0'",
            Some(Passed),
        ),
        ("successes='1' failures='1'", Some(Failed)),
        ("successes='0' expectedFailures='1'", Some(ExpectedFailure)),
        ("successes='0' skips='1'", Some(Skipped)),
        ("successes='0' failures='0'", None),
    ] {
        let report = format!("<Catch2TestRun><OverallResultsCases {counts}/></Catch2TestRun>");
        assert_eq!(Catch2.outcome(&report), outcome, "{counts}");
    }
    assert_eq!(Catch2.outcome("<Catch2TestRun><TestCase>"), None);
}

#[test]
fn a_disabled_or_unmatched_googletest_does_not_pass() {
    let disabled = "<testsuites><testcase status='notrun'/></testsuites>";
    assert_eq!(GoogleTest.outcome(disabled), Some(Skipped));
    assert_eq!(GoogleTest.outcome("<testsuites tests='0'/>"), None);
}

#[test]
fn a_listing_is_read_whatever_its_class_names_hold() {
    let listing = "<MatchingTests><TestCase><Name>a</Name><ClassName>\u{1}<\u{ffff}</ClassName></TestCase>\
                   <TestCase><Name>b</Name><ClassName/></TestCase></MatchingTests>";
    assert_eq!(
        super::framework::Framework::Catch2.tests(listing).unwrap(),
        ["a", "b"]
    );
}
