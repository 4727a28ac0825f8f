//! Validation finds faults among threads that are planted in right PTX, and leaves the right PTX alone.

use super::validate::Compiled;
use itertools::Itertools;

const DECLARATIONS: &str = "@tile = addrspace(3) global [1024 x i32] undef, align 8
    @table = external addrspace(1) global [1024 x i32]
    declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
    declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
    declare i32 @llvm.nvvm.shfl.sync.bfly.i32(i32, i32, i32, i32)
    declare i32 @llvm.nvvm.vote.ballot.sync(i32, i1)
    declare void @llvm.nvvm.barrier0()";

/// A kernel in which `%t` is the thread's index, `%own` its word of `@tile` and `%to` its word of `%out`.
fn kernel(attributes: &str, body: &str) -> Compiled {
    Compiled::new(format!(
        "{DECLARATIONS}
        define ptx_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in, ptr addrspace(1) %flag) {attributes} {{
          %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
          %b = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
          %own = getelementptr i32, ptr addrspace(3) @tile, i32 %t
          %to = getelementptr i32, ptr addrspace(1) %out, i32 %t
          {body}
          ret void
        }}"
    ))
}

/// PTX that is being edited. Each instruction is named by a part of its text, and is the first that has that part.
struct Edit(Vec<String>);

impl Edit {
    fn find(&self, part: &str) -> usize {
        let found = self.0.iter().position(|line| line.contains(part) && line.contains(';'));
        found.unwrap_or_else(|| panic!("no `{part}` in\n{}", self.0.join("\n")))
    }

    /// Replaces an instruction by `code`, in which `{}` stands for it and `{0}` to `{2}` for its operands.
    fn rewrite(mut self, part: &str, code: &str) -> Self {
        let at = self.find(part);
        let line = self.0[at].trim().to_owned();
        let operands = line.split_once(char::is_whitespace).map_or("", |(_, rest)| rest.trim_end_matches(';'));
        let filled =
            |code: String, (index, operand): (usize, &str)| code.replace(&format!("{{{index}}}"), operand.trim());
        self.0[at] = operands.split(',').enumerate().fold(code.replace("{}", &line), filled);
        self
    }

    fn replace(mut self, part: &str, new: &str) -> Self {
        let at = self.find(part);
        self.0[at] = self.0[at].replacen(part, new, 1);
        self
    }

    /// Moves an instruction to just after another.
    fn sink(mut self, part: &str, other: &str) -> Self {
        let line = self.0.remove(self.find(part));
        self.0.insert(self.find(other) + 1, line);
        self
    }
}

/// Declares `%first`, which holds in the first thread, and two spare registers.
const SPARE: &str = ".reg .pred %first; .reg .b32 %x, %y; mov.u32 %x, %tid.x; setp.eq.u32 %first, %x, 0;";

impl Compiled {
    fn report(&self, edit: impl Fn(Edit) -> Edit) -> (String, String) {
        let ptx = edit(Edit(self.ptx.lines().map(str::to_owned).collect())).0.join("\n");
        let validation = self.validate(&ptx, &|_| true);
        assert_eq!(validation.coverage.inconclusive().count(), 0, "{:?}\n{ptx}", validation.coverage);
        let found = validation.miscompilations.iter();
        (found.map(|found| format!("{}\n{}", found.symptom, found.counterexample)).join("\n"), ptx)
    }

    #[track_caller]
    fn accepts(&self, edit: impl Fn(Edit) -> Edit) -> &Self {
        let (report, ptx) = self.report(edit);
        assert!(report.is_empty(), "{report}\n{ptx}");
        self
    }

    #[track_caller]
    fn catches(&self, edit: impl Fn(Edit) -> Edit, phrases: &[&str]) -> &Self {
        let (report, ptx) = self.report(edit);
        assert!(phrases.iter().all(|phrase| report.contains(phrase)), "{report}\n{ptx}");
        self
    }
}

const MOVED: &[&str] = &["an operation that other threads can see"];
const RACES: &[&str] = &["has a data race that the IR lacks"];

