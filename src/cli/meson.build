sources += files(
  'commands.c',
  'flags.c',
  'print.c',
  'profile.c',
)
