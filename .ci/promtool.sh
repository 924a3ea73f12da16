# shellcheck shell=bash
# Puts promtool on the PATH. Source it after lib.sh.

# Installing Debian's package would start a Prometheus server, so promtool is only unpacked from it.
make_promtool() {
    as_root apt-get update -qq
    (cd "$SCRATCH" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" prometheus)
    dpkg-deb --extract "$SCRATCH"/prometheus_*.deb "$SCRATCH/prometheus"
    install -D "$SCRATCH/prometheus/usr/bin/promtool" "$1/bin/promtool"
}
need_environment make_promtool
