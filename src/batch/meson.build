sources += files(
  'answered.c',
  'batch.c',
  'input.c',
  'lines.c',
  'pool.c',
  'result.c',
  'results.c',
  'task.c',
  'worker.c',
)
