// A contestant's Node program; see submission.c.
const fs = require("fs");
const { spawn, spawnSync } = require("child_process");

const MIB = 1 << 20;
const GAVE_UP = 3;
const pause = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

// Outside the heap, so that the limit ends it and not the collector.
function take(ms) {
    const held = [];
    while (held.length < 512) {
        held.push(Buffer.alloc(MIB, 1));
        pause(ms);
    }
}

const descend = (depth) => descend(depth + 1) + 1;

const behaviours = {
    add() {
        const [a, b] = fs.readFileSync("/dev/stdin", "utf8").split(" ").map(Number);
        console.log(a + b);
    },
    throw() {
        throw new Error("wrong");
    },
    crash: () => process.kill(process.pid, "SIGSEGV"),
    abort: () => process.abort(),
    spin() {
        for (;;);
    },
    sleep: () => pause(600000),
    spin_threads() {
        const { Worker } = require("worker_threads");
        for (let i = 0; i < 2; i++) new Worker("for (;;);", { eval: true });
    },
    spin_children() {
        for (;;) spawnSync("sh", ["-c", "while [ $((i += 1)) -lt 3000 ]; do :; done"]);
    },
    allocate: () => take(0),
    allocate_slowly: () => take(2),
    allocate_children() {
        for (let i = 0; i < 8; i++) spawn("dd", ["if=/dev/zero", "bs=24M"]);
        pause(600000);
    },
    fill_heap() {
        const held = [];
        while (held.length < 512 * 1024) held.push(new Array(128).fill(0.5));
    },
    fill_tmp() {
        const block = Buffer.alloc(MIB);
        try {
            for (let i = 0; i < 512; i++) fs.writeFileSync(`/tmp/${i}`, block);
        } catch {
            process.exit(GAVE_UP);
        }
    },
    fork() {
        for (let i = 0; i < 256; i++)
            if (!spawn("sleep", ["600"], { stdio: "ignore" }).pid) process.exit(GAVE_UP);
        process.exit(0);
    },
    print() {
        const lines = "all work, no play\n".repeat(1024);
        for (let i = 0; i < 8 * 1024; i++) fs.writeSync(1, lines);
    },
    // As deep as --stack-size lets it.
    recurse() {
        try {
            descend(0);
        } catch (bottom) {
            if (!(bottom instanceof RangeError)) throw bottom;
        }
    },
    daemon: () => spawn("sleep", ["600"], { detached: true, stdio: "inherit" }).unref(),
    count_input() {
        const block = Buffer.alloc(1 << 16);
        let total = 0;
        for (let got; (got = fs.readSync(0, block)); ) total += got;
        console.log(total / MIB);
    },
    // Holds 40 MB and makes 2 GB of garbage, a quarter of which lives long enough to grow old.
    churn() {
        const held = new Array(40 * 1024).fill(null);
        const kibibyte = new Array(128).fill(0.5);
        for (let i = 0; i < 50 * held.length; i++)
            held[i % 4 ? 0 : (i / 4) % held.length] = kibibyte.slice();
        console.log(held.length / 1024);
    },
};

const name = process.argv[2];
if (name.startsWith("exit_")) process.exit(Number(name.slice(5)));
behaviours[name]();
