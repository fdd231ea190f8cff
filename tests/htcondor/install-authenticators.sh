#!/usr/bin/env bash
# Unpacks a Kerberos KDC and munged into DIR, for the tests to start on their own. Installing their packages
# would start them as services of the system. Put DIR/usr/sbin and DIR/usr/bin on the PATH.
# Usage: install-authenticators.sh DIR
set -euo pipefail
dir=$(realpath -m "${1:?usage: install-authenticators.sh DIR}")
mkdir -p "$dir"
cd "$dir"
apt-get -qq -o APT::Sandbox::User=root download krb5-admin-server krb5-kdc krb5-user munge
for package in *.deb; do
    dpkg --extract "$package" .
    rm "$package"
done
