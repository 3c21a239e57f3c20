sources += files(
  'arguments.c',
  'briefing.c',
  'calls.c',
  'enclosures.c',
  'excerpt.c',
  'lines.c',
  'protocol.c',
  'result.c',
  'run_code.c',
  'sandbox_tools.c',
  'sandboxes.c',
  'server.c',
  'tools.c',
  'tray.c',
)

foreach name, file : {'mcp_tools_text': 'tools.json', 'mcp_plots_text': 'cordon_plots.py'}
  sources += custom_target(name, output: name + '.c', capture: true, input: files(file),
    command: [find_program('../../tools/embed-text'), name, '@INPUT@'])
endforeach
