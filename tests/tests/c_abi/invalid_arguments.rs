//! An invalid argument gives the ABI's error code and changes nothing.

use crate::prelude::*;

const UNKNOWN: Constant = Constant::raw(0x7654_3210);
const UNKNOWN_FLAG: Constant = Constant::raw(1 << 30);

/// One live object of each type.
struct Objects {
    fixture: Fixture,
    buffer: Mem,
    image: Mem,
    sampler: Sampler,
    program: Program,
    kernel: Kernel,
    event: Event,
    graph: Graph,
    block: Ptr,
}

impl Objects {
    fn new(harness: &Harness) -> Outcome<Self> {
        let fixture = harness.fixture()?;
        let (program, block) = (fixture.build(&BASIC)?, fixture.shared(&[0u8; 64])?);
        Ok(Self {
            buffer: fixture.context.buffer(64)?,
            image: fixture
                .context
                .image(ImageShape::rgba8(&[2, 2]), Ptr::NULL)?,
            sampler: fixture.context.edge_sampler()?,
            kernel: program.kernel(c"fold")?.with(&[&block, &1])?,
            event: fixture.queue.submit(Barrier)?,
            graph: fixture.context.graph(harness.device)?,
            fixture,
            program,
            block,
        })
    }

    /// One command of each kind, on this buffer and image.
    fn commands(&self, buffer: Mem, image: Mem) -> (Vec<Command<'static>>, Vec<Command<'static>>) {
        let (block, rows) = (self.block, Pitched(self.block, 8));
        let (to, from) = (RectOperand::default(), RectOperand::default());
        let rect = Rect {
            to,
            from,
            size: [4, 2, 1],
        };
        let texels = Texels {
            origin: [0; 3],
            size: [1; 3],
        };
        let mut on_memory_objects = vec![
            Read(block, buffer.at(0), 8),
            Write(buffer.at(0), block, 8),
            CopyBuffer(buffer.at(0), self.buffer.at(32), 8),
            CopyBuffer(self.buffer.at(0), buffer.at(32), 8),
            Fill(buffer.at(0), &[1], 8),
            ReadRect(block, buffer, rect),
            WriteRect(buffer, block, rect),
            ReadImage(rows, image, texels),
            WriteImage(image, texels, rows),
            CopyImage(image, [1, 1, 0], self.image, texels),
            FillImage(image, texels, [0; 4]),
        ];
        let others = vec![
            self.kernel.over(1),
            Marker,
            Barrier,
            Memcpy(block, block.plus(32), 8),
            Memset(block, 0, 8),
            Prefetch(block, 8),
            Memcpy2d(rows, Pitched(block.plus(32), 8), [4, 2]),
            Memset2d(rows, 0, [4, 2]),
            Fill2d(rows, &[1], [4, 2]),
        ];
        on_memory_objects.retain(Command::is_supported);
        (on_memory_objects, others)
    }

    fn all_commands(&self) -> Vec<Command<'static>> {
        let (first, second) = self.commands(self.buffer, self.image);
        [first, second].concat()
    }

    /// Launches with an invalid first argument, which UR 2026.2 sees only at the launch, and then
    /// restores a valid one.
    fn launch_with(&self, value: impl abi::Argument) -> abi::Result<()> {
        let result =
            (self.kernel.set(0, value)).and_then(|()| self.fixture.queue.post(self.kernel.over(1)));
        self.kernel.set(0, self.block).and(result)
    }

    /// Handles that name no live `T`: an unrelated pointer, an address inside a live object, and a
    /// handle of each other type.
    fn invalid_handles<T: Handle>(&self, real: T) -> Vec<T> {
        let Fixture {
            context,
            device,
            queue,
        } = self.fixture;
        let mut all = vec![Ptr::zeroed(4096).address(), 8, usize::MAX, real.bits() + 1];
        all.extend([
            context.bits(),
            device.bits(),
            queue.bits(),
            self.buffer.bits(),
        ]);
        all.extend([self.sampler.bits(), self.program.bits(), self.kernel.bits()]);
        all.extend([self.event.bits(), self.graph.bits()]);
        all.retain(|&bits| bits != real.bits());
        all.into_iter().map(T::from_bits).collect()
    }

    /// Checks that `uses`, retain and release all refuse those invalid handles, null and a stale
    /// handle.
    #[track_caller]
    fn refuse<T: Object>(
        &self,
        make: impl Fn() -> abi::Result<T>,
        real: T,
        code: Code,
        uses: impl Fn(T) -> Vec<abi::Result<()>>,
    ) -> Outcome {
        let stale = make()?;
        stale.release()?;
        let mut call_log = CallLog::start();
        for bad in [self.invalid_handles(real), vec![stale, T::from_bits(0)]].concat() {
            for result in [uses(bad), vec![bad.retain(), bad.release_unheld()]].concat() {
                let fits = |it: abi::Error| {
                    it.code == code || (bad.bits(), it.code) == (0, Code::NullHandle)
                };
                assert!(result.is_err_and(fits), "{bad:x?}: {result:?}");
            }
        }
        assert_eq!(call_log.count("zeCommandListAppend"), 0);
        Ok(())
    }
}

