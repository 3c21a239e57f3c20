sources += files(
  'commands.c',
  'doctor.c',
  'flags.c',
  'gc.c',
  'kill.c',
  'print.c',
  'profile.c',
  'progress.c',
  'ps.c',
  'release.c',
  'run.c',
  'verify.c',
)
