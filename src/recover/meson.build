sources += files(
  'attest.c',
  'incident.c',
  'pause.c',
  'profiles.c',
  'resume.c',
)
