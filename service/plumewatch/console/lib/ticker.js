// A worker's timers keep their pace in a hidden tab.
setInterval(() => postMessage(null), 1000);
