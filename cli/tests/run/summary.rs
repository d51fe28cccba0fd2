//! `zepi summary`, on a trace that is written out here.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Installation, ended, printed};

const TRACE: &str = r#"[{"ph":"M","name":"zepi_trace","pid":0,"args":{"version":1,"origin_ns":5000,"processes":1}}
,{"ph":"M","pid":1,"tid":0,"name":"process_name","args":{"name":"app"}}
,{"ph":"M","pid":1,"tid":8,"name":"thread_name","args":{"name":"queue 1 (device 0)"}}
,{"ph":"M","pid":1,"tid":9,"name":"thread_name","args":{"name":"queue 1 (device 0, row 2)"}}
,{"ph":"X","pid":1,"tid":7,"cat":"host","name":"launch","ts":0,"dur":500}
,{"ph":"X","pid":1,"tid":8,"cat":"graph","name":"run graph","ts":100,"dur":100}
,{"ph":"X","pid":1,"tid":8,"cat":"device","name":"=Triad,\"é\"","ts":100,"dur":10,"args":{"global":"1x1x1"}}
,{"ph":"X","pid":1,"tid":8,"cat":"device","name":"=Triad,\"é\"","ts":110,"dur":20,"args":{"global":"1x1x1"}}
,{"ph":"X","pid":1,"tid":8,"cat":"device","name":"=Triad,\"é\"","ts":140,"dur":60,"args":{"global":"1x1x1"}}
,{"ph":"X","pid":1,"tid":9,"cat":"device","name":"fill","ts":190,"dur":20,"args":{"bytes":40960}}
]
"#;

fn summary(zepi: &Installation, arguments: &str) -> Command {
    let mut command = zepi.command(&format!("summary {arguments}"));
    command.current_dir(&zepi.scratch);
    command
}

#[test]
fn the_tables_have_each_kernel_transfer_and_device() {
    let zepi = Installation::new();
    zepi.file("t.json", TRACE);
    let table = printed(&mut summary(&zepi, "t.json"));
    let lines = table
        .lines()
        .map(|it| Vec::from_iter(it.split_whitespace()).join(" "));
    assert_eq!(
        Vec::from_iter(lines.filter(|it| it.starts_with(char::is_numeric))),
        [
            "90.00 us 100.0% 3 10.00 us 20.00 us 60.00 us =Triad,\"é\"",
            "20.00 us 100.0% 1 20.00 us 20.00 us 20.00 us 40.0 KiB 2.05 fill",
            "100.00 us 100.0% 1 100.00 us 100.00 us 100.00 us run graph",
            "500.00 us 100.0% 1 500.00 us 500.00 us 500.00 us launch",
            "100.00 us 90.9% 4 10.00 us device 0 of app",
        ]
    );
}

#[test]
fn files_add_up_however_they_were_saved() {
    let zepi = Installation::new();
    zepi.file(
        "saved.json",
        &format!("\u{feff}{}", TRACE.replace('\n', "\r\n")),
    );
    zepi.file("killed.json", &TRACE[..TRACE.len() - 20]);
    printed(Command::new("gzip").arg(zepi.file("packed.json", TRACE)));
    let mut command = summary(&zepi, "--format JSON saved.json killed.json packed.json.gz");
    let (rows, complaint) = ended(&mut command, 0);
    let kernel = &serde_json::from_str::<Value>(&rows).unwrap()[0];
    assert_eq!(
        [&kernel["count"], &kernel["median_ns"]],
        [&json!(9), &json!(20_000)]
    );
    assert_eq!(complaint, "zepi: 1 file(s) break off in the middle");
}

#[test]
fn a_name_is_no_formula_in_a_spreadsheet() {
    let zepi = Installation::new();
    zepi.file("t.json", TRACE);
    let csv = printed(&mut summary(&zepi, "--format csv t.json"));
    let kernel = csv.lines().nth(1).unwrap();
    assert!(
        kernel.starts_with(r#""kernel","'=Triad,""é""",3,90000,"#),
        "{csv}"
    );
}

#[test]
fn what_is_no_trace_is_refused_by_name() {
    let zepi = Installation::new();
    for text in ["", "results", "[]", "[{\"name\": \"other\"}]"] {
        zepi.file("t.json", text);
        let (_, complaint) = ended(&mut summary(&zepi, "t.json"), 125);
        assert!(
            complaint.contains("cannot read t.json: it is no trace"),
            "{complaint}"
        );
    }
}