#[test]
fn a_bad_context_is_refused() {
    run(null(), |harness| {
        let it = Objects::new(harness)?;
        let make = || Context::new(&harness.devices);
        it.refuse(make, it.fixture.context, Code::InvalidContext, |bad| {
            vec![
                bad.references().map(drop),
                bad.queue(harness.device, NO_FLAGS).map(drop),
                bad.buffer(8).map(drop),
                bad.edge_sampler().map(drop),
                bad.program(BASIC.spirv()).map(drop),
                bad.event().map(drop),
                bad.graph(harness.device).map(drop),
                bad.allocate(Usm::Host, harness.device, 8, 0).map(drop),
                bad.free(it.block),
                bad.native().map(drop),
            ]
        })
    });
}

#[test]
fn a_bad_queue_is_refused() {
    run(null(), |harness| {
        let it = Objects::new(harness)?;
        it.refuse(
            || it.fixture.in_order(),
            it.fixture.queue,
            Code::InvalidQueue,
            |bad| {
                let posts = it
                    .all_commands()
                    .into_iter()
                    .map(|command| bad.post(command));
                let others = [bad.finish(), bad.flush(), bad.is_empty().map(drop)];
                posts.chain(others).collect()
            },
        )
    });
}

#[test]
fn a_bad_memory_object_is_refused() {
    run(null(), |harness| {
        let it = Objects::new(harness)?;
        let (make, queue) = (|| it.fixture.context.buffer(64), it.fixture.queue);
        it.refuse(make, it.buffer, Code::InvalidMemory, |bad| {
            let posts = it.commands(bad, bad).0.into_iter().map(|it| queue.post(it));
            let mut results = vec![
                bad.info(MEM_INFO_SIZE).size().map(drop),
                bad.sub_buffer(0, 8).map(drop),
                queue.map(bad.at(0), 8, MAP_FLAG_READ).map(drop),
            ];
            // A null buffer is a good argument.
            results.extend((bad.bits() != 0).then(|| it.launch_with(bad)));
            results.into_iter().chain(posts).collect()
        })
    });
}

#[test]
fn a_buffer_and_an_image_do_not_pass_for_each_other() {
    run(null(), |harness| {
        let it = Objects::new(harness)?;
        for command in it.commands(it.image, it.buffer).0 {
            refused(it.fixture.queue.post(command), Code::InvalidMemory);
        }
        Ok(())
    });
}

#[test]
fn a_bad_program_kernel_or_sampler_is_refused() {
    run(null(), |harness| {
        let it = Objects::new(harness)?;
        let Fixture { context, queue, .. } = it.fixture;
        let make = || context.program(BASIC.spirv());
        it.refuse(make, it.program, Code::InvalidProgram, |bad| {
            vec![
                bad.build(&harness.devices, c""),
                bad.compile(&harness.devices),
                bad.specialise(1, 1u32),
                bad.log(harness.device).map(drop),
                bad.kernel(c"fold").map(drop),
                queue.post(ReadGlobal(it.block, Global(bad, c"table", 0), 4)),
            ]
        })?;
        let make = || it.program.kernel(c"fold");
        it.refuse(make, it.kernel, Code::InvalidKernel, |bad| {
            let mut results = vec![
                bad.references().map(drop),
                queue.post(bad.over(1)),
                it.graph.record(&[], bad.over(1)).map(drop),
            ];
            if harness.setup.abi != Abi::Ur2026_2 {
                results.extend([bad.set(0, it.block), bad.set(0, it.buffer), bad.set(1, 1)]);
            }
            results
        })?;
        it.refuse(
            || context.edge_sampler(),
            it.sampler,
            Code::InvalidSampler,
            |bad| vec![bad.references().map(drop), it.launch_with(bad)],
        )
    });
}

