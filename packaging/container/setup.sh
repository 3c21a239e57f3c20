#!/bin/sh
# Turns a small Debian into cordon's image, once the release archive is unpacked in /opt/cordon.
# `make image` and the Containerfile both run it there.
set -eu

apt-get -q update
DEBIAN_FRONTEND=noninteractive apt-get -qy --no-install-recommends install \
    ca-certificates nodejs procps python3 python3-ipython python3-pip python3-venv
apt-get clean
rm -rf /var/lib/apt/lists/*

ln -s /opt/cordon/bin/cordon /usr/local/bin/cordon
useradd --uid 10001 --user-group --create-home --home-dir /var/lib/cordon cordon
# A container may be given another user.
mkdir /work
chmod 1777 /work /var/lib/cordon
# Nothing here needs to gain privileges.
find / -xdev -type f -perm /6000 -exec chmod a-s {} +
