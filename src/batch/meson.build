sources += files(
  'answered.c',
  'batch.c',
  'input.c',
  'pool.c',
  'reader.c',
  'result.c',
  'results.c',
  'task.c',
  'worker.c',
)
