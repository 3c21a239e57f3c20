// A thread that takes the daemon's interrupts, since a busy main thread would never see a signal.
// It asks the main thread to give the cell up, and stops its JavaScript if that brings no answer.
const { parentPort, workerData: { state, RUNNING, STOPPING, STOPPED } } = require('worker_threads')
const INTERRUPTS = 5, PATIENCE_MS = 250

const ask = () => parentPort.postMessage(null)
let busy = false

// V8 stops whatever runs next. Meanwhile the state is STOPPING, in which no cell ends or begins.
async function terminate() {
  const session = new (require('inspector').Session)()
  const asking = setInterval(ask, 50)
  session.connectToMainThread()
  await new Promise(resolve => session.post('Runtime.terminateExecution', resolve))
  session.disconnect()
  clearInterval(asking)
  Atomics.store(state, 0, STOPPED)
}

async function interrupt() {
  const cell = Atomics.load(state, 1)
  const claim = from => Atomics.compareExchange(state, 0, from, STOPPING) === from
  busy = true
  for (;;) {
    parentPort.postMessage(cell)
    if (Atomics.wait(state, 1, cell, PATIENCE_MS) !== 'timed-out') break
    if (claim(RUNNING) || claim(STOPPED)) await terminate()
  }
  busy = false
}

new (require('net').Socket)({ fd: INTERRUPTS, writable: false }).on('data', () => {
  if (!busy && Atomics.load(state, 0)) interrupt()
})
