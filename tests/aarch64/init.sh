#!/bin/busybox sh
# PID 1 of the AArch64 guest. It prints each step as "STEP NAME STATUS OUTPUT", the last in base64.
set -e
export PATH=/usr/local/bin:/usr/bin

# A sandbox cannot leave an initramfs by pivot_root.
if [ ! -e /moved ]; then
    busybox mkdir /new
    busybox mount -t tmpfs -o mode=755 root /new
    busybox cp -a /bin /lib /usr /etc /init /new
    busybox touch /new/moved
    exec busybox switch_root /new /init
fi

/usr/bin/busybox --install -s /usr/bin
mkdir -p /proc /sys /dev /run /tmp /root /home/tester
chmod 1777 /tmp
chown 1000:1000 /home/tester
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir /dev/pts
mount -t devpts pts /dev/pts
mount -t cgroup2 cgroup /sys/fs/cgroup
echo +cpu +memory +pids > /sys/fs/cgroup/cgroup.subtree_control
depmod
modprobe -a overlay nft_chain_nat nft_redir

step() {
    status=0
    su "$2" -c "export PATH=$PATH; cd && $3" < /dev/null > /tmp/output 2> /tmp/said || status=$?
    cat /tmp/said
    echo "STEP $1-$2 $status $(base64 -w 0 /tmp/output)"
}

for test in /usr/tests/*; do step "${test##*/}" root "LD_LIBRARY_PATH=/usr/lib/tests $test 2>&1"; done
for user in root tester; do
    step job $user "cordon run --out out -- sh -c 'uname -m | tee word; tar -czf word.tgz word' && ls out"
done
step verify root 'cordon verify --json'
# This waits until the console has sent everything.
stty -echo
poweroff -f
