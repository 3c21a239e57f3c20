/* A key of the format is left out on purpose if it gives the container something that no rule
 * judges, such as Compose's `models` or the `host` of a pod's probe. */
#include "judges/audit/known_keys.h"

#include <string.h>

#include "base/text.h"

const struct known_keys compose_file_keys[] = {
    { "", "configs include models name networks secrets services version volumes" },
    { "networks/*", "attachable driver driver_opts enable_ipv4 enable_ipv6 external internal ipam "
                    "labels name" },
    { "volumes/*", "driver driver_opts external labels name" },
    { "configs secrets/*", "content driver driver_opts environment external file labels name "
                           "template_driver" },
    { 0 },
};

const struct known_keys compose_service_keys[] = {
    { "",
      "annotations attach blkio_config build cap_add cap_drop cgroup cgroup_parent command configs "
      "container_name cpu_count cpu_percent cpu_period cpu_quota cpu_rt_period cpu_rt_runtime "
      "cpu_shares cpus cpuset depends_on deploy develop device_cgroup_rules devices dns dns_opt "
      "dns_search domainname entrypoint env_file environment expose extends external_links "
      "extra_hosts gpus group_add healthcheck hostname image init ipc isolation label_file labels "
      "links log_driver log_opt logging mac_address mem_limit mem_reservation mem_swappiness "
      "memswap_limit net network_mode networks oom_kill_disable oom_score_adj pid pids_limit "
      "platform ports post_start pre_start pre_stop privileged profiles provider pull_policy "
      "pull_refresh_after read_only restart runtime scale secrets security_opt shm_size stdin_open "
      "stop_grace_period stop_signal storage_opt sysctls tmpfs tty ulimits use_api_socket user "
      "userns_mode uts volumes volumes_from working_dir" },
    { "build", "additional_contexts args cache_from cache_to context dockerfile dockerfile_inline "
               "entitlements extra_hosts isolation labels network no_cache platforms privileged "
               "provenance pull sbom secrets shm_size ssh tags target ulimits" },
    { "configs secrets/*", "gid mode source target uid" },
    { "deploy", "endpoint_mode labels mode placement replicas resources restart_policy "
                "rollback_config update_config" },
    { "deploy/resources", "limits reservations" },
    { "deploy/resources/limits", "cpus memory pids" },
    { "deploy/resources/reservations", "cpus devices memory" },
    { "develop", "watch" },
    { "develop/watch/*", "action exec ignore include initial_sync path target" },
    { "develop/watch/*/exec", "command environment privileged user working_dir" },
    { "extends", "file service" },
    { "healthcheck", "disable interval retries start_interval start_period test timeout" },
    { "networks/*", "aliases driver_opts gw_priority interface_name ipv4_address ipv6_address "
                    "link_local_ips mac_address priority" },
    { "ports/*", "app_protocol host_ip mode name protocol published target" },
    { "post_start pre_stop/*", "command environment privileged user working_dir" },
    { "pre_start/*", "command environment image per_replica privileged user working_dir" },
    { "volumes/*", "bind consistency image read_only source target tmpfs type volume" },
    { "volumes/*/bind", "create_host_path propagation recursive selinux" },
    { "volumes/*/volume", "labels nocopy subpath" },
    { 0 },
};

const struct known_keys devcontainer_keys[] = {
    { "",
      "$schema appPort build capAdd containerEnv containerUser context customizations "
      "dockerComposeFile dockerFile extensions features forwardPorts hostRequirements image init "
      "initializeCommand mounts name onCreateCommand otherPortsAttributes overrideCommand "
      "overrideFeatureInstallOrder portsAttributes postAttachCommand postCreateCommand "
      "postStartCommand privileged remoteEnv remoteUser runArgs runServices secrets securityOpt "
      "service settings shutdownAction updateContentCommand updateRemoteUserUID userEnvProbe "
      "waitFor workspaceFolder workspaceMount" },
    { "build", "args cacheFrom context dockerfile target" },
    { "hostRequirements", "cpus gpu memory storage" },
    { "mounts/*", "source target type" },
    { 0 },
};

#define CONTAINERS "containers ephemeralContainers initContainers/*"
#define PROBES CONTAINERS "/livenessProbe readinessProbe startupProbe"
#define HANDLERS CONTAINERS "/lifecycle/postStart preStop"
#define SECURITY_CONTEXT                                                                           \
    "appArmorProfile runAsGroup runAsNonRoot runAsUser seLinuxOptions seccompProfile "             \
    "windowsOptions "

