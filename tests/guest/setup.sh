#!/bin/sh
# Runs inside the guest's new root. Leaves /tmp/kernel and /tmp/initrd for the host.
set -eu

cd /tmp
# Newer releases split the kernel into several packages.
apt-cache depends --recurse --important linux-image-cloud-amd64 |
    grep -E '^linux-(image|binary|modules)-[0-9]' | xargs apt-get download
for package in linux-*.deb; do dpkg-deb -x "$package" /tmp/unpacked; done
find /tmp/unpacked -type f -name 'vmlinuz*' -exec mv {} /tmp/kernel \;
mkdir -p /usr/lib/modules
find /tmp/unpacked -path '*/lib/modules/*' -prune -exec mv {} /usr/lib/modules \;
version=$(ls /usr/lib/modules)
depmod "$version"

echo "127.0.0.1 localhost" > /etc/hosts

# The first disk is the root. The second is a tar of the build and the tests.
mkdir -p /tmp/early/dev /tmp/early/root /tmp/early/modules /opt/cordon
cd /tmp/early
cp /bin/busybox .
modprobe -S "$version" --show-depends -a virtio_mmio virtio_blk virtio_console ext4 |
    awk '$1 == "insmod" && !seen[$2]++ { print $2, "modules/" 100 + NR ".ko" }' | xargs -n 2 cp
cat > init <<'END'
#!/busybox sh
set -e
/busybox mount -t devtmpfs dev /dev
for module in /modules/*; do /busybox insmod "$module"; done
/busybox mount -t ext4 -o noatime /dev/vda /root
/busybox tar -xf /dev/vdb -C /root/opt/cordon
exec /busybox switch_root /root /lib/systemd/systemd
END
chmod +x init
find . | busybox cpio -o -H newc > /tmp/initrd
cd /
rm -r /tmp/early /tmp/unpacked /tmp/linux-*.deb

echo guest > /etc/hostname
systemd-machine-id-setup
ln -s /opt/cordon/build/cordon /usr/local/bin/cordon
useradd --create-home --uid 1000 tester

# One agent for each account, on the virtio port of that number. There is no udev to name ports.
agent() {
    cat > "/etc/systemd/system/agent-$1.service" <<END
[Unit]
After=systemd-logind.service systemd-user-sessions.service
[Service]
ExecStart=/usr/bin/python3 -IS /opt/cordon/tests/guest/agent.py
StandardInput=file:/dev/vport2p$2
StandardOutput=file:/dev/vport2p$2
StandardError=journal+console
WorkingDirectory=~
OOMPolicy=continue
User=$1
$3
[Install]
WantedBy=multi-user.target
END
    systemctl enable "agent-$1.service"
}
agent root 1 ''
agent tester 2 'PAMName=login
Environment=XDG_SESSION_TYPE=tty XDG_SESSION_CLASS=user'

systemctl mask getty.target timers.target e2scrub_reap.service ldconfig.service \
    systemd-journal-catalog-update.service systemd-sysusers.service systemd-firstboot.service \
    systemd-random-seed.service modprobe@.service systemd-journal-flush.service \
    systemd-binfmt.service dev-hugepages.mount sys-kernel-debug.mount sys-kernel-tracing.mount
