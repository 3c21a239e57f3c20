sources += files(
  'admit.c',
  'checkup.c',
  'copy_in.c',
  'environment.c',
  'explain.c',
  'inputs.c',
  'job.c',
  'network.c',
  'reap.c',
  'report.c',
  'supervise.c',
  'toolchain.c',
)
