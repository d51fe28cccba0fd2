//! `ZEPI_TRACE` through the C ABIs. The processes of a test all add to one file.

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use itertools::Itertools;
use level_zero_sys::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
use zepi_tests::harness::Command::*;
use zepi_tests::harness::*;
use zepi_tests::trace::{self, Process};

fn file() -> PathBuf {
    let name = format!("{}.json", thread::current().name().unwrap());
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// Runs `body` as [`run`] does, and gives what each process left in the trace.
fn traced(setups: impl IntoIterator<Item = Setup>, body: fn(&Harness) -> Outcome) -> Vec<Process> {
    if env::var_os("ZEPI_TEST_CHILD").is_none() {
        _ = fs::remove_file(file());
    }
    let with_trace = |setup: Setup| setup.set("ZEPI_TRACE", file().display());
    let reports = run(setups.into_iter().map(with_trace), body);
    let processes = trace::read(&file());
    fs::remove_file(file()).unwrap();
    assert_eq!(processes.len(), reports.len());
    for Report { setup, stderr, .. } in reports {
        assert_eq!(stderr, "", "{setup}");
    }
    processes
}

fn await_in_file(text: &str) {
    eventually(text, || fs::read_to_string(file()).unwrap().contains(text));
}

fn names(process: &Process) -> Vec<&str> {
    Vec::from_iter(process.work().iter().map(|work| work.name.as_str()))
}

#[test]
fn each_launch_of_each_thread_leads_to_its_own_execution() {
    const LAUNCHES: usize = 100;
    let processes = traced(cpu().on_each_path(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        let queues = [fixture.queue, fixture.out_of_order()?];
        thread::scope(|scope| {
            for (index, queue) in queues.into_iter().cycle().take(4).enumerate() {
                // The size of a launch identifies its thread and its index.
                let launch = move |n| queue.post(kernel.over(index * LAUNCHES + n)).unwrap();
                let named = thread::Builder::new().name(format!("\"{index}\\"));
                (named.spawn_scoped(scope, move || (1..=LAUNCHES).for_each(launch))).unwrap();
            }
        });
        Ok(queues.into_iter().try_for_each(Queue::finish)?)
    });
    for process in processes {
        let mut queues = Vec::new();
        for index in 0..4 {
            let name = format!("\"{index}\\");
            let own = (process.submissions.iter()).filter(|it| it.call.row.1 == name);
            assert_eq!(own.clone().count(), LAUNCHES);
            for (submission, size) in own.zip(index * LAUNCHES + 1..) {
                let work = submission.work.as_ref().unwrap();
                assert!(submission.call.name.contains("EnqueueKernelLaunch"));
                assert_eq!([&work.name, &work.category], ["nothing", "device"]);
                assert_eq!(work.args["global"], format!("{size}x1x1"));
                queues.push((index % 2, work.row.1.split_once(" (").unwrap().0));
            }
        }
        let queues = Vec::from_iter(queues.into_iter().unique());
        assert!(
            queues.len() == 2 && queues[0].1 != queues[1].1,
            "{queues:?}"
        );
    }
}

#[test]
fn a_command_lasts_as_long_as_profiling_says_and_lies_between_its_calls() {
    let setups = [cpu(), cpu().set("ZEPI_TIMESTAMP_BITS", 36)];
    traced(setups, |harness| {
        let fixture = harness.fixture()?;
        let block = fixture.allocate(Usm::Device, 1 << 24)?;
        let kernel = fixture.kernel(c"ramp")?.with(&[&block, &1, &0])?;
        let unprofiled = fixture.queue.submit(kernel.over(1))?;
        unprofiled.wait()?;
        refused(unprofiled.span(), Code::NoProfilingInfo);

        let queue = fixture
            .context
            .queue(fixture.device, QUEUE_FLAG_PROFILING)?;
        let event = queue.submit(kernel.over(1 << 22))?;
        queue.finish()?;
        let (start, end) = event.span()?;
        // Once this call is in the file, so is all before it, and nothing more is written.
        assert!(fixture.allocate(Usm::Host, 0).is_err());
        eventually("the last call", || {
            let text = fs::read_to_string(file()).unwrap();
            text.ends_with("INVALID_USM_SIZE\"}}\n]\n") || text.ends_with("BUFFER_SIZE\"}}\n]\n")
        });

        let process = trace::read(&file()).pop().unwrap();
        let work = process.work()[1];
        assert_eq!(work.end - work.start, end - start);
        let finish = (process.calls.iter()).find(|call| call.name.ends_with("QueueFinish"));
        // The two clocks are matched to within far less than this.
        assert!(work.end <= finish.unwrap().end + 1_000_000);
        Ok(())
    });
}

#[test]
fn transfers_and_graphs_are_named_and_markers_left_out() {
    let processes = traced(cpu().and_without("append-lists"), |harness| {
        let fixture = harness.fixture()?;
        let (block, host) = (fixture.allocate(Usm::Device, 64)?, Ptr::zeroed(64));
        let graph = fixture.context.graph(fixture.device)?;
        graph.record(&[], fixture.kernel(c"nothing")?.over(1))?;
        graph.finalise()?;
        let buffer = (fixture.context).buffer_over(host, 64, MEM_FLAG_ALLOC_COPY_HOST_POINTER)?;
        fixture.queue.post(Memset(block, 1, 16))?;
        fixture.queue.post(Memcpy(block, host, 32))?;
        fixture.queue.post(Barrier)?;
        fixture.queue.post(EnqueueCommandBuffer(graph))?;
        fixture.queue.post(EnqueueCommandBuffer(graph))?;
        fixture.queue.run(Memcpy(host, block, 48))?;
        Ok(fixture.queue.run(Read(host, buffer.at(0), 8))?)
    });
    for process in processes {
        let work = process.work();
        let seen = (work.iter()).map(|it| (it.name.as_str(), it.args["bytes"].as_u64()));
        let expected = [
            ("fill", Some(16)),
            ("copy host to device", Some(32)),
            ("run graph", None),
            ("run graph", None),
            ("copy device to host", Some(48)),
            ("copy device to host", Some(8)),
            ("move buffer to device", Some(64)),
        ];
        itertools::assert_equal(seen.sorted(), expected.into_iter().sorted());
        let category = |name| {
            if name == "run graph" {
                "graph"
            } else {
                "device"
            }
        };
        assert!(
            work.iter()
                .all(|it| it.category == category(it.name.as_str()))
        );
        itertools::assert_equal(process.in_graphs.iter().map(|it| &it.name), ["nothing"; 2]);
    }
}

#[test]
fn the_counters_follow_allocations_and_buffers() {
    let processes = traced(null(), |harness| {
        let fixture = harness.fixture()?;
        let first = fixture.allocate(Usm::Device, 1000)?;
        let second = fixture.allocate(Usm::Host, 24)?;
        fixture.context.free(first)?;
        // This one comes from the pool.
        let third = fixture.allocate(Usm::Device, 900)?;
        fixture.context.free(second)?;
        fixture.context.free(third)?;
        let buffer = fixture.context.buffer(1 << 20)?;
        fixture.queue.post(Fill(buffer.at(0), &[1], 1 << 20))?;
        fixture.queue.finish()?;
        Ok(buffer.release()?)
    });
    for Process { counters, .. } in processes {
        assert_eq!(counters["live USM"], [1000, 1024, 24, 924, 900, 0]);
        assert_eq!(counters["buffers and staging"], [1 << 20, 0]);
        let held = &counters["held from the driver"];
        assert!(held.iter().max() > Some(&(1 << 20)) && held.ends_with(&[0]));
    }
}

#[test]
fn work_and_calls_reach_the_file_while_the_program_does_nothing() {
    let processes = traced(null(), |harness| {
        let fixture = harness.fixture()?;
        let (queue, size) = (fixture.queue, std::process::id() as usize);
        queue.post(fixture.kernel(c"nothing")?.over(size))?;
        await_in_file(&format!("\"{size}x1x1\""));

        driver::pause();
        queue.post(fixture.kernel(c"nothing")?.over(1))?;
        let finish = thread::spawn(move || queue.finish());
        eventually("the call's beginning", || {
            let text = fs::read_to_string(file()).unwrap();
            let last = text.lines().nth_back(1).unwrap();
            last.contains(r#""ph":"B""#) && last.contains("QueueFinish")
        });
        driver::resume();
        Ok(finish.join().unwrap()?)
    });
    for process in processes {
        assert_eq!(names(&process), ["nothing"; 2]);
        assert!(process.calls.iter().all(|call| call.end != u64::MAX));
    }
}

#[test]
fn an_exit_with_work_in_flight_keeps_what_had_ended_and_a_fork_adds_nothing() {
    let processes = traced(null(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        fixture.queue.post(kernel.over(1))?;
        assert!(fork_and_exit().success());
        fixture.queue.post(kernel.over(2))?;
        driver::pause();
        fixture.queue.post(kernel.over(3))?;
        exit_now()
    });
    for process in processes {
        let ended = process.submissions.iter().map(|it| it.work.is_some());
        assert_eq!(Vec::from_iter(ended), [true, true, false]);
    }
}

#[test]
fn a_deleter_may_call_in_when_the_trace_had_the_last_hold_on_its_context() {
    traced(null(), |harness| {
        // The completion thread may briefly hold a reference too, so try several times.
        for _ in 0..10 {
            let (fixture, device) = (harness.fixture()?, harness.device);
            let (sender, receiver) = mpsc::channel();
            (fixture.context).on_destruction(move || _ = sender.send(device.now().is_ok()))?;
            let kernel = fixture.kernel(c"nothing")?;
            driver::pause();
            fixture.queue.post(kernel.over(1))?;
            kernel.release()?;
            fixture.queue.release()?;
            fixture.context.release()?;
            driver::resume();
            assert_eq!(receiver.recv_timeout(Duration::from_secs(20)), Ok(true));
        }
        Ok(())
    });
}

#[test]
fn a_driver_that_gives_no_times_fails_no_command() {
    let processes = traced(null(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        for function in ["zeDeviceGetGlobalTimestamps", "zeEventQueryKernelTimestamp"] {
            driver::fail_next(function, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
            fixture.queue.post(kernel.over(1))?;
            fixture.queue.finish()?;
        }
        fixture.queue.post(kernel.over(1))?;
        Ok(fixture.queue.finish()?)
    });
    for process in processes {
        let categories = process.work().into_iter().map(|work| &work.category);
        assert_eq!(Vec::from_iter(categories), ["untimed", "untimed", "device"]);
    }
}

#[test]
fn ten_times_the_launches_hold_no_more_memory() {
    let setup = null().set("ZEPI_TRACE", file().display());
    _ = fs::remove_file(file());
    run_on(&[Abi::Pi], setup, |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        let held_after = |launches| {
            (0..launches).try_for_each(|_| fixture.queue.post(kernel.over(1)))?;
            abi::Result::Ok(heap::resident_bytes())
        };
        let (early, late) = (held_after(20_000)?, held_after(180_000)?);
        assert!(late <= early + (8 << 20), "{early} bytes, then {late}");
        Ok(())
    });
    assert!(fs::metadata(file()).unwrap().len() > 64 << 20);
    fs::remove_file(file()).unwrap();
}

#[test]
fn a_path_that_cannot_be_written_is_named_once_and_the_program_runs() {
    let reports = run(null().set("ZEPI_TRACE", "/dev/null/t.json"), |harness| {
        let fixture = harness.fixture()?;
        Ok(fixture
            .queue
            .submit(fixture.kernel(c"nothing")?.over(1))?
            .wait()?)
    });
    for report in reports {
        assert_eq!(
            report.stderr,
            "zepi: there is no trace: cannot write to ZEPI_TRACE=\"/dev/null/t.json\": \
             Not a directory (os error 20)\n"
        );
    }
}

/// Launches until the trace would have megabytes, and checks that it ends at 64 KiB as valid JSON.
fn ends_at_64_kib(setup: Setup, source: &str) {
    if env::var_os("ZEPI_TEST_CHILD").is_none() {
        _ = fs::remove_file(file());
    }
    let reports = run_each(setup.set("ZEPI_TRACE", file().display()), |harness| {
        if harness.setup.get("ZEPI_TRACE_LIMIT").is_none() {
            let limit = libc::rlimit {
                rlim_cur: 64 << 10,
                rlim_max: 64 << 10,
            };
            // SAFETY: the argument is live.
            assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) }, 0);
        }
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        Ok((0..5000).try_for_each(|_| fixture.queue.run(kernel.over(1)))?)
    });
    let said = &reports[0].stderr;
    assert!(said.lines().count() == 1 && said.contains(source), "{said}");
    let bytes = fs::read(file()).unwrap();
    assert!(bytes.len() <= 64 << 10);
    serde_json::from_slice::<serde_json::Value>(&bytes).unwrap();
}

#[test]
fn a_trace_ends_at_its_limit() {
    ends_at_64_kib(null().set("ZEPI_TRACE_LIMIT", " 64k"), "ZEPI_TRACE_LIMIT");
}

#[test]
fn a_limit_on_the_size_of_files_ends_the_trace_and_not_the_program() {
    ends_at_64_kib(null(), "ulimit -f");
}
