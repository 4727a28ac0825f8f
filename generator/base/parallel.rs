//! Spreads work over the cores without rayon. Build scripts lack it, and a thread of its pool that waits inside a
//! `OnceLock` may steal a job that needs the same lock.

use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::thread;

/// The usual size of a main thread's stack, on which the work would otherwise run.
const STACK_SIZE: usize = 8 << 20;

/// Returns the result for each item, in the items' order.
pub fn map<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get).min(items.len());
    let pending = Mutex::new(items.into_iter().enumerate());
    let next = || pending.lock().expect("no holder panics").next();
    let drain = || Vec::from_iter(std::iter::from_fn(next).map(|(index, item)| (index, work(item))));
    let mut done = thread::scope(|scope| {
        // If the system refuses a thread, the others take its share.
        let spawn = |_| thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, drain).ok();
        let helpers = Vec::from_iter((1..threads).map_while(spawn));
        let mut done = drain();
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

#[test]
fn results_keep_the_order_of_the_items() {
    let slowly = |number: u64| {
        thread::sleep(std::time::Duration::from_micros(number % 3 * 100));
        number * 2
    };
    assert_eq!(map(Vec::from_iter(0..100), slowly), Vec::from_iter((0..200).step_by(2)));
    assert!(map(Vec::new(), slowly).is_empty());
}