/// Each thread leaves `%value` with the word that a thread of the other warp has stored.
const EXCHANGE: &str = "%u = xor i32 %t, 33
    %from = getelementptr i32, ptr addrspace(3) @tile, i32 %u
    store i32 %t, ptr addrspace(3) %own
    call void @llvm.nvvm.barrier0()
    %value = load i32, ptr addrspace(3) %from";

/// Loads the other warp's word just before the barrier, into `%y`.
fn with_early_load(edit: Edit) -> Edit {
    let address = "xor.b32 %x, %x, 33; mov.u32 %y, tile; mad.lo.u32 %x, %x, 4, %y;";
    edit.rewrite("bar", &format!("{SPARE} {address} ld.shared.u32 %y, [%x]; {{}}"))
}

#[test]
fn a_barrier_keeps_its_place_its_number_and_its_count() {
    kernel("", &format!("{EXCHANGE}\nstore i32 %value, ptr addrspace(1) %to"))
        .accepts(|ptx| ptx)
        .catches(|ptx| ptx.rewrite("bar", ""), MOVED)
        .catches(|ptx| ptx.rewrite("bar", "bar.sync 1;"), MOVED)
        .catches(|ptx| ptx.rewrite("bar", "bar.sync 0, 32;"), MOVED)
        .catches(|ptx| ptx.rewrite("bar", "bar.arrive 0, 64;"), MOVED)
        .catches(|ptx| ptx.sink("bar", "ld.shared"), RACES)
        .catches(|ptx| ptx.sink("st.shared", "bar"), RACES);
}

#[test]
fn a_racing_load_is_a_fault_only_if_its_value_is_used() {
    let sum = "%old = atomicrmw add ptr addrspace(1) %out, i32 %value syncscope(\"device\") monotonic";
    for user in ["store i32 %value, ptr addrspace(1) %to", sum] {
        kernel("", &format!("{EXCHANGE}\n{user}"))
            .accepts(with_early_load)
            .catches(|ptx| with_early_load(ptx.rewrite("ld.shared", "mov.b32 {0}, %y;")), RACES);
    }
}

#[test]
fn a_store_is_not_repeated_after_its_word_has_passed_to_another_thread() {
    let body = format!("{EXCHANGE}\n%next = add i32 %value, 1\nstore i32 %next, ptr addrspace(3) %from");
    let repeat = |mut ptx: Edit| {
        let store = ptx.0[ptx.find("st.shared")].clone();
        ptx.0.insert(ptx.find("ret"), store);
        ptx
    };
    kernel("", &body).accepts(|ptx| ptx).catches(repeat, RACES);
}

#[test]
fn a_store_is_not_widened_over_the_bytes_of_a_neighbour() {
    let body = "%byte = getelementptr i8, ptr addrspace(1) %out, i32 %t\nstore i8 7, ptr addrspace(1) %byte";
    let widened = ".reg .b64 %at; .reg .b32 %word, %shift; mov.b64 %at, ADDRESS; cvt.u32.u64 %shift, %at;
        and.b32 %shift, %shift, 3; shl.b32 %shift, %shift, 3; and.b64 %at, %at, -4;
        ld.global.u32 %word, [%at]; bfi.b32 %word, 7, %word, %shift, 8; st.global.u32 [%at], %word;";
    let widen = |ptx: Edit| {
        let address = ptx.0[ptx.find("st.global")].split(['[', ']']).nth(1).unwrap().to_owned();
        ptx.rewrite("st.global", &widened.replace("ADDRESS", &address))
    };
    kernel("", body).accepts(|ptx| ptx).catches(widen, RACES);
}

