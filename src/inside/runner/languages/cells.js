// Runs a JavaScript context's cells. code.h and base/cell.h describe its descriptors.
'use strict'
const fs = require('fs'), net = require('net'), process = require('process'), url = require('url')
const util = require('util'), vm = require('vm'), { Buffer } = require('buffer')
const { Worker } = require('worker_threads')
const acorn = require('internal/deps/acorn/acorn/dist/acorn')

const REQUESTS = 3, FRAMES = 4
// These keep an event within what its reader takes.
const MOST_TEXT = 1 << 20, MOST_JSON = 1 << 20, MOST_VALUES = 200000, MOST_DEPTH = 100
// Shared with the interrupter: the cell's state, and how many cells have ended.
const state = new Int32Array(new SharedArrayBuffer(8))
const IDLE = 0, RUNNING = 1, STOPPING = 2, STOPPED = 3
let current = null

function writeAll(fd, data) {
  for (let at = 0; at < data.length;) {
    try {
      at += fs.writeSync(fd, data, at)
    } catch (error) {
      if (error.code !== 'EAGAIN') throw error
      Atomics.wait(state, 1, state[1], 5)
    }
  }
}

function send(kind, text = '') {
  const frame = Buffer.from(kind + '\0\0\0\0' + text)
  frame.writeUInt32BE(frame.length - 5, 1)
  writeAll(FRAMES, frame)
}

// Half a surrogate pair has no UTF-8, and a reader of JSON may refuse it.
const whole = text => Buffer.from(text).toString()
const cut = text => whole(text.length > MOST_TEXT ? text.slice(0, MOST_TEXT) + '...' : text)

