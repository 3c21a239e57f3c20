sources += files(
  'bridge/network.c',
  'bridge/share.c',
  'bridge/share_nodes.c',
  'guest/agent.c',
  'guest/gvisor/gvisor.c',
  'guest/gvisor/job.c',
  'guest/gvisor/memory.c',
  'guest/gvisor/network.c',
  'guest/gvisor/terminal.c',
  'guest/inbound.c',
  'guest/machine.c',
  'guest/machine_modules.c',
  'guest/machine_share.c',
  'guest/read_plan.c',
  'guest/relay.c',
  'launch.c',
  'leftovers.c',
  'runner/cell.c',
  'runner/commands.c',
  'runner/context.c',
  'runner/file_commands.c',
  'runner/file_watch.c',
  'runner/files.c',
  'runner/language.c',
  'runner/terminal.c',
)

foreach file : ['cordon_cells.py', 'cordon_charts.py', 'cordon_results.py', 'cells.js',
                'interrupter.js', 'cells.bash']
  name = file.underscorify()
  sources += custom_target(name, output: name + '.c', capture: true,
    input: files('runner/languages' / file), command: [embed_text, name, '@INPUT@'])
endforeach

init_sources = files(
  'init/answer.c',
  'init/gateway.c',
  'init/graft.c',
  'init/hide.c',
  'init/namespaces.c',
  'init/rename.c',
  'init/root.c',
  'init/serve.c',
  'init/start.c',
  'init/steps.c',
  'init/watch.c',
  'init/workspace.c',
)
init_sources += files('launch.c', 'leftovers.c', '../supervisor/boundary/sockets.c',
                      '../supervisor/boundary/doors.c', '../supervisor/boundary/redirect.c',
                      '../supervisor/boundary/channel/steps.c',
                      '../supervisor/boundary/channel/tree_receive.c')

probe_sources = files(
  'probe/access.c',
  'probe/kernel.c',
  'probe/limits.c',
  'probe/network.c',
  'probe/outputs.c',
)
probe_sources += files('../base/host/address.c', '../base/host/cgroup_text.c')
