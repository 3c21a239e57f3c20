# `ninja mutated` builds these. They are never installed.
egress_wraps = ['address_judge', 'rules_know', 'rules_treatment', 'request_judge',
                'hello_server_name', 'compressed_start', 'place_secret']
supervisor_wraps = ['job_make_environment', 'syscall', 'clone', 'cgroups_join_by_clone',
                    'cgroups_attach', 'cgroups_open_tasks', 'job_supervise', 'slot_take',
                    'terminal_filter_add', 'secret_file_kind', 'judge_structure', 'judge_overwrite',
                    'suffix_vet', 'glob_for_path', 'job_create', 'client_destroy', 'client_exec',
                    'record_read', 'bind', 'shutdown', 'policy_enforce']
project_wraps = ['layer_prepare', 'late_files_look', 'paths_add_toolchain', 'git_setting',
                 'git_settings_each', 'job_watch_mounts', 'host_variables', 'project_remember',
                 'paths_vet_file', 'git_provide_settings',
                 'judge_scope', 'gate_collect', 'caches_settle', 'flock', 'disk_watch_sample',
                 'boundary_remove_disk', 'gate_release', 'prepared_fingerprint']
proof_wraps = ['address_judge', 'rmdir', 'tree_empty', 'credentials_end']
programs = {
  'cordon': [['../../src/front/cli/main.c', 'supervisor.c'], [core], supervisor_wraps],
  'cordon-mcp': [['../../src/front/mcp/main.c', 'supervisor.c'], [core], supervisor_wraps],
  'cordon-manage': [['../../src/front/manage/main.c', 'manage.c'], [core], ['fwrite']],
  'cordon-verify': [['../../src/judges/verify/main.c', 'supervisor.c', 'projects.c', 'proofs.c'],
    [core], supervisor_wraps + project_wraps + proof_wraps],
  'cordon-init': [['../../src/inside/init/main.c', 'init.c', init_sources], [core],
    ['step_rlimit', 'step_gateway', 'setns', 'filter_install', 'landlock_version',
     'privileges_drop', 'unshare', 'getpid', 'mount', 'tree_walk', 'step_enter_root', 'setsid']],
  'cordon-egress': [['../../src/helpers/egress/main.c', 'egress.c', broker_sources],
    [core, dependency('openssl')], egress_wraps],
  'cordon-dial': [['../../src/helpers/dial/main.c', 'egress.c'], [core],
    egress_wraps],
  'cordon-serve': [['../../src/front/serve/main.c', 'serve.c'], [core],
    ['plan_for_order', 'draft_narrow_network', 'helper_spawn', 'sandbox_create']],
  'cordon-http': [['../../src/helpers/http/main.c', 'http.c', http_sources],
    [core, dependency('libmicrohttpd')],
    ['route_find', 'exchange_header', 'exchange_admit', 'MHD_get_connection_info',
     'filter_install']],
  'cordon-peers': [['../../src/helpers/peers/main.c', '../../src/helpers/peers/members.c', 'peers.c'],
    [core], ['nettle_memeql_sec']],
  'cordon-gate': [['../../src/helpers/inspect/main.c', 'inspector.c', light_sources],
    [declare_dependency(link_with: inspect), core, inspect_libraries], ['inspect_file']],
}

built = []
foreach name, parts : programs
  wraps = []
  foreach wrapped : parts[2]
    wraps += '-Wl,--wrap=' + wrapped
  endforeach
  built += executable(name + '.mutated', 'mutation.c', parts[0], dependencies: parts[1],
                      link_args: wraps, build_by_default: false)
endforeach
alias_target('mutated', built)
