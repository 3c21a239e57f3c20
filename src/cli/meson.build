sources += files(
  'commands.c',
  'doctor.c',
  'flags.c',
  'gc.c',
  'kill.c',
  'print.c',
  'profile.c',
  'ps.c',
  'run.c',
)
