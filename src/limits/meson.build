sources += files(
  'cgroup.c',
  'cgroup_file.c',
  'cgroup_parent.c',
  'cgroup_remove.c',
  'cgroup_text.c',
  'cgroup_usage.c',
  'cgroup_v1.c',
  'cgroup_v2.c',
  'limit.c',
  'scope.c',
  'slots.c',
  'watchdog.c',
)
