#!/bin/sh
# Makes the guest a node of the control plane at 10.0.2.2, whose kubeconfig is /root/kubeconfig.
set -eu

files=/opt/cordon/build/node
modprobe -a overlay br_netfilter veth nf_conntrack
sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1

mkdir -p /etc/cni/net.d
cat > /etc/cni/net.d/10-pods.conflist <<'END'
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "pods", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}
END
cat > /etc/containerd/config.toml <<'END'
version = 3
[plugins.'io.containerd.cri.v1.images'.pinned_images]
sandbox = "localhost/pause:1"
[plugins.'io.containerd.cri.v1.runtime'.cni]
bin_dirs = ["/usr/lib/cni"]
[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc.options]
SystemdCgroup = true
END
systemctl restart containerd
for image in cordon pause; do ctr -n k8s.io images import --local "$files/$image.tar"; done

cat > /root/kubelet.yaml <<'END'
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
clusterDNS: [10.0.2.15]
clusterDomain: cluster.local
resolvConf: ""
runtimeRequestTimeout: 10m
authentication: {anonymous: {enabled: false}, webhook: {enabled: true}}
END
cat > /root/Corefile <<'END'
. {
    kubernetes cluster.local {
        kubeconfig /root/kubeconfig test
    }
}
END
start() { name=$1 && shift && systemd-run -q --unit "$name" "$files/$name" "$@"; }
start coredns -conf /root/Corefile
start kube-proxy --kubeconfig /root/kubeconfig --proxy-mode nftables --conntrack-max-per-core 0 \
    --cluster-cidr 10.244.0.0/24
start kubelet --kubeconfig /root/kubeconfig --config /root/kubelet.yaml --node-ip 10.0.2.15
