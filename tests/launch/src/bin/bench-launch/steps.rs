//! What an engine does in each step, through raw HIP and through both back ends.

use amdgpu_launch::{Backend, Device, Result};
use launch_tests::kernels::saxpy;

use crate::raw::{self, Args, Raw};
use crate::timing::{Way, blocking, medians, print_row, queued, row};
use crate::{ITEMS, token};

/// Few enough packets that no queue fills, so that nobody waits for the driver.
const BATCH: usize = 2000;
const TURNS: usize = 101;
const LEN: usize = ITEMS as usize;
const RANGES: usize = 61;
const REPLAYED: usize = 500;

pub struct Bench {
    pub raw: raw::Hip,
    pub gpus: [Device; 2],
}

pub fn run(library: &str, object: &[u8], filter: &str) -> Result<()> {
    let bench = Bench {
        raw: raw::Hip::open(library, object),
        gpus: [Backend::Hip.open(0)?, Backend::Hsa.open(0)?],
    };
    bench.raw.keep_pool();
    println!(
        "  {:<44}{:>10}{:>18}{:>18}",
        "", "raw HIP", "ours on HIP", "ours on HSA"
    );
    let rows: [(&str, &dyn Fn() -> Result<()>); 7] = [
        ("launch", &|| bench.launches()),
        ("step", &|| bench.steps()),
        ("ranges", &|| bench.ranges()),
        ("streams", &|| bench.streams()),
        ("replay", &|| bench.replays()),
        ("copies", &|| bench.copies()),
        ("token", &|| token::rows(&bench)),
    ];
    let mut chosen = rows.iter().filter(|(name, _)| name.contains(filter));
    chosen.try_for_each(|(_, row)| row().map(|()| bench.raw.empty_pool()))
}

impl Bench {
    pub fn on_both<'a>(
        &'a self,
        way: impl Fn(&'a Device) -> Result<Way<'a>>,
    ) -> Result<[Way<'a>; 2]> {
        Ok([way(&self.gpus[0])?, way(&self.gpus[1])?])
    }

    pub fn raw_queued<'a>(&'a self, count: usize, mut step: impl FnMut(usize) + 'a) -> Way<'a> {
        let step = move |index| {
            step(index);
            Ok(())
        };
        queued(count, step, || {
            self.raw.synchronize();
            Ok(())
        })
    }

    fn bare_launches(&self) -> Result<[Way<'_>; 2]> {
        self.on_both(|gpu| {
            let x = gpu.alloc(LEN)?;
            let mut y = gpu.alloc(LEN)?;
            // SAFETY: the driver runs no kernel, here or below.
            let step = move |_| unsafe { saxpy(gpu.grid(ITEMS), 2.0, &x, &mut y) };
            Ok(queued(BATCH, step, || gpu.synchronize()))
        })
    }

    fn launches(&self) -> Result<()> {
        let raw = &self.raw;
        let raw = self.raw_queued(BATCH, |_| raw.launch(raw.stream, raw.args));
        row("A launch", TURNS, raw, self.bare_launches()?)
    }

    fn steps(&self) -> Result<()> {
        let raw = &self.raw;
        let host = [1.0f32; 6];
        // From 4 KiB to 64 MiB, evenly by their logarithm, in no order.
        let mixed = (0..BATCH / 2)
            .map(|step| (4096.0 * (14.0 * (step as f64 * 0.618).fract()).exp2()) as usize);
        for (name, sizes) in [
            ("4 KiB", vec![4 << 10]),
            ("64 MiB", vec![64 << 20]),
            ("1,000 sizes", mixed.collect()),
        ] {
            let size = |step: usize| sizes[step % sizes.len()];
            let ours = self.on_both(|gpu| {
                let step = move |step| {
                    let mut y = gpu.alloc::<f32>(size(step) / 4)?;
                    // SAFETY: as above.
                    unsafe { saxpy(gpu.grid(ITEMS), 2.0, &host, &mut y) }
                };
                Ok(queued(BATCH / 2, step, || gpu.synchronize()))
            })?;
            // Each of these takes hundreds of launches' time.
            let raw = self.raw_queued(20, |step| {
                let [x, y] = [size_of_val(&host), size(step)].map(|size| raw.allocate_async(size));
                raw.copy(x, host.as_ptr().cast_mut().cast(), size_of_val(&host));
                raw.launch(raw.stream, Args { a: 2.0, x, y });
                raw.free_async(x);
                raw.free_async(y);
            });
            let [hip, hsa] = ours;
            let [bare_hip, bare_hsa] = self.bare_launches()?;
            let [raw, hip, hsa, bare_hip, bare_hsa] =
                medians(31, [raw, hip, hsa, bare_hip, bare_hsa])?;
            print_row(
                &format!("Allocate {name}, host slice, drop"),
                [raw, hip, hsa],
            );
            let [hip, hsa] = [hip / bare_hip, hsa / bare_hsa];
            println!("  {:<54}{hip:>18.2}{hsa:>18.2}", "  in bare launches");
        }
        Ok(())
    }

