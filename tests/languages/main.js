const { Worker, isMainThread, parentPort, workerData } = require("worker_threads");

if (isMainThread) {
    const count = Number(require("fs").readFileSync(0, "utf8"));
    new Worker(__filename, { workerData: count }).on("message", (sum) => {
        console.log(String(sum));
        console.error("finished");
    });
} else {
    let sum = 0;
    for (let i = 0; i < workerData; i++)
        sum += Buffer.alloc(40000, 1).length;
    parentPort.postMessage(sum);
}