function jsonOf(object) {
  let left = MOST_VALUES
  const depths = new Map()
  try {
    const text = JSON.stringify(object, function (key, value) {
      const depth = (depths.get(this) ?? 0) + 1
      if (--left < 0 || depth > MOST_DEPTH || key.includes('\0') || key !== whole(key))
        throw new RangeError()
      if (value instanceof Map) value = Object.fromEntries(value)
      if (value instanceof Set) value = [...value]
      if (typeof value === 'object') depths.set(value, depth)
      return typeof value === 'string' || typeof value === 'bigint' ? whole(String(value)) : value
    })
    return /^[[{]/.test(text) && text.length <= MOST_JSON ? JSON.parse(text) : undefined
  } catch {
    // It holds itself, or is too large. The text is still there.
    return undefined
  }
}

function resultEvent(value) {
  if (value === undefined) return null
  const text = cut(typeof value === 'string' ? value : util.inspect(value))
  const json = typeof value === 'object' ? jsonOf(value) : undefined
  return { type: 'result', is_main_result: true, text, json }
}

function errorEvent(error) {
  const isError = util.types.isNativeError(error) || error instanceof Error
  const value = isError ? String(error.message) : util.format('%s', error)
  const stack = isError && typeof error.stack === 'string' ? error.stack : value
  const own = /\n +at .*(\[eval\]|node:vm|node:internal\/deps\/acorn|node:internal\/vm).*/
  return { type: 'error', name: cut(isError ? String(error.name) : 'Error'), value: cut(value),
           traceback: cut(stack.split(own)[0]) }
}

function* childrenOf(node) {
  for (const value of Object.values(node))
    for (const child of Array.isArray(value) ? value : [value])
      if (child && typeof child.type === 'string') yield child
}

function namesIn(pattern) {
  if (pattern.type === 'Identifier') return [pattern.name]
  const inner = pattern.type === 'Property' ? [pattern.value]
    : pattern.type === 'AssignmentPattern' ? [pattern.left] : [...childrenOf(pattern)]
  return inner.flatMap(namesIn)
}

// Makes a cell the body of an async function, in which what it declares is global. So a name lasts,
// and may be declared again. Every line keeps its number.
class Rewriter {
  constructor(code) {
    Object.assign(this, { code, names: [], edits: [], functions: [], imports: [] })
    const program = acorn.parse(code, {
      ecmaVersion: 'latest', allowAwaitOutsideFunction: true, allowImportExportEverywhere: true,
      allowHashBang: true, preserveParens: true })
    if (code.startsWith('#!')) this.replace(0, 2, '//')
    const last = program.body.filter(node => node.type !== 'EmptyStatement').pop()
    if (last?.type === 'ExpressionStatement') this.replace(last.start, last.start, ';return ')
    for (const node of program.body) this.visitTop(node)
  }

  replace(start, end, text) {
    this.edits.push({ start, end, text: text + this.code.slice(start, end).replace(/[^\n]/g, '') })
  }

  visitTop(node) {
    if (node.type === 'ImportDeclaration') return this.hoistImport(node)
    if (node.type === 'ExportNamedDeclaration' && node.declaration) {
      this.replace(node.start, node.declaration.start, '')
      return this.visitTop(node.declaration)
    }
    if (node.type === 'VariableDeclaration') return this.assign(node, true)
    const isClass = node.type === 'ClassDeclaration'
    if (isClass || node.type === 'FunctionDeclaration') this.names.push(node.id.name)
    if (node.type === 'FunctionDeclaration') this.functions.push(node)
    if (isClass) this.replace(node.start, node.start, `;${node.id.name} = `)
    this.visit(node, null, false)
    if (isClass) this.replace(node.end, node.end, ';')
  }

  visit(node, parent, inFunction) {
    if (node.type === 'ImportExpression') this.replace(node.start, node.start + 6, '__load')
    if (!inFunction && node.type === 'VariableDeclaration' && node.kind === 'var')
      return this.assign(node, parent.init !== node && parent.left !== node)
    const waits = !inFunction && node.type === 'AwaitExpression'
    const opens = /Function|StaticBlock/.test(node.type)
    if (waits) this.replace(node.start, node.start + 5, 'await __unlessInterrupted(')
    for (const child of childrenOf(node)) this.visit(child, node, inFunction || opens)
    if (waits) this.replace(node.end, node.end, ')')
  }

  assign(node, isStatement) {
    const { declarations } = node
    this.replace(node.start, declarations[0].start, isStatement ? 'void (' : ' ')
    for (const each of declarations) {
      this.names.push(...namesIn(each.id))
      this.visit(each, node, false)
      if (!each.init && node.kind !== 'var') this.replace(each.end, each.end, ' = undefined')
    }
    if (isStatement) this.replace(declarations.at(-1).end, node.end, ');')
  }

  hoistImport(node) {
    const nameOf = key => key.name ?? key.value
    const bindings = node.specifiers.map(({ type, local, imported }) => [
      local.name,
      imported ? nameOf(imported) : type === 'ImportDefaultSpecifier' ? 'default' : null])
    const attributes = (node.attributes ?? []).map(({ key, value }) => [nameOf(key), value.value])
    this.names.push(...bindings.map(([name]) => name))
    this.imports.push({ source: node.source.value, bindings, with: Object.fromEntries(attributes) })
    this.replace(node.start, node.end, ';')
  }

  // Two texts: the function declarations, which a script hoists and makes global; and the rest.
  split() {
    const texts = ['', '']
    const add = (text, isFunction) => {
      texts[isFunction ? 0 : 1] += text
      texts[isFunction ? 1 : 0] += text.replace(/[^\n]/g, ' ')
    }
    const marks = this.functions.flatMap(({ start, end }) => [
      { start, end: start, text: ';', opens: true }, { start: end, end, text: '', opens: false }])
    const rank = edit => edit.opens === false ? 0 : edit.opens ? 2 : 1
    const edits = [...this.edits, ...marks].sort((a, b) => a.start - b.start || rank(a) - rank(b))
    let at = 0, isFunction = false
    for (const edit of edits) {
      add(this.code.slice(at, edit.start) + edit.text, isFunction)
      isFunction = edit.opens ?? isFunction
      at = edit.end
    }
    add(this.code.slice(at), false)
    return texts
  }
}

// A plain assignment would fail on a name such as `crypto`, which Node defines with a getter.
function declare(name) {
  const old = Object.getOwnPropertyDescriptor(globalThis, name)
  if (!old || old.configurable)
    Object.defineProperty(globalThis, name,
                          { value: globalThis[name], writable: true, configurable: true })
}

function load(source, options) {
  const target = /^\.\.?\//.test(source) ? url.pathToFileURL(source).href : source
  return import(target, options)
}

async function evaluate(code, cell) {
  const rewriter = new Rewriter(code), [functions, rest] = rewriter.split()
  const options = { filename: `cell-${state[1] + 1}`, displayErrors: false }
  const body = vm.runInThisContext(`(async __unlessInterrupted => {\n${rest}\n})`,
                                   { ...options, lineOffset: -1 })
  rewriter.names.forEach(declare)
  vm.runInThisContext(functions, options)
  for (const { source, bindings, with: attributes } of rewriter.imports) {
    const module = await load(source, { with: attributes })
    for (const [name, exported] of bindings) {
      if (exported && !(exported in module))
        throw new SyntaxError(`'${source}' has no export named '${exported}'`)
      globalThis[name] = exported ? module[exported] : module
    }
  }
  // What an interrupted cell was waiting for never comes, so the rest of it does not run.
  return body(value => new Promise((resolve, reject) => Promise.resolve(value).then(
    result => current === cell && resolve(result), error => current === cell && reject(error))))
}

function setVariables(variables) {
  return variables.map(([name, value]) => {
    const earlier = process.env[name]
    if (value === undefined) delete process.env[name]
    else process.env[name] = value
    return [name, earlier]
  })
}

function finish(cell, event) {
  const claim = from => Atomics.compareExchange(state, 0, from, IDLE) === from
  if (current !== cell || !(claim(RUNNING) || claim(STOPPED))) return
  current = null
  setVariables(cell.earlier)
  Atomics.add(state, 1, 1)
  Atomics.notify(state, 1)
  if (event) send('j', JSON.stringify(event))
  send('z')
}

function run(variables, code) {
  const cell = current = { earlier: setVariables(variables) }
  Atomics.store(state, 0, RUNNING)
  send('b')
  // The cell ends a turn later, so that it is told of a rejection that it left unhandled.
  evaluate(code, cell).then(resultEvent).catch(errorEvent)
    .catch(() => errorEvent('the cell threw a value that cannot be shown'))
    .then(event => setImmediate(finish, cell, event))
}

function listen() {
  let fields = [], pieces = []
  new net.Socket({ fd: REQUESTS, writable: false }).on('end', process.exit).on('data', data => {
    for (let end; (end = data.indexOf(0)) >= 0; data = data.subarray(end + 1)) {
      const field = Buffer.concat([...pieces, data.subarray(0, end)]).toString()
      pieces = []
      if (fields.at(-1) !== '') {
        fields.push(field)
        continue
      }
      setImmediate(run, fields.slice(0, -1).map(each => each.split(/=(.*)/s)), field)
      fields = []
    }
    pieces.push(data)
  })
}

// Node's streams keep state, and one that was stopped within a write would never write again.
for (const stream of [process.stdout, process.stderr]) {
  stream._handle.setBlocking(true)
  stream.write = (data, ...rest) => {
    writeAll(stream.fd, Buffer.from(data, rest.find(each => typeof each === 'string')))
    if (typeof rest.at(-1) === 'function') process.nextTick(rest.at(-1))
    return true
  }
}

const interrupter = new Worker(process.env.cordon_interrupter, {
  eval: true, execArgv: [], workerData: { state, RUNNING, STOPPING, STOPPED } })
interrupter.on('message', cell => current && cell === state[1] && finish(current, null))
interrupter.on('online', () => send('y'))
delete process.env.cordon_cells
delete process.env.cordon_interrupter
process.execArgv = []
Object.defineProperty(globalThis, '__load', { value: load })
for (const trouble of ['uncaughtException', 'unhandledRejection'])
  process.on(trouble, error => process.stderr.write(`Uncaught ${errorEvent(error).traceback}\n`))
listen()