#[test]
fn a_bad_event_or_command_buffer_is_refused() {
    run(null(), |harness| {
        let it = Objects::new(harness)?;
        let Fixture { context, queue, .. } = it.fixture;
        it.refuse(
            || context.event(),
            it.event,
            Code::InvalidEvent,
            |bad| {
                for command in it.all_commands() {
                    let result = queue.post_after(&[it.event, bad], command);
                    refused(result, Code::InvalidWaitList);
                }
                vec![
                    Event::wait_all(&[it.event, bad]),
                    bad.is_complete().map(drop),
                    bad.complete(),
                    bad.on_completion(|_, _| unreachable!()),
                ]
            },
        )?;
        let code = Code::InvalidGraph;
        it.refuse(
            || context.graph(harness.device),
            it.graph,
            code,
            |bad| {
                let record = bad.record(&[], it.kernel.over(1)).map(drop);
                vec![
                    record,
                    bad.finalise(),
                    queue.post(EnqueueCommandBuffer(bad)),
                ]
            },
        )
    });
}

#[test]
fn a_bad_device_or_platform_is_refused() {
    run(null(), |harness| {
        let it = Objects::new(harness)?;
        let (context, code) = (it.fixture.context, Code::InvalidDevice);
        for bad in it.invalid_handles(harness.device) {
            refused(bad.info(DEVICE_INFO_NAME).text(), code);
            refused(bad.retain(), code);
            refused(Context::new(&[harness.device, bad]), code);
            refused(context.queue(bad, NO_FLAGS), code);
            refused(context.allocate(Usm::Device, bad, 8, 0), code);
            refused(it.program.log(bad), code);
        }
        for bad in it.invalid_handles(harness.platform) {
            refused(bad.info(PLATFORM_INFO_NAME).text(), Code::InvalidPlatform);
            refused(bad.devices(DEVICE_TYPE_ALL), Code::InvalidPlatform);
        }
        Ok(())
    });
}

#[test]
fn a_stale_handle_is_still_refused_a_thousand_releases_later() {
    run(null(), |harness| {
        let context = harness.fixture()?.context;
        // This must also hold after the handle table has begun to reuse slots.
        for _ in 0..4 {
            let stale = context.edge_sampler()?;
            stale.release()?;
            for _ in 0..1024 {
                let fresh = context.edge_sampler()?;
                refused(stale.references(), Code::InvalidSampler);
                fresh.release()?;
            }
        }
        Ok(())
    });
}

#[test]
fn one_release_too_many_takes_nothing_from_a_launch() {
    run(null(), |harness| {
        let fixture = harness.fixture()?;
        let kernel = fixture.kernel(c"nothing")?;
        driver::pause();
        let event = fixture.queue.submit(kernel.over(1))?;
        kernel.release()?;
        event.release()?;
        fixture.context.release()?;
        refused(kernel.release(), Code::InvalidKernel);
        refused(event.release(), Code::InvalidEvent);
        refused(fixture.context.release(), Code::InvalidContext);
        assert_eq!(driver::live(Kind::Kernel), 1);
        Ok(())
    });
}

#[test]
fn an_object_of_another_context_is_refused() {
    run(null(), |harness| {
        let (it, other) = (Objects::new(harness)?, harness.fixture()?);
        assert!(other.queue.post(it.kernel.over(1)).is_err());
        for command in it.commands(it.buffer, it.image).0 {
            assert!(other.queue.post(command).is_err(), "{command:?}");
        }
        assert!(other.context.free(it.block).is_err());
        Ok(())
    });
}

#[test]
fn no_entry_point_accepts_or_crashes_on_all_zeros() {
    run(null(), |_| {
        let mut names = Vec::from_iter(abi::entry_points());
        // There is nothing wrong with a teardown, a wait on no events, or asking for no adapters.
        names.retain(|name| !["piTearDown", "piEventsWait", "urAdapterGet"].contains(name));
        names.retain(|name| abi::call_with_zeros(name).is_ok());
        assert_eq!(names, [""; 0]);
        Ok(())
    });
}

