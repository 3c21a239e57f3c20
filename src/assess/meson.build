sources += files(
  'assess.c',
  'bounds.c',
  'conform.c',
  'cues.c',
  'facts.c',
  'layers.c',
  'moment.c',
  'reports.c',
  'ruling.c',
  'screen.c',
  'seed.c',
  'weigh.c',
)

sources += custom_target('assess_schema', output: 'schema.c', capture: true,
  input: files('../../schemas/assess-input.schema.json'),
  command: [find_program('../../tools/embed-text'), 'assess_schema_text', '@INPUT@'])

sources += custom_target('seed_words', output: 'seed_words.c', capture: true,
  input: files(bip39_words),
  command: [find_program('../../tools/embed-words'), '@INPUT@'])
