//! Keeps a worker's crashes and hangs from outliving it.

use crate::base::process;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::panic::AssertUnwindSafe;
use std::process::ExitStatus;

/// Probing aborts LLVM on purpose, many times over.
pub fn forbid_core_dumps() {
    let none = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &none) };
}

/// Answers each question in a copy of this process. A question that ends the copy gets `None`, and the rest a new copy.
/// A copy that is killed, or runs out of time, is an error.
pub fn map_in_subprocess<T>(questions: &[T], answer: impl Fn(&T) -> Option<String>) -> io::Result<Vec<Option<String>>> {
    const SECONDS_EACH: u32 = 60;
    let mut answers = Vec::new();
    while answers.len() < questions.len() {
        let (reader, mut writer) = io::pipe()?;
        let silence = std::fs::File::create("/dev/null")?;
        // SAFETY: a worker runs on one thread, so the copy inherits no lock that is held.
        let child = unsafe { libc::fork() };
        if child < 0 {
            return Err(io::Error::last_os_error());
        }
        if child == 0 {
            // SAFETY: both descriptors are open. The worker's log must hold its own last words alone.
            unsafe { libc::dup2(silence.as_raw_fd(), libc::STDERR_FILENO) };
            let answered = std::panic::catch_unwind(AssertUnwindSafe(|| {
                questions[answers.len()..].iter().try_for_each(|question| {
                    // SAFETY: `alarm` has no precondition.
                    unsafe { libc::alarm(SECONDS_EACH) };
                    rmp_serde::encode::write(&mut writer, &answer(question))
                })
            }));
            // SAFETY: `_exit` has no precondition.
            unsafe { libc::_exit(answered.is_err().into()) };
        }
        drop(writer);
        let mut reader = io::BufReader::new(reader);
        answers.extend(std::iter::from_fn(|| rmp_serde::from_read::<_, Option<String>>(&mut reader).ok()));
        let mut status = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { libc::waitpid(child, &mut status, 0) };
        if answers.len() < questions.len() {
            process::interruption(ExitStatus::from_raw(status))
                .map_or(Ok(()), |why| Err(io::Error::other(format!("it {why}"))))?;
            answers.push(None);
        }
    }
    Ok(answers)
}
