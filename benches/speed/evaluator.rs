//! How many steps a second the evaluator takes, with no PTX and no LLVM.

use crate::stopwatch::{median, processor_seconds};

const STEPS: u64 = 10_000_000;
const ROUNDS: usize = 5;

/// Named bodies of endless loops. Each computes `%next` from `%state` and `%turn`.
const LOOPS: [(&str, &str); 5] = [
    (
        "Integer arithmetic",
        "%high = shl i32 %state, 13
         %half = xor i32 %high, %turn
         %low = lshr i32 %half, 17
         %next = add i32 %low, %half",
    ),
    (
        "Loads and stores in an array",
        "%index = and i32 %state, 1023
         %at = getelementptr inbounds [1024 x i32], ptr %array, i32 0, i32 %index
         store i32 %turn, ptr %at
         %old = load i32, ptr %at
         %next = add i32 %old, %state",
    ),
    ("Calls of unoptimised code", "%next = call noundef i32 @unoptimised(i32 noundef %state, i32 noundef %turn)"),
    (
        "Float arithmetic",
        "%x = uitofp i32 %turn to float
         %product = fmul float %x, 1.25
         %sum = fadd float %product, %x
         %next = bitcast float %sum to i32",
    ),
    (
        "The same, with contraction",
        "%x = uitofp i32 %turn to float
         %product = fmul contract float %x, 0x3FD5555560000000
         %sum = fadd contract float %product, %x
         %next = bitcast float %sum to i32",
    ),
];

const UNOPTIMISED: &str = "define noundef i32 @unoptimised(i32 noundef %a, i32 noundef %b) {
  %a.at = alloca i32, align 4
  %b.at = alloca i32, align 4
  store i32 %a, ptr %a.at, align 4
  store i32 %b, ptr %b.at, align 4
  %x = load i32, ptr %a.at, align 4
  %y = load i32, ptr %b.at, align 4
  %sum = add i32 %x, %y
  ret i32 %sum
}";

pub fn evaluator() {
    println!("| Loop | Million steps a second |");
    println!("|---|---|");
    for (name, body) in LOOPS {
        let text = format!(
            "define void @run() {{
             entry:
               %array = alloca [1024 x i32], align 4
               br label %loop
             loop:
               %turn = phi i32 [ 0, %entry ], [ %later, %loop ]
               %state = phi i32 [ 1, %entry ], [ %next, %loop ]
               {body}
               %later = add nuw nsw i32 %turn, 1
               %more = icmp ne i32 %later, 0
               br i1 %more, label %loop, label %done
             done:
               ret void
             }}\n{UNOPTIMISED}"
        );
        let round = |_| {
            let start = processor_seconds();
            assert!(ptxshim::execution::outlasts(&text, STEPS), "{name} stops early");
            STEPS as f64 / 1e6 / (processor_seconds() - start)
        };
        println!("| {name} | {:.0} |", median((0..ROUNDS).map(round).collect()));
    }
}
