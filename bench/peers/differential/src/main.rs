//! Differential Dataflow's arm of the comparison: plays one workload's steps, and prints what each took and
//! the answer after it. ../README.md gives the formats.

mod inputs;
mod triangles;
mod workloads;

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use timely::communication::allocator::{thread::Thread, Allocator};
use timely::worker::{Config, Worker};

use inputs::{Inputs, Row};
use workloads::Output;

// The allocator that Entail uses. It replaces malloc, so that memory is compared like with like.
#[link(name = "jemalloc")]
extern "C" {}

type Outcome<T> = Result<T, Box<dyn Error>>;

fn cpu_time() -> Duration {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes to `now`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut now) };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

/// Wall-clock and CPU time. The CPU clock takes a system call, so it is read outside the other's interval.
fn timed(work: impl FnOnce()) -> (Duration, Duration) {
    let (cpu, wall) = (cpu_time(), Instant::now());
    work();
    (wall.elapsed(), cpu_time() - cpu)
}

fn memory_kib(field: &str) -> Outcome<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).ok_or("no resident size")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

fn parse_row(text: &str) -> Outcome<Row> {
    let mut row = Row::default();
    for (cell, number) in row.iter_mut().zip(text.split(',')) {
        *cell = number.parse()?;
    }
    Ok(row)
}

fn play(workload: &str, directory: &Path) -> Outcome<()> {
    let mut worker = Worker::new(Config::default(), Allocator::Thread(Thread::default()), None);
    let (mut inputs, output) = (Inputs::default(), Output::default());
    let mut rules = Some(workloads::prepare(workload, &mut worker, &mut inputs).ok_or("no such workload")?);
    let mut printed = BufWriter::with_capacity(1 << 16, io::stdout().lock());

    let mut lines = BufReader::new(File::open(directory.join("steps.txt"))?).lines().peekable();
    while let Some(line) = lines.next().transpose()? {
        let mut words = line.split(' ');
        let kind = words.next().unwrap_or_default();
        let subject = words.next().unwrap_or_default();
        let (wall, cpu) = match kind {
            "memory" => {
                writeln!(printed, "memory {subject} {} {}", memory_kib("VmRSS:")?, memory_kib("VmHWM:")?)?;
                continue;
            }
            "first" => {
                let rules = rules.take().ok_or("a second first evaluation")?;
                timed(|| {
                    rules(&mut worker, &output);
                    worker.step_while(|| output.is_behind(inputs.time()));
                })
            }
            _ => {
                let (sign, name) = subject.split_at_checked(1).ok_or("a step names no relation")?;
                let relation = inputs.find(name).ok_or("no such relation")?;
                let rows = words.map(parse_row).collect::<Outcome<Vec<Row>>>()?;
                let more_to_load = matches!(lines.peek(), Some(Ok(next)) if next.starts_with("load "));
                timed(|| {
                    inputs.update(relation, &rows, if sign == "+" { 1 } else { -1 });
                    if kind != "load" {
                        inputs.commit();
                        worker.step_while(|| output.is_behind(inputs.time()));
                    } else if !more_to_load {
                        inputs.finish_loading(&mut worker);
                    }
                })
            }
        };
        let (rows, checksum) = output.digest();
        writeln!(printed, "{kind} {} {} {rows} {checksum}", wall.as_nanos(), cpu.as_nanos())?;
    }
    Ok(printed.flush()?)
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [workload, directory] = arguments.as_slice() else {
        eprintln!("Usage: peer-differential WORKLOAD DIRECTORY");
        return ExitCode::from(2);
    };
    if let Err(error) = play(workload, Path::new(directory)) {
        eprintln!("FAILED: {workload} in {directory}: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