#[test]
fn the_read_only_cache_serves_only_what_no_thread_writes() {
    let exchange = |array: &str| {
        let body = format!(
            "%mine = getelementptr i32, ptr addrspace(1) %flag, i32 %t
            store i32 %t, ptr addrspace(1) %mine
            call void @llvm.nvvm.barrier0()
            %u = xor i32 %t, 33
            %from = getelementptr i32, ptr addrspace(1) {array}, i32 %u
            %value = load i32, ptr addrspace(1) %from
            store i32 %value, ptr addrspace(1) %to"
        );
        kernel("", &body)
    };
    let cached = |ptx: Edit| ptx.replace("ld.global", "ld.global.nc");
    exchange("@table").accepts(cached);
    exchange("%flag").accepts(|ptx| ptx).catches(cached, &["another value in memory", "a block of 64 threads"]);
}

#[test]
fn shuffles_and_votes_are_neither_sunk_nor_merged() {
    let body = "%other = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %t, i32 1, i32 31)
        %is_low = icmp ult i32 %t, 8
        %one = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %is_low)
        %two = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %is_low)
        %both = add i32 %one, %two
        %all = add i32 %both, %other
        br i1 %is_low, label %keep, label %done
        keep:
        store i32 %all, ptr addrspace(1) %to
        br label %done
        done:";
    kernel("", body)
        .accepts(|ptx| ptx)
        .catches(|ptx| ptx.sink("shfl", "bra"), MOVED)
        .catches(|ptx| ptx.rewrite("vote", "mov.b32 {0}, 255;"), &["`vote.sync.ballot.b32`"]);
}

#[test]
fn only_an_update_stands_for_an_update() {
    let update = |operation: &str| kernel("", &format!("%old = atomicrmw {operation} syncscope(\"device\") monotonic"));
    let split = ".reg .b32 %x; ld.volatile.global.u32 %x, {1}; add.u32 %x, %x, 1; st.volatile.global.u32 {1}, %x;";
    update("add ptr addrspace(1) %in, i32 1").accepts(|ptx| ptx).catches(|ptx| ptx.rewrite("atom", split), MOVED);
    update("or ptr addrspace(1) %in, i32 0").catches(|ptx| ptx.rewrite("atom", "ld.volatile.u32 {0}, {1};"), MOVED);
    update("xchg ptr addrspace(1) %in, i32 5").catches(|ptx| ptx.rewrite("atom", "st.volatile.u32 {1}, 5;"), MOVED);
}

/// The thread for which `%gives` holds passes a word through `%in` to the one for which `%takes` holds.
fn message(roles: &str) -> Compiled {
    let body = "br i1 %gives, label %give, label %other
        give:
        store i32 42, ptr addrspace(1) %in
        store atomic i32 1, ptr addrspace(1) @table release, align 4
        br label %done
        other:
        br i1 %takes, label %begin, label %done
        begin:
        call void asm sideeffect \"// The wait begins;\", \"\"()
        br label %wait
        wait:
        %seen = load atomic i32, ptr addrspace(1) @table acquire, align 4
        %is_set = icmp ne i32 %seen, 0
        br i1 %is_set, label %take, label %wait
        take:
        %value = load i32, ptr addrspace(1) %in
        store i32 %value, ptr addrspace(1) %out
        br label %done
        done:";
    kernel("", &format!("{roles}\n{body}"))
}

#[test]
fn a_message_stays_ordered_between_warps_and_between_blocks() {
    let warps = "%gives = icmp eq i32 %t, 32\n%takes = icmp eq i32 %t, 0";
    let blocks =
        "%high = shl i32 %b, 16\n%id = or i32 %high, %t\n%gives = icmp eq i32 %id, 65536\n%takes = icmp eq i32 %id, 0";
    for (roles, launch) in [(warps, "a block of 64 threads"), (blocks, "2 blocks of 64 threads")] {
        let early = "ld.param.u64 %at, [k_param_1]; ld.global.u32 %early, [%at];";
        let hoist = |ptx: Edit| {
            let ptx = ptx.rewrite("ld.global", "mov.b32 {0}, %early;");
            ptx.rewrite("The wait begins", &format!(".reg .b64 %at; .reg .b32 %early; {early}"))
        };
        let once = "@%looks {} setp.eq.u32 %looks, 0, 1;";
        let look_once = |ptx: Edit| {
            ptx.rewrite("%tid.x", ".reg .pred %looks; setp.eq.u32 %looks, 0, 0; {}").rewrite("ld.acquire", once)
        };
        message(roles)
            .accepts(|ptx| ptx)
            .catches(|ptx| ptx.replace("st.release", "st.relaxed"), &["weakens"])
            .catches(|ptx| ptx.replace("ld.acquire.sys", "ld.acquire.cta"), &["weakens"])
            .catches(|ptx| ptx.sink("st.global", "st.release"), &[RACES[0], launch])
            .catches(hoist, &[RACES[0], launch])
            .catches(look_once, &["deadlocks", launch]);
    }
}