    fn ranges(&self) -> Result<()> {
        let raw = &self.raw;
        let range = |step: usize| step % RANGES * LEN..(step % RANGES + 1) * LEN;
        let ours = self.on_both(|gpu| {
            let x = gpu.alloc(RANGES * LEN)?;
            let mut y = gpu.alloc(RANGES * LEN)?;
            // SAFETY: as above.
            let step = move |step| unsafe {
                saxpy(
                    gpu.grid(ITEMS),
                    2.0,
                    x.slice(range(step)),
                    y.slice_mut(range(step)),
                )
            };
            Ok(queued(BATCH, step, || gpu.synchronize()))
        })?;
        let [x, y] = [(); 2].map(|()| raw.allocate(4 * RANGES * LEN));
        let raw = self.raw_queued(BATCH, |step| {
            let [x, y] = [x, y].map(|start| start.wrapping_byte_add(4 * range(step).start));
            raw.launch(raw.stream, Args { a: 2.0, x, y });
        });
        row("A launch on changing ranges", TURNS, raw, ours)
    }

    /// Both streams read one buffer, and each writes its half of another.
    fn streams(&self) -> Result<()> {
        let raw = &self.raw;
        let ours = self.on_both(|gpu| {
            let streams = [gpu.stream()?, gpu.stream()?];
            let x = gpu.zeros(LEN)?;
            let mut y = gpu.zeros(2 * LEN)?;
            let step = move |step: usize| {
                let half = y.slice_mut(step % 2 * LEN..(step % 2 + 1) * LEN);
                // SAFETY: as above.
                unsafe { saxpy(streams[step % 2].grid(ITEMS), 2.0, &x, half) }
            };
            Ok(queued(BATCH, step, || gpu.synchronize()))
        })?;
        let streams = [raw.stream, raw.new_stream()];
        let halves = [raw.args.y, raw.allocate(4 * LEN)];
        let step = |step: usize| {
            raw.launch(
                streams[step % 2],
                Args {
                    y: halves[step % 2],
                    ..raw.args
                },
            );
            Ok(())
        };
        let raw = queued(BATCH, step, || {
            streams.into_iter().for_each(|stream| raw.wait_for(stream));
            Ok(())
        });
        row("A launch on two streams in turn", TURNS, raw, ours)
    }

    fn replays(&self) -> Result<()> {
        let raw = &self.raw;
        let ours = self.on_both(|gpu| {
            let x = gpu.alloc(LEN)?;
            let mut y = gpu.alloc(LEN)?;
            let graph = gpu.capture(|stream| {
                // SAFETY: as above.
                (0..REPLAYED)
                    .try_for_each(|_| unsafe { saxpy(stream.grid(ITEMS), 2.0, &x, &mut y) })
            })?;
            Ok(queued(4, move |_| graph.launch(gpu), || gpu.synchronize()))
        })?;
        let graph = raw.chain(REPLAYED);
        let raw = self.raw_queued(4, |_| raw.replay(graph));
        row("A replay of 500 launches", TURNS, raw, ours)
    }

    fn copies(&self) -> Result<()> {
        let raw = &self.raw;
        let ours = self.on_both(|gpu| {
            let x = gpu.alloc(LEN)?;
            let mut y = gpu.alloc(LEN)?;
            Ok(blocking(20, move || {
                // SAFETY: as above.
                unsafe { saxpy(gpu.grid(ITEMS), 2.0, &x, &mut y)? };
                gpu.copy(&mut [0.0], y.slice(..1))
            }))
        })?;
        let mut value = 0.0f32;
        let step = || {
            raw.launch(raw.stream, raw.args);
            raw.copy((&raw mut value).cast(), raw.args.y, 4);
            raw.synchronize();
            Ok(())
        };
        row(
            "Launch, and read 4 bytes back",
            TURNS,
            blocking(20, step),
            ours,
        )?;

        let sizes = [
            ("4 bytes", 4, 20, TURNS),
            ("1 MiB", 1 << 20, 10, 51),
            ("1 GiB", 1 << 30, 1, 9),
        ];
        for (name, size, count, turns) in sizes {
            let host = &std::cell::RefCell::new(vec![1u8; size]);
            let device = raw.allocate(size);
            for (verb, is_read) in [("Read", true), ("Write", false)] {
                let ours = self.on_both(|gpu| {
                    let mut buffer = gpu.alloc::<u8>(size)?;
                    Ok(blocking(count, move || match is_read {
                        true => gpu.copy(&mut *host.borrow_mut(), &buffer),
                        false => gpu
                            .copy(&mut buffer, &*host.borrow())
                            .and_then(|()| gpu.synchronize()),
                    }))
                })?;
                let step = || {
                    let host: Raw = host.borrow_mut().as_mut_ptr().cast();
                    let [to, from] = if is_read {
                        [host, device]
                    } else {
                        [device, host]
                    };
                    raw.copy(to, from, size);
                    raw.synchronize();
                    Ok(())
                };
                row(
                    &format!("{verb} {name}, and wait"),
                    turns,
                    blocking(count, step),
                    ours,
                )?;
            }
        }
        Ok(())
    }
}