const struct known_keys pod_keys[] = {
    { "",
      "activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig dnsPolicy "
      "enableServiceLinks ephemeralContainers hostAliases hostIPC hostNetwork hostPID hostUsers "
      "hostname hostnameOverride imagePullSecrets initContainers nodeName nodeSelector os overhead "
      "preemptionPolicy priority priorityClassName readinessGates resourceClaims resources "
      "restartPolicy runtimeClassName schedulerName schedulingGates securityContext serviceAccount "
      "serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain "
      "terminationGracePeriodSeconds tolerations topologySpreadConstraints volumes" },
    { "resources", "limits requests" },
    { "securityContext", SECURITY_CONTEXT "fsGroup fsGroupChangePolicy seLinuxChangePolicy "
                                          "supplementalGroups supplementalGroupsPolicy sysctls" },
    { "volumes/*", "configMap csi downwardAPI emptyDir ephemeral hostPath image name "
                   "persistentVolumeClaim projected secret" },
    { "volumes/*/projected/sources/*",
      "clusterTrustBundle configMap downwardAPI secret serviceAccountToken" },
    { CONTAINERS,
      "args command env envFrom image imagePullPolicy lifecycle livenessProbe name ports "
      "readinessProbe resizePolicy resources restartPolicy restartPolicyRules securityContext "
      "startupProbe stdin stdinOnce targetContainerName terminationMessagePath "
      "terminationMessagePolicy tty volumeDevices volumeMounts workingDir" },
    { CONTAINERS "/env/*", "name value valueFrom" },
    { CONTAINERS "/env/*/valueFrom", "configMapKeyRef fieldRef resourceFieldRef secretKeyRef" },
    { CONTAINERS "/envFrom/*", "configMapRef prefix secretRef" },
    { CONTAINERS "/lifecycle", "postStart preStop stopSignal" },
    { CONTAINERS "/ports/*", "containerPort hostIP hostPort name protocol" },
    { CONTAINERS "/resources", "claims limits requests" },
    { CONTAINERS "/securityContext", SECURITY_CONTEXT
      "allowPrivilegeEscalation capabilities privileged procMount readOnlyRootFilesystem" },
    { CONTAINERS "/securityContext/capabilities", "add drop" },
    { CONTAINERS "/volumeMounts/*",
      "mountPath mountPropagation name readOnly recursiveReadOnly subPath subPathExpr" },
    { PROBES, "exec failureThreshold grpc httpGet initialDelaySeconds periodSeconds "
              "successThreshold tcpSocket terminationGracePeriodSeconds timeoutSeconds" },
    { PROBES "/httpGet tcpSocket", "httpHeaders path port scheme" },
    { HANDLERS, "exec httpGet sleep tcpSocket" },
    { HANDLERS "/httpGet tcpSocket", "httpHeaders path port scheme" },
    { 0 },
};

const struct known_keys network_policy_keys[] = {
    { "spec", "egress ingress podSelector policyTypes" },
    { "spec/podSelector", "matchExpressions matchLabels" },
    { "spec/egress/*", "ports to" },
    { "spec/egress/*/to/*", "ipBlock namespaceSelector podSelector" },
    { 0 },
};

const struct known_keys oci_keys[] = {
    { "", "annotations domainname hooks hostname linux mounts ociVersion process root" },
    { "root", "path readonly" },
    { "mounts/*", "destination gidMappings options source type uidMappings" },
    { "process", "apparmorProfile args capabilities consoleSize cwd env execCPUAffinity ioPriority "
                 "noNewPrivileges oomScoreAdj rlimits scheduler selinuxLabel terminal user" },
    { "process/user", "additionalGids gid uid umask" },
    { "linux", "cgroupsPath devices gidMappings intelRdt maskedPaths memoryPolicy mountLabel "
               "namespaces netDevices personality readonlyPaths resources rootfsPropagation "
               "seccomp sysctl timeOffsets uidMappings" },
    { "linux/namespaces/*", "path type" },
    { "linux/resources", "blockIO cpu devices hugepageLimits memory network pids rdma unified" },
    { "linux/seccomp", "architectures defaultAction defaultErrnoRet flags syscalls" },
    { 0 },
};

/* Docker's and Podman's. A request to create a container has these at its top. */
#define CONFIG                                                                                     \
    "Annotations ArgsEscaped AttachStderr AttachStdin AttachStdout Cmd CreateCommand Domainname "  \
    "Entrypoint Env ExposedPorts HealthLogDestination Healthcheck HealthcheckMaxLogCount "         \
    "HealthcheckMaxLogSize HealthcheckOnFailureAction Hostname Image Labels MacAddress "           \
    "NetworkDisabled OnBuild OpenStdin Passwd Shell StartupHealthCheck StdinOnce StopSignal "      \
    "StopTimeout SystemdMode Timeout Timezone Tty Umask User Volumes WorkingDir sdNotifyMode "