#[test]
fn the_blocks_of_a_cluster_see_each_other() {
    let body = r#"%peer = xor i32 %b, 1
        %generic = addrspacecast ptr addrspace(3) %own to ptr
        %remote = call ptr asm "mapa.u64 $0, $1, $2;", "=l,l,r"(ptr %generic, i32 %peer)
        %high = shl i32 %b, 10
        %id = or i32 %high, %t
        %mine = getelementptr i32, ptr addrspace(1) %out, i32 %id
        store i32 %id, ptr addrspace(3) %own
        call void asm sideeffect "barrier.cluster.arrive; barrier.cluster.wait;", "~{memory}"() convergent
        %value = load i32, ptr %remote
        store i32 %value, ptr addrspace(1) %mine
        call void asm sideeffect "barrier.cluster.arrive; barrier.cluster.wait;", "~{memory}"() convergent"#;
    for attributes in ["", r#""nvvm.cluster_dim"="2,1,1""#] {
        kernel(attributes, body)
            .accepts(|ptx| ptx)
            .catches(|ptx| ptx.sink("st.shared", "barrier.cluster"), &[RACES[0], "a cluster of 2 blocks"]);
    }
}

#[test]
fn a_store_stays_before_the_arrival_at_an_mbarrier() {
    let body = r#"%barrier = getelementptr i32, ptr addrspace(3) @tile, i32 512
        %at = ptrtoint ptr addrspace(3) %barrier to i32
        %leads = icmp eq i32 %t, 0
        br i1 %leads, label %prepare, label %start
        prepare:
        call void asm sideeffect "mbarrier.init.shared.b64 [$0], 64;", "r,~{memory}"(i32 %at)
        br label %start
        start:
        call void @llvm.nvvm.barrier0()
        store i32 %t, ptr addrspace(3) %own
        %state = call i64 asm sideeffect "mbarrier.arrive.shared.b64 $0, [$1];", "=l,r,~{memory}"(i32 %at)
        br label %wait
        wait:
        %passed = call i32 asm sideeffect "{ .reg .pred p; mbarrier.test_wait.shared.b64 p, [$1], $2; selp.u32 $0, 1, 0, p; }", "=r,r,l,~{memory}"(i32 %at, i64 %state)
        %is_over = icmp ne i32 %passed, 0
        br i1 %is_over, label %read, label %wait
        read:
        %u = xor i32 %t, 33
        %from = getelementptr i32, ptr addrspace(3) @tile, i32 %u
        %value = load i32, ptr addrspace(3) %from
        store i32 %value, ptr addrspace(1) %to"#;
    kernel("", body).accepts(|ptx| ptx).catches(|ptx| ptx.sink("st.shared", "mbarrier.arrive"), RACES);
}

#[test]
fn a_device_function_is_called_by_a_whole_block() {
    let function = "define i32 @f(i32 %x) {
          %other = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %x, i32 1, i32 31)
          ret i32 %other
        }";
    let by_argument = ".reg .pred %zero; setp.eq.u32 %zero, {1}, 0; @%zero {} @!%zero {}";
    Compiled::new(format!("{DECLARATIONS}\n{function}"))
        .accepts(|ptx| ptx)
        .catches(|ptx| ptx.rewrite("shfl", by_argument), &["copies an operation", "with different arguments"]);
}
