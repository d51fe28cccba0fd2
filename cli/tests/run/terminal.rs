//! Ctrl-C at a terminal reaches a program under `zepi run` exactly once.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::ptr::{null, null_mut};

use crate::harness::Installation;

/// Runs `command` at a terminal of its own, and types Ctrl-C once it has printed a line.
fn interrupt(command: &mut Command) -> ExitStatus {
    let (mut keyboard, mut terminal) = (0, 0);
    // SAFETY: the new descriptors have no other owner, and the child makes only system calls.
    let mut keyboard = unsafe {
        let opened = libc::openpty(&mut keyboard, &mut terminal, null_mut(), null(), null());
        assert_eq!(opened, 0);
        command.stdin(File::from_raw_fd(terminal)).pre_exec(|| {
            // The tests may have been started in the background, where it is ignored.
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::setsid();
            libc::ioctl(0, libc::TIOCSCTTY, 0);
            Ok(())
        });
        File::from_raw_fd(keyboard)
    };
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "ready");
    keyboard.write_all(b"\x03").unwrap();
    child.wait().unwrap()
}

#[test]
fn ctrl_c_reaches_the_program_once() {
    let zepi = Installation::new();
    let source = r#"
        #include <signal.h>
        #include <unistd.h>
        volatile sig_atomic_t count;
        void caught(int signal) { count++; }
        int main(int words, char **arguments) {
          if (words > 1) signal(SIGINT, caught);
          write(1, "ready\n", 6);
          for (int i = 0; i < 6000 && !count; i++) usleep(10000);
          usleep(100000);
          return 10 + count;
        }"#;
    let program = zepi.compile("waiter", source, &[]);
    for options in ["--driver null", "--driver null --check"] {
        let caught = interrupt(zepi.run(options).arg(&program).arg("catch"));
        assert_eq!(caught.code(), Some(11), "{options}");
        let killed = interrupt(zepi.run(options).arg(&program));
        assert_eq!(killed.signal(), Some(libc::SIGINT), "{options}");
    }
}
