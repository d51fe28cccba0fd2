//! Runs a test body on inputs that proptest generates, and shrinks an input on which it fails.
//!
//! The inputs depend only on `ZEPI_TEST_SEED`, which is 0 by default, so every run is the same.

use std::cell::Cell;

use proptest::collection::vec;
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestRunner};

use crate::prelude::*;

/// Runs `test` on `cases` inputs in this process, and releases all its objects after each.
pub fn check<S: Strategy>(cases: u32, inputs: S, test: impl Fn(S::Value) -> Outcome) {
    let seed = std::env::var("ZEPI_TEST_SEED").map_or(0, |it| it.parse().expect("a number"));
    let mut runner = TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        // Bound the shrinking by time, so that it ends before the harness's watchdog does.
        max_shrink_iters: u32::MAX - 1,
        max_shrink_time: 30_000,
        ..Config::default()
    });
    let last_failed = Cell::new(false);
    let run_case = |input| -> Outcome {
        if last_failed.replace(true) {
            // What the failed case left behind must not fail this one.
            driver::resume();
            _ = abi::release_everything();
            driver::findings();
        }
        test(input)?;
        driver::resume();
        abi::release_everything()?;
        eventually("every object is destroyed", || {
            driver::all_live().is_empty()
        });
        assert_eq!(driver::findings(), [""; 0]);
        last_failed.set(false);
        Ok(())
    };
    let fail = |stop| TestCaseError::fail(format!("{stop:?}"));
    if let Err(failure) = runner.run(&inputs, |input| run_case(input).map_err(fail)) {
        panic!("with ZEPI_TEST_SEED={seed}: {failure}");
    }
}

/// Sequences of up to `most` elements. One that fails is first cut off after the element that
/// matters, by bisection. proptest's `vec` alone would need a run for each element that it removes.
pub fn sequence<S: Strategy>(element: S, most: usize) -> impl Strategy<Value = Vec<S::Value>> {
    (0..16 * most, vec(element, 0..most)).prop_map(|(length, mut elements)| {
        elements.truncate(length);
        elements
    })
}

/// The item that a generated number selects, or `None` if there are no items.
pub fn pick<T: Copy>(items: &[T], choice: u8) -> Option<T> {
    Some(items[usize::from(choice).checked_rem(items.len())?])
}