const struct known_keys inspect_keys[] = {
    { "", CONFIG
      "AppArmorProfile Args BoundingCaps Config ConmonPidFile Created Dependencies Driver "
      "EffectiveCaps ExecIDs GraphDriver HostConfig HostnamePath HostsPath Id ImageDigest "
      "ImageManifestDescriptor ImageName IsInfra IsService KubeExitCodePropagation LogPath "
      "MountLabel Mounts Name Namespace NetworkSettings OCIConfigPath OCIRuntime Path PidFile "
      "Platform Pod ProcessLabel ResolvConfPath RestartCount Rootfs SizeRootFs SizeRw State "
      "StaticDir Storage UseImageHostname UseImageHosts lockNumber" },
    { "Config", CONFIG },
    { "HostConfig",
      "Annotations AutoRemove AutoRemoveImage Binds BlkioDeviceReadBps BlkioDeviceReadIOps "
      "BlkioDeviceWriteBps BlkioDeviceWriteIOps BlkioWeight BlkioWeightDevice CapAdd CapDrop "
      "Cgroup CgroupConf CgroupManager CgroupMode CgroupParent CgroupnsMode Cgroups ConsoleSize "
      "ContainerIDFile CpuCount CpuPercent CpuPeriod CpuQuota CpuRealtimePeriod CpuRealtimeRuntime "
      "CpuShares CpusetCpus CpusetMems DeviceCgroupRules DeviceRequests Devices DiskQuota Dns "
      "DnsOptions DnsSearch ExtraHosts GroupAdd HostsFile IDMappings IOMaximumBandwidth "
      "IOMaximumIOps Init IpcMode Isolation KernelMemory KernelMemoryTCP Links LogConfig "
      "MaskedPaths Memory MemoryReservation MemorySwap MemorySwappiness Mounts NanoCpus "
      "NetworkMode OomKillDisable OomScoreAdj PidMode PidsLimit PortBindings Privileged "
      "PublishAllPorts ReadonlyPaths ReadonlyRootfs RestartPolicy Runtime SecurityOpt ShmSize "
      "StorageOpt Sysctls Tmpfs UTSMode Ulimits UsernsMode VolumeDriver VolumesFrom" },
    { "HostConfig/Mounts/*", "BindOptions ClusterOptions Consistency ImageOptions ReadOnly Source "
                             "Target TmpfsOptions Type VolumeOptions" },
    { 0 },
};

void report_unknown_key(const struct container *container, const char *key, unsigned line)
{
    finding_add(container, RULE_UNREAD, SEVERITY_UNKNOWN, line,
                "Correct its spelling, remove it, or review what it does.",
                "the key %s is not one that cordon judges", source_quote(container->source, key));
}

/* `list` ends at a slash, or with its text. */
static bool is_listed(struct config_item member, const char *list)
{
    size_t length = strlen(member.key);
    for (size_t size; *list && *list != '/'; list += size + (list[size] == ' ')) {
        size = strcspn(list, " /");
        if (size == length &&
            (dialect_ignores_case(member.dialect) ? strncasecmp(member.key, list, size)
                                                  : strncmp(member.key, list, size)) == 0)
            return true;
    }
    return false;
}

/* Compose ignores extensions, but podman-compose takes settings from its own. */
static bool is_extension(struct config_item member)
{
    return member.dialect == DIALECT_COMPOSE && starts_with(member.key, "x-") &&
           !starts_with(member.key, "x-podman");
}

/* A value of another shape has no keys. The readers refuse it where that matters. */
static void walk(const struct container *container, struct config_item item, const char *path,
                 const char *keys)
{
    bool is_map = config_is(item, NODE_MAP);
    if (!is_map && !(config_is(item, NODE_LIST) && *path == '*'))
        return;
    const char *rest = strchrnul(path, '/');
    CONFIG_EACH (member, item, item.node->type) {
        if (!*path && member.node && !is_listed(member, keys) && !is_extension(member))
            report_unknown_key(container, member.key, member.line);
        else if (*path == '*' || (*path && is_listed(member, path)))
            walk(container, member, rest + (*rest == '/'), keys);
    }
}

void report_unknown_keys(const struct container *container, struct config_item top,
                         const struct known_keys *table)
{
    for (; table->path; table++)
        walk(container, top, table->path, table->keys);
}