#[test]
fn a_short_output_or_an_unknown_key_is_refused_and_nothing_is_written() {
    run(null().devices(2), |harness| {
        let it = Objects::new(harness)?;
        let (
            Fixture {
                context,
                device,
                queue,
            },
            kernel,
        ) = (it.fixture, it.kernel);
        let profiled = context.queue(device, QUEUE_FLAG_PROFILING)?;
        let timed = profiled.submit(kernel.over(1))?;
        timed.wait()?;

        macro_rules! pair {
            ($query:ident($($of:expr),*), $key:expr) => {{

                (Query::$query($($of,)* $key), Query::$query($($of,)* UNKNOWN))

            }};
        }
        for (known, unknown) in [
            pair!(Platform(harness.platform), PLATFORM_INFO_NAME),
            pair!(Device(device), DEVICE_INFO_MAX_WORK_ITEM_SIZES),
            pair!(Peer(device, harness.devices[1]), PEER_ACCESS),
            pair!(Context(context), CONTEXT_INFO_DEVICES),
            pair!(Queue(queue), QUEUE_INFO_DEVICE),
            pair!(Mem(it.buffer), MEM_INFO_SIZE),
            pair!(Image(it.image), IMAGE_INFO_WIDTH),
            pair!(Sampler(it.sampler), SAMPLER_INFO_CONTEXT),
            pair!(Usm(context, it.block), USM_ALLOC_INFO_TYPE),
            pair!(Program(it.program), PROGRAM_INFO_KERNEL_NAMES),
            pair!(Build(it.program, device), PROGRAM_BUILD_INFO_BINARY_TYPE),
            pair!(Kernel(kernel), KERNEL_INFO_FUNCTION_NAME),
            pair!(Group(kernel, device), KERNEL_GROUP_INFO_WORK_GROUP_SIZE),
            pair!(
                SubGroup(kernel, device),
                KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE
            ),
            pair!(Event(it.event), EVENT_INFO_CONTEXT),
            pair!(Profiling(timed), PROFILING_INFO_COMMAND_END),
        ] {
            let (size, mut reply) = (known.size()?, [0xEE; 512]);
            for result in [known.fill(&mut reply[..size - 1]), unknown.fill(&mut reply)] {
                assert_eq!(
                    result.map_err(|it| it.code),
                    Err(Code::InvalidValue),
                    "{known:?}"
                );
            }
            assert_eq!(reply, [0xEE; 512], "{known:?}");
        }
        Ok(())
    });
}

#[test]
fn an_unknown_enum_value_is_refused() {
    run(null(), |harness| {
        let it = Objects::new(harness)?;
        let (context, code) = (it.fixture.context, Code::InvalidValue);
        let (addressing, filter) = (SAMPLER_ADDRESSING_MODE_NONE, SAMPLER_FILTER_MODE_LINEAR);
        refused(context.sampler(true, UNKNOWN, filter), code);
        refused(context.sampler(true, addressing, UNKNOWN), code);
        refused(context.queue(harness.device, UNKNOWN_FLAG), code);

        refused(context.buffer_over(Ptr::NULL, 8, UNKNOWN_FLAG), code);
        refused(it.fixture.queue.map(it.buffer.at(0), 8, UNKNOWN_FLAG), code);
        refused(it.kernel.set_exec_info(UNKNOWN, Constant::raw(1)), code);
        refused(
            it.kernel
                .set_exec_info(KERNEL_EXEC_INFO_CACHE_CONFIG, UNKNOWN),
            code,
        );
        refused(harness.device.partition(UNKNOWN, Constant::raw(1)), code);
        if harness.setup.abi == Abi::Pi {
            refused(
                context.queue_with(harness.device, &[UNKNOWN.value(), 0]),
                code,
            );
            refused(context.event()?.set_status(UNKNOWN.int() as i32), code);
        }
        Ok(())
    });
}

#[test]
fn an_empty_answer_needs_nowhere_to_go() {
    run_on(Abi::PI, null(), |harness| {
        // The runtime passes the data pointer of an empty vector, which is null.
        let list = harness.device.info(match harness.setup.abi {
            Abi::Pi => DEVICE_INFO_COMPONENT_DEVICES,
            _ => DEVICE_INFO_SUPPORTED_PARTITIONS,
        });
        assert_eq!(list.size()?, 0);
        Ok(list.fill(&mut [])?)
    });
}
